"""Running every hook that matches an event, side by side."""

import asyncio
import json
from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager, nullcontext, suppress

from reins.changes.tracking import snapshot_around
from reins.core.actions import Action
from reins.core.errors import Halt, UsageError
from reins.core.messages import Json
from reins.core.text import shorten
from reins.hooks.config import Handler, handlers
from reins.hooks.process import execute
from reins.hooks.replies import Reply, interpret
from reins.run import Run

TIMEOUT = 600.0
EXIT_TIMEOUT = 10.0  # the user is waiting to get the terminal back

_STOPS = ("Stop", "SubagentStop")
_MODES = {"sandbox": "default", "manual": "default"}  # the names that hook scripts know


async def fire(
    run: Run, event: str, fields: Json, subjects: Sequence[str], action: Action | None
) -> list[Reply]:
    """Run the hooks that match an event, apply their replies, and return those.

    What a block means depends on the event, so that is left to the caller.
    """
    chosen = [h for h in handlers(run.settings, event, subjects) if _applies(run, h, action)]
    if not chosen:
        return []
    payload = json.dumps(_common_fields(run, event) | fields, ensure_ascii=False)
    # A formatter that follows the agent's edit is part of the agent's work, and is undone with it.
    follows_work = event in _STOPS or (action and action.kind != "read" and event != "PreToolUse")
    tracking: AbstractAsyncContextManager[object] = nullcontext()
    if follows_work:
        tracking = snapshot_around(run, f"{run.log.id}:{run.events[-1].seq}:hook")
    async with tracking, asyncio.TaskGroup() as group:
        for handler in chosen:
            if handler.background:
                _detach(run.top, asyncio.create_task(_run_hook(run, event, handler, payload)))
        waited = [handler for handler in chosen if not handler.background]
        tasks = [group.create_task(_run_hook(run, event, handler, payload)) for handler in waited]
    replies = [task.result() for task in tasks]
    _apply_replies(run, event, replies)
    return replies


def _applies(run: Run, handler: Handler, action: Action | None) -> bool:
    """Whether the handler's `if` rule, if it has one, matches the action."""
    if not handler.condition:
        return True
    try:
        return action is not None and run.permissions.rule_matches(handler.condition, action)
    except UsageError as error:  # it may be a guard, so run it too often rather than never
        run.warn(f"The `if` of the hook `{shorten(handler.command, 80)}` was ignored: {error}")
        return True


def _common_fields(run: Run, event: str) -> Json:
    return {
        "session_id": run.top.log.id,
        "transcript_path": str(run.top.log.path),
        "cwd": str(run.shell.cwd),
        "permission_mode": _MODES.get(run.mode, run.mode),
        "hook_event_name": event,
    }


async def _run_hook(run: Run, event: str, handler: Handler, payload: str) -> Reply:
    command = shorten(handler.command, 80)
    timeout = handler.timeout or (EXIT_TIMEOUT if event == "SessionEnd" else TIMEOUT)
    try:
        ended = await execute(handler, payload.encode(errors="replace"), run.root, timeout)
    except TimeoutError:
        return Reply(command, problem=f"was ended after {timeout:g} s")
    except (OSError, ValueError) as error:
        return Reply(command, problem=f"could not start: {error}")
    return interpret(command, ended, plain_is_context=event in ("SessionStart", "UserPromptSubmit"))


def _apply_replies(run: Run, event: str, replies: list[Reply]) -> None:
    """Warn the user, pass context on to the model, and halt the task if a hook says so."""
    is_ending = event in (*_STOPS, "SessionEnd")
    blocked = event == "UserPromptSubmit" and any(reply.permission == "deny" for reply in replies)
    for reply in replies:
        if reply.problem:
            run.warn(f"The {event} hook `{reply.command}` {reply.problem}")
        if reply.message:
            run.warn(f"{event} hook: {reply.message}")
        if reply.context and not is_ending and not blocked:
            run.note("hook", f"From a {event} hook: {reply.context}")
    if halt := next((reply.halt for reply in replies if reply.halt), None):
        if not is_ending:
            raise Halt("blocked", f"A {event} hook ended the task: {halt}")
        run.warn(f"{event} hook: {halt}")


def _detach(top: Run, task: asyncio.Task[Reply]) -> None:
    """Keep track of an `async` hook, which nothing waits for and which decides nothing."""
    top.background_hooks.add(task)
    task.add_done_callback(top.background_hooks.discard)


async def finish_background(top: Run) -> None:
    """Give the `async` hooks a short while to finish as the session ends."""
    with suppress(TimeoutError):
        await asyncio.wait_for(asyncio.gather(*top.background_hooks), EXIT_TIMEOUT)
