"""Turns the rights in force into the limits that the sandbox puts on one command."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from reins.core.actions import Access
from reins.core.policy.facts import Facts
from reins.core.policy.paths import names, protected_ancestor
from reins.core.policy.rules import inside, under
from reins.permissions.rights import Rights
from reins.workspace.confinement import Confinement

# Inside a repository's folder: these make git run something, or look for its settings elsewhere.
_GIT_CONTROLS = ("hooks", "config", "config.worktree", "commondir", "gitdir")


def confine(
    rights: Rights, facts: Facts, access: Access | None, network: bool
) -> Confinement | None:
    """Work out what a command may write, read and connect to. None if it needs no sandbox."""
    places = facts.places
    denied = rights.unreadable.paths()
    unwritable = rights.unwritable.paths()
    if not facts.confined or access == "full":
        if not (denied or unwritable):
            return None
        return Confinement(("/",), unwritable, denied, network=True)  # deny rules always count

    allowing = [rule for rule in facts.rules if rule.effect == "allow" and rule.areas]
    # The paths that allow rules give without a wildcard.
    allowed = [(rule, area.base) for rule in allowing for area in rule.areas if not area.glob]
    stores = [store for store in places.credentials if os.access(store, os.F_OK)]
    secret = [
        store
        for store in dict.fromkeys(map(os.path.realpath, (*stores, places.state)))
        if store not in places.writable
    ]
    opened = [  # credentials that an allow rule names
        path
        for rule, path in allowed
        if os.path.exists(path) and any(names(rule, store) for store in stores)
    ]
    within = [folder for folder in places.writable if under(folder, secret)]
    visible = [p for p in (places.session, *within, *opened) if p and not under(p, denied)]
    hidden = (*(path for path in secret if path not in opened), *denied)
    redacted = tuple(
        (path, tool)
        for path, tool in rights.tool_files.items()
        if path in hidden and not under(path, denied)
    )
    if facts.frozen:
        # Named as visible, since the sandbox's private temp folder may lie over the workspace.
        shown = tuple(dict.fromkeys([*visible, *places.writable]))
        return Confinement(hidden=hidden, redacted=redacted, visible=shown)

    writable = list(places.writable)
    for rule, path in allowed:
        is_real_folder = os.path.isdir(path) and path == os.path.realpath(path)
        if rule.tool != "Edit" or not is_real_folder:
            continue
        if not (under(path, (*places.writable, *hidden)) or protected_ancestor(path, places)):
            writable.append(path)
    read_only = [*places.protected, *unwritable]
    if access == "git":
        folders = [str(folder) for folder in rights.git]
        read_only = [path for path in read_only if path not in folders]
        read_only += [path for folder in rights.git for path in _git_controls(folder)]
        writable += [folder for folder in folders if os.path.isdir(folder)]
    else:
        visible += [str(f) for f in rights.git if f.is_dir() and not under(str(f), writable)]
    network = network or access == "network"
    return Confinement(
        writable=tuple(dict.fromkeys(writable)),
        read_only=_outermost(path for path in read_only if under(path, writable)),
        hidden=hidden,
        redacted=redacted,
        visible=tuple(visible),
        network=network,
        gate=None if network else rights.gate,
    )


def _git_controls(folder: Path) -> Iterator[str]:
    """The files that control git in a repository, its worktrees and its submodules.

    A folder that is not yet a repository, as before `git init`, has none.
    """
    if os.path.isfile(folder / "HEAD"):
        yield from (os.path.realpath(folder / name) for name in _GIT_CONTROLS)
        nested = [*folder.glob("worktrees/*"), *folder.glob("modules/*")]
    else:
        nested = list(folder.glob("*"))  # a submodule's name may hold slashes
    for inner in nested:
        if inner.is_dir() and not inner.is_symlink():
            yield from _git_controls(inner)


def _outermost(paths: Iterable[str]) -> tuple[str, ...]:
    """Drop each path that lies inside another of them."""
    kept: list[str] = []
    for path in sorted(set(paths), key=lambda path: path.split("/")):
        if not (kept and inside(path, kept[-1])):
            kept.append(path)
    return tuple(kept)
