"""The lines of `reins doctor` about skills, commands, agents, rules and plugins."""

from collections.abc import Iterable
from pathlib import Path

from reins.assembly.survey import survey
from reins.context.agent_types import AgentType
from reins.context.library import Library
from reins.context.skills import Skill
from reins.core.text import count
from reins.frontends.findings import Finding
from reins.settings import Settings
from reins.settings.plugin import Plugin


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
    return [_describe(plugin, library) for plugin in settings.plugins] + findings


def _describe(plugin: Plugin, library: Library) -> Finding:
    def own(parts: Iterable[Skill | AgentType]) -> int:
        return sum(bool(part.source and part.source.plugin is plugin) for part in parts)

    numbers = {
        "skill": own(library.skills.values()),
        "command": own(library.commands.values()),
        "agent": own(library.agents),
        "server": sum(len(table) for _, table in plugin.servers),
    }
    parts = [count(number, noun) for noun, number in numbers.items() if number]
    if events := dict.fromkeys(event for _, table in plugin.hooks for event in table):
        parts.append(f"hooks on {', '.join(events)}")
    listed = ", ".join(parts) or "nothing that Reins uses"
    return Finding("plugin", "ok", f"{plugin.name}: {listed} ({plugin.folder})")
