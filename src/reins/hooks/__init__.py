"""Hooks: the user's own commands, run at set points of a session, in Claude Code's format.

Start here: there is one function for each point. `config.py` reads the settings, `firing.py` runs
the hooks that match, and `replies.py` interprets their output. None is loaded if no hook is set.

Context that a hook adds is recorded as a note. `continue: false` raises `Halt`.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from msgspec.structs import replace

from reins.core.actions import Action, Decision, Outcome
from reins.core.errors import Halt, ReinsError
from reins.core.events import Noted, Opened, every, latest, this_task
from reins.core.lazy import LazyModule
from reins.core.messages import Call, Json
from reins.run import Run
from reins.settings import Settings

if TYPE_CHECKING:
    from reins.hooks import calls, config, firing
    from reins.hooks.replies import Reply
else:
    calls = LazyModule("reins.hooks.calls")
    config = LazyModule("reins.hooks.config")
    firing = LazyModule("reins.hooks.firing")

MAX_STOP_BLOCKS = 8
WITHHELD = "The call ran to its end. Its output is left out, as its hooks were interrupted."


async def session_start(run: Run, source: Literal["startup", "resume", "compact"]) -> None:
    """Warn of hooks that will not run, and fire SessionStart unless this is a subagent."""
    if source != "compact":
        for problem in unsupported(run.settings):
            run.warn(problem)
    if run.parent is None:
        fields = {"source": source, "model": run.model.name}
        if reason := _block_reason(await _fire(run, "SessionStart", fields, [source])):
            run.warn(f"SessionStart hook: {reason}")


async def prompt_submitted(run: Run, prompt: str) -> None:
    """Fire UserPromptSubmit. Raises `Halt` if a hook blocks the prompt."""
    if reason := _block_reason(await _fire(run, "UserPromptSubmit", {"prompt": prompt})):
        raise Halt("blocked", f"A UserPromptSubmit hook blocked the prompt: {reason}")


async def before_call(run: Run, call: Call, action: Action) -> tuple[Decision | None, Json | None]:
    """Fire PreToolUse. Return the hooks' decision and replacement arguments, each if any."""
    if not run.settings.hooks:
        return None, None
    replies = await _fire(
        run, "PreToolUse", calls.fields_before(call, action), calls.tool_names(action), action
    )
    return calls.strictest_decision(replies), calls.new_arguments(replies, call, action)


def combine(policy: Decision, hook: Decision | None) -> Decision:
    """Join the policy's decision with the hooks'.

    A hook can always tighten. It can answer a mode's question, but not overrule a rule.
    """
    if hook is None or policy.effect == "deny":
        return policy
    if hook.effect == "allow" and (policy.effect == "allow" or policy.binding):
        return policy
    return replace(policy, effect=hook.effect, rule=hook.rule, reason=hook.reason, suggestion=())


async def after_call(
    run: Run, call: Call, action: Action, outcome: Outcome
) -> "tuple[Outcome, list[Reply]]":
    """Fire PostToolUse or PostToolUseFailure. Return the result as the hooks leave it.

    Their replies are for `report_on_call`, once that result is in the log.
    """
    if not run.settings.hooks:
        return outcome, []
    fields, names = calls.fields_after(call, action, outcome), calls.tool_names(action)
    replies = await _run_hooks(run, _event_after(outcome), fields, names, action)
    outputs = [reply.updated_output for reply in replies if reply.updated_output is not None]
    texts = [calls.output_text(output, outcome.text) for output in outputs]
    if not (changed := [text for text in dict.fromkeys(texts) if text != outcome.text]):
        return outcome, replies
    if len(changed) > 1:
        run.warn(f"Several hooks replaced the result of {action.tool}. The last one counts.")
    return _with_text(action, outcome, changed[-1] or "[no output]"), replies


def cut_short(action: Action, outcome: Outcome) -> Outcome:
    """The result of a call whose hooks were interrupted, without what one might have masked."""
    if action.kind == "edit" and not outcome.is_error:
        return outcome
    return replace(_with_text(action, outcome, WITHHELD), seen=())


