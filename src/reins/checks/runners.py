"""Everything that Reins knows about test runners. To support another, add a row.

Patterns are kept as text and compiled on first use, so the table costs nothing to load.
"""

import re
from collections.abc import Sequence

from msgspec import Struct

NEVER = r"(?!)"  # a pattern that matches nothing


class Format(Struct, frozen=True):
    """The patterns for one form of a runner's summary.

    `summary` finds it in the output. Each count adds up the numbers that its pattern captures
    within the summary, or counts the matches of a pattern that captures none.
    """

    summary: str
    passed: str = r"(\d+) passed"
    failed: str = r"(\d+) failed"
    skipped: str = r"(\d+) skipped"
    total: str = NEVER  # for a runner that leaves the passes to subtraction
    unit: str = ""  # what is counted, if not tests


class Runner(Struct, frozen=True):
    """How to recognise one test runner and read its output.

    A field that defaults to `NEVER` is a regular expression. Flags are separated by spaces.
    """

    name: str
    invoked: str  # how a command that runs tests starts, after launchers such as `uv run`
    formats: tuple[Format, ...] = ()  # the first that fits; none if it only starts other runners
    failure: str = NEVER  # captures the name of a failing test
    empty: str = NEVER  # what it prints when it finds no test
    missing: str = NEVER  # what it prints when it cannot start the tests
    echo: str = NEVER  # captures a command that it started
    file_pass: str = NEVER  # captures a file that it counted as a pass although no test in it ran
    narrowing: str = ""  # flags that choose some of the tests
    valued: str = ""  # other flags that take the next word
    idle: str = ""  # flags with which a run proves nothing
    custom_report: str = NEVER  # arguments that replace its usual report
    variables: str = ""  # environment variables that turn off its watch mode
    config_files: str = NEVER  # the names of files that decide what it runs


_PYTHON_HOOKS = r"(site|user)customize\.py|.*\.pth"
_NODE_HOOKS = r"(jest|vitest|test)[.-]setup\.\w+|setupTests\.\w+"

