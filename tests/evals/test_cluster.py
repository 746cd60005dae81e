"""`--scheduler`, on a real cluster."""

import pickle
import shutil
import threading
from concurrent.futures import Future

from support.cluster import cluster
from support.command import wait_until
from support.provider import MockProvider
from support.script import bash
from support.suites import FIX, add_task, evaluate, lines

from reins.evals import executors
from reins.frontends.cli import main


def test_a_killed_worker_loses_no_run_and_doubles_none(reins):
    add_task(reins, "four")
    add_task(reins, "five", wanted=5)
    killed = threading.Event()

    def reply(request):
        killed.wait(120)
        return FIX["tool_result" in request.text]

    # Only the workers have a key, and each has its own.
    envs = [reins.env | {"ANTHROPIC_API_KEY": f"dummy-{number}"} for number in range(2)]
    with (
        MockProvider("anthropic", reply) as mock,
        cluster(reins.folder, envs) as (address, workers),
    ):
        flags = ["--out", "out", "--repeats", "3", "--output-format=json", "--scheduler", address]
        process = reins.start("eval", "suite", *flags, *mock.flags)
        wait_until(lambda: len(mock.requests) == 2)  # each worker is in the middle of a run
        shutil.rmtree(reins.project / "suite")  # no worker may need this disk
        workers[0].kill()
        workers[0].wait()
        killed.set()
        done = reins.finish(process)

        add_task(reins, "slow")
        flags = ["--scheduler", address, "--max-total-time", "2"]
        stopped = evaluate(reins, [bash("sleep 100")], *flags, out="stopped")

    assert (done.code, done.json["runs"], done.json["solved"]) == (0, 6, 3), done.stderr
    written = sorted((line["task"], line["repeat"]) for line in lines(reins))
    assert written == [(task, repeat) for task in ("five", "four") for repeat in (1, 2, 3)]
    keys = [request.headers["x-api-key"] for request in mock.requests]
    assert (keys.count("dummy-0"), keys.count("dummy-1")) == (1, 12)
    assert len(list(reins.project.glob("out/runs/*/*/*/session.html"))) == 6
    assert (stopped.code, [line["status"] for line in lines(reins, "stopped")]) == (4, ["cut"])


def test_a_job_holds_its_files_and_no_key_and_a_lost_one_is_an_error(in_process, monkeypatch):
    add_task(in_process, "a")
    monkeypatch.setenv("ANTHROPIC_API_KEY", "dummy-key-of-the-client")
    monkeypatch.setattr("signal.signal", lambda *_: None)
    payloads = []

    def lose(pool, function, job):
        payloads.append(pickle.dumps((function, job)))
        (future := Future()).set_exception(ConnectionError("the worker died"))
        return future

    monkeypatch.setattr(executors.ThreadPoolExecutor, "submit", lose)
    assert main(["eval", "suite", "--out", "out"]) == 1
    [payload], [line] = payloads, lines(in_process)
    assert b"SECRET-TEST" in payload and b"anthropic/" in payload and b"dummy-key" not in payload
    assert line["status"] == "error" and "the worker died" in line["reason"]
