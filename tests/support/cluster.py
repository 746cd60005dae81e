"""A real Dask cluster on loopback, whose workers are processes that can be killed."""

import json
import subprocess
from contextlib import ExitStack, contextmanager

from support.command import BIN, wait_until

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


@contextmanager
def cluster(folder, envs):
    """Yields the address and the workers: one for each environment, in a folder of its own."""
    from distributed import Client

    with ExitStack() as stack:

        def start(name, env, *words):
            (home := folder / name).mkdir()
            log = stack.enter_context((home / "log").open("w"))
            process = subprocess.Popen(
                [BIN / "dask", *words, *LOOPBACK],
                env=env | {"HOME": str(home), "DASK_TEMPORARY_DIRECTORY": str(home)},
                cwd=home,
                stdout=log,
                stderr=log,
            )
            stack.callback(process.wait)
            stack.callback(process.kill)
            return process

        card = folder / "scheduler.json"
        start("scheduler", {}, "scheduler", "--port", "0", "--scheduler-file", card)
        wait_until(lambda: card.exists() and card.read_text().endswith("}"))
        address = json.loads(card.read_text())["address"]
        words = ["worker", address, "--no-nanny", "--nthreads", "1"]
        workers = [start(f"worker-{number}", env, *words) for number, env in enumerate(envs)]
        with Client(address, set_as_default=False) as client:
            client.wait_for_workers(len(workers), timeout=120)
        yield address, workers
