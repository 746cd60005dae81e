"""A server's resources and prompts. The user brings them in, as `@server:uri` and `/mcp__...`.

Typing one is the approval. A deny rule for the whole server still keeps it out.
"""

import shlex
from collections.abc import Iterable
from difflib import get_close_matches

from mcp import types

from reins.core.actions import Outcome
from reins.core.errors import UsageError
from reins.core.messages import UserText
from reins.run import Run
from reins.tools.mcp.connection import Connection, Unavailable, usage
from reins.tools.mcp.offer import connections_of
from reins.tools.mcp.results import outcome_of


def mentioned_resources(run: Run, words: Iterable[str]) -> dict[str, tuple[Connection, str]]:
    """The server and the address for each of these words that has the form `server:uri`."""
    found = {}
    for word in words:
        for connection in connections_of(run):
            for name in (connection.entry.name, connection.name):
                uri = word.removeprefix(f"{name}:")
                if uri != word and (uri := _without_punctuation(uri)):
                    found[f"{name}:{uri}"] = (connection, uri)
    return found


def _without_punctuation(uri: str) -> str:
    """Take off what ends the sentence. A closing bracket stays if the address opened it."""
    return uri.rstrip(".,;:!?'\"*" + ("" if "(" in uri else ")"))


async def read_resource(run: Run, connection: Connection, uri: str) -> Outcome:
    """The resource as text and images, or an error that says why there is none."""
    if not run.permissions.offers(connection.any_tool):
        return Outcome(_denied(connection), is_error=True)
    try:
        result = await connection.request(lambda client: client.read_resource(uri))
    except Unavailable as error:
        return Outcome(str(error), is_error=True)
    blocks = [types.EmbeddedResource(type="resource", resource=each) for each in result.contents]
    return outcome_of(run, types.CallToolResult(content=[*blocks]))


async def fill_in_prompt(run: Run, command: str, typed: str) -> UserText:
    """Fetch the prompt that `/command` names, with the typed arguments. Raises `UsageError`."""
    connection, prompt = await _find_prompt(run, command)
    arguments = _arguments(command, prompt, typed)
    try:
        result = await connection.request(lambda client: client.get_prompt(prompt.name, arguments))
    except Unavailable as error:
        raise UsageError(f"/{command} failed. {error}") from None
    if not result.messages:
        raise UsageError(f"/{command} gave no message.")
    blocks: list[types.ContentBlock] = []
    is_dialogue = any(message.role != "user" for message in result.messages)
    for message in result.messages:
        if is_dialogue:  # it all goes in one message, since the model has said none of it
            blocks.append(types.TextContent(type="text", text=f"[{message.role}]"))
        blocks.append(message.content)
    if typed and not prompt.arguments:
        blocks.append(types.TextContent(type="text", text=f"\nARGUMENTS: {typed}"))
    outcome = outcome_of(run, types.CallToolResult(content=blocks))
    return UserText(outcome.text, outcome.media)


async def _find_prompt(run: Run, command: str) -> tuple[Connection, types.Prompt]:
    for connection in connections_of(run):
        if not command.startswith(f"mcp__{connection.name}__"):
            continue
        if not run.permissions.offers(connection.any_tool):
            raise UsageError(f"/{command} was not run. {_denied(connection)}")
        await connection.connect()
        await connection.list_prompts()
        if command in connection.prompts:
            return connection, connection.prompts[command]
        known = get_close_matches(command, connection.prompts, n=5, cutoff=0)
        advice = f"Did you mean /{' or /'.join(known)}?" if known else "Its server has none."
        raise UsageError(f"There is no prompt /{command}. {connection.problem or advice}")
    names = ", ".join(connection.name for connection in connections_of(run)) or "none"
    raise UsageError(f"/{command} is of no MCP server. The servers are: {names}.")


def _arguments(command: str, prompt: types.Prompt, typed: str) -> dict[str, str]:
    """Match words to arguments: `name=value` by name, others in order. The last takes the rest."""
    declared = prompt.arguments or []
    names = [argument.name for argument in declared]
    try:
        words = shlex.split(typed)
    except ValueError:  # an apostrophe, not a quote
        words = typed.split()
    given, rest = {}, []
    for word in words:
        name, equals, value = word.partition("=")
        if equals and name in names:
            given[name] = value
        else:
            rest.append(word)
    open_names = [name for name in names if name not in given]
    if len(rest) > len(open_names) > 0:
        rest[len(open_names) - 1 :] = [" ".join(rest[len(open_names) - 1 :])]
    given |= zip(open_names, rest, strict=False)
    if missing := [each.name for each in declared if each.required and each.name not in given]:
        raise UsageError(f"/{command} needs {' and '.join(missing)}. It takes: {usage(prompt)}")
    if names and rest and not open_names:
        raise UsageError(f"/{command} has no argument left for {rest[0]!r}. Put values in quotes.")
    return given


def _denied(connection: Connection) -> str:
    return f"A deny rule covers the MCP server {connection.entry.name}."
