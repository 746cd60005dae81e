"""The one path from a proposal to an effect: known tool, valid arguments, policy, then the tool.

A call that is stopped on the way has no effect, and the reason goes back as its result. Snapshots,
checks and instruction files learn of a call as observers, so none of them is named here.
"""

import asyncio
import time
from collections.abc import Callable, Sequence
from contextlib import AsyncExitStack
from functools import partial
from itertools import groupby
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from reins import hooks
from reins.core.actions import Action, Decision, Outcome, Proposer, Question, WhyRefused
from reins.core.errors import Halt, Refusal, ReinsError
from reins.core.events import Decided, Proposed, Returned, running_task
from reins.core.history import label
from reins.core.limits import require_money
from reins.core.messages import Call, Json
from reins.core.registry import is_edit
from reins.run import Permit, Run
from reins.tools import load_built_in
from reins.tools.spellings import name_for, resolve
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
    failed_edit = None  # what follows it was planned for files that are not as the model expects
    for parallel, group in groupby(calls, key=lambda call: len(calls) > 1 and _overlaps(run, call)):
        if parallel:
            await _handle_in_parallel(run, list(group))
            continue
        for call in group:
            if failed_edit and _can_write(run, call):
                why = f"It was skipped, as {label(failed_edit)} failed earlier in this reply."
                _refuse(run, call, f"{why} Send it again once that is put right.", "skipped")
            elif (await handle(run, call)).is_error and is_edit(name_for(run, call)):
                failed_edit = failed_edit or call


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
            decisions = [Decided(valid.call, valid.action, TYPED_BY_THE_USER)]
        else:
            require_money(run.top.options, running_task(run.top.events))
            valid, decisions = await _decide_all(run, valid)
    except Refusal as refusal:
        return _refuse(run, call, str(refusal), "invalid")
    permits = [Permit(run, run.record(decided), by) for decided in decisions]
    decision = permits[-1].decided.decision
    if decision.effect == "deny":
        return _refuse(run, call, decision.reason, "denied")
    if decision.effect == "ask":
        return _refuse(run, call, decision.reason, "unapproved")

    started = time.monotonic()
    outcome = await _perform(valid, permits[-1])
    seconds = round(time.monotonic() - started, 4)
    heard = []
    try:
        for permit in () if outcome.refused else permits:  # first, as a hook may replace the result
            decided = permit.decided
            outcome, replies = await hooks.after_call(run, decided.call, decided.action, outcome)
            heard.append((permit, replies))
    except asyncio.CancelledError:
        run.record(Returned(call.id, hooks.cut_short(valid.action, outcome), seconds))
        raise
    run.record(Returned(call.id, outcome, seconds))
    for permit, replies in heard:
        for observer in run.observers:
            await observer.after_call(permit, outcome)
        hooks.report_on_call(run, permit.decided.action, outcome, replies)
    return outcome


async def decide_on_command(run: Run, call: Call) -> Decided:
    """Decide on a Bash call that Reins will run by itself, from the workspace's root.

    It is judged as a call of the model's is, whichever tools the model has. Raises `Refusal`.
    """
    bash = load_built_in("Bash")

    def from_root(arguments: Any, run: Run) -> Action:
        return replace(bash.action(arguments, run), cwd=str(run.root))

    run = replace(run, tools={"Bash": replace(bash, action=from_root)})
    _, decisions = await _decide_all(run, _validate(run, call))
    return run.record(decisions[-1])


def _validate(run: Run, call: Call) -> _ValidCall:
    """Find the tool and parse the arguments. Raises `Refusal` if either fails."""
    call, tool = resolve(run, call)
    arguments = tool.parse(call.arguments)
    return _ValidCall(call, tool, arguments, tool.action(arguments, run))


async def _decide_all(run: Run, valid: _ValidCall) -> tuple[_ValidCall, list[Decided]]:
    """Decide on the call, or on each edit that it stands for. One no is a no for all.

    A hook may change the arguments, so the call is returned too.
    """
    if valid.tool.steps is None:
        from_hook, new_arguments = await hooks.before_call(run, valid.call, valid.action)
        if new_arguments is not None:
            valid = _validate(run, replace(valid.call, arguments=new_arguments))
        preview = valid.tool.preview and partial(valid.tool.preview, valid.arguments, run)
        return valid, [await _decide(run, valid.call, valid.action, from_hook, preview)]
    decisions = []
    for step in valid.tool.steps(valid.arguments, run):
        call = Call(valid.call.id, step.action.tool, step.arguments)
        from_hook, new_arguments = await hooks.before_call(run, call, step.action)
        if new_arguments not in (None, step.arguments | {"file_path": step.action.path}):
            raise Refusal(f"A hook changes this edit, which it can do only to {call.name} itself.")
        decisions.append(await _decide(run, call, step.action, from_hook, step.preview))
        if decisions[-1].decision.effect != "allow":
            return valid, decisions[-1:]
    return valid, decisions


async def _decide(
    run: Run,
    call: Call,
    action: Action,
    from_hook: Decision | None,
    preview: Callable[[], str] | None,
) -> Decided:
    """Ask the policy and then the user. It stays "ask" only if there is nobody to ask."""
    decision = hooks.combine(run.permissions.judge(action), from_hook)
    if decision.effect == "ask" and run.permissions.can_ask:
        try:
            shown = preview() if preview else action.command or action.subject
        except OSError as error:  # such as a path through a file
            raise Refusal(str(error)) from None
        decision = await run.permissions.ask_user(Question(call, action, decision, shown))
    return Decided(call, action, decision)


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


def _can_write(run: Run, call: Call) -> bool:
    try:
        return not run.permissions.judge(_validate(run, call).action).read_only
    except Refusal:  # it gets a refusal of its own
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
