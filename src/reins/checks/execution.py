"""Starts the runs of one check or gate: with permission, in time, and on the right files."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from msgspec.structs import replace

from reins.changes import tracking
from reins.checks import originals
from reins.checks.commands.comparison import covers
from reins.checks.detection import builds
from reins.checks.files import is_named_as_test
from reins.checks.running import check_artifacts, run_command, run_function
from reins.checks.selection import test_files_of
from reins.checks.swap import Files, SwapError
from reins.core import verdict
from reins.core.actions import Decision
from reins.core.errors import Refusal
from reins.core.events import Checked
from reins.core.evidence import Basis, CheckRun
from reins.core.finding import Check, Finding
from reins.core.lazy import LazyModule
from reins.core.messages import Call
from reins.dispatch import decide_on_command
from reins.run import Run

if TYPE_CHECKING:
    from reins.checks import narrowing
else:
    narrowing = LazyModule("reins.checks.narrowing")

INFERRED_SECONDS = 120.0  # the time cap for a command that Reins picked itself
MAX_SECONDS = 3_600.0  # for a declared one, or one that the user asks for


async def current_finding(run: Run, check: Check | None) -> Finding:
    """What the recorded runs of `check` say about the files as they are now."""
    if check:
        await tracking.snapshot_now(run)
    return await latest_finding(run, check)


async def latest_finding(run: Run, check: Check | None) -> Finding:
    """What the recorded runs say about the latest snapshot. Take a fresh one first."""
    if check is None:
        return Finding("not_run")
    start, now = await tracking.start_snapshot(run), await tracking.latest_snapshot(run)
    return verdict.find(run.events, check, now, start, run.options)


class Execution:
    """One check, with what is known of it so far. Permission is sought once, for its first run."""

    def __init__(self, run: Run, finding: Finding, *, on_request: bool) -> None:
        assert finding.check
        self.run, self.check, self.finding = run, finding.check, finding
        self.on_request = on_request  # the user asked for this run, as with `reins check`
        self.is_capped = self.check.source != "declared" and not on_request
        self.seconds = INFERRED_SECONDS if self.is_capped else MAX_SECONDS
        self.function = None
        if callable(run.options.check) and not self.check.gate:
            self.function = run.options.check
        self._line: str | None = None  # the command as it was allowed; a hook may have changed it
        self._build = ""
        self._decision: Decision | None = None
        self._refusal = ""

    async def record(self, result: CheckRun) -> None:
        """Put a run in the log, and bring `finding` up to date."""
        self.run.record(Checked(result))
        self.finding = await current_finding(self.run, self.check)

    def can_narrow(self, *, files: Sequence[str] = (), tests: Sequence[str] = ()) -> bool:
        """Whether the runner can be told to run only these."""
        return bool(files or tests) and self._narrowed(files, tests) is not None

    async def collected(self, paths: Sequence[str]) -> list[str]:
        """Those of these paths that are known to be test files which the check's last run held."""
        root, command, now = self.run.root, self.check.command, self.finding.now
        if now and now.selection:
            return [path for path in paths if path in now.selection]
        tests = [path for path in paths if is_named_as_test(path) and (root / path).exists()]
        line = narrowing.to_files(root, command, tests) if tests else None
        if line and covers(root, command, line, await test_files_of(self.run)):
            return tests
        return []

    async def start(
        self,
        basis: Basis,
        *,
        files: Sequence[str] = (),
        tests: Sequence[str] = (),
        seconds: float | None = None,
        added: Mapping[str, bytes | None] = {},  # more files to show, or to hide
    ) -> CheckRun:
        """Run the check on the version of the files that `basis` names, or say why it cannot run.

        With `files` or `tests`, only those run, if the runner allows. Nothing is recorded.
        """
        check = self.check
        await self._seek_permission()
        pending = CheckRun(check.command, check.source, "unfinished", None, None, basis=basis)
        pending = replace(pending, gate=check.gate, build=self._build)
        if self._refusal:
            return await self._not_started(replace(pending, obstacle="refused"), self._refusal)
        try:
            substitutes = {**await self._substitutes(basis), **added}
        except SwapError as error:
            return await self._not_started(pending, f"it could not run: {error}")
        if self.function:
            return await run_function(self.run, pending, self.function, substitutes)

        line = self._line or check.command
        if self.can_narrow(files=files, tests=tests):
            pending = replace(pending, selection=(*files, *tests))
            existing = [path for path in files if substitutes.get(path, b"") is not None]
            if files and not existing:
                pending = replace(pending, status="no_tests")
                return await self._not_started(pending, "its test files are new")
            line = self._narrowed(existing, tests) or line
        confinement = self.run.permissions.confinement(self._decision)
        timeout = seconds or self.seconds
        return await run_command(self.run, pending, line, confinement, timeout, substitutes)

    def _narrowed(self, files: Sequence[str], tests: Sequence[str]) -> str | None:
        if self.function:
            return None
        line = self._line or self.check.command
        if tests:
            return narrowing.to_tests(self.run.root, line, tests)
        return narrowing.to_files(self.run.root, line, files)

    async def _not_started(self, pending: CheckRun, reason: str) -> CheckRun:
        now = await tracking.snapshot_now(self.run)
        if now and not now.gap:
            pending = replace(pending, tree=now.tree)
        return replace(pending, reason=reason)

    async def _substitutes(self, basis: Basis) -> Files:
        """The files to show in place of the real ones."""
        run, command = self.run, self.check.command
        if basis in ("current", "failing_tests"):
            return {}
        start, now = await tracking.start_snapshot(run), await tracking.snapshot_now(run)
        assert start and now  # the first run was tied to a snapshot
        artifacts = check_artifacts(run.events)
        if basis == "task_start":
            return await originals.task_start_files(run, start, now, artifacts)
        if basis == "original_code":
            return await originals.original_code(run, command, start, now, artifacts)
        return await originals.original_tests(run, command, start, now, artifacts)

    async def _seek_permission(self) -> None:
        """What the user declared may run. What Reins inferred is judged like a model's command."""
        run = self.run
        if self._line is not None:
            return
        self._line = self.check.command
        if not self.function:
            self._build = await builds.build_before(run, self.check.command)
        if self.check.source == "declared":
            return
        if "Bash" not in run.tools and not self.on_request:
            self._refusal = "this agent may run no commands; `reins check` runs it"
            return

        asked = " && ".join(filter(None, (self._build, self.check.command)))
        call = Call(f"check_{run.events[-1].seq}", "Bash", {"command": asked})
        try:
            decided = await decide_on_command(run, call)
        except Refusal as refusal:  # a hook has made its arguments invalid
            self._refusal = f"it was not allowed: {refusal}"
            return
        action, self._decision = decided.action, decided.decision
        if self._decision.effect != "allow":
            self._refusal = f"it was not allowed: {self._decision.reason}"
        elif action.command != asked:
            self._line, self._build = action.command, ""
