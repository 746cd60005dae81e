"""The form of a row in the tables of runners."""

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
    failed_test: str = NEVER  # captures each failing test, if `failed` counts its subtests apart
    planned: str = NEVER  # how many tests it meant to run
    failing: str = NEVER  # shows that something failed, even if the count does not
    once: str = ""  # found once for each run of the runner, if `summary` is not
    only_with: str = ""  # the form is used only if the output has this
    unit: str = ""  # what is counted, if not tests


class Runner(Struct, frozen=True):
    """How to recognise one test runner and read its output.

    A field that defaults to `NEVER` is a regular expression. Flags are separated by spaces.
    """

    name: str
    invoked: str  # how a command that runs tests starts, after launchers such as `uv run`
    formats: tuple[Format, ...] = ()  # the first that fits; none if it only starts other runners
    failure: str = NEVER  # captures the name of a failing test, and perhaps its `place`
    unloaded: str = NEVER  # likewise, a whole file or package that failed to import or compile
    failure_list: str = ""  # the parts of the output in which to look for those, if not all
    heading: str = NEVER  # captures the file or package of the failures below it
    footing: str = NEVER  # or of those above it
    repeated: str = NEVER  # a part of the output that only repeats another
    stopped: str = NEVER  # what it prints when tests were left unrun, or a failure has no name
    bail: str = NEVER  # arguments or settings that stop it at a failure
    settings: str = ""  # the files in which to look for `bail`
    keep_going: str = ""  # a flag without which it stops at a failure
    empty: str = NEVER  # what it prints when it finds no test
    missing: str = NEVER  # what it prints when it cannot start the tests
    echo: str = NEVER  # captures a command that it started
    file_pass: str = NEVER  # captures a file that it counted as a pass although no test in it ran
    narrowing: str = ""  # flags that choose some of the tests
    valued: str = ""  # other flags that take the next word
    elsewhere: str = ""  # flags whose value says where the project is
    idle: str = ""  # flags with which a run proves nothing
    custom_report: str = NEVER  # arguments that replace its usual report
    variables: str = ""  # environment variables for Reins's own runs, as shell text
    config_files: str = NEVER  # the names of files that decide what it runs
