"""Measures which changed lines a run of the tests executes.

Each language has a row below, and a module with `variables` and `read`. The variables go to
`workspace/startup/measure.bash`, which turns on that language's own machinery. Whatever is in doubt
counts as not measured.
"""

import asyncio
from importlib import import_module
from types import ModuleType

from msgspec import Struct

from reins.changes import tracking
from reins.checks import originals
from reins.checks.commands.scripts import expand_steps
from reins.checks.coverage.changes import ChangedFile, Subject
from reins.checks.coverage.folder import DataFolder, read_plain_file
from reins.core.events import Snapped, latest, this_task
from reins.core.evidence import Lines
from reins.core.snapshots import Snapshot
from reins.core.verdict import runs_in
from reins.run import Run

MAX_FILES = 500
MAX_VARIABLE_BYTES = 120_000  # Linux takes at most 128 KB in one
_LANGUAGES = {  # each module's name, and the suffixes of the files for which it is loaded
    "python": (".py",),
    "node": (".js", ".cjs", ".mjs", ".jsx", ".ts", ".cts", ".mts", ".tsx"),
    "go": (".go",),
}


class Measured(Struct, frozen=True):
    unexercised: tuple[Lines, ...] | None = None  # None: not measured
    stale_copies: tuple[str, ...] = ()


class Meter:
    def __init__(self, folder: DataFolder | None = None) -> None:
        self.variables: dict[str, str] = {}  # for the environment of the command
        self._folder = folder
        self._subjects: dict[ModuleType, Subject] = {}
        self._file_count = 0

    def add(self, language: ModuleType, subject: Subject) -> None:
        """Have the command measure these files, if their language can in such a command."""
        assert self._folder
        self._file_count += len(subject.files)
        variables: dict[str, str] = language.variables(subject)
        size = sum(len(value.encode(errors="replace")) for value in variables.values())
        if variables and size <= MAX_VARIABLE_BYTES:
            self._subjects[language] = subject
            self.variables |= {"REINS_MEASURE": str(self._folder.path), **variables}

    async def read(self) -> Measured:
        """What the command did, once it has ended. This also removes what it wrote for that."""
        if not (self._folder and self._subjects):
            return Measured()
        return await asyncio.to_thread(self._read, self._folder)

    def _read(self, folder: DataFolder) -> Measured:
        missed: dict[str, list[int]] = {}
        stale: list[str] = []
        try:
            for language, subject in self._subjects.items():
                if all(read_plain_file(subject.root / f.path) == f.new for f in subject.files):
                    findings = language.read(subject, folder)
                    missed |= findings.unexercised
                    stale += findings.stale_copies
        except (OSError, ValueError, LookupError):  # the command wrote the data, and may spoil it
            return Measured()
        finally:
            folder.remove()
        found = tuple(Lines(path, tuple(sorted(missed[path]))) for path in sorted(missed))
        found = tuple(file for file in found if file.lines)
        if not found and len(missed) < self._file_count:  # `()` would say that every line ran
            return Measured(None, tuple(sorted(stale)))
        return Measured(found, tuple(sorted(stale)))


async def prepare(run: Run, command: str, confined: bool) -> Meter:
    """Get ready to measure a command that is about to start, on the files as they are."""
    start, now = await tracking.start_snapshot(run), await _present_snapshot(run)
    if not (start and now):
        return Meter()
    files = await _changed_files(run, command, start, now)
    if not files:
        return Meter()
    meter = Meter(DataFolder(run, confined))
    paths, steps = frozenset(await tracking.paths(run, now)), expand_steps(run.root, command)
    for name, suffixes in _LANGUAGES.items():
        if own := [file for file in files if file.path.endswith(suffixes)]:
            language = import_module(f"{__name__}.{name}")
            await asyncio.to_thread(meter.add, language, Subject(run.root, own, paths, steps))
    return meter


async def _present_snapshot(run: Run) -> Snapshot | None:
    """The snapshot that was just taken for this command, or else a new one."""
    await tracking.wait_for_snapshots(run)
    last = latest(Snapped, run.top.events)
    if last and last.when == "before":
        return last.snapshot
    return await tracking.snapshot_now(run)


async def _changed_files(
    run: Run, command: str, start: Snapshot, now: Snapshot
) -> list[ChangedFile]:
    artifacts = {path for ran in runs_in(this_task(run.top.events)) for path in ran.droppings}
    code = (await originals.split_changes(run, command, start, now, artifacts)).code
    suffixes = tuple(suffix for some in _LANGUAGES.values() for suffix in some)
    paths = [path for path in code if path.endswith(suffixes) and not path.endswith(".d.ts")]
    if len(paths) > MAX_FILES:
        return []
    files = []
    for path in paths:
        if (new := read_plain_file(run.root / path)) is not None:
            files.append(ChangedFile(path, await tracking.content(run, start, path), new))
    return files
