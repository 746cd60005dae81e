"""Adds `reins verify --hook` to another agent's settings, for one project."""

import json
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path

from reins.core.errors import UsageError
from reins.settings.files import read_table
from reins.workspace.files import write_atomically

HOOK_FILES = {"claude": ".claude/settings.local.json", "codex": ".codex/hooks.json"}
TIMEOUT = 1_800  # seconds
_OUR_COMMAND = "reins verify --hook"


def install_hook(root: Path, agent: str, flags: Sequence[str]) -> str:
    """Write the two hooks, in place of any earlier ones of ours, and return the file's name."""
    name = HOOK_FILES[agent]
    settings = read_table(root / name, name) if (root / name).exists() else {}
    # By its full path, since an agent that a desktop starts may have another PATH.
    program = [sys.executable, "-P", "-m", "reins"]
    command = shlex.join([*program, "verify", "--hook", *flags])
    ours = {"hooks": [{"type": "command", "command": command, "timeout": TIMEOUT}]}
    try:
        hooks = settings.setdefault("hooks", {})
        for event in ("SessionStart", "Stop"):
            groups = hooks.get(event, [])
            for group in groups:
                group["hooks"] = [
                    h for h in group["hooks"] if _OUR_COMMAND not in h.get("command", "")
                ]
            hooks[event] = [*(group for group in groups if group["hooks"]), ours]
    except (AttributeError, KeyError, TypeError):
        raise UsageError(
            f"`hooks` in {name} is not a table of events and groups. Mend it."
        ) from None
    text = json.dumps(settings, indent=2, ensure_ascii=False)
    write_atomically(root / name, f"{text}\n".encode())
    return name
