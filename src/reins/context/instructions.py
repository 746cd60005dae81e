"""Telling the model of its instructions, skills and subagents.

Each is a pinned note, recorded only when it is new or has changed. So a resume loads nothing
twice, the cached prefix is never rewritten, and no compaction can drop a rule.
"""

import os
import re
from collections.abc import Container
from contextlib import AbstractAsyncContextManager, nullcontext
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING

from reins.context import memory
from reins.context.library import Library, read_library
from reins.context.skills import Skill, custom_skills, skill_variables
from reins.context.sources import Source, display_path, project_folders
from reins.core.actions import Action, Outcome
from reins.core.events import WITHDRAWN, Began, Noted, every, latest
from reins.core.lazy import LazyModule
from reins.core.text import count, printable, shorten
from reins.core.tokens import estimate_text
from reins.run import Observer, Permit, Run
from reins.tools import built_in_names

if TYPE_CHECKING:
    from reins.context import skill_rules, unused
else:
    skill_rules = LazyModule("reins.context.skill_rules")
    unused = LazyModule("reins.context.unused")

INIT_PROMPT = """\
Write an AGENTS.md at the root of this project for the coding agents that will work here. If an \
AGENTS.md or a CLAUDE.md exists, improve that file instead and keep what is still true.
First read the README, the build and CI files, any other agent's rule files, and enough code to \
see how it fits together. Then write down only what a newcomer could not guess: the commands to \
build, lint, run all tests and run one test; the layout, in a few lines; the conventions that no \
tool enforces; the traps. Try each quick command before you list it. The file is sent with every \
request, so stay under 60 lines and give no general advice."""

MAX_DESCRIPTION = 1024
LIST_BUDGET = 24_000  # characters for the descriptions of all skills, or of all agents

_TOPICS = ("instructions", "skills", "agents")
_CHANGED = "This replaces the earlier version. "
_THIRD_PARTY = {".git", "node_modules", "site-packages"}

Notes = dict[tuple[str, str], str]  # the text for each topic and source


def load_instructions(run: Run) -> None:
    """At a task's start, record each note that is new or changed, and withdraw those now gone."""
    fresh: Notes = {}
    if not run.options.bare:
        library = read_library(run, run.tools)
        if run.parent is None and not library.is_empty:
            unused.warn(run, library)
        fresh = _current_notes(run, library, run.tools)
    for topic, source in _notes_in_force(run):
        if (topic, source) not in fresh:
            run.record(Noted(topic, WITHDRAWN.format(source), source, pinned=True, withdraws=True))
    _record_changes(run, fresh)


class NestedInstructions(Observer):
    """Loads a subfolder's instructions, and rules for certain paths, when a call goes there."""

    def __init__(self) -> None:
        # These hold for one task, so that a call costs next to nothing.
        self._task: Began | None = None
        self._waiting: list[memory.Rule] = []
        self._visited: set[Path] = set()

    def around_call(self, permit: Permit) -> AbstractAsyncContextManager[None]:
        """Read the rules before a task's first call, so that none is of the model's own writing."""
        run, task = permit.run, latest(Began, permit.run.events)
        if task is not self._task and run.top.started and built_in_names(run.options):
            self._task, self._visited = task, set()
            self._waiting = _waiting_rules(memory.rules(run), _loaded_files(run))
        return nullcontext()

    async def after_call(self, permit: Permit, outcome: Outcome) -> None:
        if self._task is None:
            return
        run = permit.run
        paths = _paths_touched(run, permit.decided.action)
        due = [rule for rule in self._waiting if any(map(rule.covers, paths))]
        self._waiting = [rule for rule in self._waiting if rule not in due]
        files = _files_of_subfolders(run, paths, self._visited) + [rule.source for rule in due]
        if files:
            _record_changes(
                run, _instruction_notes(run, memory.read_all(run, files, _loaded_files(run)))
            )


class SkillUse(Observer):
    """The model takes up a skill by reading its file, which brings in its rules and variables."""

    async def after_call(self, permit: Permit, outcome: Outcome) -> None:
        run, action = permit.run, permit.decided.action
        if action.tool != "Read" or not action.path.lower().endswith("/skill.md"):
            return
        if permit.by != "model" or outcome.is_error:
            return
        for skill in custom_skills(run).values():
            is_read = os.path.realpath(skill.source.path) == os.path.realpath(action.path)
            if is_read and skill.is_listed:
                _explain_variables(run, skill)
                if skill.has_rules:
                    await skill_rules.apply(run, skill)


def _explain_variables(run: Run, skill: Skill) -> None:
    """The model has read the file as it is, and its shell has none of the skill's variables."""
    slots = {"${" + name + "}": value for name, value in skill_variables(run, skill).items()}
    if used := [f"{slot} is {text}" for slot, text in slots.items() if slot in skill.document.body]:
        run.note("skill", f"In the skill {skill.name}, {', and '.join(used)}. Write that out.")


def _waiting_rules(rules: list[memory.Rule], loaded: list[Path]) -> list[memory.Rule]:
    """The rules that apply only once a call has touched one of their paths."""
    return [rule for rule in rules if rule.patterns and rule.source.path not in loaded]


