"""Perl's prove."""

from reins.checks.runners.rows import Format, Runner

RUNNERS = (
    Runner(
        "prove",
        invoked=r"prove",
        formats=(
            Format(
                r"^Files=\d+, Tests=\d+,|^\S+ +\(Wstat: .* Failed: \d+\)$",
                total=r"Tests=(\d+)",
                failed=r"Failed: (\d+)",
                failing=r"^Result: FAIL",
                once=r"^Files=",
            ),
        ),
        failure=r"^# +Failed test '(.+)'\n# +at (?P<place>\S+) line ",
        unloaded=r"^(\S+) +\(Wstat: .* Tests: 0 Failed: 0\)$",
        stopped=r"^ +Parse errors: |^Bailout called|\(Wstat: [1-9].* Failed: 0\)$",
        empty=r"^Result: NOTESTS",
        narrowing="--state",
        valued="-I -j --jobs -e --exec --ext",
        idle="-D --dry -V",
        custom_report=r"--formatter",
        config_files=r"\.proverc",
    ),
)
