"""Reads each settings file, ours or Claude Code's, into one form."""

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct

from reins.core.errors import UsageError
from reins.core.messages import Json
from reins.core.policy.rules import Bases, Effect, Rule, parse_rule
from reins.settings.schema import KEYS, VERSION, validate
from reins.workspace.places import config_home
from reins.workspace.worktree import in_main_checkout, worktree_at

MAX_BYTES = 1_000_000
PROJECT_FILES = (".claude/settings.json", ".claude/settings.local.json", ".reins/settings.toml")
_EFFECTS: tuple[Effect, ...] = ("deny", "ask", "allow")
_VALID_IN_TABLES = {"hooks", "model", "effort", "temperature", "text_tools"}  # of a model or a hook
# Claude Code's names for our keys. Its other keys are none of our business.
_CLAUDE_KEYS = {"hooks": "hooks", "disableAllHooks": "no_hooks"}
_CLAUDE_PERMISSIONS = {
    "allow": "allow",
    "ask": "ask",
    "deny": "deny",
    "defaultMode": "permission_mode",
    "additionalDirectories": "add_dir",
}


class Layer(Struct, frozen=True):
    """One settings file, read and validated."""

    path: Path
    name: str  # for messages
    values: Json
    rules: list[Rule]
    warnings: list[str] = []


def claude_home() -> Path:
    return Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude")


def unread_variables_note() -> str:
    """What to say if Claude Code's set-up of a provider is in its `env`, which is not read."""
    path = claude_home() / "settings.json"
    try:
        env = read_table(path, str(path)).get("env")
    except UsageError:  # there is none, or loading the settings reports it
        return ""
    if not isinstance(env, dict):
        return ""
    if not any(re.match(r"CLAUDE_CODE_USE_|ANTHROPIC_(API_KEY|AUTH_TOKEN)", name) for name in env):
        return ""
    return f"{path} sets up a provider under `env`, which Reins does not read. Export those."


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
            layers.append(_read_layer(path, name, rule_bases(root)))
    return layers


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


def layer_from(table: Json, path: Path, name: str, rule_bases: Bases) -> Layer:
    """Validate what a settings file holds."""
    is_toml = path.suffix == ".toml"
    warnings: list[str] = []
    values = _from_toml(table, name) if is_toml else _from_claude(table, name, warnings)
    rules = []
    for effect in _EFFECTS:
        for text in values.pop(effect, ()):
            try:
                rules.append(parse_rule(effect, text, name, rule_bases))
            except UsageError as error:
                if is_toml or effect != "allow":
                    raise
                warnings.append(f"{error} It is ignored.")  # which can only narrow the rights
    warnings += [
        f"{name}: the rule `{rule.text}` names no tool. For a command, write Bash({rule.text} *)."
        for rule in rules
        if not is_toml
        and rule.effect != "allow"
        and re.fullmatch(r"(?!mcp__)[a-z][\w.-]*", rule.text)
    ]
    for key in ("add_dir", "mcp_config"):
        if key in values:
            values[key] = [_locate(Path(rule_bases.root), given) for given in values[key]]
    for folder in [folder for folder in values.get("add_dir", ()) if not os.path.isdir(folder)]:
        values["add_dir"].remove(folder)
        warnings.append(f"{name}: the added folder {folder} does not exist. It is ignored.")
    return Layer(path, name, values, rules, warnings)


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


def _from_claude(table: Json, name: str, warnings: list[str]) -> Json:
    """Translate Claude Code's settings into our keys, adding to `warnings`."""
    permissions = table.get("permissions") or {}
    if not isinstance(permissions, dict):
        raise UsageError(f'{name}: `permissions` must be an object, such as {{"deny": []}}.')
    for given, known in ((table, ("permissions", "hooks")), (permissions, _EFFECTS)):
        for key in given:
            if key not in known and (meant := key.strip().lower()) in known:
                raise UsageError(f"{name}: `{key}` would be ignored. Write `{meant}`.")
    if permissions.get("defaultMode") == "default":
        permissions["defaultMode"] = "manual"
    elif permissions.get("defaultMode") == "auto":
        permissions["defaultMode"] = "sandbox"  # our way of working unattended
    if misplaced := table.keys() & set(_EFFECTS):
        warnings.append(f"{name}: `{min(misplaced)}` is ignored. Put it inside `permissions`.")
    values: Json = {}
    sections = ((table, _CLAUDE_KEYS, ""), (permissions, _CLAUDE_PERMISSIONS, "permissions."))
    for given, names, prefix in sections:
        for claude_key, key in names.items():
            if given.get(claude_key) is not None:
                values[key] = validate(key, given[claude_key], name, prefix + claude_key)
    return values
