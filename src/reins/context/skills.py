"""Skills and custom commands. Both are prompts kept in files, and neither grants any right."""

from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from reins.context.front_matter import Document
from reins.context.sources import (
    Source,
    folders_of,
    markdown_in,
    names_in,
    read_document,
    warn_skipped,
)
from reins.core.text import shorten
from reins.run import Run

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
    return _read_skills(run, folders_of(run, "skills"))


def skill_variables(run: Run, skill: Skill) -> dict[str, str]:
    """What each `${NAME}` in the skill's text stands for."""
    return {
        "CLAUDE_SKILL_DIR": str(skill.source.path.parent),
        "CLAUDE_PROJECT_DIR": str(run.root),
        "CLAUDE_SESSION_ID": run.top.log.id,
    }


def skills_named(run: Run, names: list[str]) -> list[Skill]:
    """Return the skills with these names, shipped ones too. An unknown name is passed over."""
    if not names:
        return []
    known = _read_skills(run, [SHIPPED, *folders_of(run, "skills")])
    return [known[name] for name in names if name in known]


def slash_commands(run: Run) -> dict[str, Skill]:
    """What `/name` can mean, by name. A skill wins over a command.

    Their descriptions are for the user, so each starts with the hint of what to type.
    """
    found = _read_skills(run, [SHIPPED]) | custom_commands(run) | custom_skills(run)
    commands = {}
    for name, skill in sorted(found.items()):
        if skill.document.flag("user-invocable", True):
            hint = skill.document.text("argument-hint")
            commands[name] = replace(skill, description=f"{hint} {skill.description}".strip())
    return commands


def _read_skills(run: Run, folders: list[Source]) -> dict[str, Skill]:
    skills = {}
    for folder in folders:
        for child in names_in(folder.path):
            for name in names_in(folder.path / child):
                if name.lower() != "skill.md":
                    continue
                if skill := _read_skill(run, folder / child / name):
                    skills[skill.name] = skill
    return skills


def _read_skill(run: Run, file: Source) -> Skill | None:
    document = read_document(run, file)
    if document is None:
        return None
    description = f"{document.text('description')} {document.text('when_to_use')}".strip()
    if not description:
        warn_skipped(run, file, "its front matter has no description")
        return None
    name = document.text("name")
    if not name or " " in name:  # a title, which could not be typed after a slash
        name = file.path.parent.name
    return Skill(name, description, file, document)


def custom_commands(run: Run) -> dict[str, Skill]:
    """The user's and the project's commands, by name."""
    found = {}
    for folder in folders_of(run, "prompts") + folders_of(run, "commands"):
        for file in markdown_in(folder):
            if document := read_document(run, file):
                name = ":".join(file.path.relative_to(folder.path).with_suffix("").parts)
                first_line = document.body.partition("\n")[0].lstrip("# ")
                description = document.text("description") or shorten(first_line, 100)
                found[name] = Skill(name, description, file, document, is_command=True)
    return found
