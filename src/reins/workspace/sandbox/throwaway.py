"""Copy-on-write layers for one command: it sees substitutes, and nothing that it writes is kept.

Each folder that the command could write gets a layer, mounted over that folder in a namespace of
its own. The sandbox is then built on top as usual, so hidden and protected paths stay as they are.
"""

import os
import re
import shutil
import stat
from collections.abc import Sequence
from pathlib import Path

from reins.core.policy.rules import under
from reins.workspace.confinement import Confinement
from reins.workspace.launcher import LaunchError
from reins.workspace.sandbox.cleanup import remove_tree
from reins.workspace.sandbox.layout import TEMP_FOLDERS, Layout, is_visible

# Links name the folders, since a mount option cannot hold a comma or a colon.
MOUNT_SCRIPT = """
mount=$1 options=$2
cd "$3" || exit
shift 3
for n in *; do
    lower=$n/lower
    [ -e "$n/kept" ] && lower=$n/kept:$lower
    "$mount" -n -t overlay -o "$options,lowerdir=$lower,upperdir=$n/upper,workdir=$n/work" \
        overlay "$n/lower" || [ -e "$n/optional" ] || exit
done
cd / && exec "$@"
"""


def prepare(confinement: Confinement, root: str, mounts: Layout, in_user_namespace: bool) -> Path:
    """Make the folder of layers that `MOUNT_SCRIPT` mounts, with the overlays already in them.

    Files that the overlays remove are taken out of `mounts`. Raises `LaunchError` if a layer would
    not behave as the real folder does.
    """
    home = Path(confinement.throwaway, "layers")
    remove_tree(home)
    # A build may also be kept in /tmp, in an added folder or in a cache.
    private = {path: mount.source for path, mount in mounts.items() if mount.kind == "private"}
    temp = [source for path, source in private.items() if path in TEMP_FOLDERS]
    caches = [source for source in private.values() if source not in temp]
    folders = outermost([root, *confinement.writable])
    if reason := obstacle(folders, home, in_user_namespace):
        raise LaunchError(reason)

    adds_to_kept = confinement.kept and not confinement.overlays
    if adds_to_kept:  # it sees the real files, so what it builds may stay in the session's caches
        temp = caches = []

    uppers = {}
    for number, folder in enumerate([*folders, *temp, *caches]):
        layer = home / str(number)
        (layer / "work").mkdir(parents=True)
        (layer / "lower").symlink_to(folder)
        if confinement.kept and folder in folders:
            kept = _mirror_folder(Path(folder), Path(confinement.kept, str(number)))
            (layer / ("upper" if adds_to_kept else "kept")).symlink_to(kept)
        uppers[folder] = _mirror_folder(Path(folder), layer / "upper")
        if folder in caches:  # it is a layer already, and the kernel stacks only two
            (layer / "optional").touch()
    top = next(folder for folder in folders if under(root, [folder]))
    for source, target in confinement.overlays:
        if is_visible(mounts, target):
            _put(source, Path(target), Path(top), uppers[top])
            if source is None:
                mounts.pop(target, None)
    return home


def obstacle(folders: Sequence[str], home: Path, in_user_namespace: bool) -> str | None:
    """Why layers that are kept in `home` would not behave as these folders do, if they wouldn't."""
    if under(os.path.realpath(home), folders) or _has_mounts_inside(folders):
        return "A layer cannot cover its own files, or another file system."
    if in_user_namespace and not all(map(_is_all_ours, folders)):
        return "A layer cannot write to the files of another user or group."
    return None


def mark_as_used(folder: str) -> None:
    Path(folder, "layered").touch()


def was_used(folder: Path) -> bool:
    """Whether the command that had this `Confinement.throwaway` did get its layers."""
    return (folder / "layered").exists()


def _put(source: str | None, target: Path, lower: Path, upper: Path) -> None:
    """Put a copy of `source` in a layer, or else the mark that hides the file below."""
    if source is None and not os.path.lexists(target):
        return
    for name in target.relative_to(lower).parts[:-1]:
        lower = lower / name
        upper = _mirror_folder(lower, upper / name)
    if source is None:
        os.mknod(upper / target.name, stat.S_IFCHR, 0)
    else:
        shutil.copy2(source, upper / target.name)


def _mirror_folder(real: Path, copy: Path) -> Path:
    copy.mkdir(parents=True, exist_ok=True)
    if real.is_dir():
        copy.chmod(stat.S_IMODE(real.stat().st_mode) | 0o700)
    return copy


def outermost(paths: Sequence[str]) -> list[str]:
    found: list[str] = []
    for folder in sorted(filter(os.path.isdir, paths)):
        if not under(folder, found):
            found.append(folder)
    return found


def _has_mounts_inside(folders: Sequence[str]) -> bool:
    """Whether another file system, such as a volume for node_modules, is mounted in a folder."""
    for line in Path("/proc/self/mountinfo").read_bytes().splitlines():
        name = re.sub(rb"\\([0-7]{3})", lambda code: bytes([int(code[1], 8)]), line.split(b" ")[4])
        if under(os.path.dirname(os.fsdecode(name)), folders):
            return True
    return False


def _is_all_ours(folder: str) -> bool:
    """Whether a folder and its entries have the one user and group that the namespace knows."""
    facts = [os.lstat(folder), *(os.lstat(f"{folder}/{name}") for name in os.listdir(folder))]
    return all((each.st_uid, each.st_gid) == (os.getuid(), os.getgid()) for each in facts)
