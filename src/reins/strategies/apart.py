"""Runs an attempt apart from the user's files, then applies its changes or discards them.

While it runs, its snapshots are of the layer. Afterwards the log says so (`Withheld`), and the
applying is logged as one call on the real files. That call is what diff and undo then see.
"""

import os
from collections.abc import AsyncIterator, Iterator, Sequence
from concurrent.futures import wait
from contextlib import ExitStack, asynccontextmanager, closing, contextmanager, suppress
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from reins.changes import tracking
from reins.changes.history import display_path
from reins.changes.spans import APPLY_CALL_ID
from reins.core.events import Snapped, When, Withheld, every
from reins.core.snapshots import Snapshot
from reins.core.text import printable
from reins.run import Run
from reins.workspace import leftovers
from reins.workspace.apart import git_state, namespace, planning, steps
from reins.workspace.apart.layers import Layers, Record
from reins.workspace.apart.steps import Step
from reins.workspace.places import project_state
from reins.workspace.sandbox.repository import work_tree
from reins.workspace.snapshots.entries import compare
from reins.workspace.snapshots.store import Store
from reins.workspace.swapping import locked

MAX_NAMED_PATHS = 10  # in one warning


class Attempt(Struct):
    obstacle: str = ""  # why it works on the user's own files, if it does
    discard: bool = False  # unless this is set, its changes are applied, however it ends
    is_outdated: bool = False  # afterwards: the files are not those that it last saw


def prepare(run: Run) -> None:
    """As the session opens, while there is one thread: make ready to mount layers."""
    if run.mode != "bypassPermissions" and run.snapshots and not namespace.is_entered():
        run.shell.start_unconfined()  # so that the user's own commands keep all their rights
        namespace.enter()


@asynccontextmanager
async def attempt(run: Run) -> AsyncIterator[Attempt]:
    """Run the block behind layers, where that can be done."""
    if obstacle := _obstacle(run):
        yield Attempt(obstacle)
        return
    this, layers, cwd = Attempt(), Layers(_home(run) / run.log.id), run.shell.cwd
    if unapplied := layers.load():  # an error stopped that
        _apply(run, layers, unapplied)
    began = layers.create()
    with locked(layers.home, wait=True), ExitStack() as mounts:
        base = await tracking.snapshot_now(run)
        assert base
        try:
            folders, staged = _folders(run, layers, base), git_state.staged_digest(run.root)
            record = Record(folders, base, began, run.events[-1].seq + 1, staged)
            mounts.enter_context(layers.mounted(record))
        except OSError as error:
            this.obstacle = str(error).rstrip(".")
        if this.obstacle:
            layers.delete()
            yield this
            return
        run.shell.set_apart(True)
        if run.options.approve:  # someone is watching, and would look for the edits
            run.warn_once("Attempts work apart from your files, which change when the task ends.")
        try:
            yield this
        finally:  # nothing here suspends, so an interrupt cannot cut it short
            await _leave(run, this)
            mounts.close()
            if this.discard:
                run.record(Withheld(record.since))
                layers.delete()
                run.shell.cwd = cwd
            else:
                this.is_outdated = _apply(run, layers, record)


def recover(run: Run) -> None:
    """Finish applying what a killed process had begun to; and this session's own last attempt."""
    for home in _home(run).iterdir():
        # A folder that is still locked belongs to a live process, and is skipped.
        with suppress(BlockingIOError, FileNotFoundError), locked(home):
            layers, is_ours = Layers(home), home.name == run.log.id
            if (record := layers.load()) is None:
                if is_ours:
                    layers.delete()
            elif is_ours and run.snapshots:
                _apply(run, layers, record, after_kill=True)
                run.warn("An attempt was cut off. Its changes are now applied.")
            elif record.steps is not None:
                _finish(run, layers, record, steps.take(record.steps))
                run.warn("An attempt was cut off while its changes were applied. That is finished.")
            else:
                run.warn_once(
                    f"An attempt was cut off, and its changes are not applied. To get them: "
                    f"reins --resume {home.name}. To drop them, delete {home}."
                )


def _home(run: Run) -> Path:
    return project_state(run.root) / "attempts"


def _obstacle(run: Run) -> str:
    """Why an attempt cannot be kept apart, as far as that is known without trying."""
    if not (run.options.owns_process and run.snapshots):
        return "Reins does not own this process"
    limits = run.permissions.confinement()
    if limits is None or limits.whole_host:
        return "Commands run outside the sandbox"
    if not namespace.is_entered():
        return "No layer can be mounted here"
    if run.shell.jobs_running():
        return "An earlier task's job is still using the files"
    return ""


