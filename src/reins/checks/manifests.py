"""Reads a project's manifests and settings. One that is missing or malformed reads as empty."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from reins.core.lazy import LazyModule

if TYPE_CHECKING:
    import tomllib
else:
    tomllib = LazyModule("tomllib")

MAKEFILES = ("GNUmakefile", "makefile", "Makefile")


def text_of(path: Path) -> str:
    """A file's text, or nothing if it is not a readable file."""
    try:
        return path.read_text("utf-8-sig", "replace") if path.is_file() else ""
    except OSError:
        return ""


def json_table(path: Path) -> dict[str, Any]:
    return parse_table(json.loads, text_of(path))


def toml_table(text: str, *keys: str) -> dict[str, Any]:
    return parse_table(tomllib.loads, text, *keys) if all(key in text for key in keys) else {}


def parse_table(load: Callable[[str], Any], text: str, *keys: str) -> dict[str, Any]:
    """The table at these keys of a manifest. It is empty if anything else is there."""
    try:
        value = load(text)
        for key in keys:
            value = value[key]
    except (ValueError, KeyError, TypeError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}
