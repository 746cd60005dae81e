"""Reviews the protected files and the configuration after a git command that could write them."""

import os
import re
import shutil
from collections.abc import Sequence
from pathlib import Path

from reins.core.errors import ReinsError
from reins.core.lazy import lazy_pattern
from reins.workspace.git.asking import Git
from reins.workspace.git.authorship import Authorship
from reins.workspace.git.contents import files_at, protected_in, versions_of
from reins.workspace.sandbox.cleanup import remove_tree
from reins.workspace.sandbox.protected import set_aside
from reins.workspace.snapshots.repository import Repository, read

_BRANCH_KEY = lazy_pattern(r"branch\..+\.([^.]+)")


class Review:
    """Make one before the command, and `finish` it after. `files` is the session's folder.

    With a `workspace`, each protected name in the rest of the checkout is reviewed as well.
    """

    def __init__(
        self,
        repository: Repository,
        opened: Sequence[str],
        closed: Sequence[str],
        files: Path,
        workspace: Sequence[str] = (),
    ) -> None:
        self._workspace = workspace
        self._git, self._authorship = Git(repository.top, repository), Authorship(repository)
        self._opened, self._closed, self._files = opened, closed, files
        self._copies = files / f"review-{os.urandom(3).hex()}"
        self._before = versions_of(self._git, self._present())
        self._authorship.saw_on_disk(self._before.values())
        for file, (name, _) in self._before.items():
            if file.is_symlink() or file.is_file():
                (self._copies / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(file, self._copies / name, follow_symlinks=False)

    def finish(self) -> list[str]:
        """Put back each file whose new version is not the user's, and return a warning for it."""
        now = versions_of(self._git, self._present())
        changed = {
            version: file for file, version in now.items() if self._before.get(file) != version
        }
        warnings = []
        for version in self._authorship.foreign(changed):
            file, copy = changed[version], self._copies / version[0]
            place = set_aside(file, self._files / "set-aside")
            if copy.is_symlink() or copy.is_file():
                shutil.copy2(copy, file, follow_symlinks=False)
            warnings.append(
                f"git did only part of its work: {file} is protected, and its new content is in "
                f"none of the user's commits. It is as before; git's version was moved to {place}"
            )
        remove_tree(self._copies)
        return warnings

    def _present(self) -> list[Path]:
        paths = list(self._opened)
        if self._workspace:
            paths += protected_in(str(self._git.folder), (*self._workspace, *self._opened))
        return [file for path in paths for file in files_at(Path(path), self._closed)]


class ConfigReview:
    """The same for the repository's configuration, in which only branches may change."""

    def __init__(self, repository: Repository, config: Path, files: Path) -> None:
        self._config, self._files = config, files
        self._git = Git(repository.top, repository)
        self._content, self._mode = config.read_bytes(), config.stat().st_mode
        self._before = self._settings()

    def finish(self) -> list[str]:
        """Put the file back if more has changed, and return a warning."""
        if read(self._config) == self._content or self._is_harmless():
            return []
        warning = f"git changed more than a branch's settings in {self._config}. It is as before"
        if os.path.lexists(self._config):
            place = set_aside(self._config, self._files / "set-aside")
            warning += f"; git's version was moved to {place}"
        self._config.touch(self._mode)
        self._config.write_bytes(self._content)
        return [warning]

    def _is_harmless(self) -> bool:
        try:
            general, of_branches = self._settings()
        except ReinsError:
            return False
        # A remote may also be given as an address, which can name a program.
        remotes = {".", *(key[7:-4] for key, _ in general if re.fullmatch(r"remote\..+\.url", key))}
        return general == self._before[0] and all(
            name in ("merge", "rebase") or (name == "remote" and value in remotes)
            for name, value in of_branches - self._before[1]
        )

    def _settings(self) -> tuple[list[tuple[str, str]], set[tuple[str, str]]]:
        """The general settings, and those of branches without the branch's name, which may move."""
        general, of_branches = [], set()
        listed = self._git.run("config", "-z", "--list", "--file", str(self._config))
        for key, _, value in (entry.partition("\n") for entry in listed.split("\0")):
            if found := _BRANCH_KEY.fullmatch(key):
                of_branches.add((found[1], value))
            else:
                general.append((key, value))
        return general, of_branches
