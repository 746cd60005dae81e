"""Notices that Reins was suspended during a call, which is when the user edits files themselves.

A process is not told when it is stopped, only when it goes on. So a timer keeps the last moment at
which it was known to run.
"""

import asyncio
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache

BEAT_SECONDS = 0.025
MAX_SILENCE = 1.0  # where signals cannot be had, a timer that is this late counts as a suspension


@contextmanager
def watch_for_suspension(on_resume: Callable[[float], None]) -> Iterator[None]:
    """Within the block, call `on_resume` after each suspension, with the time when it began."""
    loop = asyncio.get_running_loop()
    has_signals = threading.current_thread() is threading.main_thread()
    resumes = _resumes() if has_signals else []
    seen = len(resumes)
    awake = last_beat = time.time()
    timer: asyncio.TimerHandle

    def look() -> None:
        nonlocal seen, awake, last_beat
        now = time.time()
        if len(resumes) > seen or (not has_signals and now - last_beat > MAX_SILENCE):
            seen = len(resumes)
            on_resume(awake)
        # A late beat may have outrun the signal, so it does not yet show that Reins was running.
        awake = now if now - last_beat < 2 * BEAT_SECONDS else last_beat
        last_beat = now

    def beat() -> None:
        nonlocal timer
        timer = loop.call_later(BEAT_SECONDS, beat)
        look()

    timer = loop.call_later(BEAT_SECONDS, beat)
    try:
        yield
    finally:
        timer.cancel()
        look()


@cache
def _resumes() -> list[int]:
    """A list that grows each time the process is continued. An earlier handler is still called."""
    resumes: list[int] = []
    earlier = signal.getsignal(signal.SIGCONT)

    def handle(number: int, frame: object) -> None:
        resumes.append(number)
        if callable(earlier):
            earlier(number, None)

    signal.signal(signal.SIGCONT, handle)
    return resumes
