"""Puts other versions of some files (substitutes) at their real paths while a check runs.

A copy of the tree would not do, since an editable install imports the real one. There are three
ways, and the first that works here is taken:

1. The sandbox shows them in a throwaway layer, which also takes whatever the command writes.
2. The sandbox binds them over the real files, for that one command.
3. They are swapped on disk, under a journal, so that the next start can finish the job if this
   process is killed.

Only the first leaves no trace. After the others, the project may hold a build of the substitutes.
"""

import fcntl
import hashlib
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec
from msgspec import Struct, structs

from reins.checks import leftovers
from reins.core.events import Warned, every, this_task
from reins.core.text import shorten
from reins.run import Run
from reins.workspace.confinement import Confinement
from reins.workspace.places import project_state
from reins.workspace.sandbox import throwaway
from reins.workspace.sandbox.cleanup import remove_tree

Files = dict[str, bytes | None]  # by relative path; None: not there


class SwapError(Exception):
    """The substitutes cannot be put in place. The workspace is as it was."""


class Journal(Struct, frozen=True):
    """The list of files that are swapped on disk, from which they can be restored.

    Beside it lies `kept/N`, the real file of the Nth entry, if there was one.
    """

    format: int
    # (path, the hash of its substitute, or ""), as bytes because names need not be UTF-8
    entries: list[tuple[bytes, str]]
    folders: list[bytes]  # made for the substitutes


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
        if _is_obstructed(run.root / path):
            raise SwapError(f"{path} is now a folder, or its own folder is not one")
    home = journal_folder(run.root)
    home.mkdir(parents=True, exist_ok=True, mode=0o700)
    folder = Path(tempfile.mkdtemp(dir=home))
    with _lock(folder):
        try:
            overlays = _stage(run.root, files, folder)
            if confinement and run.shell.can_overlay(overlays):
                yield structs.replace(confinement, overlays=overlays, throwaway=str(folder))
            else:
                _swap(run.root, files, folder)
                yield confinement
        finally:
            _finish(run, folder, after_kill=False)


def finish_swaps(run: Run) -> None:
    """Put back what a killed process left swapped."""
    for folder in journal_folder(run.root).iterdir():
        # A folder that is still locked belongs to a live process, and is skipped.
        with suppress(BlockingIOError, FileNotFoundError), _lock(folder):
            interrupted = (folder / "journal").exists()
            _finish(run, folder, after_kill=True)
            if interrupted:
                run.warn("A check was interrupted with older files swapped in; yours are back.")


def _finish(run: Run, folder: Path, *, after_kill: bool) -> None:
    """Put the real files back, and see that nothing built from the substitutes passes for new."""
    other_versions = _restore(run.root, folder, after_kill=after_kill)
    listing = folder / "paths"
    if listing.exists() and not throwaway.was_used(folder):
        paths = os.fsdecode(listing.read_bytes()).split("\0")
        if not after_kill:  # since a kill, anyone may have written anything
            _warn_of_builds(
                run, leftovers.written_since(run.root, listing.stat().st_mtime, {*paths})
            )
        for number, path in enumerate(paths):
            if not _is_obstructed(run.root / path):
                leftovers.drop_bytecode(run.root / path)
                leftovers.make_newest(run.root / path, folder / str(number))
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


@contextmanager
def _lock(folder: Path) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)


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


def _swap(root: Path, files: Files, folder: Path) -> None:
    """Back up the real files, write the journal, then copy the substitutes over them."""
    (folder / "kept").mkdir()
    for number, path in enumerate(files):
        if os.path.lexists(root / path):
            shutil.copy2(root / path, folder / "kept" / str(number), follow_symlinks=False)
    made = {parent for path in files for parent in (root / path).parents if not parent.exists()}
    entries = [(os.fsencode(path), _digest(content)) for path, content in files.items()]
    journal = Journal(1, entries, [os.fsencode(path) for path in sorted(made, reverse=True)])
    # The journal appears whole, after the copies and before the first change.
    (folder / "draft").write_bytes(msgspec.json.encode(journal))
    (folder / "draft").rename(folder / "journal")
    for number, path in enumerate(files):
        _replace(root / path, folder / str(number))
        with suppress(FileNotFoundError):
            shutil.copystat(folder / str(number), root / path)


def _restore(root: Path, folder: Path, *, after_kill: bool) -> dict[str, str]:
    """Put the real files back, and return the paths that now have two versions.

    That happens when someone has edited a substitute. Each such path maps to where in `folder` the
    other version is: the edit or, after a kill, the real file, since the editing may then have gone
    on for days.
    """
    if not (folder / "journal").exists():
        return {}
    journal = msgspec.json.decode((folder / "journal").read_bytes(), type=Journal)
    others: dict[str, str] = {}
    for number, (name, substitute_hash) in enumerate(journal.entries):
        path = os.fsdecode(name)
        target, kept = root / path, folder / "kept" / str(number)
        edited = _digest_of(target) not in (substitute_hash, _digest_of(kept), "")
        if _is_obstructed(target) or (edited and after_kill):
            if os.path.lexists(kept):
                others[path] = f"kept/{number}"
            continue
        if edited:
            others[path] = f"edited-{number}"
            shutil.copy(target, folder / others[path])
        _replace(target, kept)
    for made in journal.folders:
        shutil.rmtree(os.path.join(made, b"__pycache__"), ignore_errors=True)
        with suppress(OSError):
            os.rmdir(made)
    return others


def _is_obstructed(target: Path) -> bool:
    """Whether a file could be put there only by removing something else, or through a link."""
    is_folder = target.is_dir() and not target.is_symlink()
    return is_folder or target.parent.resolve() != target.parent or target.parent.is_file()


def _replace(target: Path, source: Path) -> None:
    """Copy `source` over `target` atomically, or delete `target` if there is no `source`."""
    partial = target.with_name(".reins-swap")
    partial.unlink(missing_ok=True)
    if os.path.lexists(source):
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, partial, follow_symlinks=False)
        partial.rename(target)
    else:
        target.unlink(missing_ok=True)


def _digest(content: bytes | None) -> str:
    if content is None:
        return ""
    return hashlib.sha256(content).hexdigest()


def _digest_of(path: Path) -> str:
    if not path.is_file():
        return ""
    return _digest(path.read_bytes())