def _folders(run: Run, layers: Layers, base: Snapshot) -> list[bytes]:
    """The folders that a command may write. Raises `OSError` if the project cannot be covered."""
    if base.gap:
        raise OSError(f"There is no snapshot: {base.gap}")
    rights, limits = run.permissions.rights, run.permissions.confinement()
    others = [work_tree(str(run.root)), *map(str, rights.git), *rights.places.temp]
    return layers.coverable(run.root, [*others, *(limits.writable if limits else ())])


async def _leave(run: Run, this: Attempt) -> None:
    """End all that still uses the layers: the attempt's processes, and its snapshots."""
    assert run.snapshots
    if run.shell.jobs_running() and not this.discard:
        text = "The attempt's background jobs were ended, so that its changes could be applied."
        run.warn(text)
        run.note("attempt", text)
    for warning in run.shell.set_apart(False):
        run.warn(warning)
    wait([pending.future for pending in run.snapshots.unlogged])
    await tracking.wait_for_snapshots(run)


def _apply(run: Run, layers: Layers, record: Record, *, after_kill: bool = False) -> bool:
    """Bring the layers' changes to the real files. True if those then differ from the layers."""
    with closing(Store(project_state(run.root) / "snapshots")) as store:
        seen = [event.snapshot for event in every(Snapped, run.events) if event.seq >= record.since]
        if (planned := record.steps) is None:
            run.record(Withheld(record.since))
            rights = run.permissions.rights
            # Every write to the layers was judged, but a kill comes before a command's last review.
            protected = {*rights.places.protected} - {*map(str, rights.git)} if after_kill else ()
            planned = planning.plan(run.root, layers, record, store, rights.git, [*protected])
            layers.save(replace(record, steps=planned))
        edited = {path for each in seen if each.named for path in store.listing(each.named)}
        with (
            _logged(run, record.base, APPLY_CALL_ID),
            # What an edit wrote can be undone wherever it is, so it is named here too.
            _logged(run, record.base, f"{APPLY_CALL_ID}:edits", sorted(edited)),
        ):
            left = steps.take(planned)
        now = every(Snapped, run.events)[-1].snapshot
        last = seen[-1] if seen else record.base
        if last.files and now.files:
            _outdate_builds(run.root, store, last, now)
    failed = {step.path for step in left}
    if merged := [s.path for s in planned if s.kind == "merge" and s.path not in failed]:
        _tell(run, f"Your changes and the attempt's were merged in {_names(run, merged)}.")
    _finish(run, layers, record, left)
    return now.tree != last.tree


@contextmanager
def _logged(
    run: Run, base: Snapshot, call_id: str, named: Sequence[bytes] | None = None
) -> Iterator[None]:
    """Log a snapshot on either side of the block, unless `named` is empty. This blocks."""

    def snap(when: When) -> None:
        if run.snapshots and named != []:
            run.record(Snapped(run.snapshots.take(base, named or ()).result(), when, call_id))

    snap("before")
    run.log.sync()
    yield
    snap("after")


def _outdate_builds(root: Path, store: Store, seen: Snapshot, now: Snapshot) -> None:
    """The attempt's builds may be newer than a save that it never saw. Have them made again."""
    for change in compare(store.listing, seen.files, now.files):
        if change.new.kind == "file" and not change.ignored:
            path = root / os.fsdecode(change.path)
            leftovers.outdate_builds(path, path)


def _finish(run: Run, layers: Layers, record: Record, left: list[Step]) -> None:
    """Set aside the versions that were not applied, say so, and delete the layers."""
    aside = project_state(run.root) / f"kept-attempt-{layers.home.name}-{record.since}"
    root = os.fsencode(run.root) + b"/"
    by_reason: dict[tuple[str, bool], list[bytes]] = {}
    for step in left:
        if step.source:
            name = os.fsdecode(step.path.removeprefix(root).lstrip(b"/"))
            steps.set_aside(step.source, aside / name)
        by_reason.setdefault((step.why, bool(step.source)), []).append(step.path)
    for (why, has_version), paths in by_reason.items():
        text = f"The attempt's change to {_names(run, paths)} was not applied: {why}."
        if has_version:
            text += f" Its version is in {aside}."
        _tell(run, text)
    layers.delete()


def _tell(run: Run, text: str) -> None:
    run.warn(text)
    run.note("attempt", f"The user was told: {text}")


def _names(run: Run, paths: list[bytes]) -> str:
    root = os.fsencode(run.root) + b"/"
    text = ", ".join(display_path(path.removeprefix(root)) for path in paths[:MAX_NAMED_PATHS])
    if len(paths) > MAX_NAMED_PATHS:
        text += f" and {len(paths) - MAX_NAMED_PATHS:,} more"
    return printable(text)
