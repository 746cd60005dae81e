"""The embedded model as a `Model`: its work goes to a thread, and its words come back."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from pathlib import Path

from msgspec.structs import replace

from reins.core.messages import Delta, Reply, Request
from reins.core.model import OnDelta
from reins.models.embedded.calls import grammar_for
from reins.models.embedded.store import prepare, require_runtime, source_of
from reins.models.text_protocol import as_sent, with_written_calls


class EmbeddedModel:
    def __init__(self, name: str) -> None:
        source_of(name)
        require_runtime()
        self.name = name

    async def reply(self, request: Request, on_delta: OnDelta) -> Reply:
        path = await asyncio.wrap_future(_in_background(lambda: prepare(self.name)))
        request = _constrained(request)
        loop = asyncio.get_running_loop()
        pieces: asyncio.Queue[str | None] = asyncio.Queue()
        cancel = threading.Event()

        def emit(text: str) -> None:
            if not cancel.is_set():
                loop.call_soon_threadsafe(pieces.put_nowait, text)

        def work() -> Reply:
            from reins.models.embedded.completion import complete

            return complete(path, as_sent(request), emit, cancel)

        working = loop.run_in_executor(_worker(), work)
        working.add_done_callback(lambda _: pieces.put_nowait(None))
        try:
            while (text := await pieces.get()) is not None:
                on_delta(Delta("text", text))
            return with_written_calls(working.result(), request)
        finally:
            cancel.set()
            working.cancel()


def _constrained(request: Request) -> Request:
    """Calls travel as text, and a turn that has tools and no grammar of its own gets theirs."""
    grammar, prompt = request.sampling.grammar, request.prompt
    if grammar is None and prompt.tools and request.purpose != "summary":
        grammar = grammar_for(prompt)
    return replace(request, sampling=replace(request.sampling, grammar=grammar, text_tools=True))


@cache
def _worker() -> ThreadPoolExecutor:
    """One reply at a time in the whole process: each already uses every core."""
    return ThreadPoolExecutor(1, "reins-model")


def _in_background(job: Callable[[], Path]) -> Future[Path]:
    """A download cannot be told to stop, so it gets a thread that exiting does not wait for."""
    future: Future[Path] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(job())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future
