"""The transports to an MCP server: a child process, or HTTP with headers or a saved sign-in."""

import json
import os
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any

import httpx2
from mcp import StdioServerParameters, stdio_client, types
from mcp.client import oauth
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client

from reins.core.text import without_surrogates
from reins.tools.mcp.config import Server, as_text
from reins.workspace.environment import secret_names
from reins.workspace.places import state_home

MAX_MESSAGE_BYTES = 32 * 1024 * 1024  # the package's own limit is less than one screenshot
_USER = "local"
_parse_strictly = types.jsonrpc_message_adapter.validate_json


def _parse_leniently(data: str | bytes, **options: Any) -> Any:
    """Parse a server's message, whatever broken characters its strings hold.

    A server that cuts a string in the middle of an emoji would otherwise lose its whole result.
    """
    text = data if isinstance(data, str) else data.decode(errors="replace")
    with suppress(ValueError, RecursionError):  # the package then reports it in its own way
        text = without_surrogates(json.dumps(json.loads(text, strict=False), ensure_ascii=False))
    return _parse_strictly(text, **options)


# All of the package's transports use this one parser, and it has no setting for this.
types.jsonrpc_message_adapter.validate_json = _parse_leniently  # type: ignore[method-assign,assignment]


@asynccontextmanager
async def over_stdio(
    server: Server, root: Path, pass_env: Sequence[str], errors: Path, variables: dict[str, str]
) -> AsyncIterator[Any]:
    """Start the server as a child process, with its stderr going to the file `errors`.

    Like a command, it gets the user's variables, without the secrets that nobody gave it.
    """
    given = os.environ | variables
    secrets = secret_names(given, pass_env)
    env = {name: value for name, value in given.items() if name not in secrets}
    env["CLAUDE_PROJECT_DIR"] = str(root)
    parameters = StdioServerParameters(
        command=os.path.expanduser(server.command),
        args=list(map(as_text, server.args)),
        env=env | {name: as_text(value) for name, value in server.env.items()},
        cwd=root / os.path.expanduser(server.cwd),
    )
    errors.parent.mkdir(parents=True, exist_ok=True)
    with errors.open("w") as file:
        async with stdio_client(parameters, errlog=file) as streams:
            yield streams


@asynccontextmanager
async def over_http(server: Server, statuses: list[int]) -> AsyncIterator[Any]:
    """Connect to the server over streamable HTTP or SSE.

    `statuses` receives the status of the latest POST, which the package's errors leave out.
    """

    async def keep_status(response: httpx2.Response) -> None:
        if response.request.method == "POST":
            statuses[:] = [response.status_code]

    has_own = "authorization" in map(str.lower, server.headers)
    auth = None if has_own else saved_sign_in(server)
    if server.type == "sse":
        async with sse_client(
            server.url,
            server.headers,
            30,
            24 * 3600,
            auth=auth,
            max_sse_event_size=MAX_MESSAGE_BYTES,
        ) as streams:
            yield streams
        return
    async with (
        httpx2.AsyncClient(
            headers=server.headers,
            auth=auth,
            timeout=httpx2.Timeout(30, read=None),  # each call has a limit of its own
            event_hooks={"response": [keep_status]},
        ) as http,
        streamable_http_client(
            server.url, http_client=http, max_sse_event_size=MAX_MESSAGE_BYTES
        ) as streams,
    ):
        yield streams


def saved_sign_in(server: Server) -> oauth.UserAuth:
    """Authentication that sends and renews saved tokens, but never opens a browser mid-task."""
    return _oauth_app().auth(server.url, user_id=_USER)


async def sign_in(server: Server) -> None:
    """Sign in through the user's browser, and save the tokens. Raises `OAuthError`."""
    client, port = None, server.oauth.callback_port
    if server.oauth.client_id:
        issuer = (await saved_sign_in(server).discover()).authorization_server.issuer
        client = oauth.RegisteredClient(issuer=issuer, client_id=server.oauth.client_id)
    settings = oauth.ServerSettings(
        client=client,
        redirect_uri=f"http://localhost:{port}/callback" if port else None,
        allow_fixed_redirect_uri=port is not None,
    )
    app = _oauth_app(
        authorization_handler=oauth.authorize_in_browser, server_settings={server.url: settings}
    )
    await app.auth(server.url, user_id=_USER).authorize()


def _oauth_app(**more: Any) -> oauth.OAuthApp:
    state_home().mkdir(mode=0o700, parents=True, exist_ok=True)
    store = oauth.FileOAuthStore(state_home() / "mcp", encryption_key=None)
    return oauth.OAuthApp("Reins", store=store, **more)
