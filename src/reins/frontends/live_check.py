"""`reins doctor --live`: one small request with a tool, and what its reply shows to work.

It is sent once, with no retry, and holds nothing of the user's project. The call is never run.
"""

import asyncio
import time

from reins.core.errors import ModelError
from reins.core.messages import Delta, Prompt, Reply, Request, Sampling, ToolSpec, UserText
from reins.core.model import Model, ModelInfo
from reins.core.options import Options
from reins.core.text import count, shorten
from reins.frontends.findings import Finding
from reins.models.named import NamedModel, send
from reins.models.own_server import server_of
from reins.models.providers import PROVIDERS
from reins.models.retry import with_true_finish
from reins.models.selection import model_info_for
from reins.models.text_protocol import as_sent, with_written_calls
from reins.settings import Settings

TIME_LIMIT = 120  # seconds
MAX_OUTPUT = 2_048  # tokens; the least in which a model with a thinking budget still thinks

_ECHO = ToolSpec(
    "echo",
    "Repeat a word.",
    {"type": "object", "properties": {"word": {"type": "string"}}, "required": ["word"]},
)
_PROMPT = Prompt(
    "You are testing a connection.",
    (UserText('Call the tool echo with the word "hello".'),),
    (_ECHO,),
)


async def check_live(model: Model, options: Options, settings: Settings) -> list[Finding]:
    """Ask the model once, as a task would, and judge each step of the exchange."""
    is_hosted = model.name.partition("/")[0] in PROVIDERS
    info, window = model_info_for(model, options, settings), []
    server = server_of(model) if isinstance(model, NamedModel) else None
    if server and (served := await server.ask()):
        info, warnings = served.correct(model, options, settings)
        window = [Finding("window", "ok", f"{served.window:,} tokens, says the server")]
        window += [Finding("server", "note", warning) for warning in warnings]
    sampling = Sampling(
        max_output=min(MAX_OUTPUT, info.max_output),
        effort=options.effort,
        temperature=options.temperature,
        text_tools=info.text_tools,
    )
    request, exchange = Request(_PROMPT, sampling), _Exchange()
    try:
        async with asyncio.timeout(TIME_LIMIT):
            reply = await send(model, as_sent(request), exchange.on_delta, exchange.on_sent)
    except TimeoutError:
        text = f"no whole reply came in {TIME_LIMIT} s. Try again, or try a smaller model."
        return [Finding("reply", "fix", text), *window]
    except ModelError as error:
        return [*_failure(model.name, error, exchange), *window]
    reply = with_written_calls(with_true_finish(reply, request), request)
    way_in = [_REACHED, Finding("access", "ok", "the request was accepted")] if is_hosted else []
    return [*way_in, exchange.streaming(), _tool_call(reply, info), _usage(reply, info), *window]


_REACHED = Finding("reached", "ok", "the server answered")


class _Exchange:
    """How far a request got, and when."""

    def __init__(self) -> None:
        self.is_sent = False
        self.arrivals: list[float] = []  # of the reply's pieces, in seconds from the start
        self._started = time.monotonic()

    def on_sent(self) -> None:
        self.is_sent = True

    def on_delta(self, _: Delta) -> None:
        self.arrivals.append(time.monotonic() - self._started)

    def streaming(self) -> Finding:
        if not self.arrivals:
            return Finding("stream", "note", "the reply came whole, at the stream's end")
        pieces, first = count(len(self.arrivals), "piece"), self.arrivals[0]
        return Finding("stream", "ok", f"{pieces}, the first after {first:.1f} s")


def _failure(name: str, error: ModelError, exchange: _Exchange) -> list[Finding]:
    """Name the step that failed. The error's own words hold the provider's reason."""
    provider, _, model = name.partition("/")
    if error.status is None and not exchange.is_sent:
        fix = "Check the address, the network and any proxy."
        if provider == "ollama":
            fix = "Start Ollama with `ollama serve`, or give its address as --base-url."
        return [Finding("reached", "fix", f"{error}\n{fix}")]
    match error.status:
        case None:
            topic, fix = "stream", "Try again. If it lasts, a proxy may be breaking the stream."
        case 401 | 403:
            topic, fix = "access", "Give a key that is valid and may use this model."
        case 402 | 429:
            topic, fix = "account", "Check the account's credit and rate limits."
        case 404 if provider == "ollama":
            topic, fix = (
                "request",
                f"Get it with `ollama pull {model}`, or see `ollama list`.",
            )
        case status if status >= 500:
            topic, fix = "request", "The fault is the server's. Try again, or read its log."
        case _:
            topic, fix = "request", "Check the model's name, the base URL and the settings."
    reached = [] if error.status is None and not exchange.arrivals else [_REACHED]
    return [*reached, Finding(topic, "fix", f"{error}\n{fix}")]


def _tool_call(reply: Reply, info: ModelInfo) -> Finding:
    for call in reply.calls:
        if call.name == _ECHO.name and isinstance(word := call.arguments.get("word"), str):
            return Finding("tool", "ok", f"the model called echo with {shorten(word, 40)!r}")
    what = f"said {shorten(reply.text, 80)!r} and called no tool"
    if reply.calls:
        what = f"called {shorten(reply.calls[0].name, 40)!r}, but not as the tool's schema says"
    fix = "Choose a model that is trained to call tools"
    if reply.finish == "cut":
        what, fix = "reached the output limit before a whole call", f"Lower the effort. {fix}"
    if not info.text_tools:
        fix += ", or set text_tools = true"
    return Finding("tool", "fix", f"the model {what}.\n{fix}.")


def _usage(reply: Reply, info: ModelInfo) -> Finding:
    usage = reply.usage
    if usage is None or usage.estimated or not usage.input:
        return Finding("usage", "note", "none was reported, so tokens and cost are estimates")
    cost = "no price is known"
    if info.price:
        cost = f"${info.price.of(usage):.4f}"
    return Finding("usage", "ok", f"{usage.input:,} tokens read, {usage.output:,} written; {cost}")
