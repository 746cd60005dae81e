"""A command's output, in bounded memory: a head and a longer tail, with the whole in a file."""

import os
from contextlib import suppress
from io import FileIO
from pathlib import Path

HEAD = 4_000  # bytes
TAIL = 12_000  # the end is where a failure is summed up
FILE_LIMIT = 64 * 2**20


class Output:
    """Nothing is written to disk while all of it fits in the excerpt."""

    def __init__(self, folder: Path) -> None:
        self.path: Path | None = None
        self._folder = folder
        self._file: FileIO | None = None
        self._head = b""
        self._tail = b""
        self._size = 0

    def keep(self) -> Path:
        """From now on, have everything in a file."""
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
            if before <= HEAD + TAIL < self._size:
                self.keep()
            if self._file and before <= FILE_LIMIT:
                self._file.write(data[: FILE_LIMIT - before])
                if self._size > FILE_LIMIT:
                    self._file.write(b"\n[the file is full; later output is not kept]\n")
        room = HEAD - len(self._head)
        self._head += data[:room]
        self._tail = (self._tail + data[room:][-TAIL:])[-TAIL:]

    def excerpt(self) -> str:
        if self._size <= HEAD + TAIL:
            return _text(self._head + self._tail)
        # Cut between lines, unless that would lose much.
        head = self._head[: self._head.rfind(b"\n", HEAD // 2) + 1 or HEAD]
        tail = self._tail[self._tail.find(b"\n", 0, TAIL // 2) + 1 :]
        whole = (
            "all of it is" if self._size <= FILE_LIMIT else f"the first {FILE_LIMIT >> 20} MB are"
        )
        where = f"; {whole} in {self.path}" if self.path else ""
        cut = f"[{self._size - len(head) - len(tail):,} bytes of output cut{where}]"
        return "\n".join([_text(head).removesuffix("\n"), cut, _text(tail)])

    def close(self, last_words: str = "") -> None:
        if self._file:
            with suppress(OSError), self._file:
                self._file.write(last_words.encode())


def _text(data: bytes) -> str:
    return data.decode(errors="replace").replace("\0", "\ufffd")
