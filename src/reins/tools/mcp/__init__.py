"""Tools from MCP servers. The `mcp` package is slow to import, so that waits for a server."""

import asyncio
import os
from importlib import import_module

from reins.core.errors import UsageError
from reins.core.events import Briefed
from reins.run import Run
from reins.tools.tool import AnyTool
from reins.workspace.places import config_home

PROJECT_FILE = ".mcp.json"
USER_FILE = "mcp.json"  # in the user's config folder
WRAPPERS = ("McpCall", "McpSearch")


def is_mcp(tool: str) -> bool:
    return tool.startswith("mcp__") or tool in WRAPPERS


async def mcp_tools(run: Run, logged: Briefed | None) -> tuple[list[AnyTool], str]:
    """The tools, and what to tell the model besides. `logged` is a brief that must be kept."""
    named = list(run.options.mcp_config)
    standing = [config_home() / USER_FILE, *[run.root / PROJECT_FILE] * run.settings.trusted]
    if run.options.tools is not None:  # whoever chooses the tools gets only what they name
        standing = []
        named = [item for item in named if item not in run.settings.options.get("mcp_config", ())]
    standing = list(filter(os.path.exists, standing))
    had_some = logged is not None and any(is_mcp(spec.name) for spec in logged.tools)
    if not (named or standing or had_some):
        return [], ""
    from reins.tools.mcp.config import entries_in, in_force

    entries = []
    for file in standing:
        try:
            entries += entries_in(file, run.root)
        except UsageError as error:
            run.warn(f"{error} Its servers are left out.")
    entries = in_force(entries + [entry for item in named for entry in entries_in(item, run.root)])
    if not (entries or had_some):
        return [], ""
    # In a thread, so that the screen and an interrupt stay alive meanwhile.
    await asyncio.to_thread(import_module, "reins.tools.mcp.offer")
    from reins.tools.mcp.offer import offer

    return await offer(run, entries, logged)
