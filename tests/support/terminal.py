"""The real command on a pseudo-terminal, with an emulator that shows what a user would see."""

import fcntl
import os
import select
import socket
import struct
import subprocess
import sys
import termios
import time
from functools import cached_property

import pyte

from support.command import BIN, read_events

ENTER, ESC, TAB, SHIFT_TAB, UP, DOWN = "\r", "\x1b", "\t", "\x1b[Z", "\x1b[A", "\x1b[B"
WORKING = "Esc interrupts"
# Makes the terminal the program's own, so that Ctrl-C, a resize and a hang-up reach it.
_CONTROLLING = (
    "import fcntl, os, sys, termios; fcntl.ioctl(1, termios.TIOCSCTTY, 0); "
    "os.execv(sys.argv[1], sys.argv[1:])"
)
# A first start looks for Ollama. It is sent to this port, which is ours and takes no connection.
_NO_OLLAMA = socket.socket()
_NO_OLLAMA.bind(("127.0.0.1", 0))
_ENV = {
    "TERM": "xterm-256color",
    "OLLAMA_BASE_URL": f"http://127.0.0.1:{_NO_OLLAMA.getsockname()[1]}/v1",
}


def control(letter):
    return chr(ord(letter) & 31)


class Screen(pyte.Screen):
    """It keeps the rows that scroll off its top."""

    def __init__(self, columns, rows):
        super().__init__(columns, rows)
        self.scrollback = []

    def index(self):
        if self.cursor.y == self.lines - 1:
            self.scrollback.append(self.buffer[0])
        super().index()

    def text_of(self, row):
        return "".join(row[x].data for x in range(max(row, default=-1) + 1)).rstrip()


class Terminal:
    def __init__(self, reins, *args, env=None, size=(80, 24), stdin=None, screen=Screen):
        self.reins, self.raw = reins, b""
        self.screen = screen(*size)
        self._stream = pyte.ByteStream(self.screen)
        self._master, self._slave = os.openpty()
        self.resize(*size)
        self.modes_before = self.modes
        self.process = subprocess.Popen(
            [sys.executable, "-ISc", _CONTROLLING, BIN / "reins", *map(str, args)],
            cwd=reins.project,
            env=reins.env | _ENV | (env or {}),
            stdin=self._slave if stdin is None else stdin,
            stdout=self._slave,
            stderr=self._slave,
            start_new_session=True,
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        try:
            self.process.terminate()
            self.finish()
        finally:
            self.process.kill()
            os.close(self._master)
            os.close(self._slave)
        assert b"A fault in Reins" not in self.raw, self.text
        assert b"/reins/frontends/" not in self.raw, self.text  # a traceback

    @property
    def modes(self):
        return termios.tcgetattr(self._master)

    @property
    def rows(self):
        """The scrollback and the screen."""
        return self.text.split("\n")

    @cached_property
    def text(self):
        screen = self.screen
        showing = [screen.text_of(screen.buffer[y]) for y in range(screen.lines)]
        return "\n".join([*map(screen.text_of, screen.scrollback), *showing]).rstrip()

    @property
    def status(self):
        return self.rows[-1]

    def events(self, kind=None):
        """The log that was written to last."""
        logs = self.reins.home.glob(".local/state/reins/projects/*/sessions/*/log.jsonl")
        return read_events(max(logs, key=lambda log: log.stat().st_mtime_ns), kind)

    @property
    def said(self):
        return [event["message"]["text"] for event in self.events("said")]

    def resize(self, columns, rows):
        self.screen.resize(rows, columns)
        fcntl.ioctl(self._master, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def read(self, seconds=0.02):
        """Take in what the program has written, waiting this long for it to begin."""
        if not select.select([self._master], [], [], seconds)[0]:
            return False
        vars(self).pop("text", None)
        for _ in range(100):
            data = os.read(self._master, 65_536)
            self.raw += data
            self._stream.feed(data)
            if not select.select([self._master], [], [], 0)[0]:
                break
        return True

    def until(self, condition, seconds=60):
        deadline = time.monotonic() + seconds
        while not condition():
            is_alive = self.process.poll() is None
            assert self.read() or is_alive or condition(), f"It has exited:\n{self.text}"
            assert time.monotonic() < deadline, f"It never came true:\n{self.text}"

    def see(self, text, times=1, seconds=60):
        """Wait for words, however they are wrapped."""
        self.until(lambda: " ".join(self.text.split()).count(text) >= times, seconds)

    def ready(self):
        """Wait for the input, with nothing under way."""
        self.until(lambda: self.input is not None and WORKING not in self.text and self._has_status)

    @property
    def _has_status(self):
        return len(self.rows) > len(self.screen.scrollback) + self.screen.cursor.y + 1

    @property
    def input(self):
        """The cursor's row of the input; None if it is not showing."""
        row = self.screen.text_of(self.screen.buffer[self.screen.cursor.y])
        return None if self.screen.cursor.hidden or row[:1] not in ("›", " ") else row[2:]

    def press(self, keys):
        os.write(self._master, keys.encode())

    def type(self, text):
        self.press(text)
        self.until(lambda: self.input and self.input.endswith(text.rstrip()[-10:]))

    def send(self, text):
        self.until(lambda: self.input is not None)
        self.type(text)
        self.press(ENTER)
        self.until(lambda: not (self.input or "").endswith(text[-10:]) or self.screen.cursor.hidden)

    def do(self, text, expected):
        """Send a line, and wait for one more sight of `expected` and for the work to end."""
        self.ready()
        before = " ".join(self.text.split()).count(expected)
        self.send(text)
        self.see(expected, before + 1)
        self.ready()

    def finish(self):
        self.until(lambda: self.process.poll() is not None)
        self.read(0)
        return self.process.returncode
