"""An eval's folder: plan.json, results.jsonl, and under runs/ what each run left behind."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from reins.core.errors import Stop, UsageError
from reins.core.evidence import Verdict
from reins.evals.files import Files, remove, write_files
from reins.evals.plan import Key, Plan
from reins.workspace.files import digest, write_atomically
from reins.workspace.places import state_home

PLAN, RESULTS = "plan.json", "results.jsonl"
DIFF, GRADE = "changes.diff", "grade.txt"  # in a run's folder, beside its log
# Only the first two say anything about the model. An `error` is the infrastructure's, and a run
# is `cut` by the eval's own caps or an interrupt. A rerun does both again.
Status = Literal["solved", "unsolved", "error", "cut"]


class Record(Struct, frozen=True, kw_only=True):
    """One line of results.jsonl. Add fields only with defaults."""

    config: str
    task: str
    repeat: int
    config_digest: str
    task_digest: str
    status: Status
    reason: str = ""  # why it is not solved
    model: str = ""
    stop: Stop | None = None
    verdict: Verdict | None = None
    turns: int = 0
    tokens_read: int = 0
    tokens_written: int = 0
    cost_usd: float | None = 0.0  # None if the model has no known price
    seconds: float = 0.0  # the agent's
    worker_seconds: float = 0.0  # with copying and grading

    @property
    def key(self) -> Key:
        return Key(self.config, self.task, self.repeat)

    @property
    def graded(self) -> bool:
        return self.status in ("solved", "unsolved")

    @property
    def folder(self) -> str:
        """Where its files are, from the eval's folder."""
        return f"runs/{self.config}/{self.task}/{self.repeat}"


class Results(Struct):
    """An eval's plan, and the records of its runs so far."""

    folder: Path
    plan: Plan
    lines: list[Record]  # all that was ever written, also what a later line replaces

    def current(self) -> dict[Key, Record]:
        """The latest record of each planned run, unless its task or options have changed since."""
        tasks = {(task.name, task.digest) for task in self.plan.tasks}
        configs = {(config.name, config.digest) for config in self.plan.configs}
        return {
            line.key: line
            for line in self.lines
            if (line.task, line.task_digest) in tasks
            and (line.config, line.config_digest) in configs
            and line.repeat <= self.plan.repeats
        }

    def add(self, record: Record, files: Files) -> None:
        """Store a run. Its line is written last, so a run that has one has its files too."""
        remove(self.folder / record.folder)
        write_files(files, self.folder / record.folder)
        with (self.folder / RESULTS).open("ab") as file:
            file.write(msgspec.json.encode(record) + b"\n")
        self.lines.append(record)


def read_results(folder: Path) -> Results:
    """Read an eval's folder. It takes no lock, so it works while the eval is running."""
    try:
        plan = msgspec.json.decode((folder / PLAN).read_bytes(), type=Plan)
    except (FileNotFoundError, NotADirectoryError, msgspec.DecodeError):
        raise UsageError(f"{folder} holds no eval. Name the --out folder of one.") from None
    return Results(folder, plan, _read_lines(folder))


@contextmanager
def open_results(folder: Path, plan: Plan) -> Iterator[Results]:
    """Start an eval in this folder, or go on with the one that is there."""
    if folder.exists() and not (folder / RESULTS).exists() and not _is_empty(folder):
        raise UsageError(f"{folder} holds other files. Give --out a new or an empty folder.")
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / RESULTS).open("a+b", buffering=0) as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise UsageError(f"An eval is running in {folder}. Give another --out.") from None
        file.seek(0)
        if file.read()[-1:] not in b"\n":  # a kill cut the last line short
            file.write(b"\n")
        results = Results(folder, plan, _read_lines(folder))
        _require_same_configs(results)
        write_atomically(folder / PLAN, msgspec.json.format(msgspec.json.encode(plan)))
        write_atomically(_index_folder() / digest(bytes(folder)), bytes(folder))
        yield results


def eval_folders() -> list[Path]:
    """The folders of every eval on this machine. They hold answers, so no agent may read them."""
    folders = []
    for entry in _index_folder().glob("[!.]*"):
        with suppress(FileNotFoundError):
            if ((folder := Path(entry.read_text(errors="surrogateescape"))) / RESULTS).exists():
                folders.append(folder)
            else:
                entry.unlink()
    return folders


def _index_folder() -> Path:
    """The folder with one file for each eval, which holds that eval's path."""
    return state_home() / "evals" / "folders"


def _is_empty(folder: Path) -> bool:
    return folder.is_dir() and not any(folder.iterdir())


def _read_lines(folder: Path) -> list[Record]:
    records = []
    for line in (folder / RESULTS).read_bytes().split(b"\n"):
        with suppress(msgspec.DecodeError, UnicodeDecodeError):  # a damaged line's run is redone
            records.append(msgspec.json.decode(line, type=Record))
    return records


def _require_same_configs(results: Results) -> None:
    digests = {config.name: config.digest for config in results.plan.configs}
    for line in results.lines:
        if line.graded and digests.get(line.config, line.config_digest) != line.config_digest:
            raise UsageError(
                f"{results.folder} has results for `{line.config}` with other options, listed in "
                f"its {PLAN}. Give another --out, or another name with --config."
            )
