"""One attempt's layers: a folder in the state that takes all its writes, and outlives a kill."""

import os
import stat
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from msgspec import Struct, msgpack

from reins.core.snapshots import Snapshot
from reins.workspace.apart import namespace
from reins.workspace.apart.steps import Step
from reins.workspace.files import write_atomically
from reins.workspace.sandbox import throwaway
from reins.workspace.sandbox.cleanup import remove_tree


class Record(Struct, frozen=True):
    """What is needed to apply the layers. While this is on disk, they hold work."""

    folders: list[bytes]  # the Nth is covered by the layer `N/upper`
    base: Snapshot  # the project as the attempt found it
    began: int  # by the file system's clock, in ns
    since: int  # the seq from which the log's snapshots are of the layers
    staged: str = ""  # the `staged_digest` of git's index as the attempt found it
    steps: list[Step] | None = None  # set before the first of them is taken


class Layers:
    def __init__(self, home: Path) -> None:
        self.home = home

    def create(self) -> int:
        """Make the folder, and return the time by the file system's clock."""
        remove_tree(self.home)
        self.home.mkdir(mode=0o700, parents=True)
        return self.home.stat().st_ctime_ns

    def coverable(self, root: Path, others: Sequence[str]) -> list[bytes]:
        """The folders to cover: the project, and those others that can be. Raises `OSError`."""
        is_limited = namespace.in_user_namespace()

        def obstacle(folder: str) -> str | None:
            return throwaway.obstacle([folder], self.home, is_limited)

        if reason := obstacle(str(root)):
            raise OSError(reason)
        possible = [folder for folder in others if os.path.isdir(folder) and not obstacle(folder)]
        folders = throwaway.outermost([str(root), *possible])
        return list(map(os.fsencode, folders))

    def upper(self, number: int) -> Path:
        return self.home / str(number) / "upper"

    @contextmanager
    def mounted(self, record: Record) -> Iterator[None]:
        """Cover the folders while the block runs. Raises `OSError` if they cannot be."""
        with ExitStack() as stack:
            for number, name in enumerate(record.folders):
                folder, upper = Path(os.fsdecode(name)), self.upper(number)
                work = upper.with_name("work")
                work.mkdir(parents=True)
                upper.mkdir()
                facts = folder.stat()
                upper.chmod(stat.S_IMODE(facts.st_mode))
                with suppress(OSError):
                    os.chown(upper, facts.st_uid, facts.st_gid)
                namespace.cover(folder, upper, work)
                stack.callback(namespace.uncover, folder)
            self.save(record)
            yield

    def save(self, record: Record) -> None:
        write_atomically(self.home / "record", msgpack.encode(record))

    def load(self) -> Record | None:
        try:
            return msgpack.decode((self.home / "record").read_bytes(), type=Record)
        except FileNotFoundError:
            return None

    def delete(self) -> None:
        """The record goes first, so that half a layer is never applied."""
        (self.home / "record").unlink(missing_ok=True)
        remove_tree(self.home)
