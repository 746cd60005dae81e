"""The Linux sandbox.

A first bubblewrap makes what belongs to the session: a network, and the layers over the package
caches. It exits at once, and open descriptors keep its namespaces. Every sandbox after it enters
those and adds mounts and a process table of its own.
"""

import os
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from reins.core.lazy import LazyModule
from reins.core.policy.rules import under
from reins.core.text import shorten
from reins.workspace.confinement import Confinement
from reins.workspace.launcher import LaunchError
from reins.workspace.programs import find_program
from reins.workspace.sandbox import caches, layout, repository, throwaway
from reins.workspace.sandbox.layout import Layout

if TYPE_CHECKING:
    from reins.workspace.sandbox import redacted
else:
    redacted = LazyModule("reins.workspace.sandbox.redacted")

MAX_MOUNTS = 2_500  # bubblewrap takes 9,000 arguments
_SYSTEM_PATH = "/usr/bin:/bin:/usr/sbin:/sbin:/run/current-system/sw/bin"

# Links name the lower folders, since a mount option cannot hold a comma or a colon.
_SET_UP_SCRIPT = """
for n do
    mount -n -t overlay -o "userxattr,lowerdir=$n/lower,upperdir=$n/upper,workdir=$n/work" \
        overlay "$n/merged" 2>/dev/null && printf '%s ' "$n"
done
echo $$
read -r _
"""


