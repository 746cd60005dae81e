"""What the user typed, with `/skills`, `/commands`, `@paths` and `@resources` filled in.

Attached files and a command's shell parts are calls like any other: dispatch decides on them.
"""

import os
import re
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from msgspec.structs import replace

from reins.context.memory import mentioned_words, mentions
from reins.context.skills import Skill, filled_body, skill_variables, slash_commands
from reins.context.sources import Source, display_path, trusted, warn_skipped, why_unreadable
from reins.core.actions import Outcome
from reins.core.lazy import LazyModule, lazy_pattern
from reins.core.messages import Json, UserText
from reins.dispatch import propose
from reins.run import Run
from reins.tools import load_built_in

if TYPE_CHECKING:
    import difflib

    from reins.context import arguments, skill_rules
    from reins.tools.mcp import content
else:
    difflib = LazyModule("difflib")
    arguments = LazyModule("reins.context.arguments")
    skill_rules = LazyModule("reins.context.skill_rules")
    content = LazyModule("reins.tools.mcp.content")

MAX_ATTACHMENTS = 20

T = TypeVar("T")

_SLASH = lazy_pattern(r"\s*/([\w:.-]+)(?:\s+(.*)|$)", re.DOTALL)
_SHELL_PART = lazy_pattern(r"^```![ \t]*\n((?s:.*?))\n```|(?<!\S)!`([^`\n]+)`", re.MULTILINE)
_LINES = lazy_pattern(r"L?(\d{1,9})(?:-L?(\d{1,9}))?")


async def expand(run: Run, typed: str) -> UserText:
    """Turn what the user typed into a message: fill in a `/command`, and attach each `@name`.

    Raises `UsageError` for an MCP prompt that cannot be had.
    """
    message, paths = UserText(typed), list(mentions(typed, run.root))
    if slash := _SLASH.match(typed):
        name, rest = slash[1], (slash[2] or "").strip()
        if name.startswith("mcp__"):
            message = await content.fill_in_prompt(run, name, rest)
        elif skill := _find_skill(run, name):
            message = UserText(await _fill_in_skill(run, skill, rest))
            paths += _mentions_in_skill(run, skill)
    for path, fragment in _first_few(run, paths, "@paths"):
        outcome = await _attach(run, path, fragment)
        message = _with_attachment(message, "path", display_path(run, path), outcome)
    if run.servers:
        named = content.mentioned_resources(run, mentioned_words(typed))
        for name in _first_few(run, list(named), "@resources"):
            outcome = await content.read_resource(run, *named[name])
            if outcome.is_error:
                run.warn(f"@{name} was not attached. {outcome.text}")
            message = _with_attachment(message, "resource", name, outcome)
    return message


def _first_few(run: Run, named: list[T], what: str) -> list[T]:
    named = list(dict.fromkeys(named))
    if len(named) > MAX_ATTACHMENTS:
        run.warn(f"Only the first {MAX_ATTACHMENTS} of {len(named):,} {what} were attached.")
    return named[:MAX_ATTACHMENTS]


def _with_attachment(message: UserText, kind: str, name: str, outcome: Outcome) -> UserText:
    block = f'<attached {kind}="{name}">\n{outcome.text}\n</attached>'
    return UserText(f"{message.text}\n\n{block}", message.media + outcome.media)


def _find_skill(run: Run, name: str) -> Skill | None:
    """Return the skill or command that `/name` means, or warn if it looks like a typo.

    `/review` also finds `git:review`, unless another folder has a `review` too.
    """
    known = slash_commands(run)
    if name in known:
        return known[name]
    alike = [n for n in known if name.lower() in (n.lower(), n.lower().rpartition(":")[2])]
    if len(alike) == 1:
        return known[alike[0]]
    if os.path.exists(f"/{name}"):  # a path, not a mistyped command
        return None
    if near := alike or difflib.get_close_matches(name, known, n=3, cutoff=0.75):
        run.warn(f"/{name} was sent as plain text. Did you mean /{' or /'.join(near)}?")
    return None


async def _fill_in_skill(run: Run, skill: Skill, typed: str) -> str:
    """Return a skill's text, with the typed arguments and its shell parts' output put in."""
    if skill.has_rules:
        await skill_rules.apply(run, skill)
    body, names = skill.document.body, skill.document.items("arguments")
    filler = arguments.Filler(body, typed, skill_variables(run, skill), names)
    # The parts are found first, so that neither an argument nor an output can add one.
    text, position = "", 0
    for part in _SHELL_PART.finditer(body):
        text += filler.prose(body[position : part.start()])
        text += await _run_shell_part(run, skill, filler.shell(part[1] or part[2] or ""))
        position = part.end()
    text += filler.prose(body[position:])
    if typed and not filler.used:
        text += f"\n\nARGUMENTS: {typed}"
    return skill.with_heading(text)


async def _run_shell_part(run: Run, skill: Skill, command: str) -> str:
    """Run a command that a skill embeds, and return its output or why it did not run."""
    if trusted(run, skill.source):
        outcome = await propose(run, "Bash", {"command": command})
        if not outcome.refused:
            return outcome.text
        why = outcome.text
    else:
        why = "A project's commands run only once the folder is trusted (--trust)."
    run.warn(f"/{skill.name} did not run `{command}`. {why}")
    return f"[`{command}` was not run. {why}]"


def _mentions_in_skill(run: Run, skill: Skill) -> list[tuple[Path, str]]:
    """Return the @paths in a skill's own text that may be read.

    They are checked because the user has not typed them, and may not have seen them.
    """
    named = []
    for path, fragment in mentions(filled_body(run, skill), run.root):
        source = Source(path, skill.source.personal)
        if reason := why_unreadable(run, source):
            warn_skipped(run, source, reason)
        else:
            named.append((path, fragment))
    return named


async def _attach(run: Run, path: Path, fragment: str) -> Outcome:
    """Read a file, or the lines that `fragment` names, or list a folder."""
    request: Json
    if os.path.isdir(path):
        name, request = "Grep", {"path": str(path)}
    else:
        name, request = "Read", {"file_path": str(path)}
        if lines := _LINES.fullmatch(fragment):
            first, last = sorted((int(lines[1]), int(lines[2] or lines[1])))
            request |= {"offset": first, "limit": last - first + 1}
    reader = run
    if name not in run.tools:
        # The user can attach a file even when the model has been given no tool to read one.
        reader = replace(run, tools={name: load_built_in(name)})
    outcome = await propose(reader, name, request)
    if outcome.is_error:
        run.warn(f"@{display_path(run, path)} was not attached. {outcome.text}")
    return outcome
