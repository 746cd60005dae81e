"""Showing a check other versions of some files, at their real paths.

A copy of the tree would not do, since an editable install imports the real one. A sandbox binds
the versions over the real files for that one command. Without one they are swapped on disk,
under a journal, so that the next start can finish the job if this process is killed.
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

from reins.run import Run
from reins.workspace.confinement import Confinement
from reins.workspace.places import project_state

Files = dict[str, bytes | None]  # by relative path; None: not there


class Unswappable(Exception):
    """These versions cannot be shown. The workspace is as it was."""


class Journal(Struct, frozen=True):
    """Beside it lies `kept/N`, the real file of the Nth entry, if there was one."""

    format: int
    # (path, the hash of what stands in for it, or ""), as bytes because names need not be UTF-8
    entries: list[tuple[bytes, str]]
    folders: list[bytes]  # made for the stand-ins


def journals(root: Path) -> Path:
    return project_state(root) / "swaps"


@contextmanager
def showing(
    run: Run, files: Files, confinement: Confinement | None
) -> Iterator[Confinement | None]:
    """Within this, a command that runs under the yielded confinement sees `files`."""
    if not files:
        yield confinement
        return
    for path in files:
        if _is_out_of_reach(run.root / path):
            raise Unswappable(f"{path} is now a folder, or its own folder is not one")
    home = journals(run.root)
    home.mkdir(parents=True, exist_ok=True, mode=0o700)
    folder = Path(tempfile.mkdtemp(dir=home))
    with _locked(folder):
        try:
            overlays = _stage(run.root, files, folder)
            if confinement and run.shell.can_overlay(overlays):
                yield structs.replace(confinement, overlays=overlays)
            else:
                _swap(run.root, files, folder)
                yield confinement
        finally:
            _clean_up(run, folder, _restore(run.root, folder, after_kill=False))
            # Or make and cargo would take what they built from the stand-ins to be up to date.
            for path in files:
                with suppress(OSError):
                    os.utime(run.root / path, follow_symlinks=False)


def finish_swaps(run: Run) -> None:
    """Put back what a killed process left swapped."""
    for folder in journals(run.root).iterdir():
        with suppress(BlockingIOError, FileNotFoundError), _locked(folder):  # its owner is alive
            interrupted = (folder / "journal").exists()
            _clean_up(run, folder, _restore(run.root, folder, after_kill=True))
            if interrupted:
                run.warn("A check was interrupted with older files swapped in; yours are back.")


def _clean_up(run: Run, folder: Path, other_versions: dict[str, str]) -> None:
    if not other_versions:
        shutil.rmtree(folder)
        return
    saved = folder.rename(folder.parent.with_name(f"kept-{folder.name}"))
    for path, copy in other_versions.items():
        run.warn(
            f"{path} was edited while a check had an older version in its place. "
            f"Compare it with {saved / copy}."
        )


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)


def _stage(root: Path, files: Files, folder: Path) -> tuple[tuple[str | None, str], ...]:
    overlays: list[tuple[str | None, str]] = []
    for number, (path, content) in enumerate(files.items()):
        target, source = root / path, folder / str(number)
        if content is not None:
            source.write_bytes(content)
            executable = content.startswith(b"#!") or os.access(target, os.X_OK)
            source.chmod(0o755 if executable else 0o644)
        overlays.append((None if content is None else str(source), str(target)))
    return tuple(overlays)


def _swap(root: Path, files: Files, folder: Path) -> None:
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


def _restore(root: Path, folder: Path, *, after_kill: bool) -> dict[str, str]:
    """Put the real files back. Where someone has edited a stand-in there are two versions, and
    this returns where in `folder` the other one is: the edit or, after a kill, the real file,
    since the editing may then have gone on for days."""
    if not (folder / "journal").exists():
        return {}
    journal = msgspec.json.decode((folder / "journal").read_bytes(), type=Journal)
    others: dict[str, str] = {}
    for number, (name, stand_in) in enumerate(journal.entries):
        path = os.fsdecode(name)
        target, kept = root / path, folder / "kept" / str(number)
        edited = _digest_of(target) not in (stand_in, _digest_of(kept), "")
        if _is_out_of_reach(target) or (edited and after_kill):
            others |= {path: f"kept/{number}"} if os.path.lexists(kept) else {}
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


def _is_out_of_reach(target: Path) -> bool:
    """Whether a file could be put there only by removing something else, or through a link."""
    is_folder = target.is_dir() and not target.is_symlink()
    return is_folder or target.parent.resolve() != target.parent or target.parent.is_file()


def _replace(target: Path, source: Path) -> None:
    partial = target.with_name(".reins-swap")
    partial.unlink(missing_ok=True)
    if os.path.lexists(source):
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, partial, follow_symlinks=False)
        partial.rename(target)
    else:
        target.unlink(missing_ok=True)


def _digest(content: bytes | None) -> str:
    return "" if content is None else hashlib.sha256(content).hexdigest()


def _digest_of(path: Path) -> str:
    return _digest(path.read_bytes() if path.is_file() else None)
