"""Judges the working tree against a base, in a `Run` that has no model and leaves no session."""

import os
import re
import tempfile
import time
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from reins import checks
from reins.assembly.opening import make_run, with_defaults
from reins.changes import tracking
from reins.changes.undo import diff_of
from reins.checks import judging
from reins.checks.execution import current_finding
from reins.checks.originals import prose_that_is_tested
from reins.checks.running import LAYER_ERROR
from reins.checks.selection import changed_by_task, choose_check, code_among
from reins.core.errors import ReinsError, UsageError
from reins.core.events import FORMAT, Began, ModeSet, Opened, Snapped, Warned, every
from reins.core.evidence import Conclusion, Requirement
from reins.core.lazy import LazyModule
from reins.core.options import Options
from reins.core.text import printable, shorten
from reins.core.verdict import EXIT_NOT_VERIFIED, runs_in, with_gates
from reins.core.version import VERSION
from reins.models.selection import initial_model
from reins.run import Run
from reins.sessions.log import Log
from reins.settings import variables
from reins.tools import load_built_in
from reins.verify.base import Base, find_base
from reins.verify.base_settings import settings_of_base
from reins.verify.copying import copy_project
from reins.verify.edits import TestEdit, find_edits, most_telling_first
from reins.verify.gates import with_original_gates
from reins.verify.repository import Repository
from reins.verify.versions import Change, FixedSnapshots, read_change
from reins.verify.working_tree import ignored_settings, newly_ignored, working_tree
from reins.workspace.places import project_state, state_home
from reins.workspace.sandbox.cleanup import remove_tree

if TYPE_CHECKING:
    from reins.strategies import referee
    from reins.verify import refereeing
else:
    referee = LazyModule("reins.strategies.referee")
    refereeing = LazyModule("reins.verify.refereeing")

MAX_SCRATCH_AGE = 24 * 3_600  # seconds, after which a killed run's folder is removed


class Report(Struct, frozen=True):
    """All that `reins verify` has to say of a change."""

    base: Base
    conclusion: Conclusion
    has_code: bool = True  # if not, only prose or nothing changed, and nothing ran
    test_edits: tuple[TestEdit, ...] = ()
    warnings: tuple[str, ...] = ()
    output: str = ""  # of what failed
    is_old: bool = False  # it failed, but only as the base does
    # What the flags and the base's settings came to.
    require: Requirement | None = None
    retries: int | None = None
    diff: str = ""  # if it was asked for


class Request(Struct, frozen=True):
    """What the command line asks for."""

    options: Options
    base: str | None = None
    disposable: bool = False  # the user's word that code may run here with no sandbox
    intent: str = ""  # what the change was meant to do, if a referee is to test that
    with_diff: bool = False


class Subject(Struct, frozen=True):
    """The change to judge."""

    repository: Repository
    base: Base
    tree: str  # the working tree's id
    ignored: Sequence[str] = ()  # the ignored files that `tree` holds all the same


def find_subject(repository: Repository, asked: str | None) -> Subject:
    """The working tree, against the base that was asked for or else the usual one."""
    ignored = ignored_settings(repository)
    base = find_base(repository, asked)
    ignored = newly_ignored(repository, base.id, ignored)
    return Subject(repository, base, working_tree(repository, ignored), ignored)


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """A private folder for one run, outside every project."""
    home = state_home() / "verify"
    try:
        state_home().mkdir(mode=0o700, parents=True, exist_ok=True)
        home.mkdir(exist_ok=True)
        folder = Path(tempfile.mkdtemp(dir=home))
    except OSError as error:
        raise ReinsError(
            f"Cannot work in {state_home()}: {error.strerror}. "
            "Set REINS_HOME to a folder that you can write to."
        ) from None
    try:
        yield folder
    finally:
        remove_tree(folder)
        remove_older(home, MAX_SCRATCH_AGE)


def remove_older(home: Path, seconds: float) -> None:
    """Remove the folders in `home` that have not changed for this long."""
    for folder in home.iterdir():
        with suppress(FileNotFoundError):
            if time.time() - folder.stat().st_mtime > seconds:
                remove_tree(folder)


async def judge(subject: Subject, request: Request) -> Report:
    """Run the check, the gates and the original tests on the change, and look for proof."""
    repository, base = subject.repository, subject.base
    change = read_change(repository, base.id, subject.tree)
    if not change.paths:
        return Report(base, Conclusion("not_run", 0), has_code=False)
    async with _open(subject, request.options, change, repository.root) as run:
        changed = await changed_by_task(run)
        diff = ""
        if request.with_diff and run.snapshots:  # with no `Opened`, no session shares the blame
            diff = await diff_of(run.snapshots, run.events[1:], whole_session=True)
        if not (code_among(changed) or await prose_that_is_tested(run, changed)):
            conclusion = Conclusion("not_run", 0, None, tuple(changed))
            return Report(base, conclusion, has_code=False, diff=diff)
        if request.intent:
            referee.require_possible(run)
        problem = run.shell.sandbox_problem()
        if problem and not request.disposable:
            raise ReinsError(
                f"{problem} With no sandbox, the change's code could do anything that you can. "
                "If this machine is thrown away afterwards, as a CI runner is, pass --disposable."
            )
        confinement = None if problem else run.permissions.confinement()
        if confinement and run.shell.can_keep_apart(confinement):
            await judging.verify(run, on_request=False)
            if request.intent or not _failed_on_the_layer(run):
                return replace(await _report(subject, run, request.intent), diff=diff)
    if request.intent:  # from a copy, the real folder and its change would be in sight
        raise UsageError(
            "--referee needs the sandbox to put a layer over the project, and here it cannot. "
            "Use a clone that is all yours, with no other file system mounted inside it."
        )
    with _copy(repository) as copy:
        async with _open(subject, request.options, change, copy, confined=not problem) as run:
            await judging.verify(run, on_request=False)
            return replace(await _report(subject, run), diff=diff)


