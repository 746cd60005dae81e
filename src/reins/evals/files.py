"""A folder's files as a value, so that they can travel to a machine with another disk."""

import os
import shutil
import stat
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from reins.core.errors import UsageError

MAX_FOLDER_BYTES = 100 * 2**20  # bytes in one folder
_IGNORED_NAMES = ("__pycache__", ".DS_Store")


class File(Struct, frozen=True):
    content: bytes  # of a link: where it leads
    executable: bool = False
    link: bool = False


Files = dict[str, File]  # by relative path


def paths_in(folder: Path, skip: tuple[str, ...] = _IGNORED_NAMES) -> Iterator[Path]:
    """Everything but folders, in a fixed order. Links are not followed."""
    if not folder.is_dir():
        return
    for path in sorted(folder.iterdir()):
        if path.name in skip:
            continue
        if path.is_dir() and not path.is_symlink():
            yield from paths_in(path, skip)
        else:
            yield path


def read_files(folder: Path) -> Files:
    files, size = {}, 0
    for path in paths_in(folder):
        name, status = str(path.relative_to(folder)), path.lstat()
        if (size := size + status.st_size) > MAX_FOLDER_BYTES:
            raise UsageError(
                f"{folder} holds more than {MAX_FOLDER_BYTES >> 20} MB. Make the task smaller."
            )
        if stat.S_ISLNK(status.st_mode):
            files[name] = File(os.fsencode(os.readlink(path)), link=True)
        elif stat.S_ISREG(status.st_mode):
            files[name] = File(path.read_bytes(), bool(status.st_mode & stat.S_IXUSR))
    return files


def write_files(files: Files, folder: Path) -> None:
    """Write the files into a folder.

    Whatever is in the way goes first, so a link that an agent left leads no write astray.
    """
    folder.mkdir(parents=True, exist_ok=True)
    for name, file in files.items():
        for parent in (folder / above for above in reversed(Path(name).parents[:-1])):
            if parent.is_symlink() or not parent.is_dir():
                remove(parent)
                parent.mkdir()
        remove(path := folder / name)
        if file.link:
            path.symlink_to(os.fsdecode(file.content))
        else:
            path.write_bytes(file.content)
            path.chmod(0o755 if file.executable else 0o644)


def remove(path: Path) -> None:
    """Delete a file, a link or a whole folder, if it is there."""
    if path.is_dir() and not path.is_symlink():
        unlock(path)
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def unlock(folder: Path) -> None:
    """Give back the rights to every folder, which a command may have taken away."""
    with suppress(OSError):
        folder.chmod(0o700)
        for entry in os.scandir(folder):
            if entry.is_dir(follow_symlinks=False):
                unlock(Path(entry))
