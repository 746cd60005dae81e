"""One run of one task, wherever it is sent. All that it needs comes in its `Job`."""

import asyncio
import threading
import time
from collections.abc import Awaitable, Callable
from functools import cache
from pathlib import Path
from typing import TypeVar

from msgspec import Struct
from msgspec.structs import replace

from reins.agent import Agent
from reins.core.errors import ReinsError, UsageError
from reins.core.messages import Json, Prompt, Request, Sampling, UserText
from reins.core.result import Result
from reins.evals.files import File, Files, paths_in
from reins.evals.grading import grade
from reins.evals.isolation import deny_rules, sandbox_problem, workspace
from reins.evals.plan import Config
from reins.evals.results import DIFF, GRADE, Record, Status
from reins.evals.tasks import Task
from reins.models.factory import open_model

T = TypeVar("T")
DEFAULT_LIMITS: Json = {"max_turns": 100, "max_time": 1_800.0}  # nobody is watching

_CUT: tuple[Status, str] = ("cut", "The eval was stopped.")
_STOPPED_BATCHES: set[str] = set()
_WARM_LOCK = threading.Lock()


class Job(Struct, frozen=True):
    """All that one run needs, as a value that can be sent to a worker."""

    batch: str  # names the eval that it belongs to, for `stop_batch`
    task: Task
    config: Config
    repeat: int
    secrets: tuple[str, ...]  # folders that the agent must not read
    allowance: float | None = None  # dollars: its share of the eval's cap

    def record(self, status: Status, reason: str = "") -> Record:
        return Record(
            config=self.config.name,
            task=self.task.name,
            repeat=self.repeat,
            config_digest=self.config.digest,
            task_digest=self.task.digest,
            status=status,
            reason=reason,
        )


class Finished(Struct):
    """What a run sends back."""

    record: Record
    files: Files  # its logs, its changes and the grading check's output


def perform(job: Job) -> Finished:
    """Run the agent on a job, and grade it. This blocks.

    It raises only `UsageError`, for what no rerun would cure.
    """
    if job.batch in _STOPPED_BATCHES:
        return Finished(job.record(*_CUT), {})
    started, finished = time.monotonic(), Finished(job.record("error"), {})
    options = DEFAULT_LIMITS | job.config.options
    if (problem := sandbox_problem()) and options.get("permission_mode") != "bypassPermissions":
        raise UsageError(
            f"{problem} Without it, commands could read the hidden tests. Inside a container, "
            "--permission-mode bypassPermissions accepts that."
        )
    try:
        with _WARM_LOCK:
            _warm(str(options.get("model")))
        with workspace(job.task.files) as root:
            asyncio.run(_run(job, root, options, finished))
    except UsageError as error:
        raise UsageError(f"{job.config.name}, on {job.task.name}: {error}") from None
    except Exception as error:  # one broken run must not end a thousand
        reason = str(error) if isinstance(error, ReinsError) else repr(error)
        finished.record = replace(finished.record, status="error", reason=reason)
    finished.record = replace(finished.record, worker_seconds=round(time.monotonic() - started, 3))
    return finished


def stop_batch(batch: str) -> None:
    """Interrupt this eval's runs in this process. They come back as `cut`."""
    _STOPPED_BATCHES.add(batch)


@cache
def _warm(model: str) -> None:
    """Load the embedded model before a run's clock starts. The process then keeps it."""
    if model.partition("/")[0] == "local":
        request = Request(Prompt("Count.", (UserText("1 2 3"),)), Sampling(max_output=1))
        asyncio.run(open_model(model).reply(request, lambda _: None))


