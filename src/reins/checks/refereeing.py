"""Runs the referee's tests, and says what they show. `strategies/referee.py` has them written.

They are never put in the project. Each run shows them at their paths, from the log, so nothing
that the author does to a file can change them.
"""

import re
import shlex

from msgspec.structs import replace

from reins.changes import tracking
from reins.checks import feedback
from reins.checks.execution import Execution
from reins.checks.footer import describe_run, join_names
from reins.checks.originals import original_tests
from reins.checks.running import check_artifacts
from reins.checks.swap import Files, SwapError
from reins.core import verdict
from reins.core.events import Challenged, Noted, Refereed, Replied, every, latest, this_task
from reins.core.evidence import Basis, Challenge, CheckRun, Conclusion, Ruling
from reins.core.finding import Check, Finding
from reins.core.lazy import lazy_pattern
from reins.core.text import count, printable, shorten
from reins.run import Run

MAX_SECONDS = 300.0  # for one run of the tests
MAX_SOURCE_LINES = 200  # of one file, in a note or the footer

_DISPUTE = lazy_pattern(r"^[\s*#>`-]*DISPUTE\b[*:\s]*(.+)", re.MULTILINE | re.IGNORECASE)


async def admit(run: Run, challenge: Challenge) -> Challenge:
    """Try new tests on the code as the task found it: they must run, and one must fail."""
    # Whatever else the command runs, such as the rest of a Go package, is not the referee's.
    others = await _start(run, challenge.command, "task_start", {})
    result = await _start(run, challenge.command, "task_start", _files_of(challenge))
    failing = tuple(name for name in result.failures if name not in others.failures)
    if result.status not in ("passed", "failed"):
        why = f"on the code as it was, they gave: {describe_run(result)}"
    elif result.unloaded:
        why = f"{join_names(result.unloaded)} did not load on the code as it was"
    elif result.status == "failed" and not result.failures:
        why = f"on the code as it was, `{challenge.command}` failed and named no test"
    elif not failing:
        why = "none of them fails on the code as it was"
    else:
        return replace(
            challenge,
            failing=failing,
            total=max((result.passed or 0) - (others.passed or 0), 0) + len(failing),
            others_passed=others.passed or 0,
            others_failing=others.failures,
        )
    return replace(challenge, discarded=why)


async def examine(run: Run, *, retry: bool = False) -> None:
    """Run the task's tests on the files as they are, unless the record holds such a run.

    `retry` repeats one that did not pass: what it lacked may lie outside the files.
    """
    challenge, known = _challenge(run), await _present_run(run)
    if not challenge.discarded and (known is None or (retry and known.status != "passed")):
        files = await _original_helpers(run, challenge.command) | _files_of(challenge)
        run.record(Refereed(await _start(run, challenge.command, "current", files)))


async def _original_helpers(run: Run, command: str) -> Files:
    """The tests' helpers and settings as the referee saw them, without the author's own tests."""
    start, now = await tracking.start_snapshot(run), await tracking.snapshot_now(run)
    if not (start and now):
        return {}
    try:
        files = await original_tests(run, command, start, now, check_artifacts(run.events))
    except SwapError:  # the verdict says so, and is not `verified`
        return {}
    # These are compiled with the code, so their old versions may not fit a rightful change.
    return {path: old for path, old in files.items() if not path.endswith((".go", ".rs"))}


async def review(run: Run) -> Noted | None:
    """Examine an answer. Return a note on the failures that the author has not disputed."""
    await examine(run, retry=True)
    challenge, result = _challenge(run), await _present_run(run)
    if result is None or not feedback.has_tries_left(run, strict=True):
        return None
    ruling = _ruling(run, challenge, result)
    if set(ruling.failed) <= set(ruling.disputed):
        return None
    lines = [
        "Not done: a referee wrote tests from the user's request, without seeing your work. "
        f"These do not pass: {join_names(ruling.failed)}.",
        *filter(None, (ruling.reason, result.output)),
        *_source_lines(challenge, ruling, ""),
        "They are not in the project, you cannot edit them, and they run again when you answer. "
        "Fix the work. If a test asks for what the request does not, leave the work as it is and "
        "put a line in your answer: DISPUTE: <the test's name>: <why>. The user will decide.",
    ]
    return Noted("referee", "\n".join(lines), objection="check_failed")


