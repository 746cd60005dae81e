"""Restores only the parts about tests in a file that holds other things too.

If all of `package.json` or of a Rust file were put back for the run with the original tests, an
honest new dependency or a fix would be taken away with them.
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
    """Whether a file of this name can hold tests or their settings among other things."""
    return posixpath.basename(path) in (*_TEST_KEYS, "setup.cfg") or path.endswith(".rs")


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
        elif name.endswith(".toml"):
            merged = _merge_toml(before, after, _test_keys(name))
        else:
            merged = _merge_rust(before, after)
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
    import tomlkit  # slow to load, and rarely needed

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


def _merge_rust(before: str, after: str) -> str | None:
    modules = _RUST_TESTS.findall(before)
    if not modules or modules == _RUST_TESTS.findall(after):
        return None
    return "\n".join([_RUST_TESTS.sub("", after), *modules, ""])
