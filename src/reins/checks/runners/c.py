"""CTest and make, which C and C++ projects use, and many others too."""

from reins.checks.runners.rows import Format, Runner

RUNNERS = (
    Runner(
        "make",
        invoked=r"g?make( (-C \S+|-j \d+|-\S+|\w+=\S*|clean|all|build))* (check|tests?([-_]\S+)?)",
        bail=r" (-k|--keep-going)\b",  # what else failed is not told apart from the tests
        empty=r"^g?make: (Nothing to be done for|.* is up to date)",
        missing=r"No rule to make target '[^']*'\. |no makefile found|Error 127$",
        valued="-C -j",
        elsewhere="-C",
        idle="-n --dry-run --just-print -t --touch -q --question -i --ignore-errors -f",
        config_files=r"(GNUm|M|m)akefile|.*\.mk|[jJ]ustfile",
    ),
    Runner(
        "ctest",
        invoked=r"ctest",
        formats=(
            Format(
                r"^\d+% tests passed.* out of \d+$|^\t *\d+ - .* \(Skipped\).*",
                total=r"out of (\d+)$",
                failed=r"(\d+) tests? failed",
                skipped=r"\(Skipped\)",
                once=r"^\d+% tests passed",
            ),
        ),
        failure=r"^\t *\d+ - (.+) \([\w ]+\)(?: .*)?$",
        failure_list=r"^The following tests FAILED:\n(?:\t.*\n?)+",
        bail=r"--stop-on-failure|\"stopOnFailure\": *true",
        settings="CMakePresets.json",
        empty=r"^No tests were found!!!|^No test configuration file found",
        missing=r"^Failed to change working directory to .*",
        narrowing="-R -E -L -LE -I --tests-regex --exclude-regex --label-regex --label-exclude "
        "--rerun-failed",
        valued="--test-dir --preset -C --build-config -j --parallel --timeout --repeat "
        "--output-junit",
        elsewhere="--test-dir",
        idle="-N --show-only --show-only=json-v1 --print-labels --list-presets -S -D -T",
        custom_report=r" (-Q|--quiet)\b",
        config_files=r"CTest(Custom|Config)\.cmake",
    ),
)
