"""Where runs happen: in this process, or on a Dask cluster. The code that runs is the same."""

from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from reins.core.errors import ReinsError, UsageError
from reins.core.version import VERSION
from reins.evals.trial import Finished, Job, perform, stop_batch


class Executor(Struct, frozen=True):
    """A place to run jobs: made by `threads` or by `cluster`."""

    slots: int  # how many jobs it is given at once
    submit: Callable[[Job], Future[Finished]]
    stop: Callable[[str], None]  # interrupts the runs of a batch


@contextmanager
def threads(jobs: int) -> Iterator[Executor]:
    """Run jobs on threads of this process.

    A run mostly waits, so threads do. They also share one copy of the embedded model.
    """
    with ThreadPoolExecutor(jobs, "reins-eval") as pool:
        yield Executor(jobs, lambda job: pool.submit(perform, job), stop_batch)


@contextmanager
def cluster(address: str, jobs: int | None) -> Iterator[Executor]:
    """Run jobs on a Dask cluster.

    If a worker dies, Dask gives its runs to another, and only one result of each comes back.
    """
    with _connect(address) as client:
        # A second job waits beside each thread, so that none stands idle while messages travel.
        if not (slots := jobs or 2 * sum(client.nthreads().values())):
            raise UsageError(f"{address} has no worker. Start one, or give --jobs to wait for one.")
        pool = client.get_executor(pure=False)

        def stop(batch: str) -> None:
            with suppress(Exception):  # a cluster that is gone has nothing left to stop
                client.run(stop_batch, batch, on_error="ignore")

        yield Executor(slots, lambda job: pool.submit(_on_worker, job, VERSION), stop)


def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise UsageError(
            "--scheduler needs the `dask` extra: `uv tool install --force '.[dask]'` in a clone."
        ) from None
    try:
        return Client(address, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise ReinsError(f"Cannot reach a Dask scheduler at {address}: {error}") from None


def _on_worker(job: Job, version: str) -> Finished:
    from distributed import get_worker

    if version != VERSION:
        raise UsageError(f"A worker has Reins {VERSION}, and this is {version}. Install the same.")
    # Dask may spill other jobs, hidden tests and all, into its own folder.
    return perform(replace(job, secrets=(*job.secrets, get_worker().local_directory)))
