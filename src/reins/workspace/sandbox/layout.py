"""Turns a confinement into mounts: what a command finds at each path. The deepest mount wins."""

import os
import re
import stat
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Literal

from msgspec import Struct

from reins.core.policy.rules import under
from reins.workspace.confinement import Confinement
from reins.workspace.environment import STARTUP
from reins.workspace.launcher import PYTHON
from reins.workspace.sandbox.repository import work_tree
from reins.workspace.worktree import worktree_at


class Mount(Struct, frozen=True):
    """What a command finds at one path."""

    # write, read: the source. private: a stand-in that belongs to the session.
    # hide: nothing, as the confinement asks. cover: nothing, except what commands need.
    # rebuilt: an empty folder in memory, for other mounts to fill. link: a symbolic link.
    kind: Literal["write", "read", "private", "hide", "cover", "rebuilt", "link"]
    source: str = ""


Layout = dict[str, Mount]
TEMP_FOLDERS = ("/tmp", "/var/tmp")


def ancestors(path: str) -> Iterator[str]:
    """The path itself, then each folder above it."""
    yield path
    while path != (path := os.path.dirname(path)):
        yield path


def governing_mount(layout: Layout, path: str) -> tuple[str, Mount]:
    """Return the deepest mount at or above a path, and where it is mounted."""
    return next((above, layout[above]) for above in ancestors(path) if above in layout)


def is_temp(layout: Layout, path: str) -> bool:
    """Whether a path lies in the session's private /tmp or /var/tmp."""
    at, mount = governing_mount(layout, path)
    return at in TEMP_FOLDERS and mount.kind == "private"


def is_visible(layout: Layout, path: str) -> bool:
    """Whether the host's file at this path, or a copy of it, can be reached."""
    return governing_mount(layout, path)[1].kind not in ("hide", "cover") and not is_temp(
        layout, path
    )


def host_sockets() -> set[str]:
    """Return the paths of the host's Unix sockets.

    A read-only mount does not stop a connection, so each socket has to be hidden.
    """
    try:
        with open("/proc/net/unix", "rb") as table:
            return set(map(os.fsdecode, re.findall(rb" \d+ (/.*)", table.read())))
    except OSError:
        return set()


def exposed_sockets(layout: Layout, confinement: Confinement, sockets: set[str]) -> list[str]:
    """Return those of the sockets that a command could connect to, and should not."""
    # On the host's network the commands' own sockets are listed too; leave them theirs.
    own = confinement.writable if confinement.network else ()
    return [
        path
        for path in map(os.path.realpath, sockets)
        if is_visible(layout, path) and not under(path, own) and _is_socket(path)
    ]


def plan(
    confinement: Confinement,
    root: str,
    scratch: str,
    caches: Mapping[str, str],
    env: Mapping[str, str],
) -> Layout:
    """Return the mounts that enforce a confinement. `caches` maps each cache to its layer."""
    layout = {"/": Mount("read", "/")}
    if not confinement.whole_host:
        layout |= _isolation_mounts(confinement, scratch, caches, env)
    named: dict[str, Literal["write", "read", "hide"]] = {}
    named |= dict.fromkeys(confinement.visible, "read")
    named |= dict.fromkeys(confinement.writable, "write")
    named |= dict.fromkeys(confinement.read_only, "read")
    named |= dict.fromkeys((*confinement.hidden, scratch), "hide")
    # Parents come first, so that each path is judged by what lies over it.
    for path in sorted({*named, *_required_paths(root, env)}):
        if not os.path.exists(path) or os.path.islink(path):
            continue
        over = governing_mount(layout, path)[1].kind
        match named.get(path):
            case "hide" if is_visible(layout, path) or path in dict(confinement.redacted):
                layout[path] = Mount("hide")
            case "write":
                layout[path] = Mount("write", path)
            case "read" if over != "hide" or path in confinement.visible:
                layout[path] = Mount("read", path)
            case None if path == str(STARTUP) or not under(path, confinement.hidden):
                if path not in layout and not is_visible(layout, path):
                    layout[path] = Mount("read", path)

    for path in exposed_sockets(layout, confinement, host_sockets()):
        layout[path] = Mount("hide")
    _pin_folders(layout, [path for path, kind in named.items() if kind != "write"])
    _add_stand_ins(layout, dict(confinement.stand_ins), caches)
    if not confinement.throwaway:  # or else the overlays are in its layers
        _add_overlays(layout, confinement.overlays)
    _cover_temp_parents(layout)
    return layout


