"""Reins: a coding agent for the terminal, for CI and for Python programs.

Only the names in `__all__` are public. They are imported on first use, so that the command line
starts without paying for what it does not need.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from reins.core.version import VERSION as __version__

if TYPE_CHECKING:
    from reins.agent import Agent
    from reins.core import events
    from reins.core.actions import Answer, Question
    from reins.core.errors import ModelError, Refusal, ReinsError, UsageError
    from reins.core.messages import Call, Delta, Reply, Request, ToolResult, Usage, UserText
    from reins.core.result import Result
    from reins.models.model import Model
    from reins.tools.function import tool

__all__ = [
    "Agent",
    "Answer",
    "Call",
    "Delta",
    "Model",
    "ModelError",
    "Question",
    "Refusal",
    "ReinsError",
    "Reply",
    "Request",
    "Result",
    "ToolResult",
    "Usage",
    "UsageError",
    "UserText",
    "__version__",
    "events",
    "tool",
]

_HOMES = (
    "core.errors",
    "core.messages",
    "core.actions",
    "core.result",
    "core",
    "models.model",
    "tools.function",
    "agent",
)

if not TYPE_CHECKING:  # hidden from type checkers, so that they still catch a misspelt name

    def __getattr__(name: str) -> Any:
        if name in __all__:
            for home in _HOMES:
                if hasattr(module := import_module(f"reins.{home}"), name):
                    return getattr(module, name)
        raise AttributeError(f"module 'reins' has no attribute {name!r}")
