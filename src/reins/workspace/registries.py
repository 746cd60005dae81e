"""The hosts that the word `registries` stands for: those that the user's package tools would use.

A project's own files do not count. The model can write those, and would open any host with them.
"""

import os
import re
import shutil
from collections.abc import Iterator, Mapping
from typing import Any

from reins.core.policy.hosts import Host, parse_host
from reins.workspace.tool_files import Tool, user_files
from reins.workspace.tool_settings import parse, read_text

SYSTEM = "/"  # the folder that holds `etc`

_PYPI = "https://pypi.org"
_NPM = "https://registry.npmjs.org"
_YARN = "https://registry.yarnpkg.com"
_CRATES = "https://index.crates.io"
_GO = "https://proxy.golang.org"
# The public registries serve their files, or checksums, from other hosts.
_COMPANIONS = {
    "pypi.org": "https://files.pythonhosted.org",
    "registry.npmjs.org": _YARN,
    "index.crates.io": "https://static.crates.io",
    "proxy.golang.org": "https://sum.golang.org",
}

Settings = dict[str, Any]


def registry_hosts(env: Mapping[str, str]) -> list[Host]:
    """Each tool's registries, with their ports. A public one counts unless it is replaced."""
    merged: dict[str, Settings] = {}
    for path, tool in (_system_files(env) | user_files(env)).items():
        merged.setdefault(tool, {}).update(_flatten(parse(tool, read_text(path))))
    upper = {name.upper(): value for name, value in env.items()}
    finders = {"npm": _npm, "pip": _pip, "uv": _uv, "cargo": _cargo}
    urls = [url for tool, find in finders.items() for url in find(merged.get(tool, {}), upper)]
    urls += _matching(merged.get("yarn", {}), r".*npmRegistryServer")
    urls += _matching(merged.get("yarn1", {}), r"(@.*:)?registry")
    urls += _matching(upper, "YARN_(NPM_)?REGISTRY(_SERVER)?")
    urls += _matching(merged.get("bun", {}), r"install\.(registry|scopes\..*)(\.url)?")
    urls.append(upper.get("GOPROXY") or merged.get("go", {}).get("GOPROXY") or _GO)
    hosts = _hosts_in(urls)
    return list(dict.fromkeys(hosts + _hosts_in([_COMPANIONS.get(h.name, "") for h in hosts])))


def _npm(settings: Settings, env: Mapping[str, str]) -> list[str]:
    main = env.get("NPM_CONFIG_REGISTRY") or settings.get("registry") or _NPM
    return [main, *_matching(settings, r"@.*:registry")]


def _pip(settings: Settings, env: Mapping[str, str]) -> list[str]:
    main = _matching(env, "PIP_INDEX_URL") or _matching(settings, r"\w+\.index[-_]url") or [_PYPI]
    more = _matching(settings, r"\w+\.(extra[-_]index[-_]url|find[-_]links)")
    return [*main, *more, *_matching(env, "PIP_(EXTRA_INDEX_URL|FIND_LINKS)")]


def _uv(settings: Settings, env: Mapping[str, str]) -> list[str]:
    urls = _matching(settings, r"(pip\.)?((extra-)?index-url|find-links).*|index\.\d+\.url")
    urls += _matching(env, "UV_(INDEX|DEFAULT_INDEX|(EXTRA_)?INDEX_URL|FIND_LINKS)")
    is_replaced = (
        _matching(env, "UV_(DEFAULT_INDEX|INDEX_URL)")
        or _matching(settings, r"(pip\.)?index-url")
        or "True" in _matching(settings, r"index\.\d+\.default")
    )
    if is_replaced or not shutil.which("uv", path=env.get("PATH")):
        return urls
    return [*urls, _PYPI]


def _cargo(settings: Settings, env: Mapping[str, str]) -> list[str]:
    urls = _matching(settings, r"source\..*\.registry|registries\..*\.index")
    urls += _matching(env, r"CARGO_REGISTRIES_\w+_INDEX")
    if "source.crates-io.replace-with" in settings:
        return urls
    return [*urls, _CRATES]


def _system_files(env: Mapping[str, str]) -> dict[str, Tool]:
    files: dict[str, Tool] = {
        "etc/npmrc": "npm",
        "etc/xdg/pip/pip.conf": "pip",
        "etc/pip.conf": "pip",
        "etc/uv/uv.toml": "uv",
    }
    if node := shutil.which("node", path=env.get("PATH")):
        prefix = os.path.dirname(os.path.dirname(os.path.realpath(node)))
        files[f"{prefix}/etc/npmrc".lstrip("/")] = "npm"
    return {os.path.join(SYSTEM, name): tool for name, tool in files.items()}


def _flatten(value: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Nested tables and lists as dotted names with values."""
    if isinstance(value, dict | list):
        for name, each in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _flatten(each, f"{prefix}{name}.")
    else:
        yield prefix.removesuffix("."), value


def _matching(settings: Mapping[str, Any], pattern: str) -> list[str]:
    return [str(value) for name, value in settings.items() if value and re.fullmatch(pattern, name)]


def _hosts_in(texts: list[str]) -> list[Host]:
    hosts = []
    for scheme, place in re.findall(r"(https?)://(?:[^\s/]*@)?([\w.:\[\]-]+)", " ".join(texts)):
        if host := parse_host(place):
            hosts.append(Host(host.name, host.port or (443 if scheme == "https" else 80)))
    return hosts
