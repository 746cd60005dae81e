"""Gives this process mounts of its own, so that it can cover a folder with a layer.

Reins and all that it starts then find the layer at the folder's real path. Every other program,
such as the user's editor, still finds the folder. A small forked process, the mounter, keeps the
right to mount, so that Reins need not. Linux only.
"""

import ctypes
import os
import signal
import socket
import sys
from contextlib import ExitStack, suppress
from pathlib import Path

from msgspec import Struct

_NEW_MOUNTS, _NEW_USER = 0x20000, 0x10000000  # flags of unshare(2)
_RECURSIVE, _SLAVE, _SHARED = 1 << 14, 1 << 19, 1 << 20  # of mount(2)
_DETACH = 2  # of umount2(2)
_CAPABILITY_VERSION = 0x20080522
_MAX_MESSAGE = 1 << 16


class _Process(Struct):
    mounter: socket.socket | None = None  # the channel to it
    has_own_users: bool = False


_process = _Process()


def is_entered() -> bool:
    return _process.mounter is not None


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
                try:
                    _process.mounter, _process.has_own_users = _start_mounter(), with_users
                finally:
                    _drop_capabilities()
                return


def cover(folder: Path, upper: Path, work: Path) -> None:
    """Mount a layer over a folder. What is written there goes to `upper`. Raises `OSError`."""
    _ask(folder, upper, work)


def uncover(folder: Path) -> None:
    _ask(folder)


def _ask(*paths: Path) -> None:
    assert _process.mounter
    _process.mounter.send(b"\0".join(map(os.fsencode, paths)))
    if (answer := _process.mounter.recv(_MAX_MESSAGE)) != b"done":
        raise OSError(answer.decode(errors="replace") or "The process that mounts layers has ended")


def _start_mounter() -> socket.socket:
    """Fork the process that keeps the right to mount. It ends when Reins does."""
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    if os.fork() == 0:
        try:
            os.setsid()  # Ctrl-C is for Reins to act on
            os.closerange(0, theirs.fileno())  # such as the lock on the session's log
            os.closerange(theirs.fileno() + 1, max(map(int, os.listdir("/proc/self/fd"))) + 1)
            signal.set_wakeup_fd(-1)
            while request := theirs.recv(_MAX_MESSAGE):
                theirs.send(_serve(*request.split(b"\0")))
        finally:
            os._exit(0)
    theirs.close()
    return ours


def _serve(folder: bytes, *layer: bytes) -> bytes:
    """In the mounter: cover a folder with a layer, or else uncover it. Returns the answer."""
    try:
        if not layer:
            _call("umount2", folder, _DETACH)
            return b"done"
        with ExitStack() as stack:
            options = ["userxattr", "index=off"]  # the plainest format, which `planning.py` reads
            for name, path in zip(("lower", "upper", "work"), (folder, *layer), strict=True):
                descriptor = os.open(path, os.O_RDONLY)  # an option cannot hold a comma or a colon
                stack.callback(os.close, descriptor)
                options.append(f"{name}dir=/proc/self/fd/{descriptor}")
            _mount(b"overlay", folder, 0, ",".join(options).encode())
    except OSError as error:
        return f"No layer can be mounted here ({error.strerror})".encode()
    return b"done"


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


def _drop_capabilities() -> None:
    """Give up the rights that come with a user namespace.

    With them Reins would ignore file modes, and the sandbox could not open its descriptors.
    """
    if os.geteuid() != 0:
        _call("capset", (ctypes.c_uint32 * 2)(_CAPABILITY_VERSION, 0), (ctypes.c_uint32 * 6)())


def _mount(kind: bytes | None, target: bytes, flags: int, options: bytes | None = None) -> None:
    _call("mount", kind, target, kind, ctypes.c_ulong(flags), options)


def _call(function: str, *arguments: object) -> None:
    if getattr(ctypes.CDLL(None, use_errno=True), function)(*arguments) != 0:
        number = ctypes.get_errno()
        raise OSError(number, f"{function}: {os.strerror(number)}")
