"""Two small tools that stand for any number of MCP tools: one finds them, and one calls them."""

import asyncio
import json
import math
import re
from functools import partial

from reins.core.actions import Action, Outcome
from reins.core.text import count, shorten
from reins.run import Permit, Run
from reins.tools.mcp.catalogue import Catalogue, RemoteTool, Use
from reins.tools.tool import AnyTool, Arguments, define
from reins.tools.truncation import truncate

MAX_FULL_RESULTS = 5
OVERVIEW_BUDGET = 1_000  # characters of tool names, for all servers together

SEARCH = (
    "Find MCP tools by keywords or name, with their arguments. A server's name alone gives its "
    "instructions and all its tools."
)
CALL = "Call an MCP tool by its full name (mcp__server__tool). Look it up with McpSearch first."


class Search(Arguments, frozen=True):
    query: str


def wrappers(catalogue: Catalogue) -> list[AnyTool]:
    """Make the tools McpCall and McpSearch."""
    return [
        define("McpCall", CALL, Use, catalogue.action, catalogue.perform, catalogue.preview),
        define("McpSearch", SEARCH, Search, _action, partial(_search, catalogue)),
    ]


def overview(catalogue: Catalogue, run: Run) -> str:
    """List the servers and their tools' names, so that the model knows when to search."""
    lines, usable = [], catalogue.usable(run)
    room = OVERVIEW_BUDGET // max(1, len(catalogue.connections))
    for connection in catalogue.connections:
        if names := [remote.tool.name for remote in usable if remote.connection is connection]:
            listed = shorten(", ".join(names), max(room, 20))
            lines.append(f"- {connection.name}, {count(len(names), 'tool')}: {listed}")
        elif connection.starting:
            lines.append(f"- {connection.name}")
    return "\n".join(["MCP servers, for McpSearch and McpCall:", *lines])


def _action(search: Search, run: Run) -> Action:
    return Action("McpSearch", "read", overlaps=True)


async def _search(catalogue: Catalogue, search: Search, permit: Permit) -> Outcome:
    query = search.query.strip().lower()
    # A server that never starts must not hold up every search.
    awaited = [c for c in catalogue.connections if not c.starting or c.name.lower() in query]
    await asyncio.gather(*(connection.refresh() for connection in awaited))
    usable = catalogue.usable(permit.run)
    of_server = [r for r in usable if query in ("", r.connection.name.lower())]
    if of_server:
        lines = list(dict.fromkeys(r.connection.instructions for r in of_server if query))
        lines += [f"{r.name}: {shorten(r.spec.description, 80)}" for r in of_server]
    elif found := _rank(usable, query):
        lines = [_describe(remote) for remote in found[:MAX_FULL_RESULTS]]
        if more := found[MAX_FULL_RESULTS : MAX_FULL_RESULTS + 20]:
            lines.append(f"Also: {', '.join(remote.name for remote in more)}")
    else:
        lines = ["No tool matches.", overview(catalogue, permit.run)]
    lines += [connection.problem for connection in catalogue.connections]
    return Outcome(truncate(permit.run, "\n".join(filter(None, lines))))


def _describe(remote: RemoteTool) -> str:
    spec = remote.spec
    schema = json.dumps(spec.schema, ensure_ascii=False, separators=(",", ":"))
    return f"{spec.name}: {spec.description}\n  arguments: {schema}"


def _rank(tools: list[RemoteTool], query: str) -> list[RemoteTool]:
    """The tools that the query names, or else those that share words with it, best first.

    Rare words count most, and a word in a name counts more than one in a description.
    """
    asked = set(re.split(r"[\s,]+", query))
    if named := [r for r in tools if r.name.lower() in asked or r.tool.name.lower() == query]:
        return named
    texts = [(_words(remote.name), _words(remote.spec.description)) for remote in tools]
    scores = [0.0] * len(tools)
    for word in _words(query):
        hits = [3 * (word in name) + (word in prose) for name, prose in texts]
        rarity = math.log(1 + len(tools) / max(1, sum(map(bool, hits))))
        scores = [score + hit * rarity for score, hit in zip(scores, hits, strict=True)]
    return [tools[n] for n in sorted(range(len(tools)), key=lambda n: -scores[n]) if scores[n]]


def _words(text: str) -> set[str]:
    """Split text into word stems, so that `listOpenIssues` matches "open issue"."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).lower()
    return {word.removesuffix("s")[:6] for word in re.findall(r"[^\W_]{2,}", spaced)}
