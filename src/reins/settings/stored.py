"""What the user has agreed to in one folder: trust, and rules saved by answering "always".

It is kept in the state folder, outside the project, which must not grant itself anything.
"""

import json
import os
from pathlib import Path

from reins.core.errors import ReinsError
from reins.core.messages import Json
from reins.workspace.places import project_state, state_home
from reins.workspace.worktree import in_main_checkout

FORMAT = 1


def read(root: Path, name: str) -> Json:
    """Read a record. One that is missing, damaged or of a later format grants nothing."""
    try:
        record = json.loads((project_state(root) / name).read_bytes())
    except (OSError, ValueError):
        return {}
    if isinstance(record, dict) and record.get("format") == FORMAT:
        return record
    return {}


def write(root: Path, name: str, record: Json) -> None:
    """Replace a record atomically."""
    path = project_state(root) / name
    draft = path.with_name(f"{name}.{os.getpid()}")
    try:
        for folder in (state_home(), path.parent):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        draft.write_text(json.dumps({"format": FORMAT, "folder": str(root)} | record, indent=2))
        draft.replace(path)
    except OSError as error:
        raise ReinsError(f"Cannot save {path}: {error.strerror}.") from None


def approvals(root: Path) -> list[str]:
    """The rules that were saved by answering "always". A checkout's worktrees share them."""
    rules = read(in_main_checkout(root), "approvals.json").get("allow")
    if not isinstance(rules, list):
        return []
    return [rule for rule in rules if isinstance(rule, str)]


def save_approvals(root: Path, rules: list[str]) -> None:
    write(in_main_checkout(root), "approvals.json", {"allow": list(dict.fromkeys(rules))})
