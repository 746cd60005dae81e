"""The Agent tool: the same loop again, with a fresh context and a log of its own.

A child is a `Run` with a parent. The mode, the rules, the budget and the snapshots are all read
from the top run, so a child has no way to get more of them than its parent has.
"""

import asyncio
import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from reins import loop
from reins.changes.tracking import changed_between, snapshot_now
from reins.context.agent_types import GENERAL, AgentType, agent_types
from reins.context.instructions import load_instructions
from reins.context.skills import filled_body, skills_named
from reins.context.sources import trusted
from reins.core.actions import Action, Outcome
from reins.core.conversation import events_in_effect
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
from reins.core.registry import action_of, kind_of_tool
from reins.core.text import shorten
from reins.core.verdict import unapproved_calls
from reins.core.version import VERSION
from reins.models.names import full_name, is_claude
from reins.models.providers import serves_claude
from reins.models.selection import model_info_for
from reins.run import Permit, Run
from reins.sessions.log import Log
from reins.tools import menu
from reins.tools.mcp import is_mcp
from reins.tools.tool import Arguments, define

DESCRIPTION = (
    "Give a self-contained task to a subagent with a fresh context; only its answer comes back. "
    "subagent_type: Explore (read-only, several run at once) or general-purpose."
)
ROLE = "You are a subagent. The agent that called you sees only your final answer."
MAX_ANSWER = 30_000  # characters
MAX_FILES_NAMED = 50

_STOPS_ONLY_THE_CHILD: tuple[Stop, ...] = ("stuck", "error", "max_turns", "declined")


class Delegate(Arguments, frozen=True):
    prompt: str
    description: str = ""
    subagent_type: str = ""


def _agent_type(call: Delegate, run: Run) -> AgentType:
    kinds = agent_types(run)
    name = call.subagent_type.strip().lower()
    if name in kinds:
        return kinds[name]
    if name in ("", "general"):
        return kinds[GENERAL.name]
    alike = [kind for full, kind in kinds.items() if full.endswith(f":{name}")]
    if len(alike) == 1:  # a plugin's own text often leaves out the prefix
        return alike[0]
    known = ", ".join(kind.name for kind in kinds.values())
    raise Refusal(f"There is no subagent_type {call.subagent_type!r}. Choose from: {known}.")


def _action(call: Delegate, run: Run) -> Action:
    if not call.prompt.strip():
        raise Refusal("The prompt is empty. A subagent knows only what you tell it.")
    kind = _agent_type(call, run)
    overlaps = run.mode == "plan" or kind.changes_nothing(run)
    return action_of("Agent", subject=kind.name, overlaps=overlaps)


async def _perform(call: Delegate, permit: Permit) -> Outcome:
    run, kind = permit.run, _agent_type(call, permit.run)
    model = choose_model(run, kind)
    with child_log(run, permit.call_id, kind.name) as log:
        child = _child_run(run, kind, model, log)
        before = None
        if not child.permissions.read_only:
            before = await snapshot_now(run)
        _brief(child, kind, call.prompt)
        stop, answer = await run_child(child)
        changed = []
        if before and (after := await snapshot_now(run)):
            changed = await changed_between(run, before, after)
        return _outcome(child, stop, answer, changed)


@contextmanager
def child_log(run: Run, call_id: str, name: str) -> Iterator[Log]:
    """Open a log for a subagent, and note in the parent's that it starts."""
    relative = Path("subagents", os.urandom(6).hex())
    opened = Opened(FORMAT, relative.name, str(run.root), VERSION, name, parent=run.log.id)
    with closing(Log.create(run.log.folder / relative, opened)) as log:
        run.record(Delegated(call_id, name, str(relative / log.path.name)))
        log.listeners.append(partial(_report_call, run, call_id, name))
        yield log


def _child_run(parent: Run, kind: AgentType, model: Model, log: Log) -> Run:
    effort = kind.effort or parent.options.effort
    return Run(
        root=parent.root,
        options=replace(parent.options, max_turns=kind.max_turns, effort=effort, ask_user=None),
        settings=parent.settings,
        log=log,
        model=model,
        info=model_info_for(model, parent.options, parent.settings),
        shell=parent.shell,
        permissions=replace(parent.permissions, read_only=kind.changes_nothing(parent)),
        snapshots=parent.snapshots,
        observers=tuple(type(observer)() for observer in parent.observers),  # with fresh state
        tools={
            name: tool
            for name, tool in parent.tools.items()
            if kind.may_use(name) and kind_of_tool(name) != "question"
        },
        parent=parent,
        may_use=lambda tool: kind.may_use(tool) and (not parent.may_use or parent.may_use(tool)),
    )


