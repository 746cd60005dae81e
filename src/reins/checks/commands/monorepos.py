"""Reads the members of a workspace of packages: pnpm's, npm's, Yarn's, Cargo's, Go's or uv's."""

import json
import os
import re
from pathlib import Path

from reins.checks.manifests import parse_table, text_of, toml_table

_LOCKS = {"pnpm-lock.yaml": "pnpm", "pnpm-workspace.yaml": "pnpm", "yarn.lock": "yarn"}
_MAX_DEPTH = 3  # of the folders that `**` stands for


def package_manager(folder: Path) -> str:
    """The program that runs the scripts of the package in this folder."""
    for up in (folder, *folder.parents):
        if named := re.search(
            r'"packageManager":\s*"(pnpm|yarn|npm)@', text_of(up / "package.json")
        ):
            return named[1]
        if locked := [manager for name, manager in _LOCKS.items() if (up / name).exists()]:
            return locked[0]
        if (up / ".git").exists() or (up / "package-lock.json").exists():
            break
    return "npm"


def node_members(folder: Path) -> list[Path]:
    listed = parse_table(json.loads, text_of(folder / "package.json")).get("workspaces")
    if isinstance(listed, dict):
        listed = listed.get("packages")
    settings = re.sub(r"#.*", "", text_of(folder / "pnpm-workspace.yaml"))
    if block := re.search(r"^packages:(.*(?:\n(?:[ \t-].*)?)*)", settings, re.MULTILINE):
        listed = [word for word in re.findall(r"[^\s,'\"\[\]]+", block[1]) if word != "-"]
    return _expand(folder, listed, "package.json")


def cargo_members(folder: Path) -> list[Path]:
    table = toml_table(text_of(folder / "Cargo.toml"), "workspace")
    return _members(folder, table.get("members"), table.get("exclude"), "Cargo.toml")


def uv_members(folder: Path) -> list[Path]:
    table = toml_table(text_of(folder / "pyproject.toml"), "tool", "uv", "workspace")
    return _members(folder, table.get("members"), table.get("exclude"), "pyproject.toml")


def go_members(folder: Path) -> list[Path]:
    """The modules that go.work uses, the folder's own among them."""
    text = re.sub(r"//.*", "", text_of(folder / "go.work"))
    uses = re.findall(r"^\s*use\s*(?:\(([^)]*)\)|(\S+))", text, re.MULTILINE)
    names = [name.strip('"') for block, single in uses for name in (block or single).split()]
    paths = [Path(os.path.normpath(folder / name)) for name in names]
    return [path for path in paths if path.is_relative_to(folder) and (path / "go.mod").exists()]


def _members(folder: Path, listed: object, excluded: object, manifest: str) -> list[Path]:
    left_out = set(_expand(folder, excluded, manifest))
    return [path for path in _expand(folder, listed, manifest) if path not in left_out]


def _expand(folder: Path, patterns: object, manifest: str) -> list[Path]:
    """The folders with this manifest that the patterns match. One with `!` takes some away."""
    found: set[Path] = set()
    for pattern in map(str, patterns if isinstance(patterns, list) else ()):
        plain = os.path.normpath(pattern.removeprefix("!"))
        if plain.startswith(("/", "..")) or "\0" in plain:
            continue
        # A real `**` would walk through every node_modules.
        forms = {re.sub(r"\*\*+", "/".join("*" * n) or ".", plain) for n in range(_MAX_DEPTH + 1)}
        globs = [f"./{form}/{manifest}" for form in forms]
        matches = {file.parent for glob in globs for file in folder.glob(glob)}
        if pattern.startswith("!"):
            found -= matches
        else:
            found |= matches
    return sorted(p for p in found - {folder} if "node_modules" not in p.relative_to(folder).parts)
