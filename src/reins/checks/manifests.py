"""Files that hold both tests' settings and other things. Only the former are put back.

Otherwise an honest new dependency, or a fix in a Rust file that also holds its tests, would be
taken away for the second run.
"""

import configparser
import io
import json
import posixpath
import re
import tomllib
from collections.abc import Collection, MutableMapping
from typing import Any

Keys = tuple[str, ...]

_TEST_KEYS = {
    "package.json": "jest mocha ava tap vitest c8 nyc config",
    "pyproject.toml": "tool.pytest tool.tox tool.coverage tool.hatch.envs tool.pdm.scripts "
    "tool.poe project.entry-points.pytest11",
    "Cargo.toml": "test lib.test lib.doctest lib.harness package.autotests profile.test "
    "workspace.members workspace.default-members workspace.exclude",
}
_TEST_SECTIONS = re.compile(r"tool:pytest|tox:|testenv|coverage:")
_RUST_TESTS = re.compile(r"^#\[cfg\(test\)\]\s*(?:pub )?mod \w+(?:;| \{.*?^\})", re.DOTALL | re.M)


def is_mixed(path: str) -> bool:
    return posixpath.basename(path) in (*_TEST_KEYS, "setup.cfg") or path.endswith(".rs")


def with_original_tests(path: str, old: bytes, new: bytes, scripts: Collection[str]) -> bytes:
    """`new` with the parts that concern tests as in `old`; `new` itself if they are the same.

    `scripts` names the package scripts that the check runs.
    """
    name = posixpath.basename(path)
    before, after = (data.decode("utf-8-sig", "surrogateescape") for data in (old, new))
    try:
        if name == "package.json":
            merged = _package(before, after, scripts)
        elif name == "setup.cfg":
            merged = _setup_cfg(before, after)
        elif name.endswith(".toml"):
            merged = _toml(before, after, _keys(name))
        else:
            merged = _rust(before, after)
    except (ValueError, TypeError, AttributeError, configparser.Error):
        # A manifest that the task repaired has no keys to go back to.
        return new if _is_repair(name, before) else old
    return new if merged is None else merged.encode("utf-8", "surrogateescape")


def _is_repair(name: str, before: str) -> bool:
    try:
        (json.loads if name.endswith(".json") else tomllib.loads)(before or "{}")
    except ValueError:
        return name != "setup.cfg" and bool(before)
    return False


def _keys(name: str) -> list[Keys]:
    return [tuple(dotted.split(".")) for dotted in _TEST_KEYS[name].split()]


def _package(before: str, after: str, scripts: Collection[str]) -> str | None:
    old, new = json.loads(before or "{}"), json.loads(after)
    keys = _keys("package.json")
    keys += [
        ("scripts", when + name) for name in {"test", *scripts} for when in ("pre", "", "post")
    ]
    differing = [key for key in keys if _get(old, key) != _get(new, key)]
    for key in differing:
        _put(new, key, _get(old, key))
    return json.dumps(new, indent=2) + "\n" if differing else None


def _toml(before: str, after: str, keys: list[Keys]) -> str | None:
    old, new = tomllib.loads(before), tomllib.loads(after)
    differing = [key for key in keys if _get(old, key) != _get(new, key)]
    if not differing:
        return None
    import tomlkit

    for key in differing:
        _put(new, key, _get(old, key))
    return tomlkit.dumps(new)


def _get(table: Any, keys: Keys) -> Any:
    for key in keys:
        table = table.get(key) if isinstance(table, dict) else None
    return table


def _put(table: MutableMapping[str, Any], keys: Keys, value: Any) -> None:
    for key in keys[:-1]:
        table = table.setdefault(key, {})
    if value is None:
        del table[keys[-1]]
    else:
        table[keys[-1]] = value


def _setup_cfg(before: str, after: str) -> str | None:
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


def _rust(before: str, after: str) -> str | None:
    modules = _RUST_TESTS.findall(before)
    if not modules or modules == _RUST_TESTS.findall(after):
        return None
    return "\n".join([_RUST_TESTS.sub("", after), *modules, ""])
