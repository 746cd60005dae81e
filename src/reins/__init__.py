"""Reins: a coding agent for the terminal, for CI and for Python programs.

Only the names in `__all__` are public. They are imported on first use, so that the command line
starts without paying for what it does not need.

To read the source, start with `loop.py`, then `dispatch.py`, `ask.py`, `task.py` and `agent.py`.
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
    from reins.core.model import Model
    from reins.core.result import Result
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

_MODULES = {  # where each of them is defined
    "reins.agent": ("Agent",),
    "reins.core.actions": ("Answer", "Question"),
    "reins.core.errors": ("ModelError", "Refusal", "ReinsError", "UsageError"),
    "reins.core.messages": ("Call", "Delta", "Reply", "Request", "ToolResult", "Usage", "UserText"),
    "reins.core.model": ("Model",),
    "reins.core.result": ("Result",),
    "reins.tools.function": ("tool",),
}

if not TYPE_CHECKING:  # hidden from type checkers, so that they still catch a misspelt name

    def __getattr__(name: str) -> Any:
        if name == "events":
            return import_module("reins.core.events")
        for module, names in _MODULES.items():
            if name in names:
                return getattr(import_module(module), name)
        raise AttributeError(f"module 'reins' has no attribute {name!r}")
