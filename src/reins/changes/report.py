"""What an undo did, in words for the user and for the model."""

from reins.core.snapshots import Reversal
from reins.core.text import count, printable

DOUBTFUL = "a background job, a check or a call that was cut off"
_NOTE_FILES = 20


def render(reversal: Reversal, command: str = "reins undo") -> str:
    """`command` is how the user asks for an undo, for the hints."""
    r = reversal
    if not r.task:
        return f"Nothing to {'redo' if r.redo else 'undo'}."
    verb = (("Undid", "Redid"), ("Would undo", "Would redo"))[r.dry_run][r.redo]
    what = f'"{printable(r.prompt)}"' if r.prompt else "the changes"
    removed = set(r.removed)
    words = ("restore", "remove") if r.dry_run else ("restored", "removed")
    lines = [f"{verb} {what}: {count(len(r.files), 'file')}"]
    lines += [f"  {words[path in removed]:9}{_one_line(path)}" for path in r.files]
    for heading, paths in (
        ("Kept, because someone else changed them too:", r.conflicts),
        (
            f"Kept, because they changed during {DOUBTFUL} "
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
    return "\n".join(lines)


def note(reversal: Reversal) -> str:
    r = reversal
    task = f'your changes for "{r.prompt}"' if r.prompt else "your changes"
    text = f"The user undid {task}. Back as they were before"
    if r.redo:
        text = f"The user brought back {task}. Again as you left them"
    kept = (*r.conflicts, *r.background, *r.left_out, *r.failed)
    return f"{text}: {_some(r.files)}." + (f" Not touched: {_some(kept)}." if kept else "")


def _some(paths: tuple[str, ...]) -> str:
    more = len(paths) - _NOTE_FILES
    return (", ".join(paths[:_NOTE_FILES]) or "no files") + (f" and {more} more" * (more > 0))


def _one_line(path: str) -> str:
    return printable(path.replace("\n", "\\n"))
