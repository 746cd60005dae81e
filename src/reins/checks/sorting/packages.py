"""Restores only the parts about tests in a package's manifest.

If all of `package.json` were put back for the run with the original tests, an honest new
dependency or a fix would be taken away with them.
"""

import io
import json
import posixpath
import re
from collections.abc import Collection, MutableMapping
from typing import TYPE_CHECKING, Any

from reins.checks.sorting import mixed
from reins.core.lazy import LazyModule, lazy_pattern

if TYPE_CHECKING:
    import configparser
    import tomllib

    import tomlkit
else:
    tomllib = LazyModule("tomllib")
    configparser = LazyModule("configparser")
    tomlkit = LazyModule("tomlkit")  # slow to load, and rarely needed

Keys = tuple[str, ...]

_TEST_KEYS = {
    "package.json": "jest mocha ava tap vitest c8 nyc config",
    "pyproject.toml": "tool.pytest tool.tox tool.coverage tool.hatch.envs tool.pdm.scripts "
    "tool.poe project.entry-points.pytest11",
    "Cargo.toml": "test lib.test lib.doctest lib.harness package.autotests profile.test "
    "workspace.members workspace.default-members workspace.exclude",
}
_TEST_SECTIONS = lazy_pattern(r"tool:pytest|tox:|testenv|coverage:")
# Tables of dependencies, which may be nested in others.
_DEPENDENCIES = lazy_pattern(r"(?i).*dependenc(ies|y-groups)")
_DEPENDENCY_LIST = lazy_pattern(
    r"(^|/)(go\.(mod|sum)|[^/]+\.lock|(package|pnpm)-lock\.\w+|requirements[^/]*\.txt|Gemfile)$"
)


def is_manifest(path: str) -> bool:
    return posixpath.basename(path) in (*_TEST_KEYS, "setup.cfg")


def lists_dependencies(path: str) -> bool:
    """Whether this is a lock file, or another that does nothing but name packages."""
    return bool(_DEPENDENCY_LIST.search(path))


def is_mixed(path: str) -> bool:
    """Whether a file of this name can hold tests or their settings among other things."""
    return is_manifest(path) or mixed.is_build_file(path) or path.endswith(".rs")


def take_apart(path: str, old: bytes | None, new: bytes, scripts: Collection[str]) -> mixed.Parts:
    """Compare two versions of a manifest. `scripts` names the package scripts of the check."""
    restored = with_original_tests(path, old or b"", new, scripts)
    tests_changed = restored != new
    with_old_code = old
    if old and _parse(path, old):
        with_old_code = with_original_tests(path, new, old, scripts)
        if adds_dependency(path, old, new):
            with_old_code = _with_dependencies(path, with_old_code, new)
    code_changed = not tests_changed or _parse(path, restored) != _parse(path, old or b"")
    return mixed.Parts(
        code_changed, tests_changed, restored if tests_changed else None, with_old_code
    )


def adds_dependency(path: str, old: bytes, new: bytes) -> bool:
    """Whether a manifest or a `go.mod` names more packages, and still those that old code needs."""
    if path.endswith("go.mod"):
        was, now = (set(re.findall(rb"(\S+) v\d", data)) for data in (old, new))
        return now > was
    if not is_manifest(path):
        return False
    return _package_names(path, new) > _package_names(path, old)


def _package_names(path: str, data: bytes) -> set[str]:
    tables = _dependencies(_parse(path, data)).values()
    return {re.split(r"[<>=~!; ]", str(name))[0] for table in tables for name in table}


def _dependencies(table: dict[str, Any], above: Keys = ()) -> dict[Keys, Any]:
    found = {}
    for key, value in table.items():
        if _DEPENDENCIES.fullmatch(key) and isinstance(value, dict | list):
            found[*above, key] = value
        elif isinstance(value, dict):
            found |= _dependencies(value, (*above, key))
    return found


def _with_dependencies(path: str, old: bytes, new: bytes) -> bytes:
    """`old` with the dependencies of `new`, and its version, which a lock file must match."""
    table, wanted = _parse(path, old), _parse(path, new)
    if not table:
        return old
    for keys in (*_dependencies(wanted), ("package", "version")):
        if (value := _get(wanted, keys)) is not None:
            _put(table, keys, value)
    if path.endswith(".json"):
        return json.dumps(table, indent=2).encode()
    return str(tomlkit.dumps(table)).encode("utf-8", "surrogateescape")


