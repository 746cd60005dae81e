"""The test runner of .NET."""

from reins.checks.runners.rows import Format, Runner

RUNNERS = (
    Runner(
        "dotnet",
        invoked=r"dotnet test",
        formats=(
            Format(
                r"^(?:Passed|Failed|Skipped)! +- Failed: .*"
                r"|^Total tests: \d+(?:\n +\w+: \d+$)+"  # with a more detailed logger
                r"|^Test summary: total: .*|^Test run summary: .*(?:\n+ +\w+: \d+$)+",
                passed=r"(?:Passed|succeeded): +(\d+)",
                failed=r"[Ff]ailed: +(\d+)",
                skipped=r"[Ss]kipped: +(\d+)",
                once=r"\A",
            ),
        ),
        failure=r"^ {2}Failed (.+?)(?: \[[<\d][^\[\]\n]*\])?$|^failed (.+) \(\d[\w ]*\)$",
        stopped=r"^The active test run was aborted|^Test Run Aborted|: error [A-Z]+\d+: ",
        empty=r"^No test (is available|matches the given testcase filter)",
        missing=r"error (MSB1003|NU1301|NETSDK1004)\b.*",
        narrowing="--filter",
        valued="-c --configuration -f --framework -l --logger -v --verbosity -s --settings "
        "--results-directory --collect",
        idle="-t --list-tests --no-build",  # without a build it tests the code as it once was
        config_files=r".*\.runsettings",
    ),
)
