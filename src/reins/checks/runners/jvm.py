"""Maven and Gradle."""

from reins.checks.runners.rows import Format, Runner

RUNNERS = (
    Runner(
        "maven",
        invoked=r"mvnw?(?!.* (-DskipTests|-Dmaven\.test\.skip)(=true)?( |$))"
        r"( (-pl|--projects|-f|--file|-P|-T|-s) [^-\s]\S*| -\S+| clean| compile)*"
        r" (test|verify|package)",
        formats=(
            Format(
                r"^(?:\[\w+\] )?Tests run: \d+, Failures: \d+, Errors: \d+, Skipped: \d+"
                r"(?:, Flakes: \d+)?$",
                total=r"run: (\d+)",
                failed=r"(?:Failures|Errors): (\d+)",
                skipped=r"Skipped: (\d+)",
                once=r"\A",
            ),
        ),
        failure=r"^(?:\[ERROR\] )?(?!\[ERROR|Tests run:)(\S.*?)(?: --| ) Time elapsed: .*<<< \w+!$",
        stopped=r"^\[INFO\] .* SKIPPED$|COMPILATION ERROR|The forked VM terminated",
        bail=r" (verify|package)\b|skipAfterFailureCount",  # later phases are not reached
        empty=r"^\[INFO\] (No tests to run|Tests are skipped)\.\n(?:.*\n){1,30}?.*BUILD SUCCESS"
        r"|No tests (were executed|matching pattern)",
        missing=r"Could not resolve dependencies|dependencies could not be resolved"
        r"|there is no POM in this directory",
        narrowing="-Dtest -Dit.test -Dgroups -DexcludedGroups -pl --projects -rf -f --file",
        valued="-P -T -s",
        elsewhere="-f --file",
        idle="-v -fn --fail-never -Dmaven.test.failure.ignore=true deploy install",
        custom_report=r" (-q|--quiet|-l|--log-file)\b",
        config_files=r"mvnw|\.mvn/maven\.config",
    ),
    Runner(
        "gradle",
        invoked=r"gradlew?(?!.* (-x|--exclude-task) \S*test\b)"
        r"( (-p|--project-dir|--console) [^-\s]\S*| -\S+| clean\w*)* (\S*:)?(test|check|build)",
        formats=(
            Format(
                r"^\d+ tests? completed, \d+ failed.*",
                total=r"(\d+) tests? completed",
                once=r"\A",
            ),
            Format(  # it counts tests only when one fails
                r"^> Task \S*:(?:test|(?:test\w+Unit|integration|functional|jvm)Test)"
                r"(?: UP-TO-DATE| FROM-CACHE)?$",
                passed=r"^> Task",
                once=r"\A",
                only_with=r"^BUILD SUCCESSFUL",
                unit="test task",
            ),
        ),
        failure=r"^(?=.* > )(\S.*) FAILED$",
        heading=r"^> Task (:\S+):\w+(?: FAILED)?$",
        stopped=r"^> Task \S*:(?!\w*[tT]est )\w+ FAILED$|finished with non-zero exit value",
        bail=r"--fail-fast|\bfailFast\b",
        settings="build.gradle build.gradle.kts",
        keep_going="--continue",
        empty=r"^> Task \S*:test (NO-SOURCE|SKIPPED)\n(?:.*\n){1,30}?BUILD SUCCESSFUL"
        r"|No tests found for given includes",
        missing=r"Task '\S+' not found|does not contain a Gradle build|Could not resolve all ",
        narrowing="--tests -x --exclude-task -p --project-dir",
        valued="--console --max-workers",
        elsewhere="-p --project-dir",
        idle="-m --dry-run -t --continuous --test-dry-run publish",
        custom_report=r" (-q|--quiet|-w|--warn)\b|--console[= ]rich",
        config_files=r"gradlew",
    ),
)
