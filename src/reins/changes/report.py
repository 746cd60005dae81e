"""What an undo did, in words for the user and for the model."""

from collections import Counter

from reins.core.snapshots import Reversal
from reins.core.text import count, printable

UNCERTAIN_CAUSES = "a background job, a check, a suspension, another session or a cut-off call"
MAX_NOTE_FILES = 20
MAX_KEPT_LINES = 20  # past this, the kept files of one folder share a line


def render(reversal: Reversal, command: str = "reins undo") -> str:
    """Describe an undo or redo to the user. `command` is how they ask for one, for the hints."""
    r = reversal
    action = "redo" if r.redo else "undo"
    if not r.task:
        return "\n".join([f"Nothing to {action}.", *_staged_lines(r)])
    if r.dry_run:
        verb, restore, remove = f"Would {action}", "restore", "remove"
    elif r.unfinished:
        verb, restore, remove = f"Did not finish {action}ing", "restored", "removed"
    else:
        verb, restore, remove = "Redid" if r.redo else "Undid", "restored", "removed"
    what = f'"{printable(r.prompt)}"' if r.prompt else "the changes"
    labels = dict.fromkeys(r.removed, remove)
    lines = [f"{verb} {what}: {count(len(r.files), 'file')}"]
    sources = {target: f" (moved from {_one_line(source)})" for source, target in r.moved}
    for path in r.files:
        lines.append(f"  {labels.get(path, restore):9}{_one_line(path)}{sources.get(path, '')}")
    for heading, paths in (
        ("Kept, because someone else changed them too:", r.conflicts),
        (
            f"Kept, because they changed during {UNCERTAIN_CAUSES} "
            f"(`{command} --background` reverts them):",
            r.background,
        ),
        ("Kept, because they may hold the last copy of something:", r.last_copies),
        ("Kept, because undo does not cover them (too large, unreadable or a cache):", r.left_out),
        ("Could not be changed:", r.failed),
    ):
        if paths:
            lines += [heading, *(f"  {_one_line(path)}" for path in _grouped(paths))]
    if r.unfinished:
        again = command + " --redo" * r.redo
        lines.append(f"Clear the cause, then `{again}` finishes it. `{again} --force` gives up.")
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
    if r.moved:
        text += f" Moved away: {_join_paths(tuple(source for source, _ in r.moved))}."
    if r.unfinished:
        text += " This stopped before its end, so other files are as they were before it."
    if kept := (*r.conflicts, *r.background, *r.last_copies, *r.left_out, *r.failed):
        text += f" Not touched: {_join_paths(kept)}."
    if r.staged:
        text += f" Still staged in git: {_join_paths(r.staged)}."
    return text


def _grouped(paths: tuple[str, ...]) -> list[str]:
    """The paths, with a count in place of the many that one top folder holds."""
    folders = Counter(path.partition("/")[0] for path in paths if "/" in path[1:])
    large = {folder: n for folder, n in folders.items() if folder and n > MAX_KEPT_LINES}
    lines = [f"{folder}/ ({count(n, 'file')})" for folder, n in large.items()]
    return lines + [path for path in paths if path.partition("/")[0] not in large]


def _join_paths(paths: tuple[str, ...]) -> str:
    text = ", ".join(paths[:MAX_NOTE_FILES]) or "no files"
    if len(paths) > MAX_NOTE_FILES:
        text += f" and {len(paths) - MAX_NOTE_FILES} more"
    return text


def _one_line(path: str) -> str:
    return printable(path.replace("\n", "\\n"))