RUNNERS = (
    Runner(
        "unittest",
        invoked=r"unittest( discover)?|manage\.py test",
        formats=(
            Format(
                r"^Ran \d+ tests? in [\d.]+s\n\n(?:OK|FAILED|NO TESTS RAN).*",
                total=r"Ran (\d+)",
                failed=r"(?:(?<!expected )failures|errors|unexpected successes)=(\d+)",
                skipped=r"(?:skipped|expected failures)=(\d+)",
            ),
        ),
        failure=r"^(?:FAIL|ERROR|UNEXPECTED SUCCESS): (\S+ \(.+)$",
        empty=r"^AttributeError: type object '\w+' has no attribute 'test\w*'\n\n-+\nRan 1 test ",
        narrowing="-k -p --pattern",
        valued="-t --top-level-directory --durations",
        config_files=rf"unittest(\.py|/\w+\.py)|{_PYTHON_HOOKS}",
    ),
    Runner(
        "pytest",
        invoked=r"py\.?test",
        formats=(
            Format(
                r"^(?:=+ )?(?:no tests ran|\d+ [a-z ]+(?:, \d+ [a-z ]+)*) in [\d.]+s\b.*",
                failed=r"(\d+) (?:failed|errors?)",
                skipped=r"(\d+) (?:skipped|xfailed)",
            ),
            Format(r"^[.sxXFE]+ +\[ *\d+%\]$", r"[.X]", r"[FE]", r"[sx]"),  # all that -qq prints
        ),
        failure=r"^(?:FAILED|ERROR) ([^\s(][^\[\n]*?(?:\[.*?\])?)(?: - .*)?$",
        empty=r"^ERROR: (file or directory )?not found: ",
        narrowing="-k -m -c -o --deselect --ignore --ignore-glob --lf --last-failed --sw "
        "--stepwise",
        valued="-n -p -r -W --basetemp --color --cov --cov-report --durations --import-mode "
        "--junitxml --maxfail --rootdir --tb --timeout",
        idle="--co --collect-only --fixtures --markers --setup-only --setup-plan --pdb "
        "--snapshot-update",
        config_files=r"conftest\.py|\.?pytest\.(ini|toml)|_?pytest(\.py|/\w+\.py)|\.coveragerc",
    ),
    Runner(
        "node",  # and tape, whose report has the same form
        invoked=r"(node|tsx)( \S+)*? --test|tape",
        formats=(
            Format(
                r"^[#ℹ] (?:pass|fail|cancelled|skipped|todo) +\d+$",
                passed=r"pass +(\d+)",
                failed=r"(?:fail|cancelled) +(\d+)",
                skipped=r"(?:skipped|todo) +(\d+)",
            ),
        ),
        failure=r"^ *(?:not ok \d+ - (?!.* # TODO)(.+)|✖ (.+) \([\d.]+ms\))$",
        empty=r"^Could not find '",
        file_pass=r"^(?:ok \d+ -|✔) (.+\.[cm]?[jt]s)(?: \([\d.]+ms\))?$",
        narrowing="--test-name-pattern --test-skip-pattern --test-only --test-shard",
        valued="--import --require --test-reporter --test-concurrency --test-timeout",
        idle="--test-update-snapshots",
        config_files=r"node\.config\.json",
        custom_report=r"--test-reporter[= ](?!tap|spec)",
    ),
    Runner(
        "jest",
        invoked=r"jest|react-scripts test",
        formats=(
            Format(
                r"^Tests: +.*\d+ total$|^ +● Test suite failed to run$",
                failed=r"(\d+) failed|failed to run",
                skipped=r"(\d+) (?:skipped|todo)",
            ),
        ),
        failure=r"^ {2}● (?!Console$|Test suite failed)(.+)$"
        r"|^ ?FAIL +(\S+).*\n +● Test suite failed",
        empty=r"^No tests found",
        narrowing="-t --testNamePattern --testPathPattern --testPathPatterns "
        "--testPathIgnorePatterns -o --onlyChanged -f --onlyFailures --shard",
        valued="-c --config -w --maxWorkers",
        idle="-u --updateSnapshot --listTests --showConfig --watchAll",
        custom_report=r"--reporters",
        variables="CI=true",
        config_files=rf"jest\.config\.\w+|{_NODE_HOOKS}",
    ),
    Runner(
        "vitest",
        invoked=r"vitest( run)?(?! (watch|dev|list|bench|init)\b)",
        formats=(
            Format(
                r"^ +Tests {2}(?:no tests|\d.*\(\d+\))$|Failed Suites \d+",
                failed=r"(\d+) failed|Failed Suites (\d+)",
                skipped=r"(\d+) (?:skipped|todo)",
            ),
        ),
        failure=r"^ FAIL {2}(\S+ [>\[] .+)$",
        empty=r"^No test files found",
        narrowing="-t --testNamePattern --exclude --changed --project --shard",
        valued="-c --config --reporter",
        idle="-u --update",
        custom_report=r"--reporter[= ](?!default|verbose|dot|basic)",
        variables="CI=true",
        config_files=r"vite(st)?\.(config|workspace)\.\w+",
    ),
    Runner(
        "mocha",
        invoked=r"_?mocha",
        formats=(
            Format(
                r"^ {2}\d+ (?:passing \(\d+\w+\)|failing|pending)$",
                passed=r"(\d+) passing",
                failed=r"(\d+) failing",
                skipped=r"(\d+) pending",
            ),
        ),
        failure=r"^ {2}\d+\) ((?:.+\n {5,})*?.+):$",
        empty=r"^Error: No test files found",
        narrowing="-g --grep -f --fgrep --ignore --exclude",
        valued="-R --reporter -r --require -t --timeout --config",
        idle="--dry-run",
        custom_report=r"(-R|--reporter)[= ](?!spec|dot|list|min|progress)",
        config_files=r"\.mocharc(\.\w+)?",
    ),
    Runner(
        "go",
        invoked=r"go test",
        formats=(
            Format(
                r"^(?:ok {2}|FAIL|\? {3})\t\S+.*",
                passed=r"^ok (?!.*\[no tests to run\])",
                failed=r"^FAIL",
                unit="package",
            ),
        ),
        failure=r"^ *--- FAIL: (\S+)|^FAIL\t(\S+) \[\w+ failed\]",
        narrowing="-run -skip -short",
        valued="-count -timeout -tags -p -parallel -coverprofile",
        idle="-c -list -n -exec -update",
        custom_report=r"-json",
        config_files=r"go\.work",
    ),
    Runner(
        "cargo",
        invoked=r"cargo( \+\S+)? (test|t)",
        formats=(Format(r"^test result: \w+\. \d+ passed;.*", skipped=r"(\d+) ignored"),),
        failure=r"^---- (.+) stdout ----$",
        narrowing="--skip --lib --doc --bins --bin --test -p --package --exclude --ignored",
        valued="--features -F -j --target --manifest-path --test-threads",
        idle="--no-run --list",
        config_files=r"\.cargo/config(\.toml)?",
    ),
    Runner(
        "tox",
        invoked=r"tox( (run|r|run-parallel|p))?(?! (list|l|config|c|devenv|exec)\b)",
        missing=r"^\S+: (install_\w+|packaging)\b.*\n(?:(?!.*: commands\[).*\n)*? +\S+: FAIL ",
        echo=r"^\S+: commands\[\d+\]> (.+)$",
        narrowing="-e -m -f",
        valued="-c",
        idle="-l -a --notest --showconfig",
        config_files=r"tox\.(ini|toml)|toxfile\.py|noxfile\.py",
    ),
    Runner(
        "npm",  # and the others that run a package's scripts
        invoked=r"(npm|pnpm|yarn)( -\S+)*( run(-script)?)?( -\S+)*"
        r" (t|tests?(?![:-]watch)([:-]\S+)?)",
        missing=r"Missing script|no test specified$|Command \"\S+\" not found"
        r"|Could not read package\.json|canceled due to missing packages",
        narrowing="-t -g --grep -w --workspace --filter --test-name-pattern --testNamePattern",
        idle="-u --updateSnapshot --watchAll --listTests --prefix",
        config_files=r"\.npmrc|\.yarnrc(\.yml)?|pnpm-workspace\.yaml",
    ),
    Runner(
        "make",
        invoked=r"g?make( (-C \S+|-j \d+|-\S+|\w+=\S*|clean|all|build))* (check|tests?([-_]\S+)?)",
        empty=r"^g?make: (Nothing to be done for|.* is up to date)",
        missing=r"No rule to make target '[^']*'\. |no makefile found|Error 127$",
        valued="-C -j",
        idle="-n --dry-run --just-print -t --touch -q --question -i --ignore-errors -f",
        config_files=r"(GNUm|M|m)akefile|.*\.mk|[jJ]ustfile",
    ),
)

