"""Follows one started command: its output, its report and its end."""

import asyncio
import codecs
import os
import threading
from collections.abc import Callable

from reins.workspace.launcher import StartedCommand
from reins.workspace.output import Output

CHUNK_BYTES = 65_536
MAX_STREAM_RATE = 256_000  # bytes a second passed on live; nobody reads faster


class Command:
    """Reads a running command's output and report on the event loop, until it exits.

    The report is what startup/prelude.bash writes: pipeline statuses, the final folder, and
    requests to stop a job.
    """

    def __init__(
        self,
        started: StartedCommand,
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
        self._streamed = (0, 0)  # (in which second, how many bytes)
        self._unread = b""  # the start of a field of the report
        self._open = True  # whether some process still holds the output

    async def finish(self, timeout: float) -> int | None:
        """Wait for the exit status; None if time ran out. Leftover children are not waited for."""
        started, loop = self._started, self._loop
        exited = loop.create_future()

        def on_exit() -> None:
            if not exited.done():
                exited.set_result(None)

        readers: dict[int, Callable[[], object]] = {
            started.channel.fileno(): on_exit,
            started.output: self._read_output,
            started.report: self._read_report,
        }
        for fd, reader in readers.items():
            os.set_blocking(fd, False)
            loop.add_reader(fd, reader)
        try:
            await asyncio.wait([exited], timeout=timeout)
            if not exited.done():
                return None
            return started.status()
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
            data = os.read(fd, CHUNK_BYTES)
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
            streamed = self._streamed[1] if self._streamed[0] == second else 0
            if self._on_output and streamed < MAX_STREAM_RATE:
                self._streamed = (second, streamed + len(data))
                self._on_output(self._decoder.decode(data))
        return bool(data)

    def _read_report(self) -> None:
        data = self._read(self._started.report) or b""
        *fields, self._unread = (self._unread[:CHUNK_BYTES] + data).split(b"\0")
        for field in map(os.fsdecode, fields):
            if field.startswith("k"):
                self._on_stop_job(field[1:])
            else:
                self.report[field[:1]] = field[1:]

    def _release(self) -> None:
        self._started.channel.close()
        os.close(self._started.report)
        self._output.close()
        if self._open:  # a child lives on, and would die of a closed pipe
            threading.Thread(target=_discard, args=[self._started.output], daemon=True).start()
        else:
            os.close(self._started.output)


def _discard(fd: int) -> None:
    os.set_blocking(fd, True)
    while os.read(fd, CHUNK_BYTES):
        pass
    os.close(fd)


def follow_job(started: StartedCommand, output: Output, on_end: Callable[[int], str]) -> None:
    """Copy a background job's output to its file, and then what `on_end` says of its status.

    It blocks, so give it a thread.
    """
    # A thread, since a job goes on between tasks, when there may be no event loop.
    while data := os.read(started.output, CHUNK_BYTES):
        output.add(data)
    output.close(on_end(started.status()))
    started.channel.close()
    os.close(started.output)
    os.close(started.report)
