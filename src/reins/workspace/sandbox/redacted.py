"""Makes the copies, without secrets, that commands find in place of the tools' settings files."""

import os
import zlib
from collections.abc import Mapping
from pathlib import Path

from reins.workspace import tool_settings
from reins.workspace.confinement import Confinement

# Where no file can be mounted over another, these point a tool at its copy.
_VARIABLES = {"npm": "NPM_CONFIG_USERCONFIG", "pip": "PIP_CONFIG_FILE", "uv": "UV_CONFIG_FILE"}


def make_copies(confinement: Confinement, folder: Path, env: Mapping[str, str]) -> dict[str, str]:
    """Write a copy of each redacted file, and return file -> copy."""
    copies = {}
    folder.mkdir(exist_ok=True)
    for path, tool in confinement.redacted:
        text = tool_settings.redacted(tool, tool_settings.read_text(path), env).encode()
        copy = folder / f"{tool}-{zlib.crc32(os.fsencode(path) + text):08x}"
        if not copy.exists():
            copy.write_bytes(text)
        copies[path] = str(copy)
    return copies


def without_secrets(confinement: Confinement) -> set[str]:
    """Those of the redacted files that can be shown as they are."""
    texts = {path: tool_settings.read_text(path) for path, _ in confinement.redacted}
    return {path for path, text in texts.items() if not tool_settings.may_hold_secret(text)}


def variables(confinement: Confinement, copies: Mapping[str, str]) -> dict[str, str]:
    return {
        _VARIABLES[tool]: copies[path]
        for path, tool in confinement.redacted
        if tool in _VARIABLES and path in copies
    }