class Bubblewrap:
    """The `Backend` for Linux. Raises `LaunchError`, with the fix, where it cannot work."""

    temp = "/tmp"
    own_loopback = True

    def __init__(
        self, root: Path, scratch: Path, env: Mapping[str, str], layered: Sequence[str] = ()
    ) -> None:
        self._root, self._scratch, self._env, self._layered = root, scratch, env, layered
        self._bwrap = _find("bwrap", "bubblewrap", root)
        self._nsenter = _find("nsenter", "util-linux", root)
        self._namespaces: dict[str, int] = {}
        self.layers: dict[str, str] = {}  # a package cache -> its copy-on-write stand-in
        for folder in layout.TEMP_FOLDERS:
            Path(f"{scratch}{folder}").mkdir(parents=True, exist_ok=True)
        (scratch / "empty").touch()
        owner = root.stat()
        if os.geteuid() == 0 and owner.st_uid != 0 and not owner.st_mode & 0o002:
            raise LaunchError(
                "root has no special rights in it, and the workspace belongs to another user. "
                "Run Reins as that user, or chown the folder."
            )
        # Root does without a user namespace if it can: from inside one, /proc cannot be
        # mounted in a container that has masked parts of it.
        try:
            self._make_namespaces(user=os.geteuid() != 0)
        except LaunchError:
            if os.geteuid() != 0:
                raise
            self._make_namespaces(user=True)

    def _make_namespaces(self, user: bool) -> None:
        """Make the session's network and cache layers; with `user`, in a user namespace."""
        folders = [
            folder
            for folder in caches.existing_folders(self._env)
            if not under(folder, [str(self._root)])
        ]
        folders += self._layered
        home = self._scratch / "layers"
        shutil.rmtree(home, ignore_errors=True)
        home.mkdir(exist_ok=True)
        for number, folder in enumerate(folders):
            for part in ("upper", "work", "merged"):
                (home / str(number) / part).mkdir(parents=True, exist_ok=True)
            (home / str(number) / "lower").symlink_to(folder)
        argv = [self._bwrap, "--unshare-net", "--dev-bind", "/", "/", "--chdir", str(home)]
        if user:
            argv += ["--unshare-user", "--uid", "0", "--gid", "0", "--cap-add", "ALL"]
        argv += ["/bin/sh", "-c", _SET_UP_SCRIPT, "sh", *map(str, range(len(folders)))]
        pipe = subprocess.PIPE
        with subprocess.Popen(
            argv,
            stdin=pipe,
            stdout=pipe,
            stderr=pipe,
            env={"PATH": _SYSTEM_PATH},
            start_new_session=True,
        ) as process:
            assert process.stdout
            words = process.stdout.readline().split()
            if not words:
                raise LaunchError(self.explain(process.communicate()[1].decode(errors="replace")))
            *layered, pid = map(int, words)
            namespaces = {"mount": "mnt", "net": "net"}  # nsenter's option -> its name in /proc
            if user:
                namespaces["user"] = "user"
            for option, name in namespaces.items():
                self._namespaces[option] = os.open(f"/proc/{pid}/ns/{name}", os.O_RDONLY)
        self.layers = {folders[number]: f"{home}/{number}/merged" for number in layered}

    def enter(self, network: bool = False) -> list[str]:
        joined = [
            f"--{option}=/proc/{os.getpid()}/fd/{fd}"
            for option, fd in self._namespaces.items()
            if option != "net" or not network
        ]
        return [self._nsenter, "--preserve-credentials", *joined, "--"]

    def wrapper(self, confinement: Confinement) -> tuple[list[str], Layout]:
        mounts = layout.plan(
            confinement, str(self._root), str(self._scratch), self.layers, self._env
        )
        if len(mounts) > MAX_MOUNTS:
            raise LaunchError(
                f"The sandbox would need {len(mounts):,} mounts, and can have {MAX_MOUNTS:,}. "
                "Deny whole folders rather than the files in them."
            )
        argv = self.enter(confinement.network)
        if confinement.throwaway:
            argv += self._behind_layers(confinement, mounts)
        argv += [self._bwrap, "--unshare-pid", "--as-pid-1"]
        argv += ["--unshare-ipc", "--unshare-uts", "--new-session", "--cap-drop", "ALL"]
        if "user" in self._namespaces:
            argv += ["--unshare-user", "--uid", str(os.getuid()), "--gid", str(os.getgid())]
        sealed, locked = [], repository.folders_to_lock(confinement, str(self._root))
        copies = {}
        if confinement.redacted:
            copies = redacted.make_copies(confinement, self._scratch / "redacted", self._env)
        for path, mount in sorted(mounts.items()):
            self._clear_mount_point(mounts, path)
            match mount.kind:
                case "write" if confinement.whole_host:
                    argv += ["--dev-bind", mount.source, path]
                case "write" | "private":
                    argv += ["--bind", mount.source, path]
                case "read":
                    argv += ["--ro-bind", mount.source, path]
                case "link":
                    argv += ["--symlink", mount.source, path]
                case "rebuilt":
                    argv += ["--tmpfs", path]
                case _ if os.path.isdir(path):
                    if path in locked:  # only these: pytest stops at a folder it cannot enter
                        argv += ["--perms", "0444"]
                    argv += ["--tmpfs", path]
                    sealed += ["--remount-ro", path]
                case _ if under(path, [str(self._root), *confinement.writable]):
                    # Unreadable, not empty: git would commit an empty file, and cp copy it.
                    argv += ["--ro-bind", os.devnull, path]
                case _:
                    argv += ["--ro-bind", copies.get(path, str(self._scratch / "empty")), path]
            if path == "/":
                argv += ["--proc", "/proc"]
                if not confinement.whole_host:
                    argv += ["--dev", "/dev"]
        return [*argv, *sealed, "--chdir", "/", "--"], mounts

    def _behind_layers(self, confinement: Confinement, mounts: Layout) -> list[str]:
        """Return a command prefix that mounts throwaway layers, for the command after it alone."""
        unshare, mount = (_find(name, "util-linux", self._root) for name in ("unshare", "mount"))
        in_user_namespace = "user" in self._namespaces
        layers = throwaway.prepare(confinement, str(self._root), mounts, in_user_namespace)
        # Only root may ask that folders can be renamed. With no index, a layer can be used again.
        options = "redirect_dir=on,index=off"
        if in_user_namespace:
            options = "userxattr"
        script = ["/bin/sh", "-c", throwaway.MOUNT_SCRIPT, "sh", mount, options, str(layers)]
        return [unshare, "--mount", "--", *script]

    def _clear_mount_point(self, mounts: Layout, path: str) -> None:
        """Remove a link or file that a command left in the private /tmp, where a mount must go."""
        at, over = layout.governing_mount(mounts, os.path.dirname(path))
        if at in layout.TEMP_FOLDERS and over.kind == "private":
            point = Path(over.source + path.removeprefix(at))
            if point.is_symlink() or (point.is_file() and os.path.isdir(path)):
                point.unlink()

    def explain(self, error: str) -> str:
        return f"{shorten(error, 160).rstrip('.') or 'bubblewrap failed'}. {_likeliest_fix()}"

    def close(self) -> None:
        while self._namespaces:
            os.close(self._namespaces.popitem()[1])


def _find(program: str, package: str, root: Path) -> str:
    if found := find_program(program, root):
        return found
    raise LaunchError(
        f"{program} is not installed. Install it: sudo apt install {package} (or dnf, pacman, apk)."
    )


def _likeliest_fix() -> str:
    if any(map(os.path.exists, ("/.dockerenv", "/run/.containerenv"))):
        return (
            "Let the container make namespaces or, if it is wall enough, use "
            "--permission-mode bypassPermissions."
        )
    for name, wrong, right in [
        ("apparmor_restrict_unprivileged_userns", "1", "0"),
        ("unprivileged_userns_clone", "0", "1"),
    ]:
        setting = Path("/proc/sys/kernel", name)
        if os.access(setting, os.R_OK) and setting.read_text().strip() == wrong:
            return f"Allow user namespaces: sudo sysctl kernel.{name}={right}"
    return "Allow user namespaces: sudo sysctl user.max_user_namespaces=15000"
