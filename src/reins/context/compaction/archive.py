"""Saving what has left the window as files that Read and Grep can reach, made from the log."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from reins.core.conversation import events_in_effect
from reins.core.errors import ReinsError
from reins.core.events import (
    Checked,
    Cleared,
    Compacted,
    Events,
    Noted,
    Replied,
    Returned,
    Said,
    every,
    since,
)
from reins.core.history import exchanges, label
from reins.run import Run


def folder(run: Run) -> Path:
    return run.log.folder / "history"


def result_file(run: Run, seq: int) -> Path:
    """Return the file that holds the whole of a cleared result."""
    return folder(run) / f"{seq}.txt"


def save_results(run: Run, results: Iterable[Returned]) -> None:
    for result in results:
        _write(result_file(run, result.seq), [result.outcome.text])


def save_transcript(run: Run) -> Path:
    """Write the whole conversation as Markdown, and return the file's path."""
    path = folder(run) / "transcript.md"
    _write(path, _transcript(events_in_effect(run.events)))
    return path


def relocate(run: Run) -> None:
    """Write the files again if the history points to another folder's, and tell the model.

    That happens in a session that was forked or moved.
    """
    recent, here = since(Compacted, events_in_effect(run.events)), str(folder(run))
    stubs = {seq: stub for event in every(Cleared, recent) for seq, stub in event.stubs}
    pointers = [*stubs.values(), *(event.summary.text for event in every(Compacted, recent))]
    told = any(note.topic == "archive" and here in note.text for note in every(Noted, recent))
    if not told and not all(here in pointer for pointer in pointers):
        save_results(run, (result for result in every(Returned, recent) if result.seq in stubs))
        save_transcript(run)
        run.note("archive", f"The transcript and cleared results are now in {here}.")


def _transcript(events: Events) -> Iterator[str]:
    calls = {result.seq: call for call, result in exchanges(events)}
    for event in events:
        match event:
            case Said(message=message):
                yield f"## #{event.seq} user\n{message.text}\n\n"
            case Noted():
                yield f"## #{event.seq} notice ({event.topic})\n{event.text}\n\n"
            case Replied(reply=reply, aside=False):
                yield f"## #{event.seq} model\n{reply.text}\n"
                for call in reply.calls:
                    yield f"call: {call.name}\n"
                    yield from (f"  {key}: {value}\n" for key, value in call.arguments.items())
                yield "\n"
            case Returned() if event.seq in calls:
                yield f"## #{event.seq} result of {label(calls[event.seq])}\n"
                yield f"{event.outcome.text}\n\n"
            case Checked(run=check):
                yield f"## #{event.seq} check {check.status}: {check.command}\n{check.output}\n\n"


def _write(path: Path, parts: Iterable[str]) -> None:
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with path.open("w", encoding="utf-8", errors="replace", newline="") as file:
            file.writelines(parts)
    except OSError as error:
        raise ReinsError(
            f"Cannot write {path}: {error.strerror}. The history was left as it is."
        ) from None