async def add_ruling(run: Run, conclusion: Conclusion) -> Conclusion:
    """Add to a conclusion what the record says of the tests. This runs nothing."""
    challenge, result = _challenge(run), await _present_run(run)
    ruling, code = None, conclusion.exit_code
    if challenge.discarded:
        lines = [f"referee: no tests count, since {challenge.discarded}"]
    elif result is None:
        lines = ["referee: its tests were not run on the files as they are"]
        code = code or verdict.EXIT_NOT_VERIFIED
    else:
        ruling = _ruling(run, challenge, result)
        lines = _footer_lines(run, challenge, ruling)
        if ruling.failed:
            code = code or verdict.EXIT_NOT_VERIFIED
    evidence = (*conclusion.evidence, *(printable(line).replace("\n", "\\n") for line in lines))
    return replace(conclusion, exit_code=code, evidence=evidence, referee=ruling)


def _challenge(run: Run) -> Challenge:
    event = latest(Challenged, this_task(run.events))
    assert event
    return event.challenge


def _files_of(challenge: Challenge) -> Files:
    return {path: source.encode() for path, source in challenge.files.items()}


async def _start(run: Run, command: str, basis: Basis, added: Files) -> CheckRun:
    """Run the referee's command. It is a model's, so the policy and the hooks judge it."""
    execution = Execution(run, Finding("not_run", Check(command, "observed")), on_request=True)
    execution.function = None
    return await execution.start(basis, added=added, seconds=MAX_SECONDS)


async def _present_run(run: Run) -> CheckRun | None:
    now = await tracking.snapshot_now(run)
    same = verdict.equivalent_trees(run.events, now.tree if now else None)
    results = [event.run for event in every(Refereed, this_task(run.events))]
    return next((r for r in reversed(results) if not same.isdisjoint((r.tree, r.left))), None)


def _ruling(run: Run, challenge: Challenge, result: CheckRun) -> Ruling:
    failed = tuple(name for name in result.failures if name not in challenge.others_failing)
    passed, reason = max((result.passed or 0) - challenge.others_passed, 0), ""
    if not failed and passed < challenge.total:  # a test that is skipped or hangs has not passed
        failed, passed = challenge.failing, min(passed, challenge.total - len(challenge.failing))
        reason = f"not all of its {count(challenge.total, 'test')} ran: {describe_run(result)}"
    disputed = tuple(name for name in failed if _dispute_of(run, name))
    file = f"{challenge.folder}/{_failing_files(challenge, failed)[0]}"
    return Ruling(passed, failed, file, disputed, reason)


def _short_name(test: str) -> str:
    """A test's name without its file, its class and its parameters."""
    return re.split(r"::|\.(?=\w+$)| > ", re.sub(r"(\[.*\]| \([\w.]+\))$", "", test))[-1]


def _dispute_of(run: Run, test: str) -> str:
    """What the author has said against a test, if anything."""
    named = re.compile(rf"(?<!\w){re.escape(_short_name(test))}(?!\w)")
    replies = every(Replied, verdict.current_attempt(run.events))
    said = [line for event in replies for line in _DISPUTE.findall(event.reply.text)]
    return next(filter(named.search, reversed(said)), "")


def _failing_files(challenge: Challenge, failed: tuple[str, ...]) -> list[str]:
    """The files that hold these tests, going by their names; or else all the files."""
    found = [
        path
        for path, source in challenge.files.items()
        if any(path in name or _short_name(name) in source for name in failed)
    ]
    return found or list(challenge.files)


def _source_lines(challenge: Challenge, ruling: Ruling, margin: str) -> list[str]:
    lines = []
    for path in _failing_files(challenge, ruling.failed):
        source = challenge.files[path].splitlines()
        lines += [f"the referee's {path}:", *(margin + line for line in source[:MAX_SOURCE_LINES])]
        if len(source) > MAX_SOURCE_LINES:
            lines.append(f"… and {count(len(source) - MAX_SOURCE_LINES, 'more line')}")
    return lines


def _footer_lines(run: Run, challenge: Challenge, ruling: Ruling) -> list[str]:
    lines = [f"referee: {ruling.passed:,} passed"]
    if ruling.failed:
        lines[0] += f" · failing: {join_names(ruling.failed)}"
        lines += filter(None, [ruling.reason])
        disputes = dict.fromkeys(_dispute_of(run, name) for name in ruling.disputed)
        lines += [f"the author disputes {shorten(words, 400)}" for words in disputes]
        lines += _source_lines(challenge, ruling, "│ ")
    else:
        lines[0] += f" · {len(challenge.failing):,} of them failed before the change"
    copy = shlex.join(["cp", "-Ri", f"{challenge.folder}/.", str(run.root)])
    return [*lines, f"to keep the referee's tests: {copy}"]
