"""The read guard: no change may overwrite what the model has not seen, such as a user's save."""

import os
from pathlib import Path

from reins.core.conversation import events_as_sent, seen_files
from reins.core.errors import Refusal
from reins.core.events import Compacted, Decided, Ended, Replied, Requested, Returned, every, since
from reins.run import Run
from reins.tools.paths import display, on_disk
from reins.workspace.files import digest

_CLOCK_TICK = 0.02  # seconds by which a file's time may lag


def knows_whole(run: Run, path: Path, content: bytes) -> bool:
    """Whether the model has read or written the file, and it has not changed since."""
    return _seen(run, path) == digest(content)


def require_seen(run: Run, path: Path, content: bytes, quoted: str | None = None) -> None:
    """Refuse to replace the file, or the `quoted` part of it, unless the model knows that text.

    It may have seen the text in a command's output. A quoted part is also safe in a file that the
    agent itself changed last, as with a formatter, since the rest of the file stays.
    """
    if knows_whole(run, path, content):
        return
    changed_at = on_disk(run, path).stat().st_ctime
    if quoted is not None and _was_acting(run, changed_at):
        return
    text = content.decode("utf-8-sig", "replace") if quoted is None else quoted
    if _was_shown(run, text, changed_at):
        return
    if _seen(run, path) is None:
        raise Refusal(f"Read {display(run.root, path)} before you change it.")
    raise Refusal(f"{display(run.root, path)} has changed since you last saw it. Read it again.")


def _seen(run: Run, path: Path) -> str | None:
    return seen_files(run.events).get(os.path.realpath(on_disk(run, path)))


def _was_shown(run: Run, text: str, changed_at: float) -> bool:
    """Whether every line of the text is in some result that came after the file last changed."""
    results = every(Returned, since(Compacted, events_as_sent(run.events)))
    shown = "\n".join(
        result.outcome.text
        for result in results
        if result.at > changed_at and not result.outcome.seen and not result.outcome.refused
    )
    return all(line.strip() in shown for line in text.splitlines())


def _was_acting(run: Run, moment: float) -> bool:
    """Whether a call that can write, or a hook after it, was running at this moment."""
    end = 0.0  # of the calls of one reply; none yet for the call that asks
    for event in reversed(since(Compacted, run.events)):
        if type(event) is Decided and event.can_write and event.decision.effect == "allow":
            if event.at - _CLOCK_TICK <= moment <= end:
                return True
        elif type(event) is Replied and event.at < moment - _CLOCK_TICK:
            break
        if type(event) in (Decided, Requested, Ended):
            end = event.at
    return False
