"""Reads a git repository, and writes nothing there.

Git is given a copy of the index and a folder of our own for new objects, with the repository's as
its alternate.
"""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from reins.core.errors import ReinsError, UsageError
from reins.core.text import shorten
from reins.workspace.programs import find_program
from reins.workspace.snapshots.repository import find_repository, ignores

SUBMODULE = "160000"  # its mode in a tree
_CONFIG = (
    "fsmonitor=",
    "hooksPath=/dev/null",
    "splitIndex=false",
    "safecrlf=false",
    "ignoreStat=false",
)

Files = dict[str, str]  # by path: the mode, type and id, as `git ls-tree` prints them


def find_root(folder: Path) -> Path:
    """The top of the working tree that holds a folder. Raises `UsageError` if there is none."""
    found = find_repository(folder)
    if found and not find_program("git", found.top):
        raise ReinsError("git is not installed. Install it: sudo apt install git.")
    if found is None and (folder / "HEAD").is_file() and (folder / "objects").is_dir():
        raise UsageError(
            f"{folder} is a bare repository, with no files to test. Run this in a clone of it."
        )
    if found is None or (folder != found.top and ignores(folder)):
        raise UsageError(
            f"{folder} is not in a git repository, so there is no earlier version to compare with. "
            "Run `git init` and commit the files before you change them."
        )
    if Path.home().resolve().is_relative_to(found.top):
        raise UsageError(
            f"The repository at {found.top} holds your home folder. Give the project its own."
        )
    return found.top


class Repository:
    """The repository at `root`. `scratch` is for this process; `objects` may outlive it."""

    def __init__(self, root: Path, scratch: Path, objects: Path | None = None) -> None:
        found = find_repository(root)
        assert found
        self.root, self.scratch = root, scratch
        self.git_folder, self.common_folder = found.own, found.common.resolve()
        self.is_shallow = (found.common / "shallow").exists()
        self._program = find_program("git", root) or "git"
        self._objects = objects or scratch / "objects"
        self._borrow_objects()
        self._env = {**os.environ, "GIT_OBJECT_DIRECTORY": str(self._objects)}
        self._env["GIT_TERMINAL_PROMPT"] = "0"

    def _borrow_objects(self) -> None:
        """Add this repository's objects to those that git finds through our folder."""
        file = self._objects / "info/alternates"
        file.parent.mkdir(parents=True, exist_ok=True)
        lines = file.read_bytes().splitlines() if file.exists() else []
        lines.append(os.fsencode(self.common_folder / "objects"))
        file.write_bytes(b"\n".join(line for line in dict.fromkeys(lines) if os.path.isdir(line)))

    def submodule(self, path: str) -> "Repository | None":
        """The repository at this path, if it is checked out. Its objects can then be read here."""
        found = find_repository(self.root / path)
        if found is None or found.top != self.root / path:
            return None
        return Repository(found.top, Path(tempfile.mkdtemp(dir=self.scratch)), self._objects)

    def git(self, *arguments: str, index: str = "index", lines: Iterable[str] = ()) -> str:
        """Run git with `lines` as its input, each ended by NUL. Raises `ReinsError` if it fails."""
        options = [word for setting in _CONFIG for word in ("-c", f"core.{setting}")]
        done = subprocess.run(
            [self._program, *options, *arguments],
            cwd=self.root,
            env=self._env | {"GIT_INDEX_FILE": str(self.scratch / index)},
            input=os.fsencode("".join(f"{line}\0" for line in lines)),
            capture_output=True,
        )
        if done.returncode:
            raise ReinsError(f"git {arguments[0]} failed: {shorten(os.fsdecode(done.stderr), 400)}")
        return os.fsdecode(done.stdout).removesuffix("\n")

    def ask(self, *arguments: str, lines: Iterable[str] = ()) -> str:
        """Git's answer to a question that may have none."""
        with suppress(ReinsError):
            return self.git(*arguments, lines=lines)
        return ""

    def commit(self, name: str) -> str:
        """The id of the commit that this names, or nothing."""
        return self.ask("rev-parse", "-q", "--verify", "--end-of-options", f"{name}^{{commit}}")

    def list_files(self, *options: str) -> list[str]:
        """Take a fresh copy of the index, and return the lines of `git ls-files`."""
        (self.scratch / "index").unlink(missing_ok=True)
        with suppress(FileNotFoundError):  # a new repository has none
            shutil.copy2(self.git_folder / "index", self.scratch / "index")
        return self.git("ls-files", "-z", "--exclude-standard", *options).split("\0")[:-1]

    def files(self, tree: str) -> Files:
        lines = self.git("ls-tree", "-r", "-z", tree).split("\0")[:-1]
        return {path: facts for facts, _, path in (line.partition("\t") for line in lines)}

    def check_out(self, files: Files, paths: Iterable[str], folder: Path) -> None:
        """Write those `paths` that `files` has into `folder`, with a checkout's line ends."""
        if not (paths := [path for path in paths if path in files]):
            return
        attributes = [path for path in files if path.endswith(".gitattributes")]
        entries = (f"{files[path]}\t{path}" for path in (*paths, *attributes))
        (self.scratch / "older").unlink(missing_ok=True)
        self.git("update-index", "-z", "--index-info", index="older", lines=entries)
        options = f"--prefix={folder}/", "--force", "-z", "--stdin"
        self.git("checkout-index", *options, index="older", lines=paths)
