"""The one path from a proposal to an effect: known tool, valid arguments, policy, then the tool.

A call that is stopped on the way has no effect, and the reason goes back as its result.
"""

import asyncio
import time
from collections.abc import Sequence
from contextlib import nullcontext
from itertools import groupby
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from reins import checks, hooks, permissions
from reins.changes.tracking import watching
from reins.context.instructions import reach
from reins.core.actions import Action, Decision, Outcome, Question
from reins.core.errors import Halt, Refusal, ReinsError
from reins.core.events import Decided, Proposed, Returned, running_task
from reins.core.limits import require_money
from reins.core.messages import Call, Json
from reins.permissions.approval import seek_approval
from reins.run import Run
from reins.tools.tool import AnyTool, Permit

MOST_AT_ONCE = 8
BY_THE_USER = Decision("allow", "typed by the user", access="full")


class _Valid(Struct, frozen=True):
    """A call to a known tool, with arguments that fit it."""

    call: Call
    tool: AnyTool
    arguments: Any
    action: Action


async def dispatch(run: Run, calls: Sequence[Call]) -> None:
    """Calls take effect in order. Only neighbours that change nothing run side by side."""
    for overlaps, group in groupby(calls, key=lambda call: len(calls) > 1 and _overlaps(run, call)):
        if overlaps:
            await _side_by_side(run, list(group))
        else:
            for call in group:
                await handle(run, call)


async def propose(
    run: Run, name: str, arguments: Json, by: Literal["harness", "user"] = "harness"
) -> Outcome:
    """Make a call that the model did not ask for. It takes the same path."""
    call = Call(f"{by}_{run.events[-1].seq}", name, arguments)
    run.record(Proposed(call, by))
    return await handle(run, call, BY_THE_USER if by == "user" else None)


async def handle(run: Run, call: Call, decision: Decision | None = None) -> Outcome:
    try:
        valid = _validate(run, call)
        if decision is None:
            require_money(run.top.options, running_task(run.top.events))
            valid, decision = await _decide(run, valid)
    except Refusal as refusal:
        return _refuse(run, call, str(refusal), "invalid")
    run.record(Decided(valid.call, valid.action, decision))
    if decision.effect != "allow":
        why: Literal["denied", "unapproved"] = (
            "denied" if decision.effect == "deny" else "unapproved"
        )
        return _refuse(run, call, decision.reason, why)

    started = time.monotonic()
    outcome = await _perform(run, valid, decision)
    run.record(Returned(call.id, outcome, round(time.monotonic() - started, 4)))
    if not outcome.refused:
        reach(run, valid.action)
        if valid.action.kind == "shell":
            await checks.observe(run, call.id, valid.action, outcome)
        await hooks.after_call(run, valid.call, valid.action, outcome)
    return outcome


def _validate(run: Run, call: Call) -> _Valid:
    tool = run.tools.get(call.name)
    if tool is None:
        known = f"The tools are: {', '.join(run.tools)}." if run.tools else "There are no tools."
        raise Refusal(f"There is no tool named {call.name!r}. {known}")
    if call.malformed is not None:
        raise Refusal(
            "The arguments were cut off or are not a JSON object, so nothing ran. If they reached "
            "the output limit, do the work in smaller calls."
        )
    arguments = tool.parse(call.arguments)
    return _Valid(call, tool, arguments, tool.action(arguments, run))


async def _decide(run: Run, valid: _Valid) -> tuple[_Valid, Decision]:
    """Policy, then hooks, then the user. It stays "ask" only if there is nobody to ask."""
    hooked, arguments = await hooks.before_call(run, valid.call, valid.action)
    if arguments is not None:
        valid = _validate(run, replace(valid.call, arguments=arguments))
    decision = _with_hook(permissions.judge(run, valid.action), hooked)
    if decision.effect == "ask" and run.top.options.approve and run.mode != "dontAsk":
        action, preview = valid.action, valid.tool.preview
        shown = preview(valid.arguments, run) if preview else action.command or action.subject
        decision = await seek_approval(run, Question(valid.call, action, decision, shown))
    return valid, decision


def _with_hook(policy: Decision, hook: Decision | None) -> Decision:
    """A hook can always tighten. It can answer a mode's question, but not overrule a rule."""
    if hook is None or policy.effect == "deny":
        return policy
    if hook.effect == "allow" and (policy.effect == "allow" or policy.binding):
        return policy
    return replace(policy, effect=hook.effect, rule=hook.rule, reason=hook.reason, suggestion=())


async def _perform(run: Run, valid: _Valid, decision: Decision) -> Outcome:
    # A subagent's calls are watched one by one, and what the user types is the user's own change.
    can_write = not (decision.read_only or valid.action.kind == "agent" or decision is BY_THE_USER)
    if can_write:
        run.log.sync()
    async with watching(run, valid.call.id) if can_write else nullcontext():
        checks.expect(run, valid.action)
        try:
            return await valid.tool.perform(valid.arguments, Permit(run, valid.call.id, decision))
        except Refusal as refusal:
            return Outcome(f"Refused: {refusal}", is_error=True, refused="invalid")
        except (Halt, ReinsError):
            raise
        except Exception as error:  # a tool's failure is news for the model, not the task's end
            return Outcome(f"{type(error).__name__}: {error}", is_error=True)


def _refuse(
    run: Run, call: Call, reason: str, why: Literal["invalid", "denied", "unapproved"]
) -> Outcome:
    return run.record(Returned(call.id, Outcome(f"Refused: {reason}", True, refused=why))).outcome


def _overlaps(run: Run, call: Call) -> bool:
    try:
        return _validate(run, call).action.overlaps
    except Refusal:
        return False


async def _side_by_side(run: Run, calls: list[Call]) -> None:
    places = asyncio.Semaphore(MOST_AT_ONCE)

    async def one(call: Call) -> None:
        async with places:
            await handle(run, call)

    try:
        async with asyncio.TaskGroup() as group:
            for call in calls:
                group.create_task(one(call))
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from None
