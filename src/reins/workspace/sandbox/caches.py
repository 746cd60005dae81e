"""Package caches. Commands may write to them, but what they write stays with the session.

Where the system allows it, each cache gets a copy-on-write layer, so that an offline install
finds what the user has fetched. Otherwise the tool is pointed at an empty folder.
"""

import os
from collections.abc import Mapping, Sequence

from reins.core.policy.rules import under

# variable -> (its default, whether an empty one will do when the user's cannot be layered).
# The others hold things that are needed to run, such as sources, browsers and environments.
_CACHES = {
    "XDG_CACHE_HOME": ("~/.cache", False),
    "UV_CACHE_DIR": ("$CACHE/uv", True),
    "PIP_CACHE_DIR": ("$CACHE/pip", True),
    "GOCACHE": ("$CACHE/go-build", True),
    "GOMODCACHE": ("$GOPATH/pkg/mod", False),
    "npm_config_cache": ("~/.npm", True),
    "CARGO_HOME": ("~/.cargo", False),
    "GRADLE_USER_HOME": ("~/.gradle", False),
    "BUN_INSTALL_CACHE_DIR": ("~/.bun/install/cache", True),
}
_WITHOUT_A_VARIABLE = ("~/.m2", "~/.yarn/berry", "~/.local/share/pnpm/store", "~/go/pkg/sumdb")


def _expand(default: str, env: Mapping[str, str]) -> str:
    go = env.get("GOPATH", "").partition(os.pathsep)[0] or "~/go"
    path = default.replace("$CACHE", env.get("XDG_CACHE_HOME") or "~/.cache").replace("$GOPATH", go)
    return os.path.realpath(os.path.expanduser(path))


def _folder(variable: str, env: Mapping[str, str]) -> str:
    return _expand(env.get(variable) or env.get(variable.upper()) or _CACHES[variable][0], env)


def existing_folders(env: Mapping[str, str]) -> list[str]:
    """The user's caches, none of them inside another."""
    folders = {_folder(variable, env) for variable in _CACHES}
    folders |= {_expand(default, env) for default in _WITHOUT_A_VARIABLE}
    found: list[str] = []
    for folder in sorted(filter(os.path.isdir, folders)):
        if not under(folder, found):
            found.append(folder)
    return found


def redirect_variables(
    env: Mapping[str, str], writable: Sequence[str], temp: str
) -> dict[str, str]:
    """Return variables that point tools at `temp`, for caches outside the `writable` folders."""
    changes = {}
    for variable, (_, dispensable) in _CACHES.items():
        folder = _folder(variable, env)
        if not under(folder, writable) and (dispensable or not os.path.isdir(folder)):
            changes[variable] = f"{temp}/.caches/{variable.lower()}"
            if variable.upper() in env:
                changes[variable.upper()] = changes[variable]
    return changes
