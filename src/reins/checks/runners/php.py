"""PHP's PHPUnit."""

from reins.checks.runners.rows import Format, Runner

RUNNERS = (
    Runner(
        "phpunit",
        invoked=r"(simple-)?phpunit(\.phar)?",
        formats=(
            Format(
                r"^OK \(\d+ tests?, \d+ assertions?\)$|^Tests: \d+, Assertions: \d+.*",
                total=r"(?:OK \(|Tests: )(\d+)",
                failed=r"(?:Errors|Failures): (\d+)",
                skipped=r"(?:Skipped|Incomplete): (\d+)",
            ),
        ),
        failure=r"^\d+\) ([\w\\]+::\w+(?: with data set (?:#\d+|\"[^\"\n]*\"))?)",
        failure_list=r"^There (?:was|were) \d+ (?:error|failure)s?:\n(?:(?!There w|Tests: ).*\n)*",
        bail=r"--stop-on-|stopOn\w+=\"true\"",
        settings="phpunit.xml phpunit.xml.dist phpunit.dist.xml",
        empty=r"^No tests executed!",
        narrowing="--filter --testsuite --group --exclude-group --exclude-filter",
        valued="-c --configuration --bootstrap -d --log-junit --order-by",
        idle="--list-tests --list-suites --list-groups --generate-configuration",
        custom_report=r"--(printer|no-output|no-results)\b",
        config_files=r"phpunit(\.dist)?\.xml(\.dist)?",
    ),
)
