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
from reins.hooks import env_file
from reins.hooks.config import STOPS, Handler, Hook, matching
from reins.hooks.process import execute
from reins.hooks.replies import Reply, as_block, interpret
from reins.run import Run
from reins.settings import claude_code

TIMEOUT = 600.0
EXIT_TIMEOUT = 10.0  # the user is waiting to get the terminal back

_MODES = {"sandbox": "default", "manual": "default"}  # the names that hook scripts know


async def fire(
    run: Run, event: str, fields: Json, subjects: Sequence[str], action: Action | None
) -> list[Reply]:
    """Run the hooks that match an event, and return their replies, for `apply_replies`."""
    chosen = [
        h for h in matching(run.settings, event, subjects) if _applies(run, h.handler, action)
    ]
    if not chosen:
        return []
    payload = json.dumps(_common_fields(run, event) | fields, ensure_ascii=False)
    # A formatter that follows the agent's edit is part of the agent's work, and is undone with it.
    follows_work = event in STOPS or (action and action.kind != "read" and event != "PreToolUse")
    tracking: AbstractAsyncContextManager[object] = nullcontext()
    if follows_work:
        tracking = snapshot_around(run, f"{run.log.id}:{run.events[-1].seq}:hook")
    async with tracking, env_file.offered(run, event) as variables, asyncio.TaskGroup() as group:
        tasks = []
        for hook in chosen:
            running = _run_hook(
                run, hook, payload, run.settings.env | variables | dict(hook.variables)
            )
            if hook.handler.background:
                _detach(run.top, asyncio.create_task(running))
            else:
                tasks.append(group.create_task(running))
    return [task.result() for task in tasks]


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


async def _run_hook(run: Run, hook: Hook, payload: str, variables: dict[str, str]) -> Reply:
    event, handler = hook.event, hook.handler
    command, given = shorten(handler.command, 80), payload.encode(errors="replace")
    timeout = handler.timeout or (EXIT_TIMEOUT if event == "SessionEnd" else TIMEOUT)
    exit_code = None
    try:
        ended = await execute(handler, given, hook.folder or run.root, timeout, variables)
    except TimeoutError:
        reply = Reply(command, problem=f"was ended after {timeout:g} s")
    except (OSError, ValueError) as error:
        reply = Reply(command, problem=f"could not start: {error}")
    else:
        exit_code, is_context = ended.code, event in ("SessionStart", "UserPromptSubmit")
        reply = interpret(command, ended, plain_is_context=is_context)
    if handler.on_failure == "block":
        return as_block(reply, exit_code)
    return reply


def apply_replies(run: Run, event: str, replies: list[Reply]) -> None:
    """Warn the user, pass context on to the model, and halt the task if a hook says so.

    What a block means depends on the event, so that is left to the caller.
    """
    is_ending = event in (*STOPS, "SessionEnd")
    blocked = event == "UserPromptSubmit" and any(reply.permission == "deny" for reply in replies)
    for reply in replies:
        if reply.problem:
            run.warn(f"The {event} hook `{reply.command}` {reply.problem}")
        where = f"In the output of the {event} hook `{reply.command}`"
        for notice in claude_code.notice(where, "hook output", reply.fields):
            run.warn_once(notice)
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
