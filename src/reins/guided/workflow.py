"""Check, search, ask, change, and round again."""

from collections import Counter

from reins import checks, hooks, loop
from reins.ask import ask
from reins.core.errors import Halt, Stop
from reins.core.events import Noted, Said, every, this_task
from reins.core.evidence import CheckRun
from reins.core.text import count, shorten
from reins.dispatch import propose
from reins.guided import step
from reins.guided.failure import gist
from reins.guided.reach import check_files, protection
from reins.guided.search import Piece, Search
from reins.run import Run

RETRIES = 3
CODE_ROOM = 2_000  # characters of editable code in one request; each 1,000 takes about 15 s
INSTRUCTIONS_ROOM = 1_500


async def work(run: Run) -> tuple[Stop, str]:
    """Takes the place of `loop.work`, and hands over to it whatever is not a repair."""
    check = await checks.check_now(run)
    if check is not None and check.status == "unfinished":
        return "blocked", f"BLOCKED: guided mode needs the check's result: {check.reason}"
    if check is None or check.status != "failed":
        run.warn("Guided mode repairs a failing check, and none fails. The model works freely.")
        return await loop.work(run)
    answer = await _repair(run, check)
    run.note("guided", answer)  # the requests were asides, so later turns would not know of them
    if objection := await hooks.before_stop(run, answer):
        run.note("hook", objection)
    if objection or run.inbox or run.options.output is not None:
        return await loop.work(run)
    return "answered", answer


async def _repair(run: Run, check: CheckRun) -> str:
    """Returns what was fixed, once the check passes. Otherwise it halts."""
    task = _task(run)
    is_protected = protection(run.root, check.command)
    hints = "\n".join([task, *check_files(run.root, check.command)])
    rounds = 1 + (RETRIES if run.options.check_retries is None else run.options.check_retries)
    kept: list[step.Fix] = []
    lessons: list[str] = [] if run.model.name.startswith("local") else [step.EXAMPLE]
    shown: Counter[str] = Counter()
    for _ in range(rounds):
        pieces = _choose(await Search(run, is_protected).pieces(check.output, hints), shown)
        if not any(piece.editable for piece in pieces):
            raise _gave_up("found no file to change, apart from the tests and the check", kept)
        shown.update(piece.label for piece in pieces)
        failure = gist(check.output, run.root)
        prompt = step.prompt_for(pieces, check.command, failure, task, list(dict.fromkeys(lessons)))
        reply = await ask(run, prompt=prompt, grammar=step.grammar_for(pieces))
        if reply.finish == "declined":
            raise Halt("declined", reply.text)
        fix = step.fix_in(reply.text, pieces)
        if isinstance(fix, str):
            lessons.append(fix)
            continue
        if not await _put(run, fix.piece, fix.piece.text, fix.text):
            continue
        after = await checks.check_now(run) or check
        if after.status == "passed":
            return f"Changed {_changes([*kept, fix])}"
        if _is_progress(run, check, after) or not await _put(run, fix.piece, fix.text, fix.piece.text):
            kept.append(fix)
            check = after
        else:
            lessons.append(_lesson(fix))
    await checks.check_now(run)  # the last change may have been taken back
    raise _gave_up(f"did not get the check to pass in {count(rounds, 'round')}", kept)


def _task(run: Run) -> str:
    words = [said.message.text for said in every(Said, this_task(run.events))]
    notes = {n.source: n.text for n in every(Noted, run.events) if n.topic == "instructions"}
    if sum(map(len, notes.values())) > INSTRUCTIONS_ROOM:
        run.warn("The project's instructions are too long for guided mode, which leaves them out.")
        notes = {}
    return "\n".join([*words, *notes.values()])


def _choose(pieces: list[Piece], shown: Counter[str]) -> list[Piece]:
    """One test, and as much code as there is room for. What has had its turn moves back."""
    chosen = [piece for piece in pieces if not piece.editable][:1]
    room = CODE_ROOM
    for piece in sorted((p for p in pieces if p.editable), key=lambda p: shown[p.label]):
        if len(piece.text) <= room or room == CODE_ROOM:
            chosen.append(piece)
            room -= len(piece.text)
    return sorted(chosen, key=pieces.index)


async def _put(run: Run, piece: Piece, old: str, new: str) -> bool:
    if piece.lines is None:
        outcome = await propose(run, "Write", {"file_path": piece.path, "content": new + "\n"})
    else:
        change = {"file_path": piece.path, "old_string": old, "new_string": new}
        outcome = await propose(run, "Edit", change)
    if outcome.refused in ("denied", "unapproved"):
        raise Halt("blocked", f"BLOCKED: could not change {piece.path}. {outcome.text}")
    return not outcome.is_error


def _is_progress(run: Run, before: CheckRun, after: CheckRun) -> bool:
    """A different failure, with nothing that passed now broken. Any other change is taken back."""
    if after.status != "failed" or (after.passed or 0) < (before.passed or 0):
        return False
    return gist(after.output, run.root) != gist(before.output, run.root)


def _lesson(fix: step.Fix) -> str:
    old = fix.piece.text.split("\n")
    added = " ".join(line for line in fix.text.split("\n") if line not in old)
    return f"This was tried in {fix.piece.path} and was wrong: {shorten(added or fix.why, 160)}"


def _changes(fixes: list[step.Fix]) -> str:
    paths = ", ".join(dict.fromkeys(fix.piece.path for fix in fixes))
    return f"{paths}. The model's diagnosis: {' '.join(fix.why for fix in fixes)}"


def _gave_up(why: str, kept: list[step.Fix]) -> Halt:
    left = f"It changed {_changes(kept)} `reins undo` reverts that." if kept else "Nothing changed."
    return Halt("blocked", f"BLOCKED: guided mode {why}. {left}")