def _current_notes(run: Run, library: Library, tools: Container[str]) -> Notes:
    """The notes for the instructions, skills and subagents that apply now."""
    loaded = _loaded_files(run)
    rules = library.rules
    waiting = _waiting_rules(rules, loaded)
    files = memory.starting_files(run) + [rule.source for rule in rules if rule not in waiting]
    folders = [path.parent for path in loaded if path.name in memory.NAMES]
    files += _files_of_subfolders(run, folders, set())
    notes = _instruction_notes(run, memory.read_all(run, files))
    if "Read" in tools or "Bash" in tools:
        notes |= _skill_notes(run, library)
    if "Agent" in tools:
        notes |= _agent_note(library)
    return notes


def describe_memory(run: Run) -> str:
    """Describe, for /memory, what the model is given with its next task and what that costs."""
    tools = run.tools or ("Read", "Agent")  # the first task makes the tools
    notes = {} if run.options.bare else _current_notes(run, read_library(run, tools), tools)
    lines = [
        f"{source} · {topic} · about {count(estimate_text(text), 'token')}"
        for (topic, source), text in notes.items()
    ]
    advice = (
        f"Notes for later sessions go in {project_folders(run)[0] / 'AGENTS.md'}: edit it, ask the "
        "agent to remember something, or have /init write it."
    )
    return printable("\n".join([*(lines or ["No instructions are loaded."]), "", advice]))


def _paths_touched(run: Run, action: Action) -> list[Path]:
    """Return the paths that a call went to. For a shell command they are a guess from its words."""
    if action.kind != "shell":
        return [Path(os.path.realpath(action.path))] if action.path else []
    words = re.findall(r"[\w./@+-]+", action.command[:1000])
    named = dict.fromkeys(os.path.normpath(os.path.join(action.cwd, word)) for word in words)
    return [run.shell.cwd, *(Path(path) for path in named if os.path.exists(path))]


def _files_of_subfolders(run: Run, paths: list[Path], visited: set[Path]) -> list[Source]:
    """The instruction files on the way down from the workspace to each path."""
    files = []
    for path in paths:
        if not path.is_relative_to(run.root):
            continue
        folder = run.root
        for part in path.relative_to(run.root).parts:
            if part in _THIRD_PARTY:
                break
            folder /= part
            if folder not in visited:
                visited.add(folder)
                files += memory.files_in(run, Source(folder, personal=False))
    return files


def _instruction_notes(run: Run, texts: dict[Path, str]) -> Notes:
    labelled = {display_path(run, path): text for path, text in texts.items()}
    return {("instructions", n): f"Instructions from {n}:\n{text}" for n, text in labelled.items()}


def _skill_notes(run: Run, library: Library) -> Notes:
    listed = [skill for skill in library.skills.values() if skill.is_listed]
    skills = sorted(listed, key=lambda skill: (skill.source.path.parents[1], skill.source.path))
    notes = {}
    for folder, group in groupby(skills, lambda skill: skill.source.path.parents[1]):
        lines = []
        for skill in group:
            description = _shorten_to_share(skill.description, len(skills))
            lines.append(f"- {skill.name} ({display_path(run, skill.source.path)}): {description}")
        heading = "Skills. When one fits the task, read its file and follow it."
        notes["skills", display_path(run, folder)] = "\n".join([heading, *lines])
    return notes


def _agent_note(library: Library) -> Notes:
    """List the custom subagents.

    They go in a note because the Agent tool's description must not change in mid-session.
    """
    custom = library.agents
    if not custom:
        return {}
    lines = [
        f"- {kind.name}: {_shorten_to_share(kind.description, len(custom))}" for kind in custom
    ]
    heading = "More values of subagent_type for Agent:"
    return {("agents", "custom agents"): "\n".join([heading, *lines])}


def _shorten_to_share(description: str, among: int) -> str:
    """Cut a description to its share of LIST_BUDGET, in a list of `among` entries."""
    return shorten(description, max(100, min(MAX_DESCRIPTION, LIST_BUDGET // among)))


def _record_changes(run: Run, notes: Notes) -> None:
    """Record the notes that differ from the latest of their topic and source."""
    latest_notes = _latest_notes(run)
    for (topic, source), text in notes.items():
        earlier = latest_notes.get((topic, source))
        if earlier is None:
            run.record(Noted(topic, text, source, pinned=True))
        elif earlier.text not in (text, _CHANGED + text):
            run.record(Noted(topic, _CHANGED + text, source, pinned=True))


def _latest_notes(run: Run) -> dict[tuple[str, str], Noted]:
    notes = [note for note in every(Noted, run.events) if note.pinned and note.topic in _TOPICS]
    return {(note.topic, note.source): note for note in notes}


def _notes_in_force(run: Run) -> list[tuple[str, str]]:
    """The topic and source of each note that is in force."""
    return [key for key, note in _latest_notes(run).items() if not note.withdraws]


def _loaded_files(run: Run) -> list[Path]:
    return [run.root / source for topic, source in _notes_in_force(run) if topic == "instructions"]
