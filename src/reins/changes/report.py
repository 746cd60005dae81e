"""What an undo did, in words for the user and for the model."""

from reins.core.snapshots import Reversal
from reins.core.text import count, printable

UNCERTAIN_CAUSES = "a background job, a check or a call that was cut off"
MAX_NOTE_FILES = 20


def render(reversal: Reversal, command: str = "reins undo") -> str:
    """Describe an undo or redo to the user. `command` is how they ask for one, for the hints."""
    r = reversal
    action = "redo" if r.redo else "undo"
    if not r.task:
        return "\n".join([f"Nothing to {action}.", *_staged_lines(r)])
    if r.dry_run:
        verb, restore, remove = f"Would {action}", "restore", "remove"
    else:
        verb, restore, remove = "Redid" if r.redo else "Undid", "restored", "removed"
    what = f'"{printable(r.prompt)}"' if r.prompt else "the changes"
    labels = dict.fromkeys(r.removed, remove)
    lines = [f"{verb} {what}: {count(len(r.files), 'file')}"]
    lines += [f"  {labels.get(path, restore):9}{_one_line(path)}" for path in r.files]
    for heading, paths in (
        ("Kept, because someone else changed them too:", r.conflicts),
        (
            f"Kept, because they changed during {UNCERTAIN_CAUSES} "
            f"(`{command} --background` reverts them):",
            r.background,
        ),
        ("Kept, because undo does not cover them (too large, unreadable or a cache):", r.left_out),
        ("Could not be changed:", r.failed),
    ):
        if paths:
            lines += [heading, *(f"  {_one_line(path)}" for path in paths)]
    if r.gap:
        lines.append(f"What commands changed is not covered: {printable(r.gap)}.")
    return "\n".join(lines + _staged_lines(r))


def _staged_lines(reversal: Reversal) -> list[str]:
    if not reversal.staged:
        return []
    heading = "Still staged in git (`git restore --staged FILE` unstages one):"
    return [heading, *(f"  {_one_line(path)}" for path in reversal.staged)]


def note(reversal: Reversal) -> str:
    """Describe an undo or redo to the model, which must learn that its files have changed."""
    r = reversal
    task = f'your changes for "{r.prompt}"' if r.prompt else "your changes"
    text = f"The user undid {task}. Back as they were before"
    if r.redo:
        text = f"The user brought back {task}. Again as you left them"
    text += f": {_join_paths(r.files)}."
    if kept := (*r.conflicts, *r.background, *r.left_out, *r.failed):
        text += f" Not touched: {_join_paths(kept)}."
    if r.staged:
        text += f" Still staged in git: {_join_paths(r.staged)}."
    return text


def _join_paths(paths: tuple[str, ...]) -> str:
    text = ", ".join(paths[:MAX_NOTE_FILES]) or "no files"
    if len(paths) > MAX_NOTE_FILES:
        text += f" and {len(paths) - MAX_NOTE_FILES} more"
    return text


def _one_line(path: str) -> str:
    return printable(path.replace("\n", "\\n"))
