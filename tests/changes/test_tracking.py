"""Who gets the blame for a change, through the Python API, with a scripted model."""

import asyncio
import threading

from support.command import wait_until
from support.script import bash, call, calls, say, write

from reins import Agent
from reins.core.events import Began, Snapped, every
from reins.workspace.snapshots import scan


def agent_for(reins, replies, **options):
    options = {"permission_mode": "bypassPermissions", "no_check": True} | options
    return Agent(model=reins.script(replies)[1], **options)


def files(reins):
    return {path.name: path.read_text() for path in reins.project.iterdir() if path.is_file()}


def before_request(number, action):
    """A listener that acts between two calls, as a user would."""
    requests = []

    def listen(event):
        if type(event).__name__ == "Requested":
            requests.append(event)
            if len(requests) == number:
                action()

    return listen


def test_what_the_user_saves_between_calls_stays(in_process, monkeypatch):
    monkeypatch.setattr("reins.changes.tracking.AFTER_SNAPSHOT_WAIT", 60)
    in_process.write({"early": "0", "between": "0"})
    saves = before_request(
        2, lambda: in_process.write(dict.fromkeys(["early", "between", "own"], "u"))
    )
    script = [bash("printf 1 > between"), bash("printf 2 | tee -a between early"), say("Done.")]
    with agent_for(in_process, script, on_event=saves) as agent:
        assert list(agent.run("Go.").changed_files) == ["between", "early"]
        assert asyncio.run(agent.undo()).conflicts == ("between",)
    assert files(in_process) == {"early": "u", "between": "u2", "own": "u"}


def test_a_background_jobs_changes_are_listed_and_reverted_on_request(in_process):
    job = "until [ -e ../go ]; do sleep 0.02; done; printf x > late; sleep 600"
    script = [write("a", "1"), say("Done."), bash(job, run_in_background=True), say("Started.")]
    with agent_for(in_process, script) as agent:
        agent.run("First.")
        agent.run("Second.")
        (in_process.folder / "go").touch()
        wait_until(lambda: files(in_process).get("late"))
        assert "'late' changed during a background job" in asyncio.run(agent.diff())
        assert asyncio.run(agent.undo()).background == ("late",)
        assert asyncio.run(agent.undo(background=True)).removed == ("late",)
        in_process.write({"later": "the job may go on"})
        assert asyncio.run(agent.undo()).removed == ("a",)


def test_a_subagents_changes_are_its_parents(in_process):
    inner = [reply | {"purpose": "subagent"} for reply in (bash("echo x > a"), say("Made."))]
    script = [calls(call("Agent", prompt="Make a.", description="make")), *inner, say("Done.")]
    with agent_for(in_process, script) as agent:
        agent.run("Go.")
        assert asyncio.run(agent.undo()).removed == ("a",)


def test_an_interrupted_call_is_undone(in_process):
    with agent_for(in_process, [bash("printf x > a; sleep 600")]) as agent:
        stopper = threading.Thread(
            target=lambda: wait_until(lambda: files(in_process).get("a")) and agent.interrupt()
        )
        stopper.start()
        assert agent.run("Go.").stop == "interrupted"
        stopper.join()
        assert asyncio.run(agent.undo()).removed == ("a",)


def test_a_rewind_reverts_several_tasks_and_undo_goes_on_from_there(in_process):
    script = [reply for n in "123" for reply in (bash(f"printf {n} | tee a f{n}"), say("Done."))]
    with agent_for(in_process, script) as agent:
        for _ in range(3):
            agent.run("Go.")
        asyncio.run(agent.rewind(every(Began, agent.events)[1].seq))
        assert files(in_process) == {"a": "1", "f1": "1"}
        asyncio.run(agent.undo())
        assert files(in_process) == {}


def test_undo_after_several_attempts_goes_back_to_before_the_first(in_process):
    in_process.write({"a": "0"})
    script = [bash("printf 1 | tee a wrong"), say("Done."), bash("printf 2 >> a"), say("Done.")]
    options = {"check": "grep -q 2 a", "no_check": False, "check_retries": 0, "attempts": 2}
    with agent_for(in_process, script, **options) as agent:
        assert list(agent.run("Go.").changed_files) == ["a"]
        assert files(in_process) == {"a": "02"}
        assert asyncio.run(agent.undo()).files == ("a",)
    assert files(in_process) == {"a": "0"}


def test_a_question_is_answered_without_waiting_for_the_first_snapshot(in_process, monkeypatch):
    def endless(self):
        while True:
            self._check_limits(0)
            threading.Event().wait(0.01)

    monkeypatch.setattr(scan.Scan, "run", endless)
    with agent_for(in_process, [say("42.")], no_check=False) as agent:
        assert agent.run("Why?").text == "42."
        assert not every(Snapped, agent.events)


def test_a_store_that_cannot_be_written_is_a_warning_and_never_verified(reins):
    reins.task([write("a", "1"), say("Done.")])
    store = next(reins.home.rglob("store.sqlite"))
    store.write_text("damaged" * 100)
    done = reins.task([write("b", "1"), say("Done.")], "--check", "true")
    assert (done.json["stop"], done.json["verdict"]) == ("answered", "not_run")
    assert any(str(store.parent) in warned["text"] for warned in done.events("warned"))


def test_what_a_check_writes_is_named_and_reverted_on_request(in_process):
    in_process.write({"a.py": "0"})
    check = "printf tidy > a.py; printf x > report"
    script = [bash("printf 1 > a.py"), say("Done.")]
    with agent_for(in_process, script, check=check, no_check=False) as agent:
        assert agent.run("Go.").verdict == "verified"
        kept = asyncio.run(agent.undo())
        assert (kept.files, kept.conflicts, kept.background) == ((), (), ("a.py", "report"))
        asyncio.run(agent.undo(background=True))
    assert files(in_process) == {"a.py": "0"}


def test_a_report_that_the_models_test_run_and_the_check_both_wrote_is_removed(in_process):
    in_process.write({"Makefile": "test:\n\techo ran >> report\n"})
    script = [bash("make test"), bash("touch a.py"), say("Done.")]
    with agent_for(in_process, script, no_check=False) as agent:
        assert list(agent.run("Go.").changed_files) == ["a.py"]
        assert files(in_process)["report"] == "ran\nran\n"
        assert asyncio.run(agent.undo()).removed == ("a.py", "report")


def test_commands_known_to_be_read_only_take_no_snapshot(in_process):
    script = [bash("ls | wc -l"), bash("git status"), say("Done.")]
    with agent_for(in_process, script, permission_mode="sandbox", no_check=False) as agent:
        agent.run("Go.")
        assert {event.when for event in every(Snapped, agent.events)} <= {"start"}
