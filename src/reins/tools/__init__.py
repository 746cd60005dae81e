"""The tools, one file each. Every call reaches them through `reins.dispatch`.

Start with `tool.py`, which says what a tool consists of, and `write.py`, a small one. The table of
built-in tools is `core/registry.py`. `function.py` and `mcp/` make tools from Python functions and
MCP servers. This file picks the tools that a run's options ask for.
"""

import re
from collections.abc import Iterable, Sequence
from importlib import import_module
from typing import TYPE_CHECKING

from reins.core.errors import UsageError
from reins.core.lazy import LazyModule
from reins.core.messages import ToolSpec
from reins.core.options import Options
from reins.core.registry import BUILT_IN
from reins.tools.tool import AnyTool

if TYPE_CHECKING:
    from reins.tools import apply_patch, function
else:
    apply_patch = LazyModule("reins.tools.apply_patch")
    function = LazyModule("reins.tools.function")

_TRAINED_ON_PATCHES = r"(?i)gpt-[5-9]|codex"


def built_in_names(options: Options) -> list[str]:
    """The built-in tools that the options ask for. Raises `UsageError` for an unknown name."""
    names = _asked_for(options)
    return [name for name in names if options.ask_user or BUILT_IN[name].kind != "question"]


def _asked_for(options: Options) -> list[str]:
    if options.tools is None:
        return list(BUILT_IN)
    by_lower_case = {name.lower(): name for name in BUILT_IN}
    names = [tool for tool in options.tools if isinstance(tool, str)]
    if "apply_patch" in names:
        names = [*(name for name in names if name != "apply_patch"), "Edit", "Write"]
    if unknown := [name for name in names if name.lower() not in by_lower_case]:
        raise UsageError(f"There is no tool {unknown[0]!r}. Choose from: {', '.join(BUILT_IN)}.")
    return list(dict.fromkeys(by_lower_case[name.lower()] for name in names))


def load_built_in(name: str) -> AnyTool:
    """Import the module that the registry names, and return its tool."""
    tool: AnyTool = import_module(f"reins.{BUILT_IN[name].module}").TOOL
    return tool


def menu(specs: Iterable[ToolSpec], model: str, options: Options) -> tuple[ToolSpec, ...]:
    """The tools to list. A model that is trained on patches gets those for Edit and Write."""
    listed = {spec.name: spec for spec in specs}
    wants_patches = (
        "apply_patch" in options.tools if options.tools else re.search(_TRAINED_ON_PATCHES, model)
    )
    if wants_patches and listed.keys() >= {"Edit", "Write"}:
        listed["Edit"] = apply_patch.SPEC
        del listed["Write"]
    return tuple(listed.values())


def names_behind(specs: Sequence[ToolSpec]) -> set[str]:
    """The names of the tools that a `menu` stands for."""
    names = {spec.name for spec in specs}
    if any(spec.free_form for spec in specs):
        return names - {"apply_patch"} | {"Edit", "Write"}
    return names


def function_tools(options: Options) -> list[AnyTool]:
    """The Python functions among the options' tools, made into tools."""
    given = options.tools or ()
    return [function.function_tool(tool) for tool in given if not isinstance(tool, str)]
