"""Swaps files on disk for other versions, and sees that the real ones come back.

The real files and a journal are stored first. A guard process then waits on a pipe that only Reins
holds. If Reins dies, the pipe closes and the guard runs this module, which puts the files back.
"""

import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from reins.workspace import leftovers

Files = dict[str, bytes | None]  # by relative path; None: not there

# The guard is nobody's child and in a session of its own, so no kill of a group or a tree finds it.
_GUARD = 'exec 3<&0; { read -r _ <&3 || exec "$SWAP_PYTHON" -P -m "$SWAP_MODULE"; } &'
_FOR_PYTHON = ("LD_LIBRARY_PATH", "PYTHONHOME")


class Journal(Struct, frozen=True):
    """The list of files that are swapped on disk, from which they can be restored.

    Beside it lie `N`, the substitute of the Nth entry, and `kept/N`, its real file, if they exist.
    """

    format: int
    # (path, the hash of its substitute, or ""), as bytes because names need not be UTF-8
    entries: list[tuple[bytes, str]]
    folders: list[bytes]  # made for the substitutes


@contextmanager
def guarded(root: Path, folder: Path) -> Iterator[None]:
    """If this process dies inside the block, have the swap in `folder` taken back at once."""
    variables = {name: os.environ[name] for name in _FOR_PYTHON if name in os.environ}
    variables |= {
        "SWAP_PYTHON": sys.executable,
        "SWAP_MODULE": __name__,
        "SWAP_ROOT": str(root),
        "SWAP_FOLDER": str(folder),
        "PYTHONPATH": f"{Path(__file__).parents[2]}:{Path(msgspec.__file__).parents[1]}",
    }
    reader, writer = os.pipe()
    try:
        subprocess.run(
            ["/bin/sh", "-c", _GUARD],
            stdin=reader,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            cwd="/",
            env=variables,
            start_new_session=True,
        )
        yield
    finally:
        os.write(writer, b"\n")  # dismisses it
        os.close(writer)
        os.close(reader)


@contextmanager
def locked(folder: Path, *, wait: bool = False) -> Iterator[None]:
    """Hold a folder's lock. Without `wait`, raise `BlockingIOError` if someone else has it."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX if wait else fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)


def swap(root: Path, files: Files, folder: Path) -> None:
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


def restore(root: Path, folder: Path, *, after_kill: bool) -> dict[str, str]:
    """Put the real files back, unless that is done, and return the paths with two versions.

    That happens when someone has edited a substitute. Each such path maps to where in `folder` the
    other version is: the edit or, after a kill, the real file, since nobody is there to be told.
    """
    report = folder / "restored"
    if not report.exists():
        if not (folder / "journal").exists():
            return {}
        others = _put_back(root, folder, after_kill)
        (folder / "draft").write_bytes(msgspec.json.encode(others))
        (folder / "draft").rename(report)
    found = msgspec.json.decode(report.read_bytes(), type=list[tuple[bytes, str]])
    return {os.fsdecode(name): copy for name, copy in found}


def _put_back(root: Path, folder: Path, after_kill: bool) -> list[tuple[bytes, str]]:
    journal = msgspec.json.decode((folder / "journal").read_bytes(), type=Journal)
    others = []
    for number, (name, substitute_hash) in enumerate(journal.entries):
        target, kept = root / os.fsdecode(name), folder / "kept" / str(number)
        edited = _digest_of(target) not in (substitute_hash, _digest_of(kept), "")
        if is_obstructed(target) or (edited and after_kill):
            if os.path.lexists(kept):
                others.append((name, f"kept/{number}"))
            continue
        if edited:
            others.append((name, f"edited-{number}"))
            shutil.copy(target, folder / f"edited-{number}")
        _replace(target, kept)
        leftovers.outdate_builds(target, folder / str(number))
    for made in journal.folders:
        shutil.rmtree(os.path.join(made, b"__pycache__"), ignore_errors=True)
        with suppress(OSError):
            os.rmdir(made)
    return others


def is_obstructed(target: Path) -> bool:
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


def _guard() -> None:
    """Put the files back. The folder stays, so that the next start tells the user."""
    folder = Path(os.environ["SWAP_FOLDER"])
    with locked(folder, wait=True):
        restore(Path(os.environ["SWAP_ROOT"]), folder, after_kill=True)


if __name__ == "__main__":
    _guard()
