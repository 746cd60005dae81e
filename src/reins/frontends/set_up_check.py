"""The lines of `reins doctor` about skills, commands, agents and rules."""

from pathlib import Path

from reins.assembly.survey import survey
from reins.core.text import count
from reins.frontends.findings import Finding
from reins.settings import Settings


async def check_set_up(root: Path, settings: Settings) -> list[Finding]:
    """Count what was loaded, and name what takes no effect."""
    found = await survey(root, settings)
    findings = [Finding("files", "note", note) for note in found.notes]
    if not (library := found.library).is_empty:
        counts = (
            count(len(library.skills), "skill"),
            count(len(library.commands), "command"),
            count(len(library.agents), "agent"),
            count(len(library.rules), "rule file"),
        )
        findings.insert(0, Finding("files", "ok", ", ".join(counts)))
    return findings