def _isolation_mounts(
    confinement: Confinement, scratch: str, caches: Mapping[str, str], env: Mapping[str, str]
) -> Layout:
    """Return mounts that cover the host's services, and make temp folders and caches private."""
    services = ("/run", "/var/run", env.get("XDG_RUNTIME_DIR", ""))
    layout = dict.fromkeys(filter(_is_real_folder, services), Mount("cover"))
    for link in filter(os.path.islink, ["/run/current-system"]):  # NixOS keeps its programs there
        layout[link] = Mount("link", os.readlink(link))
    for folder in filter(_is_real_folder, TEMP_FOLDERS):
        layout[folder] = Mount("private", scratch + folder)
    for folder, layer in caches.items():
        if not under(folder, (*confinement.writable, *confinement.hidden)):
            layout[folder] = Mount("private", layer)
    return layout


def _required_paths(root: str, env: Mapping[str, str]) -> set[str]:
    """Return the paths that commands need, which stay visible even inside /tmp or /run."""
    programs = [folder.removesuffix("/bin") for folder in env.get("PATH", "").split(os.pathsep)]
    paths = [root, work_tree(root), str(STARTUP), PYTHON, sys.base_prefix, "/etc/resolv.conf"]
    paths += programs
    if worktree := worktree_at(Path(root)):
        paths.append(worktree.origin)  # for its installed packages
    paths += [env.get(name, "") for name in ("HOME", "VIRTUAL_ENV", "SSL_CERT_FILE")]
    return {os.path.realpath(path) for path in paths if path.startswith("/")}


def _pin_folders(layout: Layout, guarded: list[str]) -> None:
    """Make each writable folder above a guarded path a mount point.

    A mount point cannot be renamed, so nobody can move a guarded path out of the way.
    """
    for path in guarded:
        for folder in ancestors(os.path.dirname(path)):
            if governing_mount(layout, folder)[1].kind == "write" and _is_real_folder(folder):
                layout[folder] = Mount("write", folder)


def _add_stand_ins(layout: Layout, stand_ins: dict[str, str], layers: Mapping[str, str]) -> None:
    """Mount a view's folders, and drop each mount that would bring a real path back into it."""
    for path in list(layout):
        nearest = next((above for above in ancestors(path) if above in stand_ins), None)
        if nearest and not (stand_ins[nearest] == nearest and layout[path].kind == "hide"):
            del layout[path]
    for path, source in stand_ins.items():
        if source != path:
            layout[path] = Mount("write", source)
        elif path in layers:
            layout.setdefault(path, Mount("private", layers[path]))
        else:
            layout.setdefault(path, Mount("read", path))


def _add_overlays(layout: Layout, overlays: Sequence[tuple[str | None, str]]) -> None:
    """Add the mounts that show another file, or none, at each overlay's target."""
    overlays = [(source, target) for source, target in overlays if is_visible(layout, target)]
    targets = {target for _, target in overlays}
    for folder in sorted(folders_to_rebuild(overlays)):
        kind = governing_mount(layout, folder)[1].kind
        for entry in os.scandir(folder):
            if entry.path in targets:
                layout.pop(entry.path, None)
            elif entry.is_symlink():
                layout[entry.path] = Mount("link", os.readlink(entry))
            elif kind == "write":
                layout.setdefault(entry.path, Mount("write", entry.path))
            else:
                layout.setdefault(entry.path, Mount("read", entry.path))
        layout[folder] = Mount("rebuilt")
    layout.update({target: Mount("read", source) for source, target in overlays if source})


def folders_to_rebuild(overlays: Sequence[tuple[str | None, str]]) -> set[str]:
    """Return the folders in which the overlays add or remove a file.

    A bind mount can only replace a file, so such a folder is put together anew, entry by entry.
    """
    folders = set()
    for source, target in overlays:
        if source:
            rebuild = os.path.islink(target) or not os.path.isfile(target)
        else:
            rebuild = os.path.lexists(target)
        if rebuild:
            folders.add(next(filter(_is_real_folder, ancestors(os.path.dirname(target)))))
    return folders


def _cover_temp_parents(layout: Layout) -> None:
    """Make the folders between the private /tmp and a mount inside it read-only.

    With a workspace in /tmp/a/b, a write to /tmp/a must fail, and not seem to work.
    """
    for path in [path for path in layout if path not in TEMP_FOLDERS]:
        if is_temp(layout, os.path.dirname(path)):
            top = next(up for up in ancestors(path) if os.path.dirname(up) in TEMP_FOLDERS)
            layout.setdefault(top, Mount("cover"))


def _is_real_folder(path: str) -> bool:
    return os.path.isdir(path) and os.path.realpath(path) == path


def _is_socket(path: str) -> bool:
    try:
        return stat.S_ISSOCK(os.lstat(path).st_mode)
    except OSError:
        return False
