"""Reads a package tool's settings file, and writes it again without its secrets.

Only what is understood is written again. Comments are not, since an old token often stays in one.
"""

import configparser
import json
import os
import re
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from reins.workspace.environment import looks_secret, without_logins
from reins.workspace.tool_files import Tool

_LOGIN_NAMES = ("username", "otp", "servers", "properties")  # the last two are Maven's
# A name, alone or with a value. Outside quotes, `;` and `#` start a comment.
_NPM_LINE = r"""(?m)^[ \t]*([^\s#;=]+)[ \t]*(?:(=)[ \t]*(".*?"|'.*?'|.*?))?[ \t\r]*(?:[;#].*)?$"""


def read_text(path: str) -> str:
    """The text of a file, or nothing if it is not an ordinary file that can be read."""
    try:
        return Path(path).read_text("utf-8-sig", "replace") if os.path.isfile(path) else ""
    except OSError:
        return ""


def parse(tool: Tool, text: str) -> dict[str, Any]:
    """A file's settings as nested tables. A file that cannot be parsed has none."""
    try:
        match tool:
            case "npm":
                return _parse_npm(text)
            case "go":
                return dict(re.findall(r"(?m)^(\w+)=(.*?)\s*$", text))
            case "yarn1":
                pairs = re.findall(r'(?m)^"?([^\s"#]+)"?[ \t]+("[^"\n]*"|[^\s#]+)', text)
                return dict(pairs)
            case "pip":
                parser = configparser.RawConfigParser(strict=False, inline_comment_prefixes="#")
                parser.read_string(text)
                return {name: dict(parser[name]) for name in parser.sections()}
            case "yarn":
                return _parse_yaml(text)
            case _:
                return tomllib.loads(text)
    except (ValueError, configparser.Error):
        return {}


def redacted(tool: Tool, text: str, env: Mapping[str, str]) -> str:
    """The file as commands get it. A token may stay as `${NAME}`, if `env` has that variable."""
    if tool == "maven":
        return _redacted_xml(text)
    settings = _without_secrets(parse(tool, text), env)
    match tool:
        case "npm" | "go":
            lines = []
            for name, value in settings.items():
                lines += [f"{name}={each}" for each in (value if name.endswith("[]") else [value])]
        case "yarn1":
            lines = [f'"{name}" {value}' for name, value in settings.items()]
        case "pip":
            lines = []
            for section, table in settings.items():
                lines.append(f"[{section}]")
                lines += [
                    f"{name} = {text}".replace("\n", "\n    ") for name, text in table.items()
                ]
        case "yarn":  # JSON is YAML too
            lines = [
                f"{name}: {json.dumps(value, default=str)}" for name, value in settings.items()
            ]
        case _:
            lines = list(_toml_pairs(settings))
    return "".join(f"{line}\n" for line in lines)


def may_hold_secret(text: str) -> bool:
    words = re.findall(r"[\w-]+", text)
    return without_logins(text) != text or any(_is_secret(word, word) for word in words)


def _without_secrets(value: Any, env: Mapping[str, str]) -> Any:
    match value:
        case str():
            return without_logins(value)
        case list():
            kept = (_without_secrets(each, env) for each in value)
            return [each for each in kept if not _is_secret("", each)]
        case dict():
            table = {name: _without_secrets(each, env) for name, each in value.items()}
            return {
                name: each
                for name, each in table.items()
                if _names_variable(each, env) or not _is_secret(str(name), each)
            }
    return value


def _is_secret(name: str, value: object) -> bool:
    """Judge a setting as a variable is judged. A table's name, such as a registry's, is free."""
    if isinstance(value, dict) and "value" not in value:  # Cargo's `[env]` has such values
        name = ""
    own = name.rpartition(":")[2]  # npm puts the registry first
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|\W", "_", own)
    text = value if isinstance(value, str) else ""
    return own.lower() in _LOGIN_NAMES or looks_secret(words, text)


def _names_variable(value: object, env: Mapping[str, str]) -> bool:
    found = re.fullmatch(r"\"?\$\{?(\w+)\}?\"?", str(value))
    return bool(found and found[1] in env)


def _toml_pairs(table: dict[str, Any]) -> Iterator[str]:
    return (f"{_toml(name)} = {_toml(value)}" for name, value in table.items())


def _toml(value: Any) -> str:
    match value:
        case dict():
            return f"{{ {', '.join(_toml_pairs(value))} }}"
        case list():
            return f"[{', '.join(map(_toml, value))}]"
    return json.dumps(value, ensure_ascii=False, default=lambda date: date.isoformat())


def _parse_npm(text: str) -> dict[str, Any]:
    settings: dict[str, Any] = {}
    for name, equals, value in re.findall(_NPM_LINE, text):
        if name.endswith("[]"):
            settings.setdefault(name, []).append(value)
        else:
            settings[name] = value if equals else "true"
    return settings


def _parse_yaml(text: str) -> dict[str, Any]:
    import yaml

    try:
        found = yaml.safe_load(text)
    except yaml.YAMLError:
        return {}
    return found if isinstance(found, dict) else {}


def _redacted_xml(text: str) -> str:
    from xml.etree import ElementTree

    try:
        root = ElementTree.fromstring(text)
    except ElementTree.ParseError:
        return "<settings/>\n"
    for element in list(root.iter()):
        element.tag, element.attrib = element.tag.rpartition("}")[2], {}
        element.text = without_logins(element.text or "")
    for element in root.iter():
        element[:] = [child for child in element if not _is_secret(child.tag, child.text)]
    return ElementTree.tostring(root, "unicode") + "\n"
