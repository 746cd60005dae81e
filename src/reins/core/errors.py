"""The exceptions of Reins, and the reasons why a task stops.

Every message names the cause and, if there is one, the fix.
"""

from typing import Literal

from reins.core.messages import Usage

# Why a task ended.
Stop = Literal[
    "answered",
    "blocked",
    "declined",
    "max_turns",
    "max_time",
    "max_budget",
    "stuck",
    "interrupted",
    "error",
]
LIMITS: tuple[Stop, ...] = ("max_turns", "max_time", "max_budget", "stuck")
MODEL_STOPS: tuple[Stop, ...] = ("answered", "blocked", "declined")  # the model ended the task


class ReinsError(Exception):
    """A failure that the user can act on. Front ends show its message, with no traceback."""


class UsageError(ReinsError):
    """A flag, keyword or setting is wrong. Nothing was started."""


class ModelError(ReinsError):
    """A request gave no usable reply."""

    def __init__(
        self,
        message: str,
        *,
        transient: bool = False,  # the same request may work if it is sent again
        retry_after: float | None = None,
        overflow: bool = False,  # the request did not fit the model's window
        status: int | None = None,  # of the HTTP response, if that was the error
        stale_thinking: bool = False,  # earlier thinking was refused, since its signature is void
        no_tools: bool = False,  # the server cannot take tool definitions
        model_fault: bool = False,  # the model failed, not the provider or the network
        refused: bool = False,  # for something in the request, so another form of it may work
        too_large: bool = False,  # it has too many bytes or attachments
        blocked: bool = False,  # by the provider's policy
        unavailable: bool = False,  # the model is overloaded or gone, so another one may work
    ) -> None:
        super().__init__(message)
        self.transient = transient
        self.retry_after = retry_after
        self.overflow = overflow
        self.status = status
        self.stale_thinking = stale_thinking
        self.no_tools = no_tools
        self.model_fault = model_fault
        self.refused = refused
        self.too_large = too_large
        self.blocked = blocked
        self.unavailable = unavailable
        self.streamed = False  # a part of the reply had come
        self.usage: Usage | None = None  # what the provider had counted before it failed


class Refusal(Exception):
    """Raised to refuse a call that has had no effect. The model gets the message as its result."""


class Halt(Exception):
    """Raised to end the task at once, for instance at a limit."""

    def __init__(self, stop: Stop, reason: str) -> None:
        super().__init__(reason)
        self.stop: Stop = stop