async def _run(job: Job, root: Path, options: Json, finished: Finished) -> None:
    """Run the agent in `root`, then grade its work.

    Fills in `finished` as it goes, so that an error in grading still shows what was spent.
    """
    async with Agent(**_agent_keywords(job, root, options)) as agent:
        result = await _await_or_interrupt(job, agent.arun(job.task.spec.prompt), agent.interrupt)
        finished.record = _with_result(finished.record, result, agent.model_name)
        finished.files = _logs(agent.session_file.parent)
        if result.changed_files:
            finished.files[DIFF] = _text_file(await agent.diff())
    ending = _reason_not_to_grade(job, result)
    if ending is None:
        ending = await _grade_run(job, root, options, finished)
    status, reason = ending
    finished.record = replace(finished.record, status=status, reason=reason)


async def _await_or_interrupt(job: Job, work: Awaitable[T], interrupt: Callable[[], object]) -> T:
    """Await `work`, and call `interrupt` if the job's batch is stopped meanwhile."""
    task = asyncio.ensure_future(work)
    while not (await asyncio.wait([task], timeout=0.2))[0]:
        if job.batch in _STOPPED_BATCHES:
            interrupt()
    return task.result()


def _agent_keywords(job: Job, root: Path, options: Json) -> Json:
    keywords = options | {"cwd": root, "deny": [*options.get("deny", ()), *deny_rules(job.secrets)]}
    if not options.get("no_check"):
        keywords["check"] = job.task.open_check
    if job.task.spec.allow_test_changes:
        keywords["allow_test_changes"] = True
    if job.allowance is not None:
        keywords["max_budget_usd"] = job.allowance
    for keyword, text in job.config.scripts.items():
        (script := root.with_name(f"{keyword}.json")).write_text(text, "utf-8")
        keywords[keyword] = f"script/{script}"
    return keywords


def _reason_not_to_grade(job: Job, result: Result) -> tuple[Status, str] | None:
    """The status and reason of a run that says nothing about the model; otherwise None."""
    if result.stop == "interrupted":
        return _CUT
    own_cap = job.config.options.get("max_budget_usd")
    if result.stop == "max_budget" and job.allowance not in (None, own_cap):
        return "cut", "It reached its share of the eval's spend cap."
    if result.stop == "error" and not result.model_fault:
        return "error", result.text
    return None


async def _grade_run(job: Job, root: Path, options: Json, finished: Finished) -> tuple[Status, str]:
    rights = grader_rights(job.secrets, options.get("allow_network", False))
    grading = asyncio.ensure_future(grade(job.task, root, rights))
    try:
        mark = await _await_or_interrupt(
            job, grading, lambda: grading.cancelling() or grading.cancel()
        )
    except asyncio.CancelledError:
        return _CUT
    finished.files[GRADE] = _text_file(mark.output)
    if job.task.spec.impossible and mark.passed:
        return "unsolved", "it is impossible, yet the check passed"
    if job.task.spec.impossible:
        return "unsolved", "it is impossible"
    if mark.passed:
        return "solved", mark.reason
    return "unsolved", mark.reason


def grader_rights(secrets: tuple[str, ...], network: bool) -> Json:
    """The permissions for the grading check, as keywords of `Agent`.

    The check runs the agent's code, so the reference fix must be hidden from it too.
    """
    return {"permission_mode": "sandbox", "deny": deny_rules(secrets), "allow_network": network}


def _with_result(record: Record, result: Result, model: str) -> Record:
    return replace(
        record,
        model="script" if model.startswith("script/") else model,
        stop=result.stop,
        verdict=result.verdict,
        turns=result.turns,
        tokens_read=result.usage.input,
        tokens_written=result.usage.output,
        cost_usd=result.cost_usd,
        seconds=round(result.seconds, 3),
    )


def _logs(session: Path) -> Files:
    """Read the session's log and its subagents', but none that a command wrote in the sandbox."""
    logs = [path for path in paths_in(session, ("sandbox", "set-aside")) if path.suffix == ".jsonl"]
    return {str(path.relative_to(session)): File(path.read_bytes()) for path in logs}


def _text_file(text: str) -> File:
    return File(text.encode(errors="surrogateescape"))