def choose_model(parent: Run, kind: AgentType) -> Model:
    """Return the model that this kind of subagent asks for, if it may have it, or the parent's."""
    name = full_name(kind.model, beside=parent.model.name)
    if is_claude(kind.model):
        # "haiku" and the like ask for a size of Claude, not for a change of provider.
        if not serves_claude(parent.model.name.partition("/")[0]):
            return parent.model
    elif "/" not in name and name != "local":  # such as "inherit"
        return parent.model
    elif kind.source and not trusted(parent, kind.source):
        parent.warn_once(f"Subagent {kind.name} needs a trusted folder (--trust) to use {name}.")
        return parent.model
    if name == parent.model.name:
        return parent.model
    try:
        return parent.usable_model(name)
    except UsageError as error:
        raise Refusal(f"Subagent {kind.name} cannot use its model: {error}") from None


async def run_child(child: Run) -> tuple[Stop, str]:
    """Run the child's loop, and return how it stopped and its answer.

    A child's own failure is its result. Whatever ends the whole task passes through.
    """
    folder = child.shell.cwd
    stop: Stop = "error"
    answer = "It failed."
    try:
        stop, answer = await loop.work(child)
    except Halt as halt:
        stop, answer = halt.stop, str(halt)
        if stop not in _STOPS_ONLY_THE_CHILD:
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
    """Open the child's log with its system prompt, the notes that it inherits, and its task."""
    told = events_in_effect(child.top.events)
    brief = latest(Briefed, told) or Briefed("", ())
    system = "\n".join(filter(None, (brief.system, ROLE, kind.prompt)))
    told_as = {spec.name: spec for spec in brief.tools}
    listed = menu((tool.spec for tool in child.tools.values()), child.model.name, child.options)
    child.record(Briefed(system, tuple(told_as.get(spec.name, spec) for spec in listed)))
    child.record(Began(prompt))
    inherited = ["environment", "project", "network", "mode"]
    if any(map(is_mcp, child.tools)):
        inherited.append("mcp")
    latest_notes = {note.topic: note for note in every(Noted, told) if note.topic in inherited}
    for note in latest_notes.values():
        child.record(note)
    load_instructions(child)
    for skill in skills_named(child, kind.skills, kind.source):
        text = skill.with_heading(filled_body(child, skill))
        child.record(Noted("skill", text, skill.name, pinned=True))
    if child.shell.cwd != child.root:
        child.note("folder", f"The shell is in {child.shell.cwd}")
    child.record(Said(UserText(prompt)))


def _report_call(run: Run, call_id: str, name: str, event: Event | Delta) -> None:
    """Show each of the child's calls, and put its refusals in the task's record."""
    if not isinstance(event, Decided):
        return
    action = event.action
    subject = action.command or action.subject or action.path.removeprefix(f"{run.root}/")
    refused = event.decision.effect != "allow"
    line = f"{name}: {action.tool}  {shorten(subject, 120)}{' (refused)' if refused else ''}\n"
    run.log.show(Delta("output", line, call_id))
    if refused:
        run.record(replace(event, call=replace(event.call, id=f"{call_id}/{event.call.id}")))


def _outcome(child: Run, stop: Stop, answer: str, changed: list[str]) -> Outcome:
    """Build the result that the parent reads: the answer, and which files changed."""
    lines, whole = [answer.strip() or "[It gave no answer.]"], ""
    if len(answer) > (room := min(MAX_ANSWER, child.top.info.window)):
        whole = str(child.log.folder / "answer.md")
        Path(whole).write_text(answer, encoding="utf-8", errors="replace")
        lines = [answer[:room], f"[Cut. The whole answer is in {whole}]"]
    if stop != "answered":
        lines.append(f"[The subagent did not finish: {stop}.]")
    if changed:
        names = ", ".join(changed[:MAX_FILES_NAMED])
        if len(changed) > MAX_FILES_NAMED:
            names += f" and {len(changed) - MAX_FILES_NAMED:,} more"
        lines.append(f"[It changed: {names}]")
    elif not child.permissions.read_only:
        lines.append("[It changed no files.]")
    outcome = Outcome("\n".join(lines), stop != "answered", output_file=whole)
    if unapproved_calls(
        child.events
    ):  # delegating must not turn "nobody approved it" into a success
        return replace(outcome, refused="unapproved")
    return outcome


# The description is the same for every run. Custom agents are announced in a note.
TOOL = define("Agent", DESCRIPTION, Delegate, _action, _perform, lambda call, _: call.prompt)
