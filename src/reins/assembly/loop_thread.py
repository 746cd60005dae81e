"""An event loop in a thread, which lets ordinary code use the async agent."""

import asyncio
import threading
import weakref
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

T = TypeVar("T")
Cleanup = Callable[[], Coroutine[Any, Any, None]]


class LoopThread:
    """One loop for an agent's whole life, since its shell and servers are bound to it."""

    def __init__(self, owner: object, cleanup: Cleanup) -> None:
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._serve, args=(cleanup,), daemon=True)
        self._thread.start()
        # An agent that is never closed is cleaned up when it is dropped, or at exit.
        self.stop = weakref.finalize(owner, self._finish)

    def wait_for(
        self, work: Coroutine[Any, Any, T], on_interrupt: Callable[[], object] | None = None
    ) -> T:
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