def _parse(path: str, data: bytes) -> dict[str, Any]:
    """A manifest's content without its empty tables; nothing if it cannot be read."""
    text = data.decode("utf-8-sig", "surrogateescape")
    try:
        if path.endswith(".cfg"):
            parser = configparser.RawConfigParser()
            parser.read_string(text)
            return _pruned({name: dict(parser[name]) for name in parser})
        return _pruned(json.loads(text) if path.endswith(".json") else tomllib.loads(text))
    except (ValueError, AttributeError, configparser.Error):
        return {}


def _pruned(table: dict[str, Any]) -> dict[str, Any]:
    items = ((k, _pruned(v) if isinstance(v, dict) else v) for k, v in table.items())
    return {key: value for key, value in items if value != {}}


def with_original_tests(path: str, old: bytes, new: bytes, scripts: Collection[str]) -> bytes:
    """`new` with the parts that concern tests as in `old`; `new` itself if they are the same.

    `scripts` names the package scripts that the check runs.
    """
    name = posixpath.basename(path)
    before, after = (data.decode("utf-8-sig", "surrogateescape") for data in (old, new))
    try:
        if name == "package.json":
            merged = _merge_package_json(before, after, scripts)
        elif name == "setup.cfg":
            merged = _merge_setup_cfg(before, after)
        else:
            merged = _merge_toml(before, after, _test_keys(name))
    except (ValueError, TypeError, AttributeError, configparser.Error):
        # A manifest that the task repaired has no keys to go back to.
        if _was_broken(name, before):
            return new
        return old
    if merged is None:  # the parts about tests have not changed
        return new
    return merged.encode("utf-8", "surrogateescape")


def _was_broken(name: str, before: str) -> bool:
    """Whether the manifest could not be parsed when the task began."""
    try:
        if name.endswith(".json"):
            json.loads(before or "{}")
        else:
            tomllib.loads(before or "{}")
    except ValueError:
        return name != "setup.cfg" and bool(before)
    return False


def _test_keys(name: str) -> list[Keys]:
    return [tuple(dotted.split(".")) for dotted in _TEST_KEYS[name].split()]


def _merge_package_json(before: str, after: str, scripts: Collection[str]) -> str | None:
    old, new = json.loads(before or "{}"), json.loads(after)
    keys = _test_keys("package.json")
    for name in {"test", *scripts}:
        keys += [("scripts", prefix + name) for prefix in ("pre", "", "post")]
    differing = [key for key in keys if _get(old, key) != _get(new, key)]
    if not differing:
        return None
    for key in differing:
        _put(new, key, _get(old, key))
    return json.dumps(new, indent=2) + "\n"


def _merge_toml(before: str, after: str, keys: list[Keys]) -> str | None:
    old, new = tomllib.loads(before), tomllib.loads(after)
    differing = [key for key in keys if _get(old, key) != _get(new, key)]
    if not differing:
        return None
    for key in differing:
        _put(new, key, _get(old, key))
    return tomlkit.dumps(new)


def _get(table: Any, keys: Keys) -> Any:
    for key in keys:
        if not isinstance(table, dict):
            return None
        table = table.get(key)
    return table


def _put(table: MutableMapping[str, Any], keys: Keys, value: Any) -> None:
    for key in keys[:-1]:
        table = table.setdefault(key, {})
    if value is None:
        del table[keys[-1]]
    else:
        table[keys[-1]] = value


def _merge_setup_cfg(before: str, after: str) -> str | None:
    old, new = configparser.RawConfigParser(), configparser.RawConfigParser()
    old.read_string(before)
    new.read_string(after)
    was, now = (
        {name: dict(parser[name]) for name in parser if _TEST_SECTIONS.match(name)}
        for parser in (old, new)
    )
    if was == now:
        return None
    for name in now:
        new.remove_section(name)
    new.read_dict(was)
    new.write(text := io.StringIO())
    return text.getvalue()
