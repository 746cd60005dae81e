"""A command's output, in bounded memory: a head and a longer tail, with the whole in a file."""

import os
from contextlib import suppress
from io import FileIO
from pathlib import Path

HEAD_BYTES = 4_000
TAIL_BYTES = 12_000  # the end is where a failure is summed up
MAX_FILE_BYTES = 64 * 2**20


class Output:
    """Collects a command's output. It goes to a file only once it outgrows the excerpt."""

    def __init__(self, folder: Path) -> None:
        self.path: Path | None = None
        self._folder = folder
        self._file: FileIO | None = None
        self._head = b""
        self._tail = b""
        self._size = 0

    def open_file(self) -> Path:
        """Start writing all the output to a file, and return the file's path."""
        if self.path is None:
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            path = self._folder / f"output-{os.urandom(4).hex()}.txt"
            self._file = FileIO(path, "x")
            self._file.write(self._head + self._tail)
            self.path = path
        return self.path

    def add(self, data: bytes) -> None:
        before, self._size = self._size, self._size + len(data)
        with suppress(OSError):  # on a full disk the excerpt is still worth having
            if before <= HEAD_BYTES + TAIL_BYTES < self._size:
                self.open_file()
            if self._file and before <= MAX_FILE_BYTES:
                self._file.write(data[: MAX_FILE_BYTES - before])
                if self._size > MAX_FILE_BYTES:
                    self._file.write(b"\n[the file is full; later output is not kept]\n")
        room = HEAD_BYTES - len(self._head)
        self._head += data[:room]
        self._tail = (self._tail + data[room:][-TAIL_BYTES:])[-TAIL_BYTES:]

    def excerpt(self) -> str:
        """Return the output, or if it is long, its head and tail around a note of what was cut."""
        if self._size <= HEAD_BYTES + TAIL_BYTES:
            return _decode(self._head + self._tail)
        # Cut between lines, unless that would lose much.
        head = self._head[: self._head.rfind(b"\n", HEAD_BYTES // 2) + 1 or HEAD_BYTES]
        tail = self._tail[self._tail.find(b"\n", 0, TAIL_BYTES // 2) + 1 :]
        where = ""
        if self.path and self._size <= MAX_FILE_BYTES:
            where = f"; all of it is in {self.path}"
        elif self.path:
            where = f"; the first {MAX_FILE_BYTES >> 20} MB are in {self.path}"
        cut = f"[{self._size - len(head) - len(tail):,} bytes of output cut{where}]"
        return "\n".join([_decode(head).removesuffix("\n"), cut, _decode(tail)])

    def close(self, footer: str = "") -> None:
        if self._file:
            with suppress(OSError), self._file:
                self._file.write(footer.encode())


def _decode(data: bytes) -> str:
    return data.decode(errors="replace").replace("\0", "\ufffd")
