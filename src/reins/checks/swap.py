"""Puts other versions of some files (substitutes) at their real paths while a check runs.

A copy of the tree would not do, since an editable install imports the real one. There are three
ways, and the first that works here is taken:

1. The sandbox shows them in a throwaway layer, which also takes whatever the command writes.
2. The sandbox binds them over the real files, for that one command.
3. They are swapped on disk, and come back even if this process is killed (`workspace/swapping.py`).

Only the first leaves no trace. After the others, the project may hold a build of the substitutes.
"""

import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from msgspec import structs

from reins.core.events import Warned, every, this_task
from reins.core.text import shorten
from reins.run import Run
from reins.workspace import leftovers, swapping
from reins.workspace.confinement import Confinement
from reins.workspace.places import project_state
from reins.workspace.sandbox import throwaway
from reins.workspace.sandbox.cleanup import remove_tree

Files = swapping.Files


class SwapError(Exception):
    """The substitutes cannot be put in place. The workspace is as it was."""


def journal_folder(root: Path) -> Path:
    return project_state(root) / "swaps"


@contextmanager
def substitute_files(
    run: Run, files: Files, confinement: Confinement | None
) -> Iterator[Confinement | None]:
    """Put `files` in place, and yield the confinement under which a command sees them."""
    if not files:
        yield confinement
        return
    for path in files:
        if swapping.is_obstructed(run.root / path):
            raise SwapError(f"{path} is now a folder, or its own folder is not one")
    home = journal_folder(run.root)
    home.mkdir(parents=True, exist_ok=True, mode=0o700)
    folder = Path(tempfile.mkdtemp(dir=home))
    with swapping.locked(folder), ExitStack() as guard:
        try:
            overlays = _stage(run.root, files, folder)
            if confinement and run.shell.can_overlay(overlays):
                yield structs.replace(confinement, overlays=overlays, throwaway=str(folder))
            else:
                guard.enter_context(swapping.guarded(run.root, folder))
                swapping.swap(run.root, files, folder)
                yield confinement
        finally:
            _finish(run, folder, after_kill=False)


def finish_swaps(run: Run) -> None:
    """Tell of swaps that a kill cut short, and put the files back if the guard died too."""
    for folder in journal_folder(run.root).iterdir():
        # A folder that is still locked belongs to a live process, and is skipped.
        with suppress(BlockingIOError, FileNotFoundError), swapping.locked(folder):
            interrupted = (folder / "journal").exists()
            _finish(run, folder, after_kill=True)
            if interrupted:
                run.warn("A check was interrupted with older files swapped in; yours are back.")


def _finish(run: Run, folder: Path, *, after_kill: bool) -> None:
    """Put the real files back, and see that nothing built from the substitutes passes for new."""
    other_versions = swapping.restore(run.root, folder, after_kill=after_kill)
    listing = folder / "paths"
    if listing.exists() and not throwaway.was_used(folder):
        paths = os.fsdecode(listing.read_bytes()).split("\0")
        if not after_kill:  # since a kill, anyone may have written anything
            _warn_of_builds(
                run, leftovers.written_since(run.root, listing.stat().st_mtime, {*paths})
            )
        if not (folder / "journal").exists():  # they were bound, so nothing was put back
            for number, path in enumerate(paths):
                if not swapping.is_obstructed(run.root / path):
                    leftovers.outdate_builds(run.root / path, folder / str(number))
    _clean_up(run, folder, other_versions)


def _warn_of_builds(run: Run, written: list[str]) -> None:
    names = shorten(", ".join(written), 200)
    text = (
        f"The check also ran on older files, and wrote to {names}. "
        "Build again before you use what is there: it may hold the older code."
    )
    if written and all(event.text != text for event in every(Warned, this_task(run.events))):
        run.top.record(Warned(text, "old build"))
        run.note("old build", text)  # its next test run may load that build


def _clean_up(run: Run, folder: Path, other_versions: dict[str, str]) -> None:
    """Delete a swap's folder. If it holds a second version of a file, keep it and warn."""
    if not other_versions:
        remove_tree(folder)
        return
    saved = folder.rename(folder.parent.with_name(f"kept-{folder.name}"))
    for path, copy in other_versions.items():
        run.warn(
            f"{path} was edited while a check had an older version in its place. "
            f"Compare it with {saved / copy}."
        )


def _stage(root: Path, files: Files, folder: Path) -> tuple[tuple[str | None, str], ...]:
    """Write the substitutes into `folder`. Return (substitute or None, real path) for each."""
    overlays: list[tuple[str | None, str]] = []
    for number, (path, content) in enumerate(files.items()):
        target, source = root / path, folder / str(number)
        if content is None:
            overlays.append((None, str(target)))
            continue
        source.write_bytes(content)
        executable = content.startswith(b"#!") or os.access(target, os.X_OK)
        source.chmod(0o755 if executable else 0o644)
        leftovers.make_newest(source, target)
        overlays.append((str(source), str(target)))
    (folder / "paths").write_bytes(os.fsencode("\0".join(files)))
    return tuple(overlays)
