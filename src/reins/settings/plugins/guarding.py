"""Which of a plugin's files decide what runs outside the sandbox."""

from pathlib import Path

from reins.settings.plugin import Plugin, fill_variables
from reins.settings.trust import commands_in, scripts_of


def guarded_paths(root: Path, plugin: Plugin) -> list[Path]:
    """Its configuration, also where there is none yet, and the scripts that this starts."""
    usual = [plugin.folder / name for name in (".claude-plugin", "hooks", ".mcp.json")]
    given = plugin.hooks + plugin.servers
    commands = [
        fill_variables(line, plugin.variables) for line in commands_in([t for _, t in given])
    ]
    folders = dict.fromkeys((plugin.folder, root))
    scripts = [path for line in commands for base in folders for path in scripts_of(base, line)]
    return [*usual, *(Path(file) for file, _ in given), *scripts]
