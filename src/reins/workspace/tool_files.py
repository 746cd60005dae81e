"""Where package tools keep the user's settings. Such a file names a registry, and often a token."""

import os
from collections.abc import Mapping
from typing import Literal

Tool = Literal["npm", "yarn", "yarn1", "bun", "pip", "uv", "cargo", "go", "maven"]

# Each tool's files, the weakest first.
_FILES: dict[Tool, str] = {
    "npm": "$CONFIG/pnpm/rc $HOME/.npmrc $npm_config_userconfig $NPM_CONFIG_USERCONFIG",
    "yarn": "$HOME/.yarnrc.yml",
    "yarn1": "$HOME/.yarnrc",
    "bun": "$HOME/.bunfig.toml $CONFIG/.bunfig.toml",
    "pip": "$HOME/.pip/pip.conf $MAC/pip/pip.conf $CONFIG/pip/pip.conf $PIP_CONFIG_FILE",
    "uv": "$CONFIG/uv/uv.toml $UV_CONFIG_FILE",
    "cargo": "$CARGO_HOME/config $CARGO_HOME/config.toml",
    "go": "$MAC/go/env $CONFIG/go/env $GOENV",
    "maven": "$HOME/.m2/settings.xml",
}


def user_files(env: Mapping[str, str]) -> dict[str, Tool]:
    """The paths at which the tools look, each with its tool. The files need not exist."""
    home = env.get("HOME") or os.path.expanduser("~")
    folders = {
        "HOME": home,
        "CONFIG": env.get("XDG_CONFIG_HOME") or f"{home}/.config",
        "CARGO_HOME": env.get("CARGO_HOME") or f"{home}/.cargo",
        "MAC": f"{home}/Library/Application Support",
    }
    found: dict[str, Tool] = {}
    for tool, names in _FILES.items():
        for name in names.split():
            variable, slash, rest = name[1:].partition("/")
            start = folders.get(variable) or env.get(variable, "")
            if start.startswith("/") and start != os.devnull:
                found[os.path.normpath(start + slash + rest)] = tool
    return found
