"""How much of a suite an inferred check runs. The tests that never end are real ones."""

import time
from unittest.mock import patch

import pytest
from msgspec.structs import replace
from support.projects import BUG, FIX, GOOD, PY, UNITTEST, WRONG, case_file, own_runs, play, put

from reins.checks.execution import Execution
from reins.checks.scope import durations, fitting

FOREVER = "__import__('time').sleep(600)"


def other_file(assertion="True"):
    return case_file("other", assertion).replace("import calc\n\n", "")


def with_others(assertion="True", files=PY):
    return files | {f"test_other{n:02}.py": other_file(assertion) for n in range(20)}


@pytest.fixture
def started():
    """The files and the time limit of each run on the present files."""
    calls, start = [], Execution.start

    async def spy(self, basis, **more):
        if basis == "current":
            calls.append((sorted(more.get("files", ())), more.get("seconds")))
        return await start(self, basis, **more)

    with patch.object(Execution, "start", spy):
        yield calls


@pytest.fixture
def root(in_process):
    return in_process.project.resolve()


def remember(root, command=UNITTEST, **known):
    known = durations.Durations(durations.FORMAT, measured_at=time.time(), **known)
    durations.save(root, command, known)


def test_a_few_files_run_whole_and_once(in_process, root, started):
    result, _ = play(in_process, PY, [FIX])
    assert (result.verdict, result.check.scope, started) == ("verified", "all", [([], 120)])
    assert durations.load(root, UNITTEST).suite == result.check.seconds


def test_a_suite_remembered_as_quick_runs_once_and_waits_less(in_process, root, started):
    remember(root, suite=2.0)
    result, _ = play(in_process, with_others(), [FIX])
    assert (result.check.passed, started) == (22, [([], 60)])


def test_an_unknown_suite_runs_whole_once_a_sample_shows_that_it_fits(in_process, started):
    files = with_others() | {"test_other07.py": other_file("'a - b' in open('calc.py').read()")}
    files["test_other07.py"] = files["test_other07.py"].replace("'calc.py'", "'ca' + 'lc.py'")
    result, _ = play(in_process, files, [FIX])
    assert (result.verdict, result.check.scope) == ("failed", "all")
    assert [len(files) for files, _ in started[:3]] == [2, 2, 0]


@pytest.mark.parametrize(("move", "verdict"), [(FIX, "verified"), (WRONG, "failed")])
def test_a_slow_suite_runs_only_what_is_related(in_process, root, move, verdict):
    remember(root, at_least=120.0)
    result, _ = play(in_process, with_others(FOREVER), [move])
    check = result.check
    assert (result.verdict, check.scope, check.suite_files) == (verdict, "related", 22)
    assert "test_add.py" in check.selection
    assert not any("other" in path for path in check.selection)


def test_a_sample_that_overruns_costs_nothing_but_its_time(in_process, monkeypatch, started):
    monkeypatch.setattr(fitting, "RELATED_SHARE", 0.004)
    result, _ = play(in_process, with_others(FOREVER), [FIX])
    assert (result.verdict, result.check.scope) == ("verified", "related")
    assert "other" in started[-1][0][0]
    assert not any("other" in path for path in result.check.selection)


def test_a_small_suite_that_overruns_falls_back_and_is_remembered(in_process, root, monkeypatch):
    start = Execution.start

    async def impatient(self, basis, files=(), tests=(), seconds=None):
        return await start(self, basis, files=files, seconds=seconds if files else 0.2)

    monkeypatch.setattr(Execution, "start", impatient)
    result, _ = play(in_process, PY | {"test_slow.py": other_file(FOREVER)}, [FIX])
    assert (result.verdict, result.check.scope) == ("verified", "related")
    assert durations.load(root, UNITTEST).at_least >= 0.2


def test_a_related_test_that_now_hangs_has_failed(in_process, root, monkeypatch):
    monkeypatch.setattr(fitting, "HANG_SHARE", 0.04)
    monkeypatch.setattr(fitting, "RELATED_SHARE", 0.004)
    remember(root, at_least=120.0, files={"test_calc.py": 0.1})
    files = with_others(files={"calc.py": GOOD, "test_calc.py": case_file("add", "calc.add(2, 3)")})
    hang = put("calc.py", GOOD.replace("a + b", FOREVER))
    result, _ = play(in_process, files, [hang], max_turns=2)
    assert (result.verdict, result.check.obstacle) == ("failed", "timeout")
    assert durations.load(root, UNITTEST).files == {"test_calc.py": 0.1}


