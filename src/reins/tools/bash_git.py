"""Runs around a command that may write to the repository. See `permissions/git_commands.py`."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager, suppress
from pathlib import Path

from reins.core.actions import Action
from reins.core.errors import Refusal, ReinsError
from reins.permissions.git_commands import Lifted, lift, syncing
from reins.run import Run
from reins.workspace.confinement import Confinement
from reins.workspace.git.authorship import Authorship, Watch
from reins.workspace.sandbox.review import ConfigReview, Review
from reins.workspace.snapshots.repository import find_repository


@asynccontextmanager
async def around_git(
    run: Run, action: Action, limits: Confinement, warnings: list[str]
) -> AsyncIterator[Lifted]:
    """Give the limits to run the command with. Afterwards, `warnings` says what was put back."""
    rights = run.permissions.rights
    if limits.throwaway or limits.stand_ins:  # it does not write to the real repository
        yield Lifted(limits)
        return
    jobs, files = run.shell.job_limits(), run.top.log.folder
    warnings += run.shell.quarantine()  # so that nothing planted passes for the user's
    repository = find_repository(rights.root)
    async with AsyncExitStack() as afterwards:
        lifted = Lifted(limits)
        try:
            if repository:
                lifted = await asyncio.to_thread(lift, action, limits, rights, repository, jobs)
            if repository and (lifted.opened or lifted.whole_checkout):
                closed = lifted.limits.read_only
                workspace = limits.writable if lifted.whole_checkout else ()
                review = Review(repository, lifted.opened, closed, files, workspace)
                afterwards.callback(lambda: warnings.extend(review.finish()))
            if repository is None:
                afterwards.callback(_claim_new_repository, rights.root)
            elif lifted.may_commit:
                watch = Authorship(repository).begin(fetches=lifted.fetches)
                afterwards.callback(_end_watch, run, watch, lifted)
            if repository and lifted.config:  # last, so that it is put back before git is asked
                config = ConfigReview(repository, Path(lifted.config), files)
                afterwards.callback(lambda: warnings.extend(config.finish()))
        except (ReinsError, OSError) as error:
            raise Refusal(f"Nothing ran: {error}") from None
        yield lifted


@contextmanager
def watching(run: Run, action: Action) -> Iterator[None]:
    """Note the commits of a command that runs with no limits, such as one that fetches."""
    rights, watch = run.permissions.rights, None
    if repository := find_repository(rights.root):
        may_commit, fetches = syncing(action, rights, repository)
        try:
            watch = Authorship(repository).begin(fetches=fetches) if may_commit else None
        except ReinsError as error:
            if action.access != "full":  # or nothing could mend a broken repository
                raise Refusal(f"Nothing ran: {error}") from None
    try:
        yield
    finally:
        if watch and action.background:
            run.top.exits.callback(watch.close)
            run.top.exits.push_async_callback(run.top.shell.close)
        elif watch:
            watch.close()


async def require_whole(run: Run, action: Action, limits: Confinement) -> None:
    """Refuse a command such as `git clean`, which gets no wider limits, if it would meet one."""
    rights, jobs = run.permissions.rights, run.shell.job_limits()
    if not (limits.throwaway or limits.stand_ins) and (repository := find_repository(rights.root)):
        try:
            await asyncio.to_thread(lift, action, limits, rights, repository, jobs)
        except ReinsError as error:
            raise Refusal(f"Nothing ran: {error}") from None


def _end_watch(run: Run, watch: Watch, lifted: Lifted) -> None:
    """Close the watch now or, if a process that can commit lives on, after the shell."""
    if lifted.limits in run.shell.job_limits() and not lifted.variables:
        run.top.exits.callback(watch.close)
        run.top.exits.push_async_callback(run.top.shell.close)
    else:
        watch.close()


def _claim_new_repository(root: Path) -> None:
    if repository := find_repository(root):
        with suppress(ReinsError):
            Authorship(repository).claim_all()
