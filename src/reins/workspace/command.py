"""Follows one started command: its output, its report and its end."""

import asyncio
import codecs
import os
import threading
from collections.abc import Callable

from reins.workspace.launcher import Started
from reins.workspace.output import Output

CHUNK = 65_536
LIVE_RATE = 256_000  # bytes a second that are shown as they come; nobody reads faster


class Command:
    def __init__(
        self,
        started: Started,
        output: Output,
        on_output: Callable[[str], None] | None,
        on_stop_job: Callable[[str], None],
    ) -> None:
        self.report: dict[str, str] = {}  # by the letters in startup/prelude.bash
        self._started = started
        self._output = output
        self._on_output = on_output
        self._on_stop_job = on_stop_job
        self._loop = asyncio.get_running_loop()
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._shown = (0, 0)  # (in which second, how many bytes)
        self._unread = b""  # the start of a field of the report
        self._open = True  # whether some process still holds the output

    async def finish(self, timeout: float) -> int | None:
        """The exit status, or None if time ran out. Children that it left are not waited for."""
        started, loop = self._started, self._loop
        exited = loop.create_future()
        readers: dict[int, Callable[[], object]] = {
            started.line.fileno(): lambda: None if exited.done() else exited.set_result(None),
            started.output: self._read_output,
            started.report: self._read_report,
        }
        for fd, reader in readers.items():
            os.set_blocking(fd, False)
            loop.add_reader(fd, reader)
        try:
            await asyncio.wait([exited], timeout=timeout)
            return started.status() if exited.done() else None
        finally:
            try:
                if not exited.done():  # out of time, or cancelled
                    started.end()
                    await asyncio.wait([exited], timeout=2)
                for _ in range(16):  # as much as a pipe can hold; a child may write for ever
                    if not self._read_output():
                        break
                self._read_report()
            finally:
                for fd in readers:
                    loop.remove_reader(fd)
                self._release()

    def _read(self, fd: int) -> bytes | None:
        try:
            data = os.read(fd, CHUNK)
        except BlockingIOError:
            return None
        if not data:
            self._loop.remove_reader(fd)
        return data

    def _read_output(self) -> bool:
        data = self._read(self._started.output)
        self._open = data != b""
        if data:
            self._output.add(data)
            second = int(self._loop.time())
            shown = self._shown[1] if self._shown[0] == second else 0
            if self._on_output and shown < LIVE_RATE:
                self._shown = (second, shown + len(data))
                self._on_output(self._decoder.decode(data))
        return bool(data)

    def _read_report(self) -> None:
        data = self._read(self._started.report) or b""
        *fields, self._unread = (self._unread[:CHUNK] + data).split(b"\0")
        for field in map(os.fsdecode, fields):
            if field.startswith("k"):
                self._on_stop_job(field[1:])
            else:
                self.report[field[:1]] = field[1:]

    def _release(self) -> None:
        self._started.line.close()
        os.close(self._started.report)
        self._output.close()
        if self._open:  # a child lives on, and would die of a closed pipe
            threading.Thread(target=_discard, args=[self._started.output], daemon=True).start()
        else:
            os.close(self._started.output)


def _discard(fd: int) -> None:
    os.set_blocking(fd, True)
    while os.read(fd, CHUNK):
        pass
    os.close(fd)


def follow_job(started: Started, output: Output) -> None:
    """Copy a background job's output to its file. It blocks, so give it a thread."""
    # A thread, since a job goes on between tasks, when there may be no event loop.
    while data := os.read(started.output, CHUNK):
        output.add(data)
    output.close(f"\n[the job ended with exit code {started.status()}]\n")
    started.line.close()
    os.close(started.output)
    os.close(started.report)
