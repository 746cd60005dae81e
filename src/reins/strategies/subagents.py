"""Agent: the same loop again, with a fresh context and a log of its own.

A child is a `Run` with a parent. The mode, the rules, the budget and the snapshots are all read
from the top run, so a child has no way to get more of them than its parent has.
"""

import asyncio
import os
from contextlib import closing
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from reins import loop
from reins.changes.tracking import differing, look
from reins.context.agent_types import GENERAL, AgentType, agent_types
from reins.context.instructions import load_instructions
from reins.context.skills import skills_named
from reins.context.sources import trusted
from reins.core.actions import Action, Outcome
from reins.core.conversation import standing
from reins.core.errors import Halt, Refusal, ReinsError, Stop, UsageError
from reins.core.events import (
    FORMAT,
    Began,
    Briefed,
    Decided,
    Delegated,
    Ended,
    Event,
    Noted,
    Opened,
    Said,
    every,
    latest,
)
from reins.core.evidence import Conclusion
from reins.core.messages import Delta, UserText
from reins.core.model import Model
from reins.core.registry import action_of
from reins.core.text import shorten
from reins.core.verdict import unapproved
from reins.core.version import VERSION
from reins.models.selection import describe
from reins.run import Permit, Run
from reins.sessions.log import Log
from reins.tools.mcp import is_mcp
from reins.tools.tool import Arguments, define

DESCRIPTION = (
    "Give a self-contained task to a subagent with a fresh context; only its answer comes back. "
    "subagent_type: Explore (read-only, several run at once) or general-purpose."
)
ROLE = "You are a subagent. The agent that called you sees only your final answer."
LONGEST_ANSWER = 30_000  # characters
MOST_FILES_NAMED = 50

_CLAUDE = {
    "haiku": "claude-haiku-5-5",
    "sonnet": "claude-sonnet-5-6",
    "opus": "claude-opus-5-6",
    "fable": "claude-fable-5-2",
}
_ITS_OWN_TROUBLE: tuple[Stop, ...] = ("stuck", "error", "max_turns")


class Delegate(Arguments, frozen=True):
    prompt: str
    description: str = ""
    subagent_type: str = ""


def _kind(call: Delegate, run: Run) -> AgentType:
    kinds = agent_types(run)
    name = call.subagent_type.strip().lower()
    if name in kinds:
        return kinds[name]
    if name in ("", "general"):
        return kinds[GENERAL.name]
    known = ", ".join(kind.name for kind in kinds.values())
    raise Refusal(f"There is no subagent_type {call.subagent_type!r}. Choose from: {known}.")


def _action(call: Delegate, run: Run) -> Action:
    if not call.prompt.strip():
        raise Refusal("The prompt is empty. A subagent knows only what you tell it.")
    kind = _kind(call, run)
    overlaps = run.mode == "plan" or kind.changes_nothing(run)
    return action_of("Agent", subject=kind.name, overlaps=overlaps)


async def _perform(call: Delegate, permit: Permit) -> Outcome:
    run, kind = permit.run, _kind(call, permit.run)
    model = _model(run, kind)
    relative = Path("subagents", os.urandom(6).hex())
    opened = Opened(FORMAT, relative.name, str(run.root), VERSION, kind.name, parent=run.log.id)
    with closing(Log.create(run.log.folder / relative, opened)) as log:
        run.record(Delegated(permit.call_id, kind.name, str(relative / log.path.name)))
        log.listeners.append(partial(_report, permit, kind))
        child = _child(run, kind, model, log)
        before = None if child.permissions.read_only else await look(run)
        stop, answer = await _work(child, kind, call.prompt)
        after = before and await look(run)
        changed = await differing(run, before, after) if before and after else []
        return _outcome(child, stop, answer, changed)


def _child(parent: Run, kind: AgentType, model: Model, log: Log) -> Run:
    return Run(
        root=parent.root,
        options=replace(parent.options, max_turns=kind.max_turns),
        settings=parent.settings,
        log=log,
        model=model,
        info=describe(model, parent.options, parent.settings),
        shell=parent.shell,
        permissions=replace(parent.permissions, read_only=kind.changes_nothing(parent)),
        snapshots=parent.snapshots,
        observers=tuple(type(observer)() for observer in parent.observers),  # with no memories
        tools={name: tool for name, tool in parent.tools.items() if kind.may_use(name)},
        parent=parent,
        may_use=kind.may_use,
    )


