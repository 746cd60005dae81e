"""The test runners of Python."""

from reins.checks.runners.rows import Format, Runner

_PYTHON_HOOKS = r"(site|user)customize\.py|.*\.pth"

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
                failed_test=r"^(?:FAIL|ERROR|UNEXPECTED SUCCESS): (\S+ \(\S+\))",
            ),
        ),
        failure=r"^(?:FAIL|ERROR|UNEXPECTED SUCCESS): (\S+ \(.+)$",
        unloaded=r"^ERROR: (\S+ \(unittest\.loader\._FailedTest.*)$",
        bail=r" (-[vqbc]*f[vqbc]*|--failfast)\b",
        empty=r"^AttributeError: type object '\w+' has no attribute 'test\w*'\n\n-+\nRan 1 test ",
        narrowing="-k -p --pattern",
        valued="-t --start-directory --top-level-directory --durations",
        config_files=rf"unittest(\.py|/\w+\.py)|{_PYTHON_HOOKS}",
    ),
    Runner(
        "pytest",
        invoked=r"py\.?test",
        formats=(
            Format(
                r"^(?:=+ )?(?:no tests ran|\d+ [a-z ]+(?:, \d+ [a-z ]+)*)"
                r" in [\d.]+(?:s| seconds)\b.*",
                failed=r"(\d+) (?:failed|errors?)",
                skipped=r"(\d+) (?:skipped|xfailed)",
            ),
            # All that -qq prints.
            Format(r"^[.sxXFE]+ +\[ *\d+%\]$", r"[.X]", r"[FE]", r"[sx]", once=r"\[100%\]$"),
        ),
        failure=r"^(?:FAILED|ERROR) ([^\s(][^\[\n]*?(?:\[.*?\])?)(?: - .*)?$"
        r"|^SUBFAILED[(\[](?P<place>.*?)[)\]] (\S+::\S+)",
        unloaded=r"^ERROR ((?:(?!::| - )[^\n])+)(?: - .*)?$",
        failure_list=r"^=+ short test summary info =+\n(?:(?!=+ .* in [\d.]+).*\n?)*",
        stopped=r"^!{3,} .* !{3,}$|^INTERNALERROR>",
        bail=r" (-[qvsl]*x[qvsl]*|--exitfirst|--sw|--stepwise)\b",
        empty=r"^ERROR: (file or directory )?not found: ",
        narrowing="-k -m -c -o --deselect --ignore --ignore-glob --lf --last-failed --sw "
        "--stepwise",
        valued="-n -p -r -W --basetemp --color --cov --cov-report --durations --import-mode "
        "--junitxml --maxfail --rootdir --tb --timeout",
        idle="--co --collect-only --fixtures --markers --setup-only --setup-plan --pdb "
        "--snapshot-update",
        # One file that cannot be imported must not stop the rest, and failures must be listed.
        variables='PYTEST_ADDOPTS="${PYTEST_ADDOPTS-} --continue-on-collection-errors -rfE"',
        config_files=r"conftest\.py|\.?pytest\.(ini|toml)|_?pytest(\.py|/\w+\.py)|\.coveragerc",
    ),
    Runner(
        "tox",
        invoked=r"tox( (run|r|run-parallel|p))?(?! (list|l|config|c|devenv|exec)\b)",
        stopped=r"^ +\S+: FAIL .*\n(?: +\S+: .*\n)*? +\S+: FAIL ",  # one may not be of tests
        missing=r"^\S+: (install_\w+|packaging)\b.*\n(?:(?!.*: commands\[).*\n)*? +\S+: FAIL ",
        echo=r"^\S+: commands\[\d+\]> (.+)$",
        narrowing="-e -m -f",
        valued="-c",
        idle="-l -a --notest --showconfig",
        config_files=r"tox\.(ini|toml)|toxfile\.py|noxfile\.py",
    ),
)
