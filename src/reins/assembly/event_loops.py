"""Tying an agent to an event loop: its own for blocking code, or else the caller's."""

import asyncio
import threading
import weakref
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any, TypeVar

from reins.run import Run

T = TypeVar("T")
Cleanup = Callable[[], Coroutine[Any, Any, None]]


class LoopThread:
    """An event loop in a thread, which lets blocking code use the async agent.

    It lasts for the agent's whole life, since the shell and the servers are bound to it.
    """

    def __init__(self, owner: object, cleanup: Cleanup) -> None:
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._serve, args=(cleanup,), daemon=True)
        self._thread.start()
        # An agent that is never closed is cleaned up when it is dropped, or at exit.
        self.stop = weakref.finalize(owner, self._finish)

    def wait_for(
        self, work: Coroutine[Any, Any, T], on_interrupt: Callable[[], object] | None = None
    ) -> T:
        """Run a coroutine on the loop, and block until it is done."""
        future = asyncio.run_coroutine_threadsafe(work, self._loop)
        try:
            return future.result()
        except KeyboardInterrupt:
            if on_interrupt and on_interrupt():
                future.result()  # let the task end in a valid history
            raise

    def _serve(self, cleanup: Cleanup) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.get_loop().run_forever()
            runner.run(cleanup())

    def _finish(self) -> None:
        self._loop.call_soon_threadsafe(self._loop.stop)
        if threading.current_thread() is not self._thread:
            self._thread.join()


def close_when_dropped(owner: object, run: Run) -> None:
    """Close the run on the caller's loop once its agent is garbage.

    So `await Agent().arun()` leaks nothing. For blocking code, `LoopThread` does this.
    """

    def close() -> None:
        with suppress(RuntimeError):  # the loop has ended
            loop.call_soon_threadsafe(lambda: loop.create_task(run.exits.aclose()))

    with suppress(RuntimeError):  # no loop is running
        loop = asyncio.get_running_loop()
        run.exits.callback(weakref.finalize(owner, close).detach)
