"""The result of a task, as the Python API returns it and the JSON output prints it."""

from collections.abc import Sequence
from typing import Any

from msgspec import Struct
from msgspec.structs import asdict

from reins.core.errors import Stop
from reins.core.events import Decided, Ended, Events, every
from reins.core.evidence import CheckRun, Gate, Proof, Ruling, Verdict
from reins.core.messages import Call, Json, Usage
from reins.core.spend import spent

# The JSON `subtype` of a task whose exit code is not 0, by how it stopped.
_SUBTYPES: dict[Stop, str] = {
    "answered": "error_not_verified",
    "blocked": "error_blocked",
    "declined": "error_declined",
    "max_turns": "error_max_turns",
    "max_time": "error_max_time",
    "max_budget": "error_max_budget_usd",
    "stuck": "error_stuck",
}


class Result(Struct, frozen=True, kw_only=True):
    """The outcome of one task.

    `stop` says why it ended and `verdict` whether a check confirmed its work. The two are
    independent.
    """

    text: str  # the answer, or why there is none
    stop: Stop
    verdict: Verdict = "not_run"
    exit_code: int
    output: Any = None  # the answer as a value, if a type was asked for
    check: CheckRun | None = None
    evidence: tuple[str, ...] = ()
    changed_files: tuple[str, ...] = ()
    denials: tuple[Call, ...] = ()
    turns: int = 0
    usage: Usage = Usage()
    cost_usd: float | None = 0.0  # None if the model has no known price
    seconds: float = 0.0
    session_id: str | None = None
    session_file: str | None = None
    gates: tuple[Gate, ...] = ()
    proof: Proof | None = None
    model_fault: bool = False  # of an error: the model failed, not the provider or the machine
    referee: Ruling | None = None

    def to_json(self) -> Json:
        """The object that `--output-format json` prints."""
        usage = self.usage
        failure = _SUBTYPES.get(self.stop, "error_during_execution")
        return {
            "type": "result",
            "subtype": failure if self.exit_code else "success",
            "is_error": self.exit_code != 0,
            "result": self.text,
            "session_id": self.session_id,
            "num_turns": self.turns,
            "duration_ms": round(self.seconds * 1000),
            "total_cost_usd": self.cost_usd,
            "usage": usage_json(usage),
            "permission_denials": [
                {"tool_name": call.name, "tool_use_id": call.id, "tool_input": call.arguments}
                for call in self.denials
            ],
            "stop": self.stop,
            "verdict": self.verdict,
            **evidence_json(self.check, self.gates, self.proof, self.referee),
            "changed_files": list(self.changed_files),
            "tokens_read": usage.input,
            "session_file": self.session_file,
            "exit_code": self.exit_code,
            "evidence": list(self.evidence),
        }


def usage_json(usage: Usage) -> Json:
    """Token counts under Anthropic's names, where `input_tokens` leaves out the cached ones."""
    return {
        "input_tokens": usage.input - usage.cache_read - usage.cache_write,
        "cache_read_input_tokens": usage.cache_read,
        "cache_creation_input_tokens": usage.cache_write,
        "output_tokens": usage.output,
    }


def evidence_json(
    check: CheckRun | None,
    gates: Sequence[Gate],
    proof: Proof | None,
    referee: Ruling | None = None,
) -> Json:
    """The keys `check`, `gates`, `proof` and `referee` of a JSON result."""
    return {
        "check": _check_json(check),
        "gates": [asdict(gate) for gate in gates],
        "proof": _proof_json(proof),
        "referee": _referee_json(referee),
    }


def _referee_json(ruling: Ruling | None) -> Json | None:
    if ruling is None:
        return None
    names = {"failed": list(ruling.failed), "disputed": list(ruling.disputed)}
    return asdict(ruling) | names | {"reason": ruling.reason or None}


def _proof_json(proof: Proof | None) -> Json | None:
    if proof is None:
        return None
    unexercised = None
    if proof.unexercised is not None:
        unexercised = [{"path": file.path, "lines": list(file.lines)} for file in proof.unexercised]
    return asdict(proof) | {"tests": list(proof.tests), "unexercised": unexercised}


def _check_json(check: CheckRun | None) -> Json | None:
    if check is None:
        return None
    return {
        "command": check.command,
        "source": check.source,
        "exit_code": check.exit_code,
        "tree": check.tree,
        "scope": check.scope,
        "new_failures": list(check.new_failures),
        "old_failures": list(check.old_failures),
    }


def result_of(task: Events, ended: Ended, session_id: str, session_file: str) -> Result:
    """Build the result of a finished task from its events."""
    spend, conclusion = spent(task), ended.conclusion
    return Result(
        text=ended.text,
        stop=ended.stop,
        verdict=conclusion.verdict,
        exit_code=conclusion.exit_code,
        check=conclusion.check,
        gates=conclusion.gates,
        proof=conclusion.proof,
        referee=conclusion.referee,
        evidence=conclusion.evidence,
        changed_files=conclusion.changed_files,
        denials=tuple(e.call for e in every(Decided, task) if e.decision.effect != "allow"),
        turns=spend.turns,
        usage=spend.usage,
        cost_usd=spend.cost,
        seconds=max(ended.at, task[-1].at) - task[0].at,
        session_id=session_id,
        session_file=session_file,
        model_fault=ended.model_fault,
    )
