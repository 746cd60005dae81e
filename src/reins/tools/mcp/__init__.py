"""Tools from MCP (Model Context Protocol) servers.

Start with `mcp_tools` below. `sources.py` finds the servers, `connection.py` talks to
one, `catalogue.py` calls their tools, and `offer.py` chooses between offering them directly and
behind `search.py`. `content.py` has their resources and prompts. The `mcp` package is slow to
import, so it is loaded only if there is a server.
"""

import asyncio
from importlib import import_module
from typing import TYPE_CHECKING

from reins.core.events import Briefed
from reins.core.lazy import LazyModule
from reins.run import Run
from reins.tools.mcp.sources import find_servers
from reins.tools.tool import AnyTool

if TYPE_CHECKING:
    from reins.tools.mcp import config, offer
else:
    config = LazyModule("reins.tools.mcp.config")
    offer = LazyModule("reins.tools.mcp.offer")

WRAPPERS = ("McpCall", "McpSearch")  # offered in place of the tools, if those are too many


def is_mcp(tool: str) -> bool:
    """Whether this is the name of an MCP tool, or of one of the two wrappers."""
    return tool.startswith("mcp__") or tool in WRAPPERS


async def mcp_tools(run: Run, resumed_brief: Briefed | None) -> tuple[list[AnyTool], str]:
    """Start the configured servers. Return their tools, and a text about them for the model.

    `resumed_brief` is the brief of a resumed session, whose list of tools must be kept.
    """
    logged_specs = None
    if resumed_brief is not None:
        logged_specs = [spec for spec in resumed_brief.tools if is_mcp(spec.name)]
    entries = configured_servers(run)
    if not (entries or logged_specs):
        return [], ""
    await _import_library()
    return await offer.start_and_offer(run, entries, logged_specs)


async def list_menus(run: Run) -> None:
    """Start the configured servers ahead of a task, and list their prompts and resources."""
    if entries := configured_servers(run):
        await _import_library()
        await offer.list_menus(run, entries)


async def _import_library() -> None:
    """Import it in a thread, so that the screen and an interrupt stay alive meanwhile."""
    await asyncio.to_thread(import_module, "reins.tools.mcp.offer")


def server_names(run: Run) -> list[str]:
    """The servers' names as they stand in their tools' names. It starts none."""
    return [config.plain_name(entry.name) for entry in configured_servers(run)]


def configured_servers(run: Run) -> "list[config.Entry]":
    """The servers that this run is to use."""
    named = list(run.options.mcp_config)
    if run.options.only_named_servers:
        named = [item for item in named if item not in run.settings.options.get("mcp_config", ())]
    servers = find_servers(run.root, run.settings, named, run.options)
    for warning in servers.warnings:
        run.warn_once(warning)
    return servers.entries
