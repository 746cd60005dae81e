"""The rounds of guided mode: run the check, find the code, ask for a fix, apply it, repeat."""

import re
from collections import Counter

from reins import checks, hooks, loop
from reins.ask import ask
from reins.context.served import follow_server
from reins.core.errors import Halt, Stop
from reins.core.events import Noted, Said, every, this_task
from reins.core.evidence import CheckRun
from reins.core.text import count, shorten
from reins.dispatch import propose
from reins.run import Run
from reins.strategies.guided import step, trimming
from reins.strategies.guided.failure import trim_output
from reins.strategies.guided.protected import make_is_protected, words_of_check
from reins.strategies.guided.search import Search, Snippet

RETRIES = 3
RETRY_TEMPERATURE = 0.8
MAX_CODE = 2_000  # characters of editable code in one request; each 1,000 takes about 15 s
MAX_INSTRUCTIONS = 1_500
UNCHANGED = "You gave {} back with no correction. Something must change."
_NUMBER = re.compile(r"-?\d[\d.]*")


async def work(run: Run) -> tuple[Stop, str]:
    """Repair a failing check. This replaces `loop.work`, and hands it whatever is no repair."""
    if not {"Read", "Write"} <= run.tools.keys():
        return "blocked", "BLOCKED: guided mode needs Read and Write. Allow them, or --no-guided."
    check = await checks.check_now(run)
    if check is not None and check.status == "unfinished":
        return "blocked", f"BLOCKED: guided mode needs the check's result: {check.reason}"
    if check is None or check.status != "failed":
        run.warn("Guided mode repairs a failing check, and none fails. The model works freely.")
        return await loop.work(run)
    answer = await _repair(run, check)
    run.note("guided", answer)  # the requests were asides, so later turns would not know of them
    if objection := await checks.review(run) or await hooks.before_stop(run, answer):
        run.record(objection)
    if objection or run.inbox or run.options.output is not None:
        return await loop.work(run)
    return "answered", answer


async def _repair(run: Run, check: CheckRun) -> str:
    """Try fixes until the check passes, and say what was fixed. Raises `Halt` if it never does."""
    task = _task_text(run)
    is_protected = make_is_protected(run.root, check.command)
    hints = "\n".join([task, *words_of_check(run.root, check.command)])
    rounds = 1 + RETRIES
    if run.options.check_retries is not None:
        rounds = 1 + run.options.check_retries
    why_not = f"did not get the check to pass in {count(rounds, 'round')}"
    made: list[step.Fix] = []
    originals: dict[str, str | None] = {}  # the texts of the files before any fix
    first = check
    proven = 0  # how many of those have led to more passing tests
    lessons: list[str] = []  # what the model is told about its earlier replies
    if not _is_embedded(run):
        lessons.append(step.EXAMPLE)
    shown, misses = Counter[str](), Counter[str]()  # rounds and failed fixes, by snippet
    for _ in range(rounds):
        found = await Search(run, is_protected).snippets(check.output, hints)
        snippets = _choose_snippets(_without_dead_ends(found, misses), shown)
        if not any(snippet.editable for snippet in snippets):
            why_not = "found no file to change, apart from the tests and the check"
            break
        shown.update(snippet.label for snippet in snippets)
        fix = await _ask_for_fix(run, snippets, check, task, lessons)
        if isinstance(fix, str):
            lessons.append(fix)
        elif fix.text.strip() in ("", fix.snippet.text.strip()):
            lessons.append(UNCHANGED.format(fix.snippet.label))
            misses[fix.snippet.label] += 1
        elif await _apply(run, fix, originals):
            after = await checks.check_now(run) or check
            if after.status == "passed":
                return await _finish(run, [*made, fix], originals, after)
            if _is_progress(run, check, after) or not await _revert(run, fix):
                made.append(fix)
                if (after.passed or 0) > (check.passed or 0):
                    proven = len(made)
                check = after
            else:
                lessons.append(_lesson(fix))
                misses[fix.snippet.label] += 1
    while len(made) > proven and await _revert(run, made[-1]):
        made.pop()
    last = await checks.check_now(run)  # the verdict is about the files as they are left
    if made and last and run.options.allow_old_failures and _fixes_only(first, last):
        return await _finish(run, made, originals, last)
    left = "Nothing changed."
    if made:
        left = f"It changed {_describe_fixes(made)} `reins undo` reverts that."
    raise Halt("blocked", f"BLOCKED: guided mode {why_not}. {left}")


def _fixes_only(first: CheckRun, last: CheckRun) -> bool:
    """Whether some of the tests that failed now pass, and every other test is as it was."""
    is_all_named = len(last.failures) >= (last.failed or 0) > 0 and not last.incomplete
    return is_all_named and set(last.failures) < set(first.failures)


