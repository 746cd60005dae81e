"""Reads what one of Claude Code's settings files says, and finds what Reins cannot use in it."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from reins.core.errors import UsageError
from reins.core.messages import Json
from reins.core.policy.rules import wildcard
from reins.settings import claude_code
from reins.settings.schema import validate

# Claude Code's names for keys of ours.
_OUR_KEYS = {
    "hooks": "hooks",
    "disableAllHooks": "no_hooks",
    "permissions.allow": "allow",
    "permissions.ask": "ask",
    "permissions.deny": "deny",
    "permissions.defaultMode": "permission_mode",
    "permissions.additionalDirectories": "add_dir",
}
_MODES = {"default": "manual", "auto": "sandbox"}  # `sandbox` is our way of working unattended
_EFFECTS = ("deny", "ask", "allow")
_SECTIONS = (
    "permissions",
    "statusLine",
    "sandbox",
    "sandbox.filesystem",
    "sandbox.network",
    "sandbox.credentials",
)

_Text = Annotated[str, Meta(pattern=r"^[^\x00]*\Z")]
_Name = Annotated[str, Meta(pattern=r"^[^\x00=]+\Z")]


class _File(Struct):
    path: _Text


class _Variable(Struct):
    name: str


class ServerPattern(Struct, frozen=True, rename="camel", forbid_unknown_fields=True):
    """An entry of `allowedMcpServers` or `deniedMcpServers`."""

    server_name: str | None = None
    server_command: list[str] | None = None
    server_url: str | None = None


# The types of the keys that we have no name for.
_TYPES: dict[str, Any] = {
    "env": dict[_Name, _Text | bool | int | float],
    "model": _Text,
    "apiKeyHelper": _Text,
    "statusLine.type": Literal["command"],
    "statusLine.command": _Text,
    "statusLine.padding": Annotated[int, Meta(ge=0, le=100)],
    "permissions.disableBypassPermissionsMode": Literal["disable"] | bool,
    "sandbox.enabled": bool,
    "sandbox.failIfUnavailable": bool,
    "sandbox.allowUnsandboxedCommands": bool,
    "sandbox.autoAllowBashIfSandboxed": bool,
    "sandbox.filesystem.denyRead": list[_Text],
    "sandbox.filesystem.denyWrite": list[_Text],
    "sandbox.credentials.files": list[_File],
    "sandbox.credentials.envVars": list[_Variable],
    "sandbox.network.allowedDomains": list[_Text],
    "sandbox.network.deniedDomains": list[_Text],
    "sandbox.network.strictAllowlist": bool,
    "sandbox.network.allowManagedDomainsOnly": bool,
    "enabledPlugins": dict[_Text, bool | list[str]],  # a list names versions
    "pluginConfigs": Json,
    "strictKnownMarketplaces": list[Any],
    "blockedMarketplaces": list[Any],
    "disabledMcpjsonServers": list[str],
    "allowedMcpServers": list[ServerPattern],
    "deniedMcpServers": list[ServerPattern],
    "allowManagedHooksOnly": bool,
    "allowManagedPermissionRulesOnly": bool,
    "allowManagedMcpServersOnly": bool,
}


def translate(table: Json, name: str, managed: bool, warnings: list[str]) -> tuple[Json, Json]:
    """Return the values that have a key of ours, and the others under Claude Code's dotted names.

    What takes no effect is added to `warnings`. If it may be a restriction, that is a `UsageError`.
    """
    _require_known_spelling(table, name)
    given = {key: value for key, value in _flatten(table) if value is not None}
    if misplaced := given.keys() & set(_EFFECTS):
        warnings.append(f"{name}: `{min(misplaced)}` is ignored. Put it inside `permissions`.")
        if not managed:
            del given[min(misplaced)]
    if isinstance(mode := given.get("permissions.defaultMode"), str):
        given["permissions.defaultMode"] = _MODES.get(mode, mode)
    unused = claude_code.unused("setting", given)
    if managed:
        unused = claude_code.unused("managed setting", unused)
    values, others = {}, {}
    for key, value in given.items():
        binds = managed or (key.startswith("sandbox.") and given.get("sandbox.enabled") is True)
        if key in unused:
            if binds and value is not False and _may_restrict(key):
                raise cannot_honour(name, key, "Reins does not have this setting")
        elif key in _OUR_KEYS:
            values[_OUR_KEYS[key]] = validate(_OUR_KEYS[key], value, name, key)
        elif key in _TYPES:
            try:
                others[key] = msgspec.convert(value, _TYPES[key])
            except msgspec.ValidationError as error:
                if binds:
                    raise cannot_honour(name, key, str(error)) from None
                warnings.append(f"{name}: `{key}` is ignored. {error}.")
    warnings += claude_code.notice(name, "setting", unused)
    return values, others


def cannot_honour(file: str, key: str, why: str) -> UsageError:
    """The error for a restriction that would not hold."""
    return UsageError(
        f"{file}: `{key}` cannot be honoured. {why}. Reins does not start without a restriction "
        "that was asked for: change the file, or ask whoever keeps it."
    )


def _may_restrict(key: str) -> bool:
    return not any(wildcard(pattern, key) for pattern in claude_code.NO_RESTRICTION)


def _flatten(table: Json, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in table.items():
        if prefix + key in _SECTIONS and isinstance(value, dict):
            yield from _flatten(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def _require_known_spelling(table: Json, name: str) -> None:
    permissions = table.get("permissions") or {}
    if not isinstance(permissions, dict):
        raise UsageError(f'{name}: `permissions` must be an object, such as {{"deny": []}}.')
    for given, known in ((table, ("permissions", "hooks")), (permissions, _EFFECTS)):
        for key in given:
            if key not in known and (meant := key.strip().lower()) in known:
                raise UsageError(f"{name}: `{key}` would be ignored. Write `{meant}`.")
