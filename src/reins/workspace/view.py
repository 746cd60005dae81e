"""A throwaway view: a copy of a snapshot that every tool finds at the workspace's real path.

The sandbox mounts the copy over the workspace, so an editable install imports the copy. The file
tools run outside the sandbox, and ask `View.on_disk` where a path leads. It answers from the same
mounts, so they reach what a command reaches and nothing else.

What a snapshot does not hold, such as node_modules, is lent from the real workspace behind a layer
that takes the writes. Version control is never there: it knows other versions of the files.
"""

import asyncio
import os
import shutil
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from msgspec.structs import replace

from reins.core.errors import Refusal, ReinsError
from reins.core.policy.rules import under
from reins.core.snapshots import Snapshot
from reins.workspace.confinement import Confinement
from reins.workspace.project_environment import Resolver
from reins.workspace.sandbox.cleanup import remove_tree
from reins.workspace.sandbox.layout import TEMP_FOLDERS, Layout, governing_mount
from reins.workspace.shell import Shell
from reins.workspace.snapshots.capture import MAX_FILE_BYTES, stat_signature
from reins.workspace.snapshots.entries import Entry
from reins.workspace.snapshots.ignore import CACHES
from reins.workspace.snapshots.store import Store

MAX_LINKS = 40  # in one path, as in Linux
_VERSION_CONTROL = (".git", ".hg", ".svn", ".jj")
# An install writes a version file, and imports need it.
_ENVIRONMENT_NAMES = ("node_modules", ".venv", "venv", "_version.py", "version.py")
_BUILD_CACHES = (".cache", ".vite", ".vite-temp", ".vitest", ".tmp")  # inside node_modules