async def _finish(
    run: Run, fixes: list[step.Fix], originals: dict[str, str | None], result: CheckRun
) -> str:
    """Put back what the check does not need, and say what is left."""
    put_back = await trimming.trim(run, originals, result)
    changed = [path for path, text in originals.items() if text != trimming.text_of(run, path)]
    needed = [fix for fix in fixes if fix.snippet.path in changed]
    answer = f"Changed {_describe_fixes(needed or fixes)}"
    if put_back:
        answer += f"\nPut back {count(put_back, 'other change')} that the check does not need."
    return answer


async def _ask_for_fix(
    run: Run, snippets: list[Snippet], check: CheckRun, task: str, lessons: list[str]
) -> step.Fix | str:
    failure = trim_output(check.output, run.root)
    prompt = step.prompt_for(snippets, check.command, failure, task, list(dict.fromkeys(lessons)))
    # At its usual temperature the embedded model would mostly give the same wrong reply again.
    temperature = RETRY_TEMPERATURE if lessons and _is_embedded(run) else None
    await follow_server(run)
    reply = await ask(
        run, prompt=prompt, grammar=step.grammar_for(snippets), temperature=temperature
    )
    if reply.finish == "declined":
        raise Halt("declined", reply.text)
    return step.fix_in(reply.text, snippets)


def _is_embedded(run: Run) -> bool:
    return run.model.name.partition("/")[0] == "local"


def _task_text(run: Run) -> str:
    """Return the user's words for this task, with the project's instructions if they are short."""
    words = [said.message.text for said in every(Said, this_task(run.events))]
    notes = {n.source: n.text for n in every(Noted, run.events) if n.topic == "instructions"}
    if sum(map(len, notes.values())) > MAX_INSTRUCTIONS:
        run.warn("The project's instructions are too long for guided mode, which leaves them out.")
        notes = {}
    return "\n".join([*words, *notes.values()])


def _without_dead_ends(snippets: list[Snippet], misses: Counter[str]) -> list[Snippet]:
    """Leave out snippets on which two fixes failed, unless nothing else can be edited.

    A small model returns to the same file however often it fails.
    """
    rest = [snippet for snippet in snippets if misses[snippet.label] < 2]
    if any(snippet.editable for snippet in rest):
        return rest
    return snippets


def _choose_snippets(snippets: list[Snippet], shown: Counter[str]) -> list[Snippet]:
    """Pick one test, and as much code as there is room for, the least often shown first."""
    chosen = [snippet for snippet in snippets if not snippet.editable][:1]
    room = MAX_CODE
    editable = [snippet for snippet in snippets if snippet.editable]
    for snippet in sorted(editable, key=lambda snippet: shown[snippet.label]):
        if len(snippet.text) <= room or room == MAX_CODE:
            chosen.append(snippet)
            room -= len(snippet.text)
    return sorted(chosen, key=snippets.index)


async def _apply(run: Run, fix: step.Fix, originals: dict[str, str | None]) -> bool:
    originals.setdefault(fix.snippet.path, trimming.text_of(run, fix.snippet.path))
    return await _replace_text(run, fix.snippet, fix.snippet.text, fix.text)


async def _revert(run: Run, fix: step.Fix) -> bool:
    return await _replace_text(run, fix.snippet, fix.text, fix.snippet.text)


async def _replace_text(run: Run, snippet: Snippet, old: str, new: str) -> bool:
    """Change a snippet's text through Write or Edit, and return whether that worked."""
    if snippet.lines is None:
        outcome = await propose(run, "Write", {"file_path": snippet.path, "content": new + "\n"})
    else:
        change = {"file_path": snippet.path, "old_string": old, "new_string": new}
        outcome = await propose(run, "Edit", change)
    if outcome.refused in ("denied", "unapproved"):
        raise Halt("blocked", f"BLOCKED: could not change {snippet.path}. {outcome.text}")
    return not outcome.is_error


def _is_progress(run: Run, before: CheckRun, after: CheckRun) -> bool:
    """Whether more tests pass, or as many with a new kind of failure.

    Another wrong number is no new kind.
    """
    gain = (after.passed or 0) - (before.passed or 0)
    old = _NUMBER.sub("", trim_output(before.output, run.root))
    new = _NUMBER.sub("", trim_output(after.output, run.root))
    return after.status == "failed" and (gain > 0 or (gain == 0 and old != new))


def _lesson(fix: step.Fix) -> str:
    """Word a failed fix for the next request, so that the model does not repeat it."""
    old = fix.snippet.text.split("\n")
    added = " ".join(line for line in fix.text.split("\n") if line not in old)
    return f"This was tried in {fix.snippet.path} and was wrong: {shorten(added or fix.why, 160)}"


def _describe_fixes(fixes: list[step.Fix]) -> str:
    paths = ", ".join(dict.fromkeys(fix.snippet.path for fix in fixes))
    return f"{paths}. The model's diagnosis: {' '.join(fix.why for fix in fixes)}"
