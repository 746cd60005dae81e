"""Go's test runner."""

from reins.checks.runners.rows import Format, Runner

RUNNERS = (
    Runner(
        "go",
        invoked=r"go test",
        formats=(
            Format(  # with -v
                r"^(?:--- (?:PASS|FAIL|SKIP): |FAIL\t).*",
                passed=r"^--- PASS",
                failed=r"^--- FAIL|^FAIL\t\S+ \[\w+ failed\]",
                skipped=r"^--- SKIP",
                failing=r"^FAIL\b",
                once=r"\A",
                only_with=r"^=== RUN ",
            ),
            Format(
                r"^(?:ok {2}|FAIL|\? {3})\t\S+.*",
                passed=r"^ok (?!.*\[no tests to run\])",
                failed=r"^FAIL",
                once=r"\A",
                unit="package",
            ),
        ),
        failure=r"^ *--- FAIL: (\S+)",
        unloaded=r"^FAIL\t(\S+) \[\w+ failed\]",
        footing=r"^FAIL\t(\S+)",
        # A package whose tests all ran prints a bare FAIL before its own line.
        stopped=r"^panic: |\AFAIL\t\S+\t|^(?!FAIL$|coverage: |exit status ).*\n"
        r"(?:exit status \d+\n)?FAIL\t\S+\t",
        bail=r"-failfast\b",
        narrowing="-run -skip -short",
        valued="-count -timeout -tags -p -parallel -coverprofile -covermode -coverpkg -ldflags",
        idle="-c -list -n -exec -update",
        custom_report=r"-json",
        config_files=r"go\.work",
    ),
)