class View:
    """Make one, `fill` it, `start` it, and `close` it. `files` is a folder for it alone."""

    def __init__(
        self, root: Path, files: Path, hidden: Sequence[Path], pass_env: Sequence[str] = ()
    ) -> None:
        self._root, self._copy = str(root), os.path.realpath(files / "view")
        self._hidden = [os.path.realpath(path) for path in hidden]
        self._stand_ins = {self._root: self._copy}
        self._lent: list[str] = []  # the shell reads this when its sandbox starts
        self._filled: dict[str, object] = {}  # the stat signature of each file that was put in
        self._dated = time.time() - 2
        self._mounts: Layout = {}
        # A shell of its own, so that it shares no temp folder, cache or network with the session.
        self.shell = Shell(root, files, pass_env, layered=self._lent)

    def fill(
        self, store: Store, shown: Snapshot, now: Snapshot, is_denied: Callable[[Path], bool]
    ) -> None:
        """Copy the files of `shown`. `now` is the real workspace. Use the snapshots' thread.

        If the two differ, an ignored file may have been built from the difference. So of those,
        only the project's environment is kept.
        """
        self._hidden.append(os.path.realpath(store.folder))
        os.makedirs(self._copy)
        present = dict(_walk(store, now.files, self._root))
        entries = dict(_walk(store, shown.files, self._root))
        if shown.tree == now.tree:
            entries = present
        else:
            entries = {path: entry for path, entry in entries.items() if not entry.ignored}
            for path in _environment(self._root, entries):
                if path not in present or present[path].ignored:
                    entries[path] = present[path] = Entry("unlisted")
        for path, entry in entries.items():
            is_known = entry.restorable or present.get(path) == entry
            is_left_out = os.path.basename(path) in _VERSION_CONTROL or is_denied(Path(path))
            if is_known and not is_left_out:
                self._put(store, path, entry)
        self._filled = self._signatures()

    def _put(self, store: Store, path: str, entry: Entry) -> None:
        """Put one entry in the copy. What the store does not hold is as it is on disk."""
        copy = Path(self._copy + path.removeprefix(self._root))
        if entry.kind == "unlisted" and not _has_real_parent(str(copy)):
            return  # its folder is a link in the snapshot, and could lead out of the copy
        if not copy.parent.is_dir():
            copy.parent.mkdir(parents=True)
        if entry.kind == "folder":
            copy.mkdir(exist_ok=True)
        elif entry.kind == "link":
            copy.symlink_to(os.fsdecode(store.get(entry.id)))
        elif entry.kind == "file":
            copy.write_bytes(store.get(entry.id))
            copy.chmod(entry.mode)
        elif os.path.islink(path) or _is_small_file(path):
            shutil.copy(path, copy, follow_symlinks=False)
        elif os.path.exists(path):
            self._lend(path, copy)
        if os.path.lexists(copy):  # so that any later write changes its time
            os.utime(copy, (self._dated, self._dated), follow_symlinks=False)

    def _lend(self, path: str, copy: Path) -> None:
        self._stand_ins[path] = path
        if not os.path.isdir(path):
            copy.touch()
            return
        copy.mkdir()
        self._lent.append(path)
        for name in _BUILD_CACHES:
            if copy.name == "node_modules" and Path(path, name).is_dir():
                (copy / name).mkdir()
                self._stand_ins[f"{path}/{name}"] = str(copy / name)

    def confine(self, limits: Confinement) -> Confinement:
        """Narrow a command's limits: it writes only to the view, and has no network."""
        seen = (*limits.visible, *limits.writable)
        return replace(
            limits,
            writable=(self._root,),
            read_only=(),
            hidden=(*limits.hidden, *self._hidden),
            visible=tuple(path for path in seen if path not in self._hidden),
            network=False,
            gate=None,
            stand_ins=tuple(self._stand_ins.items()),
        )

    async def start(self, limits: Confinement) -> None:
        """Start the sandbox, with limits from `confine`. Raises `LaunchError` if it cannot be."""
        self._mounts = await asyncio.to_thread(self.shell.mounts, limits)

    async def close(self) -> None:
        """End its processes, and delete all that was written in it."""
        await self.shell.close()
        remove_tree(Path(self._copy))

    def written(self) -> list[str]:
        """The relative paths of the files that were added, changed or removed in the view."""
        before, after = self._filled, self._signatures()
        return sorted(path for path in {*before, *after} if before.get(path) != after.get(path))

    def on_disk(self, path: Path, *, to_write: bool = False) -> Path:
        """Where Reins finds what a command finds at `path`. Raises `Refusal` if it finds none."""
        place, is_writable = self._place(self.resolve(str(path)))
        if place is None:
            raise Refusal(f"{path} is not in this view of the project.")
        if to_write and not is_writable:
            raise Refusal(f"{path} is read-only in this view of the project.")
        return Path(place)

    def name_of(self, place: Path) -> Path:
        """The path by which the model knows a file on disk: the reverse of `on_disk`."""
        if place.is_relative_to(self._copy):
            return self._root / place.relative_to(self._copy)
        return place

    def resolve(self, path: str) -> str:
        """Follow links as a command would. On the host, one could lead to the real workspace."""
        done, rest, links = "/", path.split("/")[::-1], 0
        while rest:
            step = os.path.normpath(os.path.join(done, rest.pop()))
            place = self._place(step)[0]
            if place is None or not os.path.islink(place):
                done = step
                continue
            if (links := links + 1) > MAX_LINKS:
                raise Refusal(f"{path} leads through too many links.")
            try:
                target = os.readlink(place)
            except OSError as error:
                raise Refusal(f"{path} cannot be followed: {error.strerror}.") from None
            rest += target.split("/")[::-1]
            if target.startswith("/"):
                done = "/"
        return done

    def _place(self, path: str) -> tuple[str | None, bool]:
        """The host's path for one without links, if it has any, and whether it may be written."""
        if not self._mounts:
            raise ReinsError("The view has not been started.")
        temp = [self._mounts[folder].source for folder in TEMP_FOLDERS if folder in self._mounts]
        if under(path, temp):  # `Shell.host_path` has translated it already
            return path, True
        at, mount = governing_mount(self._mounts, path)
        if mount.kind == "write" or mount.source in temp:
            return mount.source + path.removeprefix(at), True
        if mount.kind in ("read", "private"):  # a layer is mounted only inside the sandbox
            return path, False
        return None, False

    def _signatures(self) -> dict[str, object]:
        found: dict[str, object] = {}
        for folder, folders, files in os.walk(self._copy):
            name = self._root + folder.removeprefix(self._copy)
            links = [each for each in folders if os.path.islink(f"{folder}/{each}")]
            folders[:] = [
                each
                for each in folders
                if os.fsencode(each) not in CACHES and f"{name}/{each}" not in self._stand_ins
            ]
            for path in (f"{folder}/{each}" for each in (*files, *links)):
                found[path.removeprefix(f"{self._copy}/")] = stat_signature(os.lstat(path))
        return found


def _walk(store: Store, listing: str, folder: str) -> Iterator[tuple[str, Entry]]:
    """Every entry of a snapshot by its absolute path, each folder before what it holds."""
    for name, entry in store.listing(listing).items():
        path = f"{folder}/{os.fsdecode(name)}"
        yield path, entry
        if entry.kind == "folder":
            yield from _walk(store, entry.id, path)


def _environment(root: str, entries: dict[str, Entry]) -> list[str]:
    """The paths beside `entries` that hold what the project depends on, and not builds of it."""
    folders = [root, *(path for path, entry in entries.items() if entry.kind == "folder")]
    found = [
        f"{folder}/{name}"
        for folder in folders
        for name in _ENVIRONMENT_NAMES
        if os.path.lexists(f"{folder}/{name}")
    ]
    venv = Resolver(Path(root), {}).find(root).venv
    for path in map(str, filter(None, (venv, os.environ.get("VIRTUAL_ENV")))):
        if path.startswith(f"{root}/") and not under(path, found):
            found.append(path)
    # Below a link, such a path may be anywhere.
    return [path for path in found if path not in entries and _has_real_parent(path)]


def _has_real_parent(path: str) -> bool:
    return os.path.realpath(os.path.dirname(path)) == os.path.dirname(path)


def _is_small_file(path: str) -> bool:
    return (
        os.path.isfile(path)
        and os.access(path, os.R_OK)
        and os.path.getsize(path) <= MAX_FILE_BYTES
    )
