"""The restrictions in Claude Code's files that no flag and no later file lifts.

Paths and hosts that its sandbox denies become deny rules. The rest is a `Locks`.
"""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from reins.core.errors import UsageError
from reins.core.lazy import LazyModule
from reins.core.options import Options
from reins.core.policy.rules import Rule, literal_pattern, parse_rule
from reins.settings.files import Layer, rule_bases
from reins.workspace.environment import secret_names

if TYPE_CHECKING:
    from reins.core.policy import hosts
    from reins.settings import claude_files
else:
    claude_files = LazyModule("reins.settings.claude_files")
    hosts = LazyModule("reins.core.policy.hosts")

_PATHS = {
    "sandbox.filesystem.denyRead": "Read",
    "sandbox.credentials.files": "Read",
    "sandbox.filesystem.denyWrite": "Edit",
}
_ALLOWED_HOSTS = "sandbox.network.allowedDomains"
_DENIED_HOSTS = "sandbox.network.deniedDomains"
_MANAGED_HOSTS = "sandbox.network.allowManagedDomainsOnly"


class Lock(Struct, frozen=True):
    """Where a restriction was asked for."""

    file: str
    key: str

    def __str__(self) -> str:
        return f"`{self.key}` in {self.file}"


class Locks(Struct, frozen=True):
    """Each is None unless some file asks for it."""

    no_bypass: Lock | None = None
    keep_sandbox: Lock | None = None  # commands are confined in bypassPermissions too
    needs_sandbox: Lock | None = None  # without one, Reins does not start
    no_escape: Lock | None = None  # no command leaves the sandbox, even if the user would agree
    listed_hosts: Lock | None = None  # no command gets the whole network
    fixed_hosts: Lock | None = None  # nobody is asked about a host that is not listed
    managed_hosts: Lock | None = None  # only the managed settings allow hosts
    managed_rules: Lock | None = None  # only they have allow rules
    managed_hooks: Lock | None = None  # only they have hooks
    allowed_servers: "tuple[claude_files.ServerPattern, ...] | None" = None  # None: any
    denied_servers: "tuple[claude_files.ServerPattern, ...]" = ()

    def require_mode(self, mode: str | None) -> None:
        if self.no_bypass and mode == "bypassPermissions":
            raise UsageError(f"bypassPermissions is ruled out by {self.no_bypass}.")

    def require_flags(self, given: Options) -> None:
        """Raise `UsageError` for a flag that asks for what is ruled out."""
        self.require_mode(given.permission_mode)
        for flag, is_given, lock in (
            ("--allow-network", given.allow_network, self.listed_hosts),
            ("--allow-host", given.allow_host, self.managed_hosts),
            ("--allow", given.allow, self.managed_rules),
        ):
            if is_given and lock:
                raise UsageError(f"{flag} is ruled out by {lock}.")


def find_locks(layers: list[Layer]) -> Locks:
    """The restrictions of all these files. No file lifts another's."""

    def lock(*keys: str, when: bool = True) -> Lock | None:
        for layer in reversed(layers):
            for key in keys:
                is_off = key.startswith("sandbox.") and layer.claude.get("sandbox.enabled") is False
                if key in layer.claude and bool(layer.claude[key]) == when and not is_off:
                    return Lock(layer.name, key)
        return None

    no_escape = lock("sandbox.allowUnsandboxedCommands", when=False)
    fixed = lock(_MANAGED_HOSTS, "sandbox.network.strictAllowlist")
    filtered = no_escape or fixed or lock(_DENIED_HOSTS)
    listing = [layer for layer in layers if "allowedMcpServers" in layer.claude]
    if lock("allowManagedMcpServersOnly"):
        listing = [layer for layer in listing if layer.managed]
    allowed = tuple(each for layer in listing for each in layer.claude["allowedMcpServers"])
    return Locks(
        no_bypass=lock("permissions.disableBypassPermissionsMode"),
        keep_sandbox=filtered or lock("sandbox.enabled"),
        needs_sandbox=filtered or lock("sandbox.failIfUnavailable", *_PATHS),
        no_escape=no_escape,
        listed_hosts=filtered,
        fixed_hosts=fixed,
        managed_hosts=lock(_MANAGED_HOSTS),
        managed_rules=lock("allowManagedPermissionRulesOnly"),
        managed_hooks=lock("allowManagedHooksOnly"),
        allowed_servers=allowed if listing else None,
        denied_servers=tuple(p for one in layers for p in one.claude.get("deniedMcpServers", ())),
    )


