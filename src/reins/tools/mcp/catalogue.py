"""The servers' tools under their real names, and the steps of a call to one of them."""

import json
import re
from difflib import get_close_matches

from mcp import types
from msgspec import Struct, field

from reins.core.actions import Action, Outcome
from reins.core.errors import Refusal
from reins.core.messages import Delta, Json, ToolSpec
from reins.core.text import shorten
from reins.run import Permit, Run
from reins.tools.mcp.connection import Connection, Unavailable
from reins.tools.mcp.results import outcome_of
from reins.tools.tool import Arguments

MAX_DESCRIPTION_LENGTH = 2_048


# The arguments of McpCall. A direct call is put in this form too.
class Use(Arguments, frozen=True):
    name: str
    arguments: Json = field(default_factory=dict)


class RemoteTool(Struct, frozen=True):
    """One tool of one server."""

    name: str  # mcp__server__tool
    connection: Connection
    tool: types.Tool

    @property
    def spec(self) -> ToolSpec:
        schema = {key: value for key, value in self.tool.input_schema.items() if key != "$schema"}
        description = (self.tool.description or self.tool.title or self.tool.name).strip()
        return ToolSpec(
            self.name,
            description[:MAX_DESCRIPTION_LENGTH],
            schema | {"type": "object", "properties": schema.get("properties") or {}},
        )


class Catalogue(Struct, frozen=True):
    """The tools of all the servers. `action`, `preview` and `perform` are the steps of a `Tool`."""

    connections: list[Connection]

    def all_tools(self) -> dict[str, RemoteTool]:
        found = {}
        for connection in self.connections:
            for tool in sorted(connection.tools, key=lambda tool: tool.name):
                name = f"mcp__{connection.name}__{re.sub(r'[^A-Za-z0-9_-]', '_', tool.name)}"
                while name in found:  # `a.b` and `a_b`
                    name += "_"
                found[name] = RemoteTool(name, connection, tool)
        return dict(sorted(found.items()))

    def usable(self, run: Run) -> list[RemoteTool]:
        """The tools, except those that a deny rule hides or that this subagent was not given."""
        tools = self.all_tools().values()
        return [r for r in tools if run.permissions.offers(r.name) and _is_given(run, r.name)]

    def action(self, use: Use, run: Run) -> Action:
        remote = self._find(use.name)
        if not _is_given(run, use.name):
            raise Refusal(f"This subagent was not given {use.name}.")
        _validate(remote, use.arguments)
        hints = remote.tool.annotations
        return Action(use.name, "mcp", overlaps=bool(hints and hints.read_only_hint))

    def preview(self, use: Use, run: Run) -> str:
        return json.dumps(use.arguments, indent=2, ensure_ascii=False)

    async def perform(self, use: Use, permit: Permit) -> Outcome:
        async def show(progress: float, total: float | None, message: str | None) -> None:
            amount = f"{progress:g}"
            if total:
                amount += f" of {total:g}"
            permit.run.log.show(Delta("output", f"{message or amount}\n", permit.call_id))

        remote = self._find(use.name)
        try:
            result = await remote.connection.call(remote.tool.name, use.arguments, show)
        except Unavailable as error:
            return Outcome(str(error), is_error=True)
        return outcome_of(permit.run, result)

    def _find(self, name: str) -> RemoteTool:
        known = self.all_tools()
        if name in known:
            return known[name]
        for connection in self.connections:
            if name.startswith(f"mcp__{connection.name}__") and connection.problem:
                raise Refusal(connection.problem)
        near = [n for n in known if n.endswith(f"__{name}")]
        near = near or get_close_matches(name, known, n=3, cutoff=0.8)
        advice = f" Did you mean {' or '.join(near)}?" if near else ""
        raise Refusal(f"No MCP server offers {name!r} now.{advice}")


def _is_given(run: Run, name: str) -> bool:
    """Whether a subagent may use this tool. Behind a search, `run.tools` cannot say."""
    return run.may_use is None or run.may_use(name)


def _validate(remote: RemoteTool, arguments: Json) -> None:
    """Raise `Refusal` if the arguments do not fit the tool's schema."""
    from jsonschema import Draft202012Validator, exceptions, validators
    from referencing import Registry

    schema = remote.tool.input_schema
    try:
        kind = validators.validator_for(schema, Draft202012Validator)
        # With a registry of its own, it does not download what a `$ref` names.
        error = exceptions.best_match(kind(schema, registry=Registry()).iter_errors(arguments))
    except Exception:  # the schema is broken, not the call; the server will judge it
        return
    if error:
        takes = shorten(json.dumps(remote.spec.schema, separators=(",", ":")), 2_000)
        raise Refusal(
            f"Invalid arguments: {shorten(error.message, 300)}, at `{error.json_path}`. "
            f"{remote.name} takes: {takes}"
        )
