"""A command's variables: the user's, without secrets, and set for running unattended."""

import os
import re
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from reins.core.lazy import lazy_pattern
from reins.workspace.worktree import worktree_at

STARTUP = Path(__file__).resolve().with_name("startup")  # read by bash and Python as they start

_SECRET_NAME = lazy_pattern(
    r"(^|_)(KEYS?|PASS|PAT|AUTH|AUTHORIZATION|CREDS|COOKIES?|DSN|JWT|BEARER|WEBHOOK)(_|$)"
    r"|(TOKEN|APIKEY|ACCESSKEY|PRIVATEKEY|_PWD|_HEADERS)(_|$)"
    r"|SECRET|PASSWORD|PASSWD|PASSPHRASE|CREDENTIAL|CONNECTION_?STRING|^(BW|OP)_SESSION"
    r"|^IDENTITY_HEADER$",
    re.IGNORECASE,
)
_SECRET_VALUE = lazy_pattern(
    r"://[^/\s:@]*:[^/\s@]+@|PRIVATE KEY-----|^(sk-|gh[pousr]_|github_pat_|glpat-|xox.-)[\w-]{16}"
)
# These name a registry. To drop one with its password would send a tool to the public registry.
_REGISTRY = r"(?i)(PIP|UV|NPM_CONFIG|YARN|BUN|CARGO)_.*(INDEX|REGISTRY|LINKS).*|GOPROXY"
# A proxy, or one of Bun's registries, may be given with no scheme: `user:password@host`.
_BARE_LOGIN = r"""(^|[\s"'=])[^\s/:@"'=]+:[^\s/"']+@(?=\w)"""
_NO_SECRET = lazy_pattern(r"SSH_AUTH_SOCK|GIT_CONFIG_KEY_\d+|PWD|OLDPWD")

# TERM stays as it is: under `dumb` some libraries, such as readline in Node, act otherwise.
_UNATTENDED = {
    "PAGER": "cat",
    "GIT_PAGER": "cat",
    "MANPAGER": "cat",
    # An editor that fails: one that succeeded would accept a message that nobody wrote.
    "EDITOR": "false",
    "VISUAL": "false",
    "GIT_EDITOR": "true",  # git has a default for a merge or a rebase, and refuses an empty one
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_OPTIONAL_LOCKS": "0",
    "DEBIAN_FRONTEND": "noninteractive",
    "PYTHONUNBUFFERED": "1",
    "PYTHONDONTWRITEBYTECODE": "1",  # see startup/sitecustomize.py
    "BASH_ENV": str(STARTUP / "prelude.bash"),
}
# These would force colour codes on a pipe, or make bash skip or misread the prelude.
_DROPPED = {"FORCE_COLOR", "CLICOLOR_FORCE", "POSIXLY_CORRECT", "SHELLOPTS", "CDPATH", "OLDPWD"}


def looks_secret(name: str, value: str) -> bool:
    """Whether a variable's name or value suggests that it holds a credential."""
    if _NO_SECRET.fullmatch(name):
        return False
    if name.upper().endswith("PROXY") and re.search(_BARE_LOGIN, value):
        return True
    return bool(_SECRET_NAME.search(name) or _SECRET_VALUE.search(value))


def without_logins(text: str) -> str:
    """Take the user's name and password, or a token in their place, out of each web address."""
    # A password may hold a slash. A port does not start one, as in `host:8/@scope`.
    login = r"[^\s/]*@|[^\s/:\[]*:(?!\d+/)[^\s,|]*@"
    text = re.sub(rf"(?i)((?:https?|socks\w*)://)(?:{login})", r"\1", text)
    text = re.sub(_BARE_LOGIN, r"\1", text)
    return re.sub(r"(?i)(https?://[^\s?]*)\?[^\s\"']*(token|key|auth|sig)[^\s\"']*", r"\1", text)


def secret_names(given: Mapping[str, str], pass_env: Sequence[str]) -> list[str]:
    """Return the names of the secret variables, except those that match a `pass_env` glob."""
    return sorted(
        name
        for name, value in given.items()
        if looks_secret(name, value) and not _is_passed(name, pass_env)
    )


def _is_passed(name: str, pass_env: Sequence[str]) -> bool:
    return any(fnmatchcase(name, kept) for kept in pass_env)


def command_environment(given: Mapping[str, str], pass_env: Sequence[str] = ()) -> dict[str, str]:
    """Return the environment for commands: `given`, without secrets, and set never to prompt."""
    given = dict(given) | {
        name: without_logins(value)
        for name, value in given.items()
        if "://" in value and re.fullmatch(_REGISTRY, name) and not _is_passed(name, pass_env)
    }
    dropped = {*_DROPPED, *secret_names(given, pass_env)}
    env = {name: value for name, value in given.items() if name not in dropped}
    if given.get("PYTHONDONTWRITEBYTECODE") and "REINS_COPY" in given:
        env["REINS_NO_BYTECODE"] = "1"
    if not given.get("PYTHONDONTWRITEBYTECODE") or "REINS_COPY" in given:
        env["PYTHONPATH"] = os.pathsep.join(filter(None, [str(STARTUP), env.get("PYTHONPATH")]))
    return env | _UNATTENDED


def for_workspace(
    root: Path, pass_env: Sequence[str] = (), added: Mapping[str, str] = {}
) -> dict[str, str]:
    """The same from Reins's own variables. In a worktree, an editable install loads that."""
    given = {**os.environ, **added}
    if worktree := worktree_at(root):
        given["REINS_COPY"] = f"{worktree.main}\n{worktree.top}"  # see startup/sitecustomize.py
    return command_environment(given, pass_env)
