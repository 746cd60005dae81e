"""An MCP server of the handshake era, on stdio, that misbehaves on request.

It needs only the standard library, so it starts at once. `server(...)` gives its entry for a
configuration. Each tool call is appended to the file `calls`, and the process id to `pids`.
"""

import json
import os
import sys
import time
from pathlib import Path

TEXT = {"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]}
TOOLS = [
    {"name": "echo", "description": "Say the text back.", "inputSchema": TEXT},
    {"name": "look", "inputSchema": {"type": "object"}, "annotations": {"readOnlyHint": True}},
    {"name": "act", "description": "Do as told.", "inputSchema": {"type": "object"}},
]
REAL = Path(__file__).parents[2] / ".tools/node_modules/.bin"


def server(**behaviour):
    """`many` more tools, `tools` besides, `after` a file exists, `noisy`, `calls`, `pids`."""
    return {
        "command": sys.executable,
        "args": ["-IS", __file__, json.dumps(behaviour, default=str)],
    }


def real_server(name, *args):
    return {"command": str(REAL / f"mcp-server-{name}"), "args": list(args)}


def _numbered(number):
    fields = {f"field_{n}": {"type": "string", "description": "Wordy. " * 20} for n in range(8)}
    return {
        "name": f"tool_{number}",
        "description": f"Handles subject{number} with {'zebras' if number == 77 else 'care'}.",
        "inputSchema": {"type": "object", "properties": fields | {"size": {"type": "integer"}}},
    }


def _called(name, arguments, tools):
    if arguments.get("die"):
        sys.exit("out of memory")
    if "grow" in arguments:
        tools.append({"name": arguments["grow"], "inputSchema": {"type": "object"}})
    if arguments.get("hang"):
        return None
    if "result" in arguments:
        return arguments["result"]
    says = next((tool.get("says", name) for tool in tools if tool["name"] == name), name)
    text = json.dumps(dict(os.environ)) if "env" in arguments else arguments.get("text", says)
    return {"content": [{"type": "text", "text": text}]}


def answer(message, behaviour, tools):
    """The reply to one message, or None."""
    params = message.get("params") or {}
    reply = {"jsonrpc": "2.0", "id": message.get("id")}
    match message["method"] if "id" in message else None:
        case None:
            return None
        case "initialize":
            result = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}}
            result["serverInfo"] = {"name": "mock", "version": "1"}
            result["instructions"] = behaviour.get("instructions", "")
        case "tools/list":
            at = int(params.get("cursor") or 0)
            result = {"tools": tools[at : at + 40]}
            if tools[at + 40 :]:
                result["nextCursor"] = str(at + 40)
        case "tools/call":
            _append(behaviour.get("calls"), params["name"])
            result = _called(params["name"], params.get("arguments") or {}, tools)
        case _:
            return reply | {"error": {"code": -32601, "message": "Method not found"}}
    return result and reply | {"result": result}


def _append(file, line):
    if file:
        with open(file, "a") as opened:
            print(line, file=opened)


def _serve(behaviour):
    _append(behaviour.get("pids"), os.getpid())
    while not os.path.exists(behaviour.get("after", "/")):
        time.sleep(0.02)
    tools = TOOLS + behaviour.get("tools", []) + [*map(_numbered, range(behaviour.get("many", 0)))]
    if behaviour.get("backwards"):
        tools.reverse()
    for line in sys.stdin:
        if behaviour.get("noisy"):
            print("Listening!\x1b[2J\n{not json")
            print("chatter\n" * 20_000, file=sys.stderr)
        if reply := answer(json.loads(line), behaviour, tools):
            print(json.dumps(reply), flush=True)
            if "tools" in reply.get("result", ()):
                _append(behaviour.get("listed"), "")


if __name__ == "__main__":
    _serve(json.loads(sys.argv[1]))
