"""Adds up the runners' reports in an output, and names the failures in them.

A name is the same from run to run. Where the runner says the file or package apart from the test,
it is `test (place)`, and in a workspace `package: test (place)`.
"""

import re
from bisect import bisect
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from msgspec import Struct, field

from reins.checks.runners import NEVER, Format, Runner

MAX_NAMES = 1000


class Tally(Struct):
    """All the reports in an output: one script may start several runners."""

    passed: int = 0
    failed: int = 0
    skipped: int = 0
    unit: str = ""
    failures: tuple[str, ...] = ()
    unloaded: tuple[str, ...] = ()
    stopped: bool = False  # a runner showed that it did not get through its tests
    reports: Counter[str] = field(default_factory=Counter)  # how many, by the runner's name


def tally(root: Path, runners: Sequence[Runner], outputs: Mapping[str, str]) -> Tally | None:
    """What these runners reported, given the output of each package. None if nothing."""
    total, units = Tally(), set()
    for package, whole in outputs.items():
        for runner in runners:
            output = whole
            if runner.repeated != NEVER:
                output = re.sub(runner.repeated, "", whole, flags=re.MULTILINE)
            form = next((form for form in runner.formats if _fits(form, output)), None)
            if form is None:
                continue
            units.add(form.unit)
            total.reports[runner.name] += len(_matches(form.once or form.summary, output))
            if _add_counts(total, form, output):
                _add_failures(total, root, package, runner, output)
    if not units:
        return None
    if len(units) == 1:
        total.unit = units.pop()
    total.failures = tuple(dict.fromkeys(total.failures))
    if len(total.failures) > MAX_NAMES:
        total.failures, total.stopped = total.failures[:MAX_NAMES], True
    total.unloaded = tuple(filter(set(total.unloaded).__contains__, total.failures))
    return total


def captures(pattern: str, text: str) -> list[str]:
    """What each match captured, in whichever of the pattern's groups."""
    return [next(filter(None, match.groups()), "") for match in _matches(pattern, text)]


def _matches(pattern: str, text: str) -> list[re.Match[str]]:
    if pattern == NEVER:  # which would be tried at every character
        return []
    return list(re.finditer(pattern, text, re.MULTILINE))


def _has(pattern: str, text: str) -> bool:
    return bool(re.search(pattern, text, re.MULTILINE))


def _fits(form: Format, output: str) -> bool:
    return _has(form.only_with, output) and _has(form.summary, output)


def _add_counts(total: Tally, form: Format, output: str) -> bool:
    """Add a report's counts, and say whether it has failures."""
    summary = "\n".join(match[0] for match in _matches(form.summary, output))

    def count(pattern: str) -> int:
        return sum(int(number[:18] or 1) for number in captures(pattern, summary))

    failed, skipped = count(form.failed), count(form.skipped)
    passed = max(count(form.passed), count(form.total) - failed - skipped)
    if failed and (tests := set(captures(form.failed_test, output))):
        passed = max(count(form.total) - len(tests) - skipped, passed)
    if not failed and _has(form.failing, output):
        failed = 1
    total.passed += passed
    total.failed += failed
    total.skipped += skipped
    total.stopped |= count(form.planned) > passed + failed + skipped
    return failed > 0


def _add_failures(total: Tally, root: Path, package: str, runner: Runner, output: str) -> None:
    def name(test: str, place: str) -> str:
        test, place = _tidy(root, test), _tidy(root, place)
        if test and place and test != place:
            test = f"{test} ({place})"
        return ": ".join(filter(None, (package, test or place)))

    tests = list(_find(runner, runner.failure, output))
    placed = {test for test, place in tests if place}  # Node's spec report lists each twice
    whole = {test or place for test, place in _find(runner, runner.unloaded, output)}
    unloaded = tuple(name(each, "") for each in sorted(whole))
    total.failures += unloaded + tuple(
        name(test, place)
        for test, place in tests
        if test not in whole and (place or test not in placed)
    )
    total.unloaded += unloaded
    total.stopped |= _has(runner.stopped, output)


def _find(runner: Runner, pattern: str, output: str) -> Iterator[tuple[str, str]]:
    """The test and the place of each match of `pattern`. Either may be empty."""
    spans = [(0, len(output))]
    if runner.failure_list:
        spans = [match.span() for match in _matches(runner.failure_list, output)]
    headings, footings = _matches(runner.heading, output), _matches(runner.footing, output)
    compiled = re.compile(pattern, re.MULTILINE)
    places = {number for group, number in compiled.groupindex.items() if group.startswith("place")}
    for span in spans:
        for match in compiled.finditer(output, *span):
            found = {number: text for number, text in enumerate(match.groups(), 1) if text}
            test = next((text for number, text in found.items() if number not in places), "")
            near = [text for number, text in found.items() if number in places]
            above = bisect(headings, match.start(), key=re.Match.start)
            below = bisect(footings, match.start(), key=re.Match.start)
            for line in headings[max(above - 1, 0) : above] + footings[below : below + 1]:
                near += filter(None, line.groups())
            yield test, next(iter(near), "")


def _tidy(root: Path, name: str) -> str:
    """Take out of a name what differs between runs and machines."""
    name = name.replace(f"file://{root}/", "").replace(f"{root}/", "").removeprefix("./")
    return " ".join(re.sub(r" at 0x[0-9a-f]+>", ">", name).split())