def _model(parent: Run, kind: AgentType) -> Model:
    name = kind.model
    if "/" not in name and name != "local":
        # "haiku" and the like ask for a size of Claude, not for a change of provider.
        claude = name if name.startswith("claude-") else _CLAUDE.get(name.lower())
        is_anthropic = parent.model.name.startswith("anthropic/")
        name = f"anthropic/{claude}" if claude and is_anthropic else ""
    elif kind.source and not trusted(parent, kind.source):
        parent.warn_once(f"Subagent {kind.name} needs a trusted folder (--trust) to use {name}.")
        name = ""
    if name in ("", parent.model.name):
        return parent.model
    try:
        return parent.usable_model(name)
    except UsageError as error:
        raise Refusal(f"Subagent {kind.name} cannot use its model: {error}") from None


async def _work(child: Run, kind: AgentType, prompt: str) -> tuple[Stop, str]:
    """A child's own failure is its result. Whatever ends the whole task passes through."""
    _brief(child, kind, prompt)
    folder = child.shell.cwd
    stop: Stop = "error"
    answer = "It failed."
    try:
        stop, answer = await loop.work(child)
    except Halt as halt:
        stop, answer = halt.stop, str(halt)
        if stop not in _ITS_OWN_TROUBLE:
            raise
    except ReinsError as error:
        answer = str(error)
    except asyncio.CancelledError:
        stop, answer = "interrupted", "Interrupted."
        raise
    finally:
        child.shell.cwd = folder
        child.record(Ended(stop, answer, Conclusion("not_run", int(stop != "answered"))))
    return stop, answer


def _brief(child: Run, kind: AgentType, prompt: str) -> None:
    told = standing(child.top.events)
    brief = latest(Briefed, told) or Briefed("", ())
    system = "\n".join(filter(None, (brief.system, ROLE, kind.prompt)))
    child.record(Briefed(system, tuple(spec for spec in brief.tools if spec.name in child.tools)))
    child.record(Began(prompt))
    inherited = ["environment", "mode", *["mcp"] * any(map(is_mcp, child.tools))]
    for note in {n.topic: n for n in every(Noted, told) if n.topic in inherited}.values():
        child.record(note)
    load_instructions(child)
    for skill in skills_named(child, kind.skills):
        child.record(Noted("skill", skill.headed(skill.document.body), skill.name, pinned=True))
    if child.shell.cwd != child.root:
        child.note("folder", f"The shell is in {child.shell.cwd}")
    child.record(Said(UserText(prompt)))


def _report(permit: Permit, kind: AgentType, event: Event | Delta) -> None:
    """Show each of the child's calls, and put its refusals in the task's record."""
    if not isinstance(event, Decided):
        return
    action, run = event.action, permit.run
    subject = action.command or action.subject or action.path.removeprefix(f"{run.root}/")
    refused = event.decision.effect != "allow"
    line = f"{kind.name}: {action.tool}  {shorten(subject, 120)}{' (refused)' if refused else ''}\n"
    run.log.show(Delta("output", line, permit.call_id))
    if refused:
        run.record(replace(event, call=replace(event.call, id=f"{permit.call_id}/{event.call.id}")))


def _outcome(child: Run, stop: Stop, answer: str, changed: list[str]) -> Outcome:
    lines, whole = [answer.strip() or "[It gave no answer.]"], ""
    if len(answer) > (room := min(LONGEST_ANSWER, child.top.info.window)):
        whole = str(child.log.folder / "answer.md")
        Path(whole).write_text(answer, encoding="utf-8", errors="replace")
        lines = [answer[:room], f"[Cut. The whole answer is in {whole}]"]
    if stop != "answered":
        lines.append(f"[The subagent did not finish: {stop}.]")
    if changed:
        more = len(changed) - MOST_FILES_NAMED
        rest = f" and {more:,} more" if more > 0 else ""
        lines.append(f"[It changed: {', '.join(changed[:MOST_FILES_NAMED])}{rest}]")
    elif not child.permissions.read_only:
        lines.append("[It changed no files.]")
    outcome = Outcome("\n".join(lines), stop != "answered", output_file=whole)
    # Delegating must not turn "nobody approved it" into a success.
    return replace(outcome, refused="unapproved") if unapproved(child.events) else outcome


# The description is the same for every run. Custom agents are announced in a note.
TOOL = define("Agent", DESCRIPTION, Delegate, _action, _perform, lambda call, _: call.prompt)
