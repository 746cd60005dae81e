"""An agent that can do one thing: make result.txt hold 4, within four turns.

    python examples/narrow_contract.py

The contract is in the annotations, so Reins enforces it before any function runs. The model is
simulated: it first makes six kinds of bad call, and then does the job.
"""

import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta

from reins import Agent, Call, Delta, Reply, Request, events, tool

FOLDER = tempfile.TemporaryDirectory()
RESULT = Path(FOLDER.name, "result.txt")
VERIFY = [sys.executable, "-c", "import sys; sys.exit(open('result.txt').read().strip() != '4')"]


@tool
def read(path: Literal["result.txt"]) -> str:
    """Read the result."""
    return RESULT.read_text()


@tool
def write(path: Literal["result.txt"], content: Annotated[str, Meta(max_length=32)]) -> str:
    """Replace the result."""
    RESULT.write_text(content)
    return "written"


@tool
def bash(command: Literal["verify"]) -> str:
    """Run the verify program. No shell is involved."""
    return "passed" if verify() else "failed"


def verify() -> bool:
    return subprocess.run(VERIFY, cwd=FOLDER.name).returncode == 0


BAD_CALLS = (
    Call("unknown tool", "delete", {"path": "result.txt"}),
    Call("unknown argument", "write", {"path": "result.txt", "content": "4", "mode": "a"}),
    Call("missing argument", "write", {"path": "result.txt"}),
    Call("other path", "write", {"path": "../result.txt", "content": "4"}),
    Call("too long", "write", {"path": "result.txt", "content": "4" * 33}),
    Call("other command", "bash", {"command": "echo 4 > result.txt"}),
)


class ScriptedModel:
    name = "simulated"

    def __init__(self) -> None:
        fix = Call("write", "write", {"path": "result.txt", "content": "4"})
        self.replies = [
            Reply(calls=BAD_CALLS),
            Reply(calls=(Call("read", "read", {"path": "result.txt"}),)),
            Reply(calls=(fix, Call("bash", "bash", {"command": "verify"}))),
            Reply("result.txt now holds 4."),
        ]

    async def reply(self, request: Request, on_delta: Callable[[Delta], None]) -> Reply:
        return self.replies.pop(0)


def show(event: events.Event | Delta) -> None:
    if isinstance(event, events.Returned):
        print(f"{event.call_id}: {event.outcome.text} [file: {RESULT.read_text()}]")


if __name__ == "__main__":
    RESULT.write_text("5")
    tools = [read, write, bash]
    with (
        FOLDER,
        Agent(
            model=ScriptedModel(), tools=tools, check=verify, max_turns=4, on_event=show
        ) as agent,
    ):
        result = agent.run("Make result.txt hold 4.")
    print(f"(simulated model · {result.turns} requests · {result.stop} · {result.verdict})")
