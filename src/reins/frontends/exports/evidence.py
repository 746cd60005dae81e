"""A conclusion in words: the headline that says whether it worked, and a panel for each reason."""

from collections.abc import Iterator

from msgspec import Struct

from reins.checks.footer import describe_run, join_lines
from reins.core.errors import Stop
from reins.core.evidence import Conclusion, Gate, GateStatus, Proof, Ruling
from reins.core.text import count
from reins.frontends.check_words import Tone, setting_of
from reins.frontends.exports.record import Grade

_GATES: dict[GateStatus, tuple[Tone, str]] = {
    "passed": ("good", "passed"),
    "failed": ("bad", "failed"),
    "failed_before": ("warn", "fails as it did before"),
    "not_run": ("warn", "not run"),
}
_SOURCES = {"declared": "declared", "detected": "detected", "observed": "the model's choice"}


class Headline(Struct, frozen=True):
    tone: Tone
    title: str
    meaning: str


class Row(Struct, frozen=True, array_like=True):
    """A test or a command, and what came of it."""

    tone: Tone
    name: str
    remark: str = ""


class Panel(Struct, frozen=True):
    """One kind of evidence. The page's scripts read these fields by name."""

    title: str
    tone: Tone
    summary: str
    rows: list[Row] = []
    notes: list[str] = []


UNFINISHED = Headline("", "Unfinished", "The task is still running, or it was killed.")
_BLOCKED = Headline("warn", "Blocked", "It gave up and said why, and claims no success.")


def headline(conclusion: Conclusion, stop: Stop = "answered") -> Headline:
    """Green is only for work that nothing speaks against, and red only for a failure."""
    verdict = _of_verdict(conclusion)
    if stop == "blocked":
        return _BLOCKED
    if stop == "error":
        return Headline("bad", "Error", f"An error ended the task. {verdict.meaning}")
    if verdict.tone != "good" or not conclusion.exit_code:
        return verdict
    if conclusion.referee and conclusion.referee.failed:
        but = "the referee objects"
    elif stop != "answered":
        but = "not finished"
    else:
        but = "not accepted"
    return Headline("warn", f"Verified, but {but}", verdict.meaning)


def graded(grade: Grade, own: Headline) -> tuple[Headline, Panel]:
    """An eval's grade outranks what the run could know. It is red unless the run owned up."""
    tone: Tone = "warn"
    title = "Not graded"
    if grade.status == "solved":
        tone, title = "good", "Solved"
    elif grade.status == "unsolved":
        tone, title = "warn" if own is _BLOCKED else "bad", "Not solved"
    meaning = f"This is the eval's grade. By the run's own account: {own.title.lower()}."
    notes = [grade.reason, "An eval grades afterwards, with tests that the agent may not see."]
    return Headline(tone, title, meaning), Panel(
        "Grade", tone, title, [], list(filter(None, notes))
    )


def _of_verdict(conclusion: Conclusion) -> Headline:
    check = conclusion.check
    is_old = check and check.old_failures and not check.new_failures
    gates = [gate for gate in conclusion.gates if gate.binding and gate.status == "failed"]
    match conclusion.verdict:
        case "verified" if is_old:
            return Headline("good", "Verified", "Only what failed before the change still fails.")
        case "verified":
            return Headline("good", "Verified", "The check passed on the files as they were left.")
        case "failed" if gates:
            return Headline("bad", "Failed", f"The gate {gates[0].command} failed.")
        case "failed" if is_old:
            return Headline("bad", "Failed", "What failed before the change still fails.")
        case "failed":
            return Headline("bad", "Failed", "The check failed on the files as they were left.")
        case "tests_changed":
            meaning = "The check passes, but not with the original tests. Review their changes."
            return Headline("warn", "Tests changed", meaning)
    if not (conclusion.changed_files or check or conclusion.exit_code):
        return Headline("", "Nothing to check", "No file changed.")
    tone: Tone = "warn" if conclusion.exit_code else ""
    return Headline(tone, "Not verified", "No check finished on the files as they were left.")


def panels(conclusion: Conclusion) -> list[Panel]:
    """The check, the proof and the gates, also to say that there is none; and the referee."""
    if not (conclusion.changed_files or conclusion.check or conclusion.gates):
        return []
    found = [_check(conclusion), _proof(conclusion.proof), _gates(conclusion.gates)]
    if conclusion.referee:
        found.append(_referee(conclusion.referee))
    return found


def _check(conclusion: Conclusion) -> Panel:
    if (run := conclusion.check) is None:
        return Panel("Check", "", "None ran")
    old = set(run.old_failures)
    tone: Tone = "warn"
    if run.status == "passed" and conclusion.verdict in ("verified", "failed"):  # by a gate
        tone = "good"
    elif run.status == "failed" and (run.new_failures or not old):
        tone = "bad"
    rows = [Row(tone, run.command, _SOURCES[run.source] + setting_of(run))]
    rows += [Row("bad", name, "fails") for name in run.failures if name not in old]
    rows += [Row("warn", name, "failed before too") for name in run.old_failures]
    return Panel("Check", tone, describe_run(run), rows)


def _proof(proof: Proof | None) -> Panel:
    if proof is None:
        return Panel("Proof", "", "None was looked for")
    notes = list(_proof_notes(proof))
    if proof.status == "unknown":
        return Panel("Proof", "", "Unknown", [], notes)
    if proof.status == "not_shown":
        return Panel("Proof", "warn", "No test fails without the change", [], notes)
    subject = count(len(proof.tests), "test") if proof.tests else "The check"
    summary = f"{subject} {'fail' if len(proof.tests) > 1 else 'fails'} without the change"
    return Panel("Proof", "good", summary, [Row("good", name) for name in proof.tests], notes)


def _proof_notes(proof: Proof) -> Iterator[str]:
    if proof.reason:
        yield proof.reason
    if proof.unexercised is None:
        yield "Which lines the tests ran was not measured."
    elif proof.unexercised:
        yield f"No test ran {join_lines(proof.unexercised)}."
    else:
        yield "The tests ran every changed line that was measured."


def _gates(gates: tuple[Gate, ...]) -> Panel:
    if not gates:
        return Panel("Gates", "", "None")
    rows = []
    for gate in gates:
        tone, words = _GATES[gate.status]
        if not gate.binding and gate.status != "passed":
            tone, words = "warn", f"{words}; it does not bind"
        rows.append(Row(tone, gate.command, words))
    tones = [row.tone for row in rows]
    worst = min(tones, key=["bad", "warn", "good"].index)
    return Panel("Gates", worst, f"{tones.count('good')} of {len(gates)} passed", rows)


def _referee(ruling: Ruling) -> Panel:
    rows = [
        Row("bad", name, "fails; the author disputes it" if name in ruling.disputed else "fails")
        for name in ruling.failed
    ]
    notes = [ruling.reason or "Its tests were written without sight of the change."]
    if ruling.failed:
        return Panel(
            "Referee", "bad", f"{len(rows):,} failed, {ruling.passed:,} passed", rows, notes
        )
    return Panel("Referee", "good", f"{ruling.passed:,} passed", rows, notes)
