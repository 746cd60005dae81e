"""Gives this process mounts of its own, so that it can cover a folder with a layer.

Reins and all that it starts then find the layer at the folder's real path. Every other program,
such as the user's editor, still finds the folder. Linux only.
"""

import ctypes
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from msgspec import Struct

_NEW_MOUNTS, _NEW_USER = 0x20000, 0x10000000  # flags of unshare(2)
_RECURSIVE, _SLAVE, _SHARED = 1 << 14, 1 << 19, 1 << 20  # of mount(2)
_DETACH = 2  # of umount2(2)
_CAPABILITY_VERSION = 0x20080522


class _Process(Struct):
    has_own_mounts: bool = False
    has_own_users: bool = False


_process = _Process()


def is_entered() -> bool:
    return _process.has_own_mounts


def in_user_namespace() -> bool:
    return _process.has_own_users


def enter() -> None:
    """Move this process into a mount namespace, if it can be done. There is no way back.

    The kernel moves only the calling thread, so there must be no other yet.
    """
    if is_entered() or sys.platform != "linux":
        return
    with suppress(OSError):
        if len(os.listdir("/proc/self/task")) > 1:
            return
        for with_users in (False, True):  # only root can do without a user namespace
            if _works_in_a_child(with_users):
                _unshare(with_users)
                _process.has_own_mounts, _process.has_own_users = True, with_users
                return


def cover(folder: Path, upper: Path, work: Path) -> None:
    """Mount a layer over a folder. What is written there goes to `upper`. Raises `OSError`."""
    with ExitStack() as stack, _privileged():
        options = ["userxattr", "index=off"]  # the plainest format, which `planning.py` reads
        for name, path in (("lowerdir", folder), ("upperdir", upper), ("workdir", work)):
            descriptor = os.open(path, os.O_RDONLY)  # an option cannot hold a comma or a colon
            stack.callback(os.close, descriptor)
            options.append(f"{name}=/proc/self/fd/{descriptor}")
        _mount(b"overlay", os.fsencode(folder), 0, ",".join(options).encode())


def uncover(folder: Path) -> None:
    with _privileged():
        _call("umount2", os.fsencode(folder), _DETACH)


def _works_in_a_child(with_users: bool) -> bool:
    """Try it first: AppArmor lets a process halfway in, and leaves it there as nobody."""
    if (child := os.fork()) == 0:
        try:
            _unshare(with_users)
            os._exit(0)
        finally:
            os._exit(1)
    return os.waitpid(child, 0)[1] == 0


def _unshare(with_users: bool) -> None:
    user, group = os.geteuid(), os.getegid()
    if with_users:
        _call("unshare", _NEW_MOUNTS | _NEW_USER)
        Path("/proc/self/setgroups").write_text("deny")
        Path("/proc/self/uid_map").write_text(f"{user} {user} 1")
        Path("/proc/self/gid_map").write_text(f"{group} {group} 1")
    else:
        _call("unshare", _NEW_MOUNTS)
    # Our mounts must not reach the host, but must reach the sandbox's namespaces.
    _mount(None, b"/", _RECURSIVE | _SLAVE)
    _mount(None, b"/", _RECURSIVE | _SHARED)
    _use_capabilities(False)


@contextmanager
def _privileged() -> Iterator[None]:
    _use_capabilities(True)
    try:
        yield
    finally:
        _use_capabilities(False)


def _use_capabilities(wanted: bool) -> None:
    """Switch this thread's rights in its user namespace. With them, it would ignore file modes."""
    if os.geteuid() == 0:
        return
    header = (ctypes.c_uint32 * 2)(_CAPABILITY_VERSION, 0)
    sets = (ctypes.c_uint32 * 6)()  # effective, permitted and inheritable, in two halves
    _call("capget", header, sets)
    for half in (0, 3):
        sets[half] = sets[half + 1] if wanted else 0
    _call("capset", header, sets)


def _mount(kind: bytes | None, target: bytes, flags: int, options: bytes | None = None) -> None:
    _call("mount", kind, target, kind, ctypes.c_ulong(flags), options)


def _call(function: str, *arguments: object) -> None:
    if getattr(ctypes.CDLL(None, use_errno=True), function)(*arguments) != 0:
        number = ctypes.get_errno()
        raise OSError(number, f"{function}: {os.strerror(number)}")
