"""Finds what git still has staged after an undo, which changes files and never the index."""

import asyncio
import os
from pathlib import Path

from msgspec.structs import replace

from reins.changes.history import display_path
from reins.core.events import Decided, Events, every, this_task
from reins.core.lazy import lazy_pattern
from reins.core.snapshots import Reversal
from reins.workspace.git.asking import Git
from reins.workspace.snapshots.repository import find_repository

_STAGES = lazy_pattern(r"\bgit\b.*\b(add|stage|mv|rm|apply|update-index|checkout|restore|merge)\b")
_PLAIN_NAMES = ("--name-only", "--relative", "--no-renames", "--ignore-submodules")
_UNLIKE_INDEX = ("--modified", "--others", "--exclude-standard")


async def with_staged(root: Path, events: Events, reversal: Reversal) -> Reversal:
    """Add to an undo's outcome the changes that the next commit would still hold."""
    if reversal.redo or not find_repository(root):
        return reversal
    task = this_task(events)  # one that only staged has nothing to undo
    if reversal.task:
        task = [event for event in events if event.seq >= reversal.task]
    allowed = (event for event in every(Decided, task) if event.decision.effect == "allow")
    has_staged = any(_STAGES.search(event.action.command) for event in allowed)
    if not (has_staged or reversal.files):
        return reversal
    staged = await asyncio.to_thread(_list, root, "diff", "--cached", *_PLAIN_NAMES)
    if staged and not has_staged:  # the user staged these, so only a stale one is news
        stale = set(reversal.files)
        if not reversal.dry_run:
            stale &= set(await asyncio.to_thread(_list, root, "ls-files", *_UNLIKE_INDEX))
        staged = [path for path in staged if path in stale]
    return replace(reversal, staged=tuple(staged))


def _list(root: Path, *arguments: str) -> list[str]:
    return [display_path(os.fsencode(name)) for name in Git(root).names(*arguments)]
