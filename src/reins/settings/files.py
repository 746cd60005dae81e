"""Reads each settings file, ours or Claude Code's, into one form."""

import json
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from reins.core.errors import UsageError
from reins.core.lazy import LazyModule
from reins.core.messages import Json
from reins.core.policy.rules import Bases, Effect, Rule, parse_rule
from reins.core.registry import ALIASES, BUILT_IN, SPELLINGS
from reins.core.text import shorten
from reins.settings.schema import ADDITIVE_KEYS, KEYS, VERSION, validate
from reins.workspace.places import config_home
from reins.workspace.snapshots.repository import find_repository
from reins.workspace.worktree import in_main_checkout, worktree_at

if TYPE_CHECKING:
    from reins.settings import claude_files
else:
    claude_files = LazyModule("reins.settings.claude_files")

MAX_BYTES = 1_000_000
PROJECT_FILES = (".claude/settings.json", ".claude/settings.local.json", ".reins/settings.toml")
MANAGED_VARIABLE = "REINS_MANAGED_SETTINGS"
_EFFECTS: tuple[Effect, ...] = ("deny", "ask", "allow")
_NEVER_OFFERED = ("WebSearch", "TodoWrite")  # so a deny rule for one has its way
_VALID_IN_TABLES = {"hooks", "model", "effort", "temperature", "text_tools"}  # of a model or a hook


class Layer(Struct, frozen=True):
    """One settings file, read and validated."""

    path: Path
    name: str  # for messages
    values: Json
    rules: list[Rule]
    warnings: list[str] = []
    claude: Json = {}  # the keys of Claude Code's that have no name of ours, by their dotted names
    folder: Path | None = None  # the project whose file it is
    managed: bool = False  # an administrator's

    @property
    def is_ours(self) -> bool:
        return self.path.suffix == ".toml"


def claude_home() -> Path:
    return Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude")


def managed_home() -> Path:
    """The folder in which an administrator puts settings for Claude Code."""
    if given := os.environ.get(MANAGED_VARIABLE):
        return Path(given).absolute()
    if sys.platform == "darwin":
        return Path("/Library/Application Support/ClaudeCode")
    return Path("/etc/claude-code")


def managed_layers(root: Path) -> list[Layer]:
    """The administrator's files, weakest first."""
    if not os.path.isdir(home := managed_home()):
        return []
    paths = [home / "managed-settings.json", *sorted(home.glob("managed-settings.d/[!.]*.json"))]
    return [
        layer_from(read_table(path, str(path)), path, str(path), rule_bases(root), managed=True)
        for path in paths
        if os.path.lexists(path)
    ]


def repository_top(root: Path) -> Path | None:
    """The top of the repository, if `root` lies below it. One of dotfiles is no project."""
    found = find_repository(root)
    if found is None or found.top == root or Path.home().resolve().is_relative_to(found.top):
        return None
    return found.top


def rule_bases(root: Path, source: Path | None = None) -> Bases:
    """The folders that the paths in a rule are relative to. `source` holds the rule's file."""
    return Bases(str(root), str(source or root), os.path.realpath(Path.home()), os.path.realpath)


def _user_files() -> tuple[Path, ...]:
    return claude_home() / "settings.json", config_home() / "settings.toml"


def user_layers(root: Path) -> list[Layer]:
    """The user's own files, weakest first."""
    paths = filter(os.path.exists, _user_files())
    return [_read_layer(path, str(path), rule_bases(root, path.parent.resolve())) for path in paths]


def project_file(root: Path, name: str) -> Path:
    """A settings file. A worktree goes by the main checkout's, which need not be committed."""
    if os.path.exists(shared := in_main_checkout(root) / name):
        return shared
    return root / name


def project_layers(root: Path, files_in: Path | None = None) -> list[Layer]:
    """The project's files, weakest first. In the home folder, the user's do not count twice."""
    user_files = [path.parent.resolve() / path.name for path in _user_files()]
    layers = []
    for name in PROJECT_FILES:
        path = files_in / name if files_in else project_file(root, name)
        if os.path.exists(path) and path not in user_files:
            layers.append(replace(_read_layer(path, name, rule_bases(root)), folder=root))
    return layers


def merge_values(layers: list[Layer]) -> Json:
    """Merge files. Later ones win, but lists of grants add up and tables are merged."""
    merged: Json = {}
    for layer in layers:
        for key, value in layer.values.items():
            if key in ADDITIVE_KEYS:
                value = list(dict.fromkeys([*merged.get(key, ()), *value]))
            elif key in ("models", "headers"):
                known = merged.get(key, {})
                value = known | {name: known.get(name, {}) | table for name, table in value.items()}
            merged[key] = value
    return merged


