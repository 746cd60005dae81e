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
    skip,
    warn_of_guards,
)
from reins.core.text import shorten
from reins.run import Run

SHIPPED = Source(Path(__file__).with_name("builtin_skills"), personal=True)
_GUARDS = ("hooks", "disallowed-tools")


class Skill(Struct, frozen=True):
    name: str
    description: str
    source: Source
    document: Document
    is_command: bool = False  # a lone file, with no folder of scripts and references

    def headed(self, body: str) -> str:
        """The folder is named, because the body refers to the files beside it."""
        heading = f"Skill {self.name}, kept in {self.source.path.parent}:\n\n"
        return body if self.is_command else heading + body


def listed_skills(run: Run) -> list[Skill]:
    """The skills that the model is told of. The shipped ones would cost every user tokens."""
    skills = _skills(run, folders_of(run, "skills")).values()
    return [skill for skill in skills if not skill.document.flag("disable-model-invocation", False)]


def skills_named(run: Run, names: list[str]) -> list[Skill]:
    known = _skills(run, [SHIPPED, *folders_of(run, "skills")]) if names else {}
    return [known[name] for name in names if name in known]


def slash_commands(run: Run) -> dict[str, Skill]:
    """What `/name` can mean, by name. A skill wins over a command.

    Their descriptions are for the user, so each starts with the hint of what to type.
    """
    found = _skills(run, [SHIPPED]) | _commands(run) | _skills(run, folders_of(run, "skills"))
    return {
        name: replace(s, description=f"{s.document.text('argument-hint')} {s.description}".strip())
        for name, s in sorted(found.items())
        if s.document.flag("user-invocable", True)
    }


def _skills(run: Run, folders: list[Source]) -> dict[str, Skill]:
    files = [
        folder / child / name
        for folder in folders
        for child in names_in(folder.path)
        for name in names_in(folder.path / child)
        if name.lower() == "skill.md"
    ]
    return {skill.name: skill for file in files if (skill := _skill(run, file))}


def _skill(run: Run, file: Source) -> Skill | None:
    document = read_document(run, file)
    if document is None:
        return None
    description = f"{document.text('description')} {document.text('when_to_use')}".strip()
    if not description:
        skip(run, file, "its front matter has no description")
        return None
    warn_of_guards(run, file, document, *_GUARDS)
    name = document.text("name")
    if not name or " " in name:  # a title, which could not be typed after a slash
        name = file.path.parent.name
    return Skill(name, description, file, document)


def _commands(run: Run) -> dict[str, Skill]:
    found = {}
    for folder in folders_of(run, "prompts") + folders_of(run, "commands"):
        for file in markdown_in(folder):
            if document := read_document(run, file):
                warn_of_guards(run, file, document, *_GUARDS)
                name = ":".join(file.path.relative_to(folder.path).with_suffix("").parts)
                first_line = document.body.partition("\n")[0].lstrip("# ")
                description = document.text("description") or shorten(first_line, 100)
                found[name] = Skill(name, description, file, document, is_command=True)
    return found
