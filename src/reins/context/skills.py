"""Skills and custom commands. Both are prompts kept in files, and neither grants any right."""

import os
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from reins.context.front_matter import Document
from reins.context.sources import (
    Source,
    display_path,
    folders_of,
    markdown_at,
    names_in,
    places_of,
    read_document,
)
from reins.run import Run
from reins.settings.plugin import fill_variables

SHIPPED = Source(Path(__file__).with_name("builtin_skills"), personal=True)


class Skill(Struct, frozen=True):
    """A skill or a custom command, as read from its file."""

    name: str
    description: str
    source: Source
    document: Document
    is_command: bool = False  # a lone file, with no folder of scripts and references

    @property
    def is_listed(self) -> bool:
        """Whether the model is told of it."""
        return not self.document.flag("disable-model-invocation", False)

    @property
    def has_rules(self) -> bool:
        return not self.document.fields.keys().isdisjoint(("allowed-tools", "disallowed-tools"))

    def with_heading(self, body: str) -> str:
        """Put a skill's name and folder above `body`, which may refer to the files beside it."""
        if self.is_command:
            return body
        return f"Skill {self.name}, kept in {self.source.path.parent}:\n\n{body}"


def custom_skills(run: Run) -> dict[str, Skill]:
    """The skills by name, without the shipped ones, which would cost every user tokens."""
    return _read_skills(run, places_of(run, "skills"))


def skill_variables(run: Run, skill: Skill) -> dict[str, str]:
    """What each `${NAME}` in the skill's text stands for."""
    plugin = skill.source.plugin
    return (plugin.variables if plugin else {}) | {
        "CLAUDE_SKILL_DIR": str(skill.source.path.parent),
        "CLAUDE_PROJECT_DIR": str(run.root),
        "CLAUDE_SESSION_ID": run.top.log.id,
    }


def filled_body(run: Run, skill: Skill) -> str:
    """The skill's text, with its variables filled in."""
    return fill_variables(skill.document.body, skill_variables(run, skill))


def skills_named(run: Run, names: list[str], beside: Source | None = None) -> list[Skill]:
    """Return the skills with these names, shipped ones too. An unknown name is passed over.

    For a file of a plugin, which is `beside` them, that plugin's skills need no prefix.
    """
    if not names:
        return []
    known = _read_skills(run, [SHIPPED]) | custom_skills(run)
    full = (beside.full_name(name) if beside else name for name in names)
    found = (known.get(first) or known.get(name) for first, name in zip(full, names, strict=True))
    return [skill for skill in found if skill]


def slash_commands(run: Run) -> dict[str, Skill]:
    """What `/name` can mean, by name. A skill wins over a command.

    Their descriptions are for the user, so each starts with the hint of what to type.
    """
    found = _read_skills(run, [SHIPPED]) | custom_commands(run) | custom_skills(run)
    for skill in list(found.values()):  # Claude Code goes by the folder, whatever the `name`
        folder = skill.source.path.parent
        if not skill.is_command and not (
            skill.source.plugin and folder == skill.source.plugin.folder
        ):
            found.setdefault(skill.source.full_name(folder.name), skill)
    commands = {}
    for name, skill in sorted(found.items()):
        if skill.document.flag("user-invocable", True):
            hint = skill.document.text("argument-hint")
            commands[name] = replace(skill, description=f"{hint} {skill.description}".strip())
    return commands


def _read_skills(run: Run, folders: list[Source]) -> dict[str, Skill]:
    files = (file for folder in folders for file in _skill_files(run, folder))
    return {skill.name: skill for file in files if (skill := _read_skill(run, file))}


def _skill_files(run: Run, folder: Source) -> Iterator[Source]:
    """The SKILL.md of each subfolder. A plugin may also name a skill's own folder."""
    if folder.plugin and (own := _skill_file_in(folder)):
        yield own
        return
    for child in (folder / name for name in names_in(folder.path)):
        if file := _skill_file_in(child):
            yield file
        if not folder.plugin and os.path.exists(child.path / ".claude-plugin/plugin.json"):
            shown = display_path(run, child.path)
            run.warn_once(f"{shown} is a plugin. To load its parts, give it with --plugin-dir.")


def _skill_file_in(folder: Source) -> Source | None:
    return next((folder / n for n in names_in(folder.path) if n.lower() == "skill.md"), None)


def _read_skill(run: Run, file: Source) -> Skill | None:
    document = read_document(run, file)
    if document is None:
        return None
    description = f"{document.text('description')} {document.text('when_to_use')}".strip()
    name = document.text("name")
    if not name or " " in name:  # a title, which could not be typed after a slash
        name = file.path.parent.name
    return Skill(file.full_name(name), description or document.first_line, file, document)


def custom_commands(run: Run) -> dict[str, Skill]:
    """The commands of the user, the project and plugins, by name."""
    found = {}
    for place in folders_of(run, "prompts") + places_of(run, "commands"):
        for file, folders in markdown_at(place):
            if document := read_document(run, file):
                name = file.full_name(*folders, file.path.stem)
                description = document.text("description") or document.first_line
                found[name] = Skill(name, description, file, document, is_command=True)
    return found
