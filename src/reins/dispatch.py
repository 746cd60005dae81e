"""The one path from a proposal to an effect: known tool, valid arguments, policy, then the tool.

A call that is stopped on the way has no effect, and the reason goes back as its result. Snapshots,
checks and instruction files learn of a call as observers, so none of them is named here.
"""

import asyncio
import time
from collections.abc import Sequence
from contextlib import AsyncExitStack
from itertools import groupby
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from reins import hooks
from reins.core.actions import Action, Decision, Outcome, Proposer, Question, WhyRefused
from reins.core.errors import Halt, Refusal, ReinsError
from reins.core.events import Decided, Proposed, Returned, running_task
from reins.core.limits import require_money
from reins.core.messages import Call, Json
from reins.run import Permit, Run
from reins.tools import load_built_in
from reins.tools.tool import AnyTool

MAX_PARALLEL_CALLS = 8
TYPED_BY_THE_USER = Decision("allow", "typed by the user", access="full")


class _ValidCall(Struct, frozen=True):
    """A call to a known tool, with arguments that fit it."""

    call: Call
    tool: AnyTool
    arguments: Any
    action: Action


async def dispatch(run: Run, calls: Sequence[Call]) -> None:
    """Handle a reply's calls in order. Only neighbours that change nothing run side by side."""
    for parallel, group in groupby(calls, key=lambda call: len(calls) > 1 and _overlaps(run, call)):
        if parallel:
            await _handle_in_parallel(run, list(group))
        else:
            for call in group:
                await handle(run, call)


async def propose(
    run: Run, name: str, arguments: Json, by: Literal["harness", "user"] = "harness"
) -> Outcome:
    """Make a call that the model did not ask for. It takes the same path."""
    call = Call(f"{by}_{run.events[-1].seq}", name, arguments)
    run.record(Proposed(call, by))
    return await handle(run, call, by)


async def handle(run: Run, call: Call, by: Proposer = "model") -> Outcome:
    """Validate one call, decide on it, run it if it is allowed, and record its result."""
    try:
        valid = _validate(run, call)
        if by == "user":
            decision = TYPED_BY_THE_USER
        else:
            require_money(run.top.options, running_task(run.top.events))
            valid, decision = await _decide(run, valid)
    except Refusal as refusal:
        return _refuse(run, call, str(refusal), "invalid")
    decided = run.record(Decided(valid.call, valid.action, decision))
    if decision.effect == "deny":
        return _refuse(run, call, decision.reason, "denied")
    if decision.effect == "ask":
        return _refuse(run, call, decision.reason, "unapproved")

    permit = Permit(run, decided, by)
    started = time.monotonic()
    outcome = await _perform(valid, permit)
    run.record(Returned(call.id, outcome, round(time.monotonic() - started, 4)))
    if not outcome.refused:
        for observer in run.observers:
            await observer.after_call(permit, outcome)
        await hooks.after_call(run, valid.call, valid.action, outcome)
    return outcome


async def decide_on_command(run: Run, call: Call) -> Decided:
    """Decide on a Bash call that Reins will run by itself, from the workspace's root.

    It is judged as a call of the model's is, whichever tools the model has. Raises `Refusal`.
    """
    bash = load_built_in("Bash")

    def from_root(arguments: Any, run: Run) -> Action:
        return replace(bash.action(arguments, run), cwd=str(run.root))

    run = replace(run, tools={"Bash": replace(bash, action=from_root)})
    valid, decision = await _decide(run, _validate(run, call))
    return run.record(Decided(valid.call, valid.action, decision))


def _validate(run: Run, call: Call) -> _ValidCall:
    """Find the tool and parse the arguments. Raises `Refusal` if either fails."""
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
    return _ValidCall(call, tool, arguments, tool.action(arguments, run))


async def _decide(run: Run, valid: _ValidCall) -> tuple[_ValidCall, Decision]:
    """Ask the hooks, the policy and then the user. It stays "ask" only if there is nobody to ask.

    A hook may change the arguments, so the call is returned too.
    """
    from_hook, new_arguments = await hooks.before_call(run, valid.call, valid.action)
    if new_arguments is not None:
        valid = _validate(run, replace(valid.call, arguments=new_arguments))
    decision = hooks.combine(run.permissions.judge(valid.action), from_hook)
    if decision.effect == "ask" and run.permissions.can_ask:
        preview = valid.action.command or valid.action.subject
        if valid.tool.preview:
            preview = valid.tool.preview(valid.arguments, run)
        question = Question(valid.call, valid.action, decision, preview)
        decision = await run.permissions.ask_user(question)
    return valid, decision


async def _perform(valid: _ValidCall, permit: Permit) -> Outcome:
    """Run the tool. Its failure is a result for the model, and does not end the task."""
    if permit.decided.can_write:
        permit.run.log.sync()  # the call is on disk before it has any effect
    async with AsyncExitStack() as stack:
        for observer in permit.run.observers:
            await stack.enter_async_context(observer.around_call(permit))
        try:
            return await valid.tool.perform(valid.arguments, permit)
        except Refusal as refusal:
            return Outcome(f"Refused: {refusal}", is_error=True, refused="invalid")
        except (Halt, ReinsError):
            raise
        except Exception as error:
            return Outcome(f"{type(error).__name__}: {error}", is_error=True)


def _refuse(run: Run, call: Call, reason: str, why: WhyRefused) -> Outcome:
    outcome = Outcome(f"Refused: {reason}", is_error=True, refused=why)
    return run.record(Returned(call.id, outcome)).outcome


def _overlaps(run: Run, call: Call) -> bool:
    try:
        return _validate(run, call).action.overlaps
    except Refusal:
        return False


async def _handle_in_parallel(run: Run, calls: list[Call]) -> None:
    slots = asyncio.Semaphore(MAX_PARALLEL_CALLS)

    async def handle_in_a_slot(call: Call) -> None:
        async with slots:
            await handle(run, call)

    try:
        async with asyncio.TaskGroup() as group:
            for call in calls:
                group.create_task(handle_in_a_slot(call))
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from None
