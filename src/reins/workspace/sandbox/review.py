"""Reviews the protected files after a git command that was allowed to write them."""

import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from reins.workspace.git.asking import Git
from reins.workspace.git.authorship import Authorship
from reins.workspace.git.contents import files_at, versions_of
from reins.workspace.sandbox.cleanup import remove_tree
from reins.workspace.sandbox.protected import set_aside
from reins.workspace.snapshots.repository import Repository


class Review:
    """Make one before the command, and `finish` it after. `files` is the session's folder."""

    def __init__(
        self, repository: Repository, opened: Sequence[str], closed: Sequence[str], files: Path
    ) -> None:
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
        return [file for path in self._opened for file in files_at(Path(path), self._closed)]
