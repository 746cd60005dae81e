"""What the user typed, with `/skills`, `/commands` and `@paths` filled in.

Attached files and a command's shell parts are calls like any other: dispatch decides on them.
"""

import os
import re
from pathlib import Path

from msgspec.structs import replace

from reins.context.memory import mentions
from reins.context.skills import Skill, slash_commands
from reins.context.sources import Source, label, out_of_reach, skip, trusted
from reins.core.actions import Outcome
from reins.core.messages import Json, UserText
from reins.dispatch import propose
from reins.run import Run

MOST_ATTACHMENTS = 20

_SLASH = re.compile(r"\s*/([\w:.-]+)(?:\s+(.*)|$)", re.DOTALL)
_SHELL_PART = re.compile(r"^```![ \t]*\n((?s:.*?))\n```|(?<!\S)!`([^`\n]+)`", re.MULTILINE)
_LINES = re.compile(r"L?(\d{1,9})(?:-L?(\d{1,9}))?")


async def expand(run: Run, typed: str) -> UserText:
    text, attached = typed, list(mentions(typed, run.root))
    if (slash := _SLASH.match(typed)) and (skill := _find(run, slash[1])):
        text = await _fill(run, skill, (slash[2] or "").strip())
        attached += _named_by(run, skill)
    attached = list(dict.fromkeys(attached))
    if len(attached) > MOST_ATTACHMENTS:
        run.warn(f"Only the first {MOST_ATTACHMENTS} of {len(attached):,} @paths were attached.")
    message = UserText(text)
    for path, fragment in attached[:MOST_ATTACHMENTS]:
        outcome = await _attach(run, path, fragment)
        block = f'<attached path="{label(run, path)}">\n{outcome.text}\n</attached>'
        message = UserText(f"{message.text}\n\n{block}", message.media + outcome.media)
    return message


def _find(run: Run, name: str) -> Skill | None:
    """`/review` also finds `git:review`, unless another folder has a `review` too."""
    known = slash_commands(run)
    if name in known:
        return known[name]
    alike = [n for n in known if name.lower() in (n.lower(), n.lower().rpartition(":")[2])]
    if len(alike) == 1:
        return known[alike[0]]
    from difflib import get_close_matches

    if not os.path.exists(f"/{name}") and (
        near := alike or get_close_matches(name, known, 3, 0.75)
    ):
        run.warn(f"/{name} was sent as plain text. Did you mean /{' or /'.join(near)}?")
    return None


async def _fill(run: Run, skill: Skill, arguments: str) -> str:
    from reins.context.arguments import Filler

    body, folder = skill.document.body, skill.source.path.parent
    variables = {
        "CLAUDE_SKILL_DIR": str(folder),
        "CLAUDE_PROJECT_DIR": str(run.root),
        "CLAUDE_SESSION_ID": run.log.id,
    }
    filler = Filler(body, arguments, variables)
    # The parts are found first, so that neither an argument nor an output can add one.
    text, position = "", 0
    for part in _SHELL_PART.finditer(body):
        text += filler.prose(body[position : part.start()])
        text += await _output_of(run, skill, filler.shell(part[1] or part[2] or ""))
        position = part.end()
    text += filler.prose(body[position:])
    if arguments and not filler.used:
        text += f"\n\nARGUMENTS: {arguments}"
    return skill.headed(text)


async def _output_of(run: Run, skill: Skill, command: str) -> str:
    if trusted(run, skill.source):
        outcome = await propose(run, "Bash", {"command": command})
        if not outcome.refused:
            return outcome.text
        why = outcome.text
    else:
        why = "A project's commands run only once the folder is trusted (--trust)."
    run.warn(f"/{skill.name} did not run `{command}`. {why}")
    return f"[`{command}` was not run. {why}]"


def _named_by(run: Run, skill: Skill) -> list[tuple[Path, str]]:
    """The @paths in the file itself, which the user has not typed and may not have seen."""
    named = []
    for path, fragment in mentions(skill.document.body, run.root):
        source = Source(path, skill.source.personal)
        if reason := out_of_reach(run, source):
            skip(run, source, reason)
        else:
            named.append((path, fragment))
    return named


async def _attach(run: Run, path: Path, fragment: str) -> Outcome:
    from reins.tools import grep, read

    tool = grep.TOOL if os.path.isdir(path) else read.TOOL
    arguments: Json = {"path" if tool is grep.TOOL else "file_path": str(path)}
    if tool is read.TOOL and (lines := _LINES.fullmatch(fragment)):
        first, last = sorted((int(lines[1]), int(lines[2] or lines[1])))
        arguments |= {"offset": first, "limit": last - first + 1}
    name = tool.spec.name
    # The user can attach a file even when the model has been given no tool to read one.
    reader = run if name in run.tools else replace(run, tools={name: tool})
    outcome = await propose(reader, name, arguments)
    if outcome.is_error:
        run.warn(f"@{label(run, path)} was not attached. {outcome.text}")
    return outcome
