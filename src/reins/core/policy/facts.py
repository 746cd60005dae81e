"""Everything that a decision depends on. The policy is given this, and looks at nothing else."""

from collections.abc import Callable
from posixpath import normpath

from msgspec import Struct

from reins.core.actions import Access, Mode
from reins.core.policy.rules import Rule, inside

# Whoever can write these can run code outside the sandbox, or change the rules.
PROTECTED_NAMES = (".git", ".reins", ".claude", ".mcp.json", ".husky")


class Places(Struct, frozen=True):
    """Absolute paths, with links resolved."""

    root: str
    home: str
    writable: tuple[str, ...]  # the workspace and the added folders
    protected: tuple[str, ...] = ()  # besides whatever has a protected name
    credentials: tuple[str, ...] = ()
    state: str = ""  # Reins's own folder, with other sessions' logs
    session: str = ""  # this session's folder inside it
    temp: tuple[str, ...] = ()  # the sandbox's private temp folders, inside the session's
    checkout: str = ""  # the top of the git work tree that the workspace is a part of

    def folder_of(self, path: str) -> str | None:
        """The innermost writable folder that holds the path."""
        return max((f for f in self.writable if inside(path, f)), key=len, default=None)

    def in_project(self, path: str) -> bool:
        """Whether the path is writable, or in another part of the workspace's checkout."""
        return bool(self.folder_of(path) or (self.checkout and inside(path, self.checkout)))

    def in_session(self, path: str) -> bool:
        """Whether the path is in this session's own folder."""
        return bool(self.session) and inside(path, self.session)

    def show(self, path: str) -> str:
        """The path as a message names it: from the workspace or from `~`, where it can."""
        for folder, prefix in ((self.root, ""), (self.home, "~/")):
            if inside(path, folder) and folder != "/":
                return (prefix + path[len(folder) + 1 :]) or "."
        return path


class Facts(Struct, frozen=True):
    """The mode, rules and places in force. The two functions stand in for the file system."""

    mode: Mode
    rules: tuple[Rule, ...]
    places: Places
    sandboxed: bool = False  # whether the sandbox works here
    read_only: bool = False  # a subagent that may change nothing
    resolve: Callable[[str], str] = normpath  # follows links
    denied: Callable[[], tuple[str, ...]] = tuple  # the existing paths that Read rules deny
    keeps_sandbox: bool = False  # a setting confines commands in bypassPermissions too

    @property
    def frozen(self) -> bool:
        """Whether nothing may be changed."""
        return self.read_only or self.mode == "plan"

    @property
    def confined(self) -> bool:
        """Whether a command with no extra access runs inside the sandbox."""
        return self.sandboxed and (
            self.frozen or self.keeps_sandbox or self.mode != "bypassPermissions"
        )

    def limits_files(self, access: Access | None) -> bool:
        """Whether the sandbox's limits on files hold for a command with this access."""
        return self.confined and access != "full"

    @property
    def by_mode(self) -> str:
        """The `Decision.rule` for a decision that the mode made."""
        return f"mode {self.mode}"
