"""The temporary folder into which a measured command writes. The command's own shell makes it."""

import os
import shutil
import stat
import sys
import tempfile
from pathlib import Path

from reins.run import Run

MAX_FILE_BYTES = 200_000_000


class DataFolder:
    def __init__(self, run: Run, confined: bool) -> None:
        self._shell, self._confined = run.shell, confined
        parent = Path(tempfile.gettempdir())
        if confined and sys.platform == "linux":
            parent = Path("/tmp")
        elif confined:  # Seatbelt closes /tmp, and gives commands this in its place
            parent = Path(os.path.realpath(run.top.log.folder / "sandbox" / "tmp"))
        self.path = parent / f"reins-lines-{os.urandom(8).hex()}"  # as the command sees it

    def on_host(self, path: Path | str) -> Path:
        """Where Reins finds a file that the command saw at this path."""
        if self._confined:
            return self._shell.host_path(Path(path))
        return Path(path)

    def names(self) -> list[str]:
        folder = self.on_host(self.path)
        if folder.is_symlink() or not folder.is_dir():
            return []
        return os.listdir(folder)

    def read(self, name: str) -> bytes:
        return read_plain_file(self.on_host(self.path) / name) or b""

    def remove(self) -> None:
        shutil.rmtree(self.on_host(self.path), ignore_errors=True)


def read_plain_file(path: Path) -> bytes | None:
    """A file's content. None for a link, a pipe or whatever else a command may have put there."""
    try:
        with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
            status = os.fstat(file.fileno())
            if stat.S_ISREG(status.st_mode) and status.st_size <= MAX_FILE_BYTES:
                return file.read()
    except (OSError, ValueError):
        pass
    return None


def read_text(path: Path) -> str:
    return (read_plain_file(path) or b"").decode(errors="replace")