def read_table(path: Path, name: str) -> Json:
    """Read a JSON or TOML file, or raise `UsageError`. An empty one is an empty table."""
    try:
        if not path.is_file() or path.stat().st_size > MAX_BYTES:
            raise UsageError(f"{name} must be a plain file of at most {MAX_BYTES:,} bytes.")
        text = path.read_text(encoding="utf-8-sig")
        if path.suffix == ".toml":
            import tomllib  # slow to import, and many users have no TOML file

            return tomllib.loads(text)
        if not text.strip():
            return {}
        table = json.loads(text, object_pairs_hook=_without_repeats)
    except OSError as error:
        raise UsageError(f"{name} cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise UsageError(f"{name} is not UTF-8 text. Save it as UTF-8.") from None
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{name} is not valid {path.suffix[1:].upper()}: {error}.") from None
    if not isinstance(table, dict):
        raise UsageError(f"{name} must hold a JSON object, in braces.")
    return table


def _without_repeats(pairs: list[tuple[str, object]]) -> Json:
    """Build a JSON object, refusing a repeated key: a second `deny` would replace the first."""
    table: Json = {}
    for key, value in pairs:
        if key in table and table[key] != value:
            raise ValueError(f"the key `{key}` is given twice")
        table[key] = value
    return table


def _read_layer(path: Path, name: str, rule_bases: Bases) -> Layer:
    return layer_from(read_table(path, name), path, name, rule_bases)


def layer_from(
    table: Json, path: Path, name: str, rule_bases: Bases, managed: bool = False
) -> Layer:
    """Validate what a settings file holds."""
    is_toml = path.suffix == ".toml"
    warnings: list[str] = []
    claude: Json = {}
    if is_toml:
        values = _from_toml(table, name)
    else:
        values, claude = claude_files.translate(table, name, managed, warnings)
    rules = []
    unread: dict[str, UsageError] = {}  # allow rules; to ignore one can only narrow the rights
    for effect in _EFFECTS:
        for text in values.pop(effect, ()):
            try:
                rules.append(parse_rule(effect, text, name, rule_bases))
            except UsageError as error:
                if is_toml or effect != "allow":
                    raise
                unread[text] = error
    if unread:
        first, *others = unread
        names = ", ".join(f"`{shorten(text, 80)}`" for text in others)
        also = f", as are {names}" if others else ""
        warnings.append(f"{unread[first]} It is ignored{also}.")
    if not is_toml:
        warnings += _rules_for_no_tool(rules, name)
    for key in ("add_dir", "mcp_config"):
        if key in values:
            values[key] = [_locate(Path(rule_bases.root), given) for given in values[key]]
    for folder in [folder for folder in values.get("add_dir", ()) if not os.path.isdir(folder)]:
        values["add_dir"].remove(folder)
        warnings.append(f"{name}: the added folder {folder} does not exist. It is ignored.")
    return Layer(path, name, values, rules, warnings, claude, managed=managed)


def _rules_for_no_tool(rules: list[Rule], name: str) -> list[str]:
    """Warnings for the rules in a file of Claude Code's that name no tool of ours."""
    tools = (*BUILT_IN, *ALIASES, *SPELLINGS, "Host")
    warnings, idle = [], []
    for rule in rules:
        if rule.tool.startswith("mcp__") or any(map(rule.covers, tools)):
            continue
        if rule.effect != "allow" and re.fullmatch(r"[a-z][\w.-]*", rule.text):
            advice = f"For a command, write Bash({rule.text} *)."
            warnings.append(f"{name}: the rule `{rule.text}` names no tool. {advice}")
        elif not (rule.effect == "deny" and rule.tool in _NEVER_OFFERED):
            idle.append(rule.tool)
    if idle:
        listed = ", ".join(dict.fromkeys(idle))
        warnings.append(f"{name}: the rules for {listed} match nothing. Reins has no such tool.")
    return warnings


def _locate(root: Path, given: str) -> str:
    """The full form of a path in a setting. In a worktree, `../lib` is still the same folder."""
    path = Path(os.path.normpath(in_main_checkout(root) / os.path.expanduser(given)))
    if (worktree := worktree_at(root)) and os.path.exists(worktree.here(path)):
        path = worktree.here(path)
    return str(path)


def _from_toml(table: Json, name: str) -> Json:
    if isinstance(version := table.get("version"), int) and version > VERSION:
        raise UsageError(f"{name} is for a newer release (version = {version}). Upgrade Reins.")
    # In TOML, whatever is added at the end of a file lands in its last table.
    if misplaced := set(_keys_in(table.get("headers"))) & KEYS.keys() - {"version"}:
        raise UsageError(f"{name}: move `{min(misplaced)}` above the tables of headers.")
    values = {key: validate(key, value, name) for key, value in table.items()}
    values.pop("version", None)
    for outer in ("models", "hooks"):
        if misplaced := set(_keys_in(values.get(outer))) & KEYS.keys() - _VALID_IN_TABLES:
            raise UsageError(f"{name}: move `{min(misplaced)}` above the tables of {outer}.")
    return values


def _keys_in(value: object) -> Iterator[str]:
    """Every key of a value, at any depth."""
    if isinstance(value, dict):
        yield from value
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from _keys_in(item)