_CONFIG_FILES = f"(^|/)({'|'.join(runner.config_files for runner in RUNNERS)})$"
# Flags with which a run of any runner proves nothing.
IDLE_FOR_ALL = "-h --help --version --watch"
# The shell's or Python's way of saying that the runner itself is not there.
NOT_INSTALLED = (
    r"\A.*: No module named '?(pytest|tox|coverage)'?$|^\S*python[\d.]*: No module named \w+$"
    r"|^error: Failed to spawn"
)
# What a program says when it is denied a write or the network by the sandbox.
BLOCKED_BY_SANDBOX = (
    r"^.*(?:[Rr]ead-only file system|[Nn]etwork is unreachable|ENETUNREACH|EAI_AGAIN"
    r"|failure in name resolution|Could not resolve host).*"
)


def runner_for(words: Sequence[str]) -> tuple[Runner, list[str]] | None:
    """The runner that a step's words start, and the words that follow its name."""
    line = " ".join(word.replace(" ", "_") for word in words)
    for runner in RUNNERS:
        if found := re.match(rf"(?:{runner.invoked})(?= |$)", line):
            return runner, list(words[found[0].count(" ") + 1 :])
    return None


def is_runner_config(path: str) -> bool:
    """Whether a file of this name decides what some runner runs."""
    return bool(re.search(_CONFIG_FILES, path))
