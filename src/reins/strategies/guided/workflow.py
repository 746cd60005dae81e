"""Check, search, ask, change, and round again."""

import re
from collections import Counter

from reins import checks, hooks, loop
from reins.ask import ask
from reins.core.errors import Halt, Stop
from reins.core.events import Noted, Said, every, this_task
from reins.core.evidence import CheckRun
from reins.core.text import count, shorten
from reins.dispatch import propose
from reins.run import Run
from reins.strategies.guided import step
from reins.strategies.guided.failure import gist
from reins.strategies.guided.protected import protection, words_of
from reins.strategies.guided.search import Piece, Search

RETRIES = 3
RETRY_TEMPERATURE = 0.8
CODE_ROOM = 2_000  # characters of editable code in one request; each 1,000 takes about 15 s
INSTRUCTIONS_ROOM = 1_500
UNCHANGED = "You gave {} back with no correction. Something must change."


async def work(run: Run) -> tuple[Stop, str]:
    """Takes the place of `loop.work`, and hands over to it whatever is not a repair."""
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
    if objection := await hooks.before_stop(run, answer):
        run.record(objection)
    if objection or run.inbox or run.options.output is not None:
        return await loop.work(run)
    return "answered", answer


async def _repair(run: Run, check: CheckRun) -> str:
    """Returns what was fixed, once the check passes. Otherwise it halts."""
    task = _task(run)
    is_protected = protection(run.root, check.command)
    hints = "\n".join([task, *words_of(run.root, check.command)])
    rounds = 1 + (RETRIES if run.options.check_retries is None else run.options.check_retries)
    why_not = f"did not get the check to pass in {count(rounds, 'round')}"
    made: list[step.Fix] = []
    proven = 0  # how many of those have led to more passing tests
    lessons: list[str] = [] if _is_embedded(run) else [step.EXAMPLE]
    shown, misses = Counter[str](), Counter[str]()
    for _ in range(rounds):
        found = await Search(run, is_protected).pieces(check.output, hints)
        pieces = _choose(_without_dead_ends(found, misses), shown)
        if not any(piece.editable for piece in pieces):
            why_not = "found no file to change, apart from the tests and the check"
            break
        shown.update(piece.label for piece in pieces)
        fix = await _ask_for_fix(run, pieces, check, task, lessons)
        if isinstance(fix, str):
            lessons.append(fix)
        elif fix.text.strip() in ("", fix.piece.text.strip()):
            lessons.append(UNCHANGED.format(fix.piece.label))
            misses[fix.piece.label] += 1
        elif await _apply(run, fix):
            after = await checks.check_now(run) or check
            if after.status == "passed":
                return f"Changed {_changes([*made, fix])}"
            if _leads_on(run, check, after) or not await _take_back(run, fix):
                made.append(fix)
                proven = len(made) if (after.passed or 0) > (check.passed or 0) else proven
                check = after
            else:
                lessons.append(_lesson(fix))
                misses[fix.piece.label] += 1
    while len(made) > proven and await _take_back(run, made[-1]):
        made.pop()
    await checks.check_now(run)  # the verdict is about the files as they are left
    left = f"It changed {_changes(made)} `reins undo` reverts that." if made else "Nothing changed."
    raise Halt("blocked", f"BLOCKED: guided mode {why_not}. {left}")


async def _ask_for_fix(
    run: Run, pieces: list[Piece], check: CheckRun, task: str, lessons: list[str]
) -> step.Fix | str:
    failure = gist(check.output, run.root)
    prompt = step.prompt_for(pieces, check.command, failure, task, list(dict.fromkeys(lessons)))
    # At its usual temperature the embedded model would mostly give the same wrong reply again.
    heat = RETRY_TEMPERATURE if lessons and _is_embedded(run) else None
    reply = await ask(run, prompt=prompt, grammar=step.grammar_for(pieces), temperature=heat)
    if reply.finish == "declined":
        raise Halt("declined", reply.text)
    return step.fix_in(reply.text, pieces)


def _is_embedded(run: Run) -> bool:
    return run.model.name.partition("/")[0] == "local"


def _task(run: Run) -> str:
    words = [said.message.text for said in every(Said, this_task(run.events))]
    notes = {n.source: n.text for n in every(Noted, run.events) if n.topic == "instructions"}
    if sum(map(len, notes.values())) > INSTRUCTIONS_ROOM:
        run.warn("The project's instructions are too long for guided mode, which leaves them out.")
        notes = {}
    return "\n".join([*words, *notes.values()])


def _without_dead_ends(pieces: list[Piece], misses: Counter[str]) -> list[Piece]:
    """A small model returns to the same file however often it fails, so after two that one goes."""
    rest = [piece for piece in pieces if misses[piece.label] < 2]
    return rest if any(piece.editable for piece in rest) else pieces


def _choose(pieces: list[Piece], shown: Counter[str]) -> list[Piece]:
    """One test, and as much code as there is room for. What has had its turn moves back."""
    chosen = [piece for piece in pieces if not piece.editable][:1]
    room = CODE_ROOM
    for piece in sorted((p for p in pieces if p.editable), key=lambda p: shown[p.label]):
        if len(piece.text) <= room or room == CODE_ROOM:
            chosen.append(piece)
            room -= len(piece.text)
    return sorted(chosen, key=pieces.index)


async def _apply(run: Run, fix: step.Fix) -> bool:
    return await _put(run, fix.piece, fix.piece.text, fix.text)


async def _take_back(run: Run, fix: step.Fix) -> bool:
    return await _put(run, fix.piece, fix.text, fix.piece.text)


async def _put(run: Run, piece: Piece, old: str, new: str) -> bool:
    if piece.lines is None:
        outcome = await propose(run, "Write", {"file_path": piece.path, "content": new + "\n"})
    else:
        change = {"file_path": piece.path, "old_string": old, "new_string": new}
        outcome = await propose(run, "Edit", change)
    if outcome.refused in ("denied", "unapproved"):
        raise Halt("blocked", f"BLOCKED: could not change {piece.path}. {outcome.text}")
    return not outcome.is_error


def _leads_on(run: Run, before: CheckRun, after: CheckRun) -> bool:
    """More tests pass, or as many with a new kind of failure. Another wrong number is not new."""
    gain = (after.passed or 0) - (before.passed or 0)
    old, new = (re.sub(r"-?\d[\d.]*", "", gist(c.output, run.root)) for c in (before, after))
    return after.status == "failed" and (gain > 0 or (gain == 0 and old != new))


def _lesson(fix: step.Fix) -> str:
    old = fix.piece.text.split("\n")
    added = " ".join(line for line in fix.text.split("\n") if line not in old)
    return f"This was tried in {fix.piece.path} and was wrong: {shorten(added or fix.why, 160)}"


def _changes(fixes: list[step.Fix]) -> str:
    paths = ", ".join(dict.fromkeys(fix.piece.path for fix in fixes))
    return f"{paths}. The model's diagnosis: {' '.join(fix.why for fix in fixes)}"