def _failed_on_the_layer(run: Run) -> bool:
    """Whether a command renamed a folder, which the layer allows only to root. A copy allows it."""
    failed = (result for result in runs_in(run.events) if result.status == "failed")
    return any(re.search(LAYER_ERROR, result.output) for result in failed)


@contextmanager
def _copy(repository: Repository) -> Iterator[Path]:
    copy = repository.scratch / "copy" / repository.root.name
    copy_project(repository, copy)
    os.environ["REINS_COPY"] = f"{repository.root}\n{copy}"  # see startup/sitecustomize.py
    try:
        yield copy
    finally:
        del os.environ["REINS_COPY"]
        remove_tree(project_state(copy))


@asynccontextmanager
async def _open(
    subject: Subject, given: Options, change: Change, root: Path, confined: bool = True
) -> AsyncIterator[Run]:
    """A run in `root` whose log has one task, with one call that made the whole change."""
    repository = subject.repository
    folder = Path(tempfile.mkdtemp(dir=repository.scratch))
    settings = settings_of_base(repository.root, change.old.folder, given)
    variables.export(settings.exports)
    options = with_defaults(given, settings)
    if options.allow_old_failures is None:
        options.allow_old_failures = True
    log = Log.create(folder / "session", Opened(FORMAT, "verify", str(root), VERSION))
    snapshots = FixedSnapshots(root, folder / "snapshots")
    model = initial_model(options.model, options, settings, log.events, options.base_url)
    run = make_run(root, options, settings, log, model, snapshots)
    if root == repository.root:
        run.permissions = replace(run.permissions, layers=folder / "layers")
    run.tools = {"Bash": load_built_in("Bash")}  # so that an inferred check may run
    async with run.exits:
        run.record(ModeSet("sandbox" if confined else "bypassPermissions"))
        run.record(Began(f"Verify the change since {subject.base.name}."))
        old, new = await snapshots.load(change)
        run.record(Snapped(old, "start"))
        run.record(Snapped(old, "before", "change"))
        run.record(Snapped(new, "after", "change"))
        yield run


async def _report(subject: Subject, run: Run, intent: str = "") -> Report:
    """Conclude from the runs that were made. With `intent`, call a referee first."""
    if intent:
        conclusion = await refereeing.conclude_with_referee(run, intent)
    else:
        conclusion = await checks.conclude(run, "answered")
    conclusion = await with_original_gates(run, conclusion)
    if conclusion.verdict == "failed":
        conclusion = replace(conclusion, evidence=(*conclusion.evidence, *_why_no_baseline(run)))
    if working_tree(subject.repository, subject.ignored) != subject.tree:
        line = "not verified: a file changed while the check ran. Run it again"
        conclusion = replace(conclusion, verdict="not_run", evidence=(*conclusion.evidence, line))
    if conclusion.verdict != "verified":
        conclusion = replace(conclusion, exit_code=conclusion.exit_code or EXIT_NOT_VERIFIED)
    # What a run on older files built is thrown away here, so that warning does not apply.
    warnings = [event.text for event in every(Warned, run.events) if event.topic != "old build"]
    finding = await current_finding(run, await choose_check(run, conclusion.changed_files))
    broke_a_gate = with_gates("verified", conclusion.gates) == "failed"
    return Report(
        subject.base,
        conclusion,
        test_edits=await _test_edits(run, conclusion),
        warnings=(*run.settings.warnings, *warnings),
        output=_failure_output(run, conclusion),
        is_old=finding.verdict == "failed" and finding.only_old_failures and not broke_a_gate,
        require=run.options.require,
        retries=run.options.check_retries,
    )


def _why_no_baseline(run: Run) -> list[str]:
    """A line if the check could not run on the base, since its old failures then look new."""
    on_base = [r for r in runs_in(run.events) if r.basis == "task_start" and not r.gate]
    if not on_base or any(result.status != "unfinished" for result in on_base):
        return []
    reason = printable(shorten(on_base[-1].reason, 300))
    return [f"these failures may be old: on the base, {reason}"]


def _failure_output(run: Run, conclusion: Conclusion) -> str:
    """What the check printed if it did not pass, or else what a failed gate did."""
    check = conclusion.check
    if conclusion.verdict in ("verified", "tests_changed"):
        return ""
    failed = [gate.command for gate in conclusion.gates if gate.status == "failed"]
    if check and check.status != "passed" and (check.new_failures or not failed):
        return check.output
    runs = [r for r in runs_in(run.events) if r.command in failed and r.basis == "current"]
    return "\n".join(result.output for result in runs)


async def _test_edits(run: Run, conclusion: Conclusion) -> tuple[TestEdit, ...]:
    """What the change did to the tests that do not pass as they were."""
    start, now = await tracking.start_snapshot(run), await tracking.snapshot_now(run)
    check = conclusion.check
    if not (start and now and check) or conclusion.verdict != "tests_changed":
        return ()
    originals = [result for result in runs_in(run.events) if result.basis == "original_tests"]
    failing = [name for r in originals for name in r.failures if name not in check.failures]
    edits: list[TestEdit] = []
    for path in check.altered:
        contents = [await tracking.content(run, side, path) or b"" for side in (start, now)]
        old, new = (content.decode(errors="replace") for content in contents)
        if "\0" not in old:
            edits += find_edits(path, old, new, failing)
    return most_telling_first(edits)