@pytest.mark.parametrize("files", [PY, with_others()])
def test_a_first_run_that_only_fills_a_cache_is_no_hang(in_process, monkeypatch, files):
    start, warm = Execution.start, []

    async def cold(self, basis, **more):
        result = await start(self, basis, **more)
        if not warm:
            warm.append(True)
            return replace(result, status="unfinished", obstacle="timeout", seconds=more["seconds"])
        return result

    monkeypatch.setattr(Execution, "start", cold)
    result, events = play(in_process, files, [FIX])
    assert (result.verdict, result.check.scope) == ("verified", "all")
    assert own_runs(events)[0].basis == "task_start"


@pytest.mark.parametrize(("is_new", "verdict"), [(False, "verified"), (True, "not_run")])
def test_a_changed_test_that_overruns(in_process, root, monkeypatch, is_new, verdict):
    """If it always was slow it is left out, aloud. A new one might be a hang."""
    batch = fitting._Attempt._run_batch

    async def impatient(self, files, seconds, **more):
        return await batch(self, files, 0.2 if "test_slow.py" in files else seconds, **more)

    monkeypatch.setattr(fitting._Attempt, "_run_batch", impatient)
    remember(root, at_least=120.0)
    files = with_others() | ({} if is_new else {"test_slow.py": other_file(FOREVER)})
    moves = [FIX, put("test_slow.py", other_file(f"not {FOREVER}"))]
    result, events = play(in_process, files, moves)
    warnings = [event.text for event in events if type(event).__name__ == "Warned"]
    assert result.verdict == verdict
    assert any("left out test_slow.py" in text for text in warnings) == (not is_new)


def test_batches_that_leave_files_behind_make_one_fresh_result(in_process, root, started):
    remember(root, at_least=120.0)
    files = with_others() | {
        "test_calc.py": case_file("calc", "open('one.log', 'w').write('1')"),
        "test_add.py": case_file("add", "open('two.log', 'w').write('2') and calc.add(2, 3) == 5"),
    }
    result, events = play(in_process, files, [FIX])
    assert (result.verdict, result.changed_files) == ("verified", ("calc.py",))
    assert [files for files, _ in started][:1] == [["test_calc.py"]]
    [merged] = [run for run in own_runs(events) if run.basis == "current"]
    assert merged.droppings == ("one.log", "two.log")
    assert merged.passed == len(merged.selection) > 1


def test_a_crash_in_one_batch_does_not_hide_behind_an_old_failure(in_process, root):
    remember(root, at_least=120.0)
    old = case_file("old", "False") + "\n    def test_fine(self):\n        pass\n"
    crash = put("calc.py", BUG.replace("a - b", "__import__('os')._exit(9)"))
    files = with_others() | {"calc.py": GOOD, "test_calc.py": old}
    result, _ = play(in_process, files, [crash], allow_old_failures=True)
    assert result.verdict == "failed"


def test_a_slow_suite_that_cannot_be_narrowed_is_not_started(in_process, root, started):
    remember(root, "make test", at_least=120.0)
    files = with_others() | {"Makefile": "test:\n\tsleep 600\n"}
    result, _ = play(in_process, files, [FIX])
    assert (result.verdict, result.exit_code, started) == ("not_run", 0, [])
    assert "it takes 120 s or more; --check runs it" in result.evidence[-1]


def test_unrelated_tests_never_stand_for_a_slow_suite(in_process, root, started):
    remember(root, at_least=120.0)
    result, _ = play(in_process, with_others(), [put("tools/x.py", "pass")])
    assert (result.verdict, started) == ("not_run", [])


def test_proof_is_unknown_if_the_task_s_own_test_was_left_out(in_process, root, monkeypatch):
    batch = fitting._Attempt._run_batch

    async def impatient(self, files, seconds, **more):
        return await batch(self, files, 0.2 if "test_slow.py" in files else seconds, **more)

    monkeypatch.setattr(fitting._Attempt, "_run_batch", impatient)
    remember(root, at_least=120.0)
    files = with_others() | {"calc.py": GOOD, "test_slow.py": other_file(FOREVER)}
    moves = [put("calc.py", f"{GOOD}ONE = 1"), put("test_slow.py", other_file(f"not {FOREVER}"))]
    result, _ = play(in_process, files, moves)
    assert (result.proof.status, result.proof.reason[:12]) == ("unknown", "test_slow.py")
