"""The steps that bring a layer's changes to the real files.

A step changes a path only if it is still as the plan found it, and can be taken twice. The layer
is only read until the last step, so after a kill the whole list is simply taken again.
"""

import filecmp
import os
import shutil
import stat
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal

from msgspec import Struct

from reins.workspace.files import digest

# put, merge: copy `source` to the path. move: rename `source`, a real path, to it.
# folder: make one. mode: give it the mode of `source`. remove: a file, or a folder if it is empty.
# leave: the path stays as it is, and the attempt's version, if there is one, is set aside.
Kind = Literal["put", "merge", "move", "folder", "mode", "remove", "leave"]
CHANGED_MEANWHILE = "you changed it during the attempt"


class Step(Struct, frozen=True, array_like=True):
    kind: Kind
    path: bytes  # absolute
    source: bytes = b""
    found: str = ""  # the `version` of the path when this was planned
    why: str = ""  # of `leave`


def version(path: bytes) -> str:
    """Something that changes when a file is saved. Empty if nothing is there."""
    try:
        facts = os.lstat(path)
    except OSError:
        return ""
    if stat.S_ISDIR(facts.st_mode):
        return "folder"
    # Not its ctime, which also changes when we remove another name of the same file.
    return f"{facts.st_ino} {facts.st_size} {facts.st_mtime_ns} {facts.st_mode}"


def is_same(one: bytes, other: bytes) -> bool:
    """Whether two paths hold the same file, link or whole folder."""
    try:
        mode = os.lstat(one).st_mode
        if mode != os.lstat(other).st_mode:
            return False
        if stat.S_ISLNK(mode):
            return os.readlink(one) == os.readlink(other)
        if not stat.S_ISDIR(mode):
            filecmp.clear_cache()
            return filecmp.cmp(one, other, shallow=False)
        names = set(os.listdir(one))
        return names == set(os.listdir(other)) and all(
            is_same(one + b"/" + name, other + b"/" + name) for name in names
        )
    except OSError:
        return False


def take(steps: Sequence[Step]) -> list[Step]:
    """Take the steps. Return a `leave` for each path that did not get the attempt's version."""
    left = []
    for step in steps:
        try:
            why = step.why or _take(step)
        except OSError as error:
            why = error.strerror or str(error)
        if why and step.kind in ("put", "merge", "leave"):
            left.append(Step("leave", step.path, step.source, why=why))
        elif why:
            left.append(Step("leave", step.path, why=why))
    return left


def set_aside(source: bytes, place: Path) -> None:
    """Move the attempt's version of a path out of its layer, if it is still there."""
    if os.path.lexists(source):
        place.parent.mkdir(parents=True, exist_ok=True)
        with suppress(OSError):
            os.chmod(os.path.dirname(source), 0o700)
        os.rename(source, place)


def _take(step: Step) -> str:
    """Take one step. Return why not, if the path is no longer as it was found."""
    path, folder = step.path, os.path.dirname(step.path)
    if os.path.realpath(folder) != folder:  # a link has taken a folder's place
        return "" if step.kind == "remove" else CHANGED_MEANWHILE
    now = version(path)
    match step.kind:
        case "put" | "merge":
            if not (_put(step) or is_same(step.source, path)):
                return CHANGED_MEANWHILE
        case "move" if os.path.lexists(step.source):
            if now:
                return CHANGED_MEANWHILE
            os.rename(step.source, path)
        case "folder" if now != "folder":
            os.mkdir(path)
            _copy_owner(step.source, path)
        case "mode" if now == "folder":
            shutil.copymode(step.source, path)
        case "remove" if now == step.found == "folder":
            if not os.listdir(path):
                os.rmdir(path)
        case "remove" if now == step.found:
            os.unlink(path)
        case "remove" if now and not step.source:  # with a source, a later step has replaced it
            return CHANGED_MEANWHILE
    return ""


def _put(step: Step) -> bool:
    """Replace a path atomically with a copy of the source, if it is still as it was found."""
    folder, name = os.path.split(step.path)
    draft = b"%s/.reins-%s.tmp" % (folder, digest(name).encode())
    _unlink(draft)  # left by a kill
    if version(step.path) != step.found:
        return False
    try:
        shutil.copyfile(step.source, draft, follow_symlinks=False)
        _copy_owner(step.source, draft)
        facts = os.lstat(step.source)
        if not stat.S_ISLNK(facts.st_mode):
            _copy_attributes(step.source, draft)
            os.chmod(draft, stat.S_IMODE(facts.st_mode))
        # With the attempt's times, what it built is as fresh as it was there.
        os.utime(draft, ns=(facts.st_atime_ns, facts.st_mtime_ns), follow_symlinks=False)
        if version(step.path) != step.found:  # the copy took a while
            return False
        os.replace(draft, step.path)
        return True
    finally:
        _unlink(draft)


def _unlink(path: bytes) -> None:
    with suppress(FileNotFoundError):
        os.unlink(path)


def _copy_owner(source: bytes, target: bytes) -> None:
    with suppress(OSError):
        facts = os.lstat(source)
        os.lchown(target, facts.st_uid, facts.st_gid)


def _copy_attributes(source: bytes, target: bytes) -> None:
    """Copy extended attributes, such as access lists, but not the layer's own."""
    with suppress(OSError):
        for name in os.listxattr(source):
            if not name.startswith("user.overlay."):
                os.setxattr(target, name, os.getxattr(source, name))
