"""Starting the servers, and choosing how the model is offered their tools.

The choice is made once a session. A resumed session keeps its logged list, whichever servers
answer this time, because a changed list would void the cache and the signed thinking.
"""

import asyncio
from functools import partial

from reins.core.messages import ToolSpec
from reins.core.tokens import estimate_text, estimate_tool
from reins.run import Run
from reins.tools.mcp import search
from reins.tools.mcp.catalogue import Catalogue, Use
from reins.tools.mcp.config import Entry
from reins.tools.mcp.connection import Connection
from reins.tools.mending import mend
from reins.tools.tool import AnyTool, Tool

DIRECT_BUDGET = 1_500  # tokens; tools that cost more than this go behind a search
MAX_NAME_LENGTH = 64  # providers refuse a longer one; behind a search it is only text


async def start_and_offer(
    run: Run, entries: list[Entry], logged: list[ToolSpec] | None
) -> tuple[list[AnyTool], str]:
    """Start the servers. Return the tools, sorted by name, and a text about them for the model.

    `logged` holds the MCP tools that a resumed session was offered.
    """
    catalogue = await _start(run, entries)
    instructions = _instructions(catalogue, run)
    if logged is not None:
        specs = logged
        direct = all(spec.name.startswith("mcp__") for spec in specs)
    else:
        specs = [remote.spec for remote in catalogue.usable(run)]
        cost = sum(map(estimate_tool, specs)) + estimate_text(instructions)
        late = any(connection.starting for connection in catalogue.connections)
        names_fit = all(len(spec.name) <= MAX_NAME_LENGTH for spec in specs)
        direct = cost <= DIRECT_BUDGET and names_fit and not late
    if not direct:
        return search.wrappers(catalogue), search.overview(catalogue, run)
    if new := {remote.name for remote in catalogue.usable(run)} - {spec.name for spec in specs}:
        run.warn(f"A session keeps its tools. To use new ones, such as {min(new)}, start another.")
    return [_direct_tool(catalogue, spec) for spec in specs], instructions


def connections_of(run: Run) -> list[Connection]:
    return [server for server in run.servers if isinstance(server, Connection)]


def open_connections(run: Run, entries: list[Entry]) -> list[Connection]:
    """The run's connections, made on first use and closed with it. None has to be started yet."""
    if not run.servers:
        logs = run.log.folder / "mcp"
        run.servers += [
            Connection(entry, run.root, run.settings.pass_env, logs) for entry in entries
        ]
        run.exits.push_async_callback(_close, connections_of(run))
    return connections_of(run)


async def list_menus(run: Run, entries: list[Entry]) -> None:
    """Start the servers, and list their prompts and resources. A task reports any failure."""

    async def fill(connection: Connection) -> None:
        if run.permissions.offers(connection.any_tool):
            if not run.tools:  # later, a server that has failed is left alone
                await connection.connect()
            await connection.list_menu()

    await asyncio.gather(*map(fill, open_connections(run, entries)))


async def _close(connections: list[Connection]) -> None:
    await asyncio.gather(*(connection.close() for connection in connections))


async def _start(run: Run, entries: list[Entry]) -> Catalogue:
    connections = open_connections(run, entries)
    try:
        await asyncio.gather(*(connection.connect() for connection in connections))
    except asyncio.CancelledError:  # the next task starts them again
        await _close(connections)
        raise
    for connection in connections:
        if connection.problem:
            later = " Its tools can be found once it has." if connection.starting else ""
            run.warn(connection.problem + later)
    return Catalogue(connections)


def _instructions(catalogue: Catalogue, run: Run) -> str:
    connections = dict.fromkeys(remote.connection for remote in catalogue.usable(run))
    return "\n".join(
        f"From the MCP server {c.name}: {c.instructions}" for c in connections if c.instructions
    )


def _direct_tool(catalogue: Catalogue, spec: ToolSpec) -> AnyTool:
    parse = partial(Use, spec.name)
    steps = catalogue.action, catalogue.perform, catalogue.preview
    return Tool(spec, parse, *steps, mend=partial(mend, spec.schema))
