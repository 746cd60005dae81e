"""One thread in the editor: an agent, its prompts, and its questions."""

import argparse
import asyncio
from contextlib import suppress
from pathlib import Path
from typing import Any

from reins.agent import run_of
from reins.core.actions import Answer, Query, Question
from reins.core.conversation import events_in_effect
from reins.core.errors import LIMITS, ReinsError, UsageError
from reins.core.events import Event, Warned
from reins.core.messages import Delta, Json
from reins.core.result import Result
from reins.frontends.acp import calls, commands, forms
from reins.frontends.acp.prompts import Block, read_prompt
from reins.frontends.acp.rpc import Connection
from reins.frontends.acp.updates import Updates, chunk
from reins.frontends.flags import agent_from
from reins.permissions.overview import MODES
from reins.tools.mcp import list_menus

_STOP_REASONS = {"interrupted": "cancelled", "declined": "refusal"} | dict.fromkeys(
    LIMITS, "max_turn_requests"
)
_RESULT_KEYS = (
    "stop",
    "verdict",
    "exit_code",
    "check",
    "gates",
    "proof",
    "changed_files",
    "session_file",
)


class Session:
    """Runs an editor's prompts on one `Agent`, and sends back its events and questions."""

    def __init__(
        self,
        connection: Connection,
        args: argparse.Namespace,
        cwd: Path,
        has_forms: bool,
        **keywords: Any,
    ) -> None:
        self._connection = connection
        self._updates = Updates(cwd)
        self._early_warnings: list[Json] = []  # kept until there is a turn to show them in
        self._cancelled = self._in_task = False
        self.id = ""
        self._turn: asyncio.Task[Json] | None = None
        self._listing: asyncio.Task[None] | None = None  # of the MCP servers' prompts
        if has_forms:
            keywords["ask_user"] = self._show_form
        self.agent = agent_from(args, cwd=cwd, on_event=self._show, approve=self._ask, **keywords)
        self.id = self.agent.session_id
        self._updates.count_spend(self.agent.events)

    def modes(self) -> Json:
        """Return the current permission mode and all the modes, in the protocol's form."""
        offered = [{"id": mode, "name": mode, "description": text} for mode, text in MODES.items()]
        return {"currentModeId": self.agent.mode, "availableModes": offered}

    def offer_commands(self) -> None:
        """Tell the editor of the commands and skills now, and of MCP prompts once listed."""
        self._send_commands()
        self._listing = asyncio.create_task(self._offer_prompts())

    async def _offer_prompts(self) -> None:
        with suppress(ReinsError):  # the first task reports it
            await list_menus(run_of(self.agent))
        if any(name.startswith("mcp__") for name in self.agent.commands()):
            self._send_commands()

    def _send_commands(self) -> None:
        offered = commands.available_commands(self.agent)
        self._send({"sessionUpdate": "available_commands_update", "availableCommands": offered})

    def replay(self) -> None:
        """Send the history of a loaded session to the editor."""
        past = Updates(Path(self.agent.cwd), replaying=True)
        for event in events_in_effect(self.agent.events):
            self._send(*past.translate(event))

    async def prompt(self, blocks: list[Block]) -> Json:
        """Run a slash command or a task, and return the response to `session/prompt`."""
        if self._turn and not self._turn.done():
            raise UsageError("This session is busy with a prompt. Wait for it, or cancel it.")
        self._send(*self._early_warnings)
        self._early_warnings.clear()
        self._cancelled = self._in_task = False
        self._turn = turn = asyncio.create_task(self._run_turn(blocks))
        await asyncio.wait([turn])
        response: Json = {}
        if not turn.cancelled():
            response = turn.result()
        if self._cancelled:
            response["stopReason"] = "cancelled"
        return response

    def cancel(self) -> None:
        self._cancelled = True
        if self._in_task:
            self.agent.interrupt()  # the task still concludes, so the log ends whole
        elif self._turn:
            self._turn.cancel()

    async def close(self) -> None:
        if self._listing:
            self._listing.cancel()
        if self._turn:
            self.cancel()
            await asyncio.wait([self._turn])
        await self.agent.aclose()

    async def _run_turn(self, blocks: list[Block]) -> Json:
        text, attached = read_prompt(blocks)
        if (said := await commands.run_command(self.agent, text)) is not None:
            self._send(chunk("agent_message", said))
            return {"stopReason": "end_turn"}
        self._in_task = True
        return _response(await self.agent.arun(text, attached=attached))

    def _show(self, item: Event | Delta) -> None:
        updates = self._updates.translate(item)
        if isinstance(item, Warned) and not self._turn:
            self._early_warnings += updates
        elif self.id:  # the editor hears of nothing before it knows the session
            self._send(*updates)

    def _send(self, *updates: Json) -> None:
        for update in updates:
            self._connection.notify("session/update", {"sessionId": self.id, "update": update})

    async def _show_form(self, query: Query) -> str:
        params = {"sessionId": self.id} | forms.form(query)
        return forms.answer_in(await self._connection.request("elicitation/create", params))

    async def _ask(self, question: Question) -> Answer:
        """Ask the editor to approve a call. Anything but a yes is a no."""
        shown = calls.permission_call(question, Path(self.agent.cwd))
        from_subagent = not self._updates.has_shown(question.call)
        if from_subagent:  # its calls are in its own log, so the question gets a line of its own
            shown["toolCallId"] = f"subagent_{len(self.agent.events)}_{question.call.id}"
            shown["title"] = f"Subagent: {shown['title']}"
            self._send({"sessionUpdate": "tool_call"} | shown)
        params = {"sessionId": self.id, "toolCall": shown, "options": calls.choices(question)}
        answer = Answer(False)
        try:
            match await self._connection.request("session/request_permission", params):
                case {"outcome": {"outcome": "selected", "optionId": "once" | "always" as choice}}:
                    answer = Answer(True, always=choice == "always")
                case {"outcome": {"outcome": "cancelled"}}:
                    self.cancel()
                    await asyncio.Future()  # until the interrupt arrives, so that no call follows
        finally:
            if from_subagent:
                status = "completed" if answer.allow else "failed"
                self._send(calls.update(shown["toolCallId"], status))
        return answer


def _response(result: Result) -> Json:
    if result.stop == "error":
        raise ReinsError(result.text)
    usage, facts = result.usage, result.to_json()
    return {
        "stopReason": _STOP_REASONS.get(result.stop, "end_turn"),
        "usage": {
            "totalTokens": usage.input + usage.output,
            "inputTokens": usage.input,
            "outputTokens": usage.output,
            "cachedReadTokens": usage.cache_read,
            "cachedWriteTokens": usage.cache_write,
        },
        "_meta": {"reins": {key: facts[key] for key in _RESULT_KEYS}},
    }
