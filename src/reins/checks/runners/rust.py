"""Rust's test runner."""

from reins.checks.runners.rows import Format, Runner

RUNNERS = (
    Runner(
        "cargo",
        invoked=r"cargo( \+\S+)? (test|t)",
        formats=(
            Format(r"^test result: \w+\. \d+ passed;.*", skipped=r"(\d+) ignored", once=r"\A"),
        ),
        failure=r"^ {4}(\S.*?)(?: \(line \d+\).*)?$",
        failure_list=r"^failures:\n(?: {4}.*\n)+\ntest result: ",
        heading=r"^ +Running .*[/\\]([\w-]+)-[0-9a-f]{16}(?:\.exe)?\)?$|^ +Doc-tests (\S+)$",
        stopped=r"process didn't exit successfully: |^error: could not compile ",
        keep_going="--no-fail-fast",
        narrowing="--skip --lib --doc --bins --bin --test -p --package --exclude --ignored",
        valued="--features -F -j --target --manifest-path --test-threads",
        elsewhere="--manifest-path",
        idle="--no-run --list",
        config_files=r"\.cargo/config(\.toml)?",
    ),
)