def applied(layer: Layer, locks: Locks, warnings: list[str]) -> Layer:
    """A file with its allowed domains as `allow_host`, and without what the locks rule out."""
    values, rules = dict(layer.values), layer.rules
    if _ALLOWED_HOSTS in layer.claude:
        values["allow_host"] = _allowed_hosts(layer, warnings)
    ruled_out: dict[str, Lock | None] = {}
    if values.get("permission_mode") == "bypassPermissions":
        ruled_out["permission_mode"] = locks.no_bypass
    if not layer.managed:
        ruled_out |= {"allow_network": locks.listed_hosts, "allow_host": locks.managed_hosts}
        ruled_out["hooks"] = locks.managed_hooks
        if lock := locks.managed_rules or locks.managed_hosts:
            rules = [
                rule
                for rule in rules
                if rule.effect != "allow" or not (locks.managed_rules or rule.tool == "Host")
            ]
            if rules != layer.rules:
                warnings.append(f"{layer.name}: allow rules are ruled out by {lock}.")
    for key, lock in ruled_out.items():
        if lock and values.pop(key, None):
            warnings.append(f"{layer.name}: its {key} setting is ruled out by {lock}.")
    return replace(layer, values=values, rules=rules)


def _allowed_hosts(layer: Layer, warnings: list[str]) -> list[str]:
    """As in Claude Code, the hosts that the file lets WebFetch reach join its allowed domains."""
    allowed = []
    for host in layer.claude[_ALLOWED_HOSTS]:
        if hosts.parse_host(host):
            allowed.append(host)
        else:
            warnings.append(f"{layer.name}: the domain `{host}` is ignored. {hosts.HOW_TO_WRITE}")
    fetched = (r.specifier for r in layer.rules if (r.effect, r.tool) == ("allow", "WebFetch"))
    return [*allowed, *filter(hosts.parse_host, fetched)]


def sandbox_rules(layer: Layer, root: Path, pass_env: tuple[str, ...]) -> Iterator[Rule]:
    """What a file's `sandbox` denies, as deny rules. Raises `UsageError` if that cannot hold."""
    for key, tool in _PATHS.items():
        for entry in layer.claude.get(key, ()):
            path = getattr(entry, "path", entry)
            rule = _deny(layer, key, f"{tool}({_pattern(path, layer)})", root)
            if tool == "Read" and rule.matches_path(str(root)):
                raise claude_files.cannot_honour(
                    layer.name, key, f"`{path}` holds the whole workspace"
                )
            yield rule
    for host in layer.claude.get(_DENIED_HOSTS, ()):
        yield _deny(layer, _DENIED_HOSTS, f"Host({host})", root)
    env = {**os.environ, **layer.claude.get("env", {})}
    for variable in layer.claude.get(key := "sandbox.credentials.envVars", ()):
        name = variable.name
        if name in env and not secret_names({name: str(env[name])}, pass_env):
            raise claude_files.cannot_honour(
                layer.name, key, f"Commands would get {name}, unless you unset it"
            )


def _pattern(path: str, layer: Layer) -> str:
    """A path of the sandbox's, where `/x` is absolute and `x` is one place, as a rule's pattern."""
    if path == "~" or path.startswith("~/"):
        return path
    if not path.startswith("/"):
        path = f"{literal_pattern(str(layer.folder or layer.path.parent))}/{path}"
    return "//" + os.path.normpath(path).lstrip("/")


def _deny(layer: Layer, key: str, text: str, root: Path) -> Rule:
    try:
        return parse_rule("deny", text, layer.name, rule_bases(root))
    except UsageError:
        raise claude_files.cannot_honour(layer.name, key, f"It would be the rule {text}") from None
