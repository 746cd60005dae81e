"""Shows on stderr each run of a check as it ends, and that a long one is still going."""

import asyncio
import sys
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from reins.core.events import Challenged, Checked, Delegated, Event
from reins.core.messages import Delta
from reins.core.text import printable, shorten
from reins.frontends.check_words import news_of, setting_of, status_of
from reins.frontends.verify.github import as_log_text

QUIET_SECONDS = 2  # a run that is over sooner shows no progress
LOG_INTERVAL = 10  # seconds between lines where stderr is not a terminal


class Progress:
    def __init__(self, for_github: bool) -> None:
        self._for_github = for_github
        self._began = time.monotonic()
        self._erase = "\r\x1b[K" if sys.stderr.isatty() else ""

    @property
    def _seconds(self) -> float:
        return time.monotonic() - self._began

    def on_event(self, event: Event | Delta) -> None:
        if type(event) is Checked and self._seconds > QUIET_SECONDS:
            run = event.run
            line = f"ran {shorten(run.command, 100)}{setting_of(run)}: {status_of(run)}"
            self._write(f"{printable(shorten(line, 300))} · {run.seconds:.1f} s\n")
        elif type(event) is Delegated:
            self._write("the referee is writing tests\n")
        elif type(event) is Challenged:
            self._write(f"referee {printable(shorten(news_of(event.challenge), 300))}\n")

    @asynccontextmanager
    async def shown(self) -> AsyncIterator[None]:
        ticking = asyncio.create_task(self._tick())
        try:
            yield
        finally:
            ticking.cancel()
            self._write("")

    async def _tick(self) -> None:
        await asyncio.sleep(QUIET_SECONDS)
        while True:
            line = f"checking · {self._seconds:.0f} s"
            if self._erase:
                self._write(line)
                await asyncio.sleep(1)
            else:
                self._write(f"{line}\n")
                await asyncio.sleep(LOG_INTERVAL)

    def _write(self, text: str) -> None:
        if self._for_github:
            text = as_log_text(text)
        print(self._erase + text, end="", file=sys.stderr, flush=True)
