"""One session's events on disk: JSON Lines, append-only, with a single writer.

An event is handed to the kernel before anyone acts on it, so a kill at any instant loses at most
the line being written. Reading skips what is damaged and keeps everything around it.
"""

import fcntl
import json
import os
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import TypeVar

import msgspec
from msgspec.structs import replace

from reins.core.errors import ReinsError
from reins.core.events import FORMAT, WITHDRAWN, Event, Noted, Opened, Record
from reins.core.messages import Delta

LOG_NAME = "log.jsonl"
E = TypeVar("E", bound=Event)
Listener = Callable[[Event | Delta], None]


@cache  # made on first use, since a new session reads nothing
def _decoder() -> "msgspec.json.Decoder[Event]":
    return msgspec.json.Decoder(Event)


class _Header(msgspec.Struct):
    format: int


def encode(value: object) -> bytes:
    """One line of JSON. Bytes that were not UTF-8, as in a file's name, become question marks."""
    try:
        return msgspec.json.encode(value)
    except UnicodeEncodeError:
        return json.dumps(msgspec.to_builtins(value), ensure_ascii=False).encode(errors="replace")


def decode(line: bytes) -> list[Event]:
    """The events on one line. A crash can leave zero bytes where a line break was."""
    events = []
    for piece in filter(None, line.split(b"\0")):
        try:
            events.append(_upgrade(_decoder().decode(piece.removeprefix(b"\xef\xbb\xbf"))))
        except (msgspec.DecodeError, UnicodeDecodeError):
            continue
    return events


def _upgrade(event: Event) -> Event:
    """Fill in the fields that an earlier release did not write."""
    if type(event) is Noted and event.text == WITHDRAWN.format(event.source):
        return replace(event, withdraws=True)
    return event


def read_log(path: Path) -> tuple[list[Event], list[int]]:
    """Read the events and the numbers of damaged lines. No lock is taken, so it may be live."""
    events = Record()
    by_seq: dict[int, Event] = {}
    damaged: list[int] = []
    with path.open("rb") as file:
        for number, line in enumerate(file, 1):
            if number == 1:
                _check_format(path, line)
            found = decode(line)
            # A last line with no end was being written. Nothing had acted on it, so it is no loss.
            is_unfinished = not line.endswith(b"\n")
            is_intact = is_unfinished or not line.strip() or (bool(found) and b"\0" not in line)
            for event in found:
                # A jump in the numbers means lost or copied lines, unless damage just explained it.
                expected = events[-1].seq + 1 if events else 0
                follows_damage = bool(damaged) and damaged[-1] == number - 1
                if event.seq != expected and not follows_damage:
                    is_intact = False
                if by_seq.get(event.seq) != event:
                    by_seq[event.seq] = event
                    events.append(event)
            if not is_intact:
                damaged.append(number)
    return events, damaged


def _check_format(path: Path, first_line: bytes) -> None:
    try:
        written = msgspec.json.decode(first_line, type=_Header).format
    except (msgspec.DecodeError, UnicodeDecodeError):
        return
    if written > FORMAT:
        raise ReinsError(f"{path} was written by a newer Reins (format {written}). Upgrade Reins.")


class Log:
    """An open session's log. It holds the session's lock until it is closed."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder  # also holds the session's files, such as cut output
        self.path = folder / LOG_NAME
        self.listeners: list[Listener] = []
        self._file = open(self.path, "a+b", buffering=0, opener=_open_private)  # noqa: SIM115
        try:
            fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            self.events, self.damaged = read_log(self.path)
            self._seq = max((event.seq for event in self.events), default=-1)
            self._repair_last_line()
        except BaseException as error:
            self._file.close()
            if isinstance(error, BlockingIOError):
                raise ReinsError(
                    f"Session {folder.name} is in use by another process or an open Agent. "
                    "Wait for it or close it, or use --fork to go on from a copy."
                ) from None
            raise

    @classmethod
    def create(cls, folder: Path, opened: Opened) -> "Log":
        """Open the log in this folder. If it is new, `opened` becomes its first event."""
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        log = cls(folder)
        if not log.events:
            log.append(opened)
        return log

    @property
    def id(self) -> str:
        return self.folder.name

    def append(self, event: E) -> E:
        """Stamp an event, write it, and only then let anyone see it."""
        event = replace(event, seq=self._seq + 1, at=round(time.time(), 3))
        try:
            line = msgspec.json.encode(event)
        except UnicodeEncodeError:  # repairing the event here keeps every request clean too
            line = encode(event)
            event = msgspec.json.decode(line, type=type(event))
        self._write(line + b"\n")
        self._seq += 1
        self.events.append(event)
        self.show(event)
        return event

    def show(self, item: Event | Delta) -> None:
        """Pass an event or a delta to the listeners, without writing it."""
        for listener in self.listeners:
            listener(item)

    def sync(self) -> None:
        """Make what is written survive a power cut too."""
        os.fsync(self._file.fileno())

    def close(self) -> None:
        self._file.close()

    def _write(self, data: bytes) -> None:
        written = 0
        try:
            while written < len(data):
                written += self._file.write(data[written:])
        except OSError as error:
            self._file.truncate(self._file.seek(0, os.SEEK_END) - written)
            raise ReinsError(
                f"Cannot write the session log {self.path}: {error.strerror}. Reins does nothing "
                "that it cannot record. Free some space or set REINS_HOME, then use --continue."
            ) from None

    def _repair_last_line(self) -> None:
        """End an unfinished last line if it holds a whole event, and otherwise cut it off."""
        end = position = self._file.seek(0, os.SEEK_END)
        while position:
            start = max(0, position - 65_536)
            block = os.pread(self._file.fileno(), position - start, start)
            position = start + block.rfind(b"\n") + 1
            if b"\n" in block:
                break
        if decode(os.pread(self._file.fileno(), end - position, position)):
            self._write(b"\n")
        elif position < end:
            self._file.truncate(position)


def _open_private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)
