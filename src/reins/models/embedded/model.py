"""The embedded model as a `Model`: it generates in a thread, and streams the text back."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import cache

from msgspec.structs import replace

from reins.core.messages import Delta, Reply, Request
from reins.core.model import OnDelta
from reins.models.embedded.calls import grammar_for
from reins.models.embedded.store import prepare, require_runtime, source_of
from reins.models.text_protocol import as_sent, with_written_calls
from reins.models.threads import in_daemon_thread


class EmbeddedModel:
    """A `local` model. Its first reply downloads and loads the weights if need be."""

    def __init__(self, name: str) -> None:
        source_of(name)
        require_runtime()
        self.name = name

    async def reply(self, request: Request, on_delta: OnDelta) -> Reply:
        path = await in_daemon_thread(lambda: prepare(self.name))
        request = _with_grammar(request)
        loop = asyncio.get_running_loop()
        pieces: asyncio.Queue[str | None] = asyncio.Queue()
        cancel = threading.Event()

        def emit(text: str) -> None:
            if not cancel.is_set():
                loop.call_soon_threadsafe(pieces.put_nowait, text)

        def work() -> Reply:
            from reins.models.embedded.completion import complete  # loads llama.cpp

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


def _with_grammar(request: Request) -> Request:
    """Switch the request to text tools, and add the tools' grammar unless it has its own."""
    grammar, prompt = request.sampling.grammar, request.prompt
    if grammar is None and prompt.tools and request.purpose != "summary":
        grammar = grammar_for(prompt)
    return replace(request, sampling=replace(request.sampling, grammar=grammar, text_tools=True))


@cache
def _worker() -> ThreadPoolExecutor:
    """The one thread that generates, for the whole process: a reply already uses every core."""
    return ThreadPoolExecutor(1, "reins-model")
