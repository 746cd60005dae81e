"""Telling the model of its instructions, skills and subagents.

Each is a pinned note, recorded only when it is new or has changed. So a resume loads nothing
twice, the cached prefix is never rewritten, and no compaction can drop a rule.
"""

import os
import re
from collections.abc import Container
from itertools import groupby
from pathlib import Path
from weakref import WeakKeyDictionary

from reins.context import memory
from reins.context.agent_types import agent_types
from reins.context.skills import listed_skills
from reins.context.sources import Source, label, project_folders
from reins.core.actions import Action
from reins.core.events import WITHDRAWN, Noted, every
from reins.core.text import count, printable, shorten
from reins.core.tokens import estimate_text
from reins.run import Run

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

# What this task has yet to reach, and what it has looked at, so that a call costs next to nothing.
_waiting: WeakKeyDictionary[Run, tuple[list[memory.Rule], set[Path]]] = WeakKeyDictionary()


def load_instructions(run: Run) -> None:
    """At each task's start: record, as pinned notes, whatever is new or has changed."""
    fresh, waiting = _survey(run, run.tools)
    _waiting[run] = (waiting, set())
    gone = {key: WITHDRAWN.format(key[1]) for key in _known(run) if key not in fresh}
    _record(run, gone | fresh)


def _survey(run: Run, tools: Container[str]) -> tuple[Notes, list[memory.Rule]]:
    """What applies now, and the rules that wait for work to reach their paths."""
    loaded = _loaded(run)
    rules = memory.rules(run)
    waiting = [rule for rule in rules if rule.patterns and rule.source.path not in loaded]
    files = memory.starting_files(run) + [rule.source for rule in rules if rule not in waiting]
    reached = [path.parent for path in loaded if path.name in memory.NAMES]
    files += _files_of_subfolders(run, reached, set())
    notes = _instruction_notes(run, memory.read_all(run, files))
    if "Read" in tools or "Bash" in tools:
        notes |= _skill_notes(run)
    if "Agent" in tools:
        notes |= _agent_note(run)
    return notes, waiting


def reach(run: Run, action: Action) -> None:
    """After a call: record the instructions of a subfolder that work has now reached."""
    if run not in _waiting:
        return
    rules, visited = _waiting[run]
    paths = _paths_of(run, action)
    due = [rule for rule in rules if any(map(rule.covers, paths))]
    rules[:] = [rule for rule in rules if rule not in due]
    files = _files_of_subfolders(run, paths, visited) + [rule.source for rule in due]
    if files:
        _record(run, _instruction_notes(run, memory.read_all(run, files, _loaded(run))))


def describe_memory(run: Run) -> str:
    """For /memory: what the model is given with its next task, and what that costs."""
    notes, _ = _survey(run, run.tools or ("Read", "Agent"))  # the first task makes the tools
    lines = [
        f"{source} · {topic} · about {count(estimate_text(text), 'token')}"
        for (topic, source), text in notes.items()
    ]
    advice = (
        f"Notes for later sessions go in {project_folders(run)[0] / 'AGENTS.md'}: edit it, ask the "
        "agent to remember something, or have /init write it."
    )
    return printable("\n".join([*(lines or ["No instructions are loaded."]), "", advice]))


def _paths_of(run: Run, action: Action) -> list[Path]:
    if action.kind != "shell":
        return [Path(os.path.realpath(action.path))] if action.path else []
    words = re.findall(r"[\w./@+-]+", action.command[:1000])
    named = dict.fromkeys(os.path.normpath(os.path.join(action.cwd, word)) for word in words)
    return [run.shell.cwd, *(Path(path) for path in named if os.path.exists(path))]


def _files_of_subfolders(run: Run, paths: list[Path], visited: set[Path]) -> list[Source]:
    """The instruction files on the way down from the workspace to each path."""
    files = []
    for path in paths:
        folder = run.root
        for part in path.relative_to(run.root).parts if path.is_relative_to(run.root) else ():
            if part in _THIRD_PARTY:
                break
            folder /= part
            if folder not in visited:
                visited.add(folder)
                files += memory.files_in(Source(folder, personal=False))
    return files


def _instruction_notes(run: Run, texts: dict[Path, str]) -> Notes:
    labelled = {label(run, path): text for path, text in texts.items()}
    return {("instructions", n): f"Instructions from {n}:\n{text}" for n, text in labelled.items()}


def _skill_notes(run: Run) -> Notes:
    skills = sorted(listed_skills(run), key=lambda skill: skill.source.path)
    notes = {}
    for folder, group in groupby(skills, lambda skill: skill.source.path.parents[1]):
        lines = [
            f"- {s.name} ({label(run, s.source.path)}): {_fitted(s.description, len(skills))}"
            for s in group
        ]
        heading = "Skills. When one fits the task, read its file and follow it."
        notes["skills", label(run, folder)] = "\n".join([heading, *lines])
    return notes


def _agent_note(run: Run) -> Notes:
    """In a note, not in the tool's description, which must not change in mid-session."""
    custom = [kind for kind in agent_types(run).values() if kind.source]
    lines = [f"- {kind.name}: {_fitted(kind.description, len(custom))}" for kind in custom]
    heading = "More values of subagent_type for Agent:"
    return {("agents", "custom agents"): "\n".join([heading, *lines])} if lines else {}


def _fitted(description: str, among: int) -> str:
    return shorten(description, max(100, min(MAX_DESCRIPTION, LIST_BUDGET // among)))


def _record(run: Run, notes: Notes) -> None:
    known = _known(run)
    for (topic, source), text in notes.items():
        if known.get((topic, source)) != text:
            replaces = (topic, source) in known and text != WITHDRAWN.format(source)
            run.record(Noted(topic, _CHANGED + text if replaces else text, source, pinned=True))


def _known(run: Run) -> Notes:
    notes = [note for note in every(Noted, run.events) if note.pinned and note.topic in _TOPICS]
    return {(note.topic, note.source): note.text.removeprefix(_CHANGED) for note in notes}


def _loaded(run: Run) -> list[Path]:
    return [
        run.root / source
        for (topic, source), text in _known(run).items()
        if topic == "instructions" and text != WITHDRAWN.format(source)
    ]
