"""What Reins needs from a model."""

from collections.abc import Callable
from typing import Protocol

from reins.core.messages import Delta, Reply, Request, Value
from reins.core.spend import Price

OnDelta = Callable[[Delta], None]


class Model(Protocol):
    """Anything with a name that can answer a request."""

    @property
    def name(self) -> str: ...

    async def reply(self, request: Request, on_delta: OnDelta) -> Reply:
        """Make one attempt, and raise `ModelError` unless a whole reply came.

        `on_delta` is called on the event loop. If it raises, or the task is cancelled, the
        request is given up at once and the exception passes through.
        """
        ...


class ModelInfo(Value, frozen=True):
    """What the catalogue and the settings know about a model."""

    window: int = 128_000
    max_output: int = 8_192
    price: Price | None = None
    vision: bool = False
    text_tools: bool = False  # it has no native tool calls