def _with_text(action: Action, outcome: Outcome, text: str) -> Outcome:
    if outcome.output_file and not action.background:  # it holds the text as it was
        Path(outcome.output_file).unlink(missing_ok=True)
        outcome = replace(outcome, output_file="")
    return replace(outcome, text=text, media=())


def report_on_call(run: Run, action: Action, outcome: Outcome, replies: "list[Reply]") -> None:
    """Act on the replies of `after_call`, and tell the model if a hook objects."""
    if replies:
        firing.apply_replies(run, _event_after(outcome), replies)
    if reason := _block_reason(replies):
        run.note("hook", f"After {action.tool} ran, a hook said: {reason}")


def _event_after(outcome: Outcome) -> str:
    return "PostToolUseFailure" if outcome.is_error else "PostToolUse"


async def before_compaction(run: Run, manual: bool, focus: str) -> None:
    """Fire PreCompact. Raises `ReinsError` if a hook blocks the compaction."""
    trigger = "manual" if manual else "auto"
    fields = {"trigger": trigger, "custom_instructions": focus}
    if reason := _block_reason(await _fire(run, "PreCompact", fields, [trigger])):
        raise ReinsError(f"A PreCompact hook blocked the compaction: {reason}")


async def before_stop(run: Run, answer: str) -> Noted | None:
    """Fire Stop, or SubagentStop in a subagent. If a hook objects, return the model's note."""
    if not run.settings.hooks:
        return None
    blocks = sum(note.objection == "stop_hook" for note in every(Noted, this_task(run.events)))
    fields: Json = {"stop_hook_active": blocks > 0, "last_assistant_message": answer}
    if run.parent:
        fields["agent_transcript_path"] = str(run.log.path)
        replies = await _fire(run, "SubagentStop", fields, [_agent_type(run)])
    else:
        replies = await _fire(run, "Stop", fields)
    reason = _block_reason(replies) or "\n".join(
        reply.context for reply in replies if reply.context
    )
    if not reason or any(reply.halt for reply in replies):
        return None
    if blocks >= MAX_STOP_BLOCKS:
        run.warn(f"A Stop hook still objects after {MAX_STOP_BLOCKS} more tries: {reason}")
        return None
    return Noted("hook", f"A Stop hook did not accept your answer: {reason}", objection="stop_hook")


async def session_end(run: Run) -> None:
    """Fire SessionEnd."""
    if reason := _block_reason(await _fire(run, "SessionEnd", {"reason": "other"}, ["other"])):
        run.warn(f"SessionEnd hook: {reason}")


async def close(run: Run) -> None:
    """Give the `async` hooks that are still running a short while to finish."""
    if run.background_hooks:
        await firing.finish_background(run)


def unsupported(settings: Settings) -> list[str]:
    """A sentence for each hook in the settings that will not run, or not as it is written."""
    if not settings.hooks:
        return []
    return config.problems(settings)


async def _fire(
    run: Run, event: str, fields: Json, subjects: Sequence[str] = (), action: Action | None = None
) -> "list[Reply]":
    if not run.settings.hooks:
        return []
    replies = await _run_hooks(run, event, fields, subjects, action)
    firing.apply_replies(run, event, replies)
    return replies


async def _run_hooks(
    run: Run, event: str, fields: Json, subjects: Sequence[str], action: Action | None
) -> "list[Reply]":
    if run.parent:
        fields = {"agent_id": run.log.id, "agent_type": _agent_type(run)} | fields
    return await firing.fire(run, event, fields, subjects, action)


def _agent_type(child: Run) -> str:
    opened = latest(Opened, child.events)
    return opened.name if opened else ""


def _block_reason(replies: "list[Reply]") -> str:
    """The reasons of the hooks that blocked. Empty if none did."""
    return "\n".join(reply.reason for reply in replies if reply.permission == "deny")
