"""The test runners of JavaScript and TypeScript."""

from reins.checks.runners.rows import Format, Runner

_NODE_HOOKS = r"(jest|vitest|test)[.-]setup\.\w+|setupTests\.\w+"

RUNNERS = (
    Runner(
        "node",  # and tape, whose report has the same form
        invoked=r"(node|tsx)( \S+)*? --test|tape",
        formats=(
            Format(
                r"^[#ℹ] (?:pass|fail|cancelled|skipped|todo) +\d+$",
                passed=r"pass +(\d+)",
                failed=r"(?:fail|cancelled) +(\d+)",
                skipped=r"(?:skipped|todo) +(\d+)",
                once=r"^[#ℹ] pass +\d+$",
            ),
        ),
        # A suite is not counted as a test, so it is not named for the failure of one in it.
        failure=r"^ *not ok \d+ - (?!.* # TODO)(.+)"
        r"(?!\n +---\n.*\n +type: 'suite'\n.*\n +failureType: 'subtestsFailed')"
        r"(?:\n +---\n(?:.*\n){1,2}? +location: '(?P<place>.+):\d+:\d+')?$"
        r"|^(?:test at (?P<place2>.+):\d+:\d+\n)? *✖ (.+) \([\d.]+ms\)$",
        unloaded=r"^not ok \d+ - (.+\.[cm]?[jt]sx?)\n(?:  .*\n){1,5}?  exitCode: "
        r"|^✖ (.+\.[cm]?[jt]sx?) \([\d.]+ms\)\n +'test failed'",
        stopped=r"^Bail out!",
        empty=r"^Could not find '",
        file_pass=r"^(?:ok \d+ -|✔) (.+\.[cm]?[jt]s)(?: \([\d.]+ms\))?$",
        narrowing="--test-name-pattern --test-skip-pattern --test-only --test-shard",
        valued="--import --require --test-reporter --test-concurrency --test-timeout",
        idle="--test-update-snapshots",
        custom_report=r"--test-reporter[= ](?!tap|spec)",
        config_files=r"node\.config\.json",
    ),
    Runner(
        "jest",
        invoked=r"jest|react-scripts test",
        formats=(
            Format(
                r"^Tests: +.*\d+ total$|^ +● Test suite failed to run$",
                failed=r"(\d+) failed|failed to run",
                once=r"^Tests: ",
                skipped=r"(\d+) (?:skipped|todo)",
            ),
        ),
        failure=r"^ {2}● (?!Console$|Test suite failed)(.+)$",
        unloaded=r"^ +● Test suite failed to run$",
        heading=r"^ ?FAIL +(.+?)(?: \([\d.]+ ?m?s\b.*\))?$",
        repeated=r"^Summary of all failing tests\n(?:(?!Test Suites: ).*\n)*",
        stopped=r"^Test Suites: .* \d+ of \d+ total$",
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
                planned=r"\((\d+)\)$",
                once=r"^ +Tests {2}",
                skipped=r"(\d+) (?:skipped|todo)",
            ),
        ),
        failure=r"^ FAIL +(\S.*? > .+)$",
        unloaded=r"^ FAIL +([^>\n]+?) \[ .+ \]$",
        stopped=r"^ +Errors {2}\d+ error",
        bail=r"--bail\b|\bbail: *[1-9]",
        settings="vitest.config.ts vitest.config.js vitest.config.mts vitest.config.mjs",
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
                once=r"^ {2}\d+ passing ",
                skipped=r"(\d+) pending",
            ),
        ),
        failure=r"^ {2}\d+\) ((?:.+\n {5,})*?.+):$",
        stopped=r'^ +(?:\d+\) )?"(?:before|after) each" hook\b',
        bail=r""" -b\b|--bail\b|\bbail["']?: *true""",
        settings="package.json .mocharc.json .mocharc.jsonc .mocharc.js .mocharc.cjs .mocharc.yml "
        ".mocharc.yaml test/mocha.opts",
        empty=r"^Error: No test files found",
        narrowing="-g --grep -f --fgrep --ignore --exclude",
        valued="-R --reporter -r --require -t --timeout --config",
        idle="--dry-run",
        custom_report=r"(-R|--reporter)[= ](?!spec|dot|list|min|progress)",
        config_files=r"\.mocharc(\.\w+)?",
    ),
    Runner(
        "ava",
        invoked=r"ava(?! (debug|reset-cache)\b)",
        formats=(
            Format(  # its totals leave out the passes if a test fails
                r"^ {2}(?:[✔✘✖] |- \[(?:skip|todo)\] ).*",
                passed=r"^ {2}✔ (?!\[expected fail\])",
                failed=r"^ {2}[✘✖] (?!\d+ tests? remaining)",
                skipped=r"^ {2}(?:- |✔ \[expected fail\])",
                once=r"^ {2}─\n\n(?: {2}\d.*\n)+(?! {2}\S)",
                only_with=r"^ {2}─$",
            ),
        ),
        # The headings of the details, since in the list above them a message follows the name.
        failure=r"(?:^ {2}─\n\n|\n{4}) {2}(?!\d+ (?:tests?|hooks?|known|un\w+) |`--)(\S.*)$",
        unloaded=r"^ {2}[✘✖] (\S+) exited with a non-zero exit code",
        stopped=r"^ {2}(?:[✘✖] (?:\d+ tests? remaining|Timed out)|\d+ (?:hooks? failed|unca|unha))",
        bail=r"""--fail-fast\b|\bfailFast["']?: *true""",
        settings="package.json ava.config.js ava.config.cjs ava.config.mjs",
        empty=r"^ {2}[✘✖] (?:Couldn.t find any|Based on your configuration)",
        narrowing="-m --match",
        valued="-c --concurrency -T --timeout --config",
        idle="-u --update-snapshots -w",
        custom_report=r" (-t|--tap)\b",
        config_files=r"ava\.config\.\w+",
    ),
    Runner(
        "npm",  # and the others that run a package's scripts
        invoked=r"(npm|pnpm|yarn)( (--filter|-F|-w|--workspace|workspace|-C|--dir|--cwd|--prefix"
        r"|--workspace-concurrency|--include|--exclude) [^-\s]\S*| -\S+"
        r"| (run|run-script|recursive|workspaces|foreach))* (t|tests?(?![:-]watch)([:-]\S+)?)",
        empty=r"^No projects matched the filters|^None of the selected packages has a ",
        missing=r"Missing script|no test specified$|Command \"\S+\" not found"
        r"|Could not read package\.json|canceled due to missing packages",
        narrowing="-t -g --grep -w --workspace workspace --filter -F --include --exclude --since "
        "-C --dir --cwd --prefix --test-name-pattern --testNamePattern",
        elsewhere="-C --dir --cwd --prefix",
        idle="-u --updateSnapshot --watchAll --listTests",
        config_files=r"\.npmrc|\.yarnrc(\.yml)?|pnpm-workspace\.yaml",
    ),
)
