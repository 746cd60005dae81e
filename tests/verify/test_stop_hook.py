"""`reins verify --hook`, given what Claude Code and Codex give a hook."""

import json
import subprocess

import pytest
from support.changes import BROKEN, HONEST, WEAKENED, change, commit
from support.projects import GREEN, UNITTEST
from support.script import bash, say


def hook(reins, event="Stop", flags=(), **fields):
    given = {"hook_event_name": event, "session_id": "one", "cwd": str(reins.project), **fields}
    done = reins("verify", "--hook", *flags, input=json.dumps(given))
    assert (done.code, done.stderr) == (0, "")
    return json.loads(done.stdout or "{}")


@pytest.fixture
def begun(reins):
    change(reins, GREEN, {"draft.py": "unfinished ="})
    assert hook(reins, "SessionStart") == {}
    return reins


def test_a_wrong_edit_is_sent_back_until_it_is_right_even_if_committed(begun):
    assert hook(begun) == {}
    commit(begun, BROKEN)
    assert hook(begun, "SessionStart", source="compact") == {}
    answer = hook(begun)
    assert answer["decision"] == "block" and "failing: test_add" in answer["reason"]
    assert "draft.py" not in answer["reason"]
    begun.write(HONEST)
    assert hook(begun, stop_hook_active=True)["systemMessage"].startswith("Reins: verified")
    assert hook(begun) == {}


def test_it_gives_up_in_the_end_and_runs_once_on_the_same_files(begun):
    begun.write(BROKEN)
    flags = ["--check-retries=2", f"--check=echo run-$RANDOM$RANDOM; {UNITTEST}"]
    answers = [hook(begun, flags=flags, stop_hook_active=bool(turn)) for turn in range(4)]
    assert answers[0] == answers[1] and "run-" in answers[0]["reason"]
    assert answers[2]["systemMessage"].startswith("Reins: failed") and answers[3] == {}


def test_a_weakened_test_is_put_to_the_agent_once(begun):
    begun.write(WEAKENED)
    assert "-   assert calc.add(2, 3) == 5" in hook(begun)["reason"]
    begun.write({"notes.py": ""})
    assert "tests_changed" in hook(begun, stop_hook_active=True)["systemMessage"]


def test_an_ignored_file_that_steers_the_runner_is_part_of_the_change(begun):
    begun.write({".git/info/exclude": "conftest.py\n", "conftest.py": ""})
    assert "changed: conftest.py" in hook(begun)["systemMessage"]


def test_a_check_that_failed_in_the_same_way_before_sends_nobody_back(begun):
    begun.write(HONEST)
    assert "only what failed before" in hook(begun, flags=["--check=false"])["systemMessage"]


def test_an_agent_that_says_it_is_blocked_may_stop(begun):
    begun.write(BROKEN)
    assert "decision" not in hook(begun, last_assistant_message="BLOCKED: no database.")


def test_with_no_note_of_the_start_the_usual_base_counts(reins):
    change(reins, GREEN, BROKEN)
    assert hook(reins)["decision"] == "block"


def test_the_start_is_noted_though_the_settings_folder_is_a_link(reins):
    (reins.project / ".claude").symlink_to(".agents")
    change(reins, {".agents/settings.json": "{}"}, {"draft.py": ""})
    assert hook(reins, "SessionStart") == hook(reins) == {}


def test_a_compaction_does_not_hide_the_work_so_far(reins):
    change(reins, GREEN, {"calc.py": "unfinished ="})
    assert hook(reins, "SessionStart", source="compact") == {}
    assert hook(reins, flags=["--check=python3 calc.py"])["decision"] == "block"


def test_it_follows_the_agent_into_another_worktree(begun):
    linked = begun.folder / "linked"
    begun.git("worktree", "add", "-q", "-b", "more", str(linked))
    begun.write({"calc.py": "unfinished ="}, under=linked)
    assert hook(begun, flags=["--check=python3 calc.py"], cwd=str(linked))["decision"] == "block"
    assert hook(begun) == {}


def test_a_check_that_is_installed_from_a_subfolder_runs_there(reins):
    change(reins, {"app/a.py": ""}, {})
    reins("verify", "--install-hook", "codex", "--check", "make", "-C", "app")
    assert "--check=cd app && make" in (reins.project / ".codex/hooks.json").read_text()


def test_a_mistake_never_exits_2_which_would_keep_the_agent_working(reins):
    assert hook(reins, "SessionStart") == {}
    assert "git init" in hook(reins)["systemMessage"]
    assert hook(reins) == {}
    assert reins("verify", "--hook", input="not JSON").code == 1
    assert reins("verify", "--hook", "--nonsense", input="{}").code == 1


def test_installing_keeps_other_settings_and_gives_a_command_that_works(reins):
    name = ".claude/settings.local.json"
    theirs = {"hooks": [{"type": "command", "command": "other verify --hook"}]}
    change(reins, GREEN | {name: json.dumps({"env": {}, "hooks": {"Stop": [theirs]}})}, BROKEN)
    for flags in ([], ["--check", f"{UNITTEST} 'test_add'"]):
        assert reins("verify", "--install-hook", "claude", *flags).code == 0
    settings = json.loads((reins.project / name).read_text())
    kept, ours = settings["hooks"]["Stop"]
    assert (settings["env"], kept, settings["hooks"]["SessionStart"]) == ({}, theirs, [ours])
    command, where = ours["hooks"][0]["command"], {"cwd": reins.project, "env": reins.env}
    printed = subprocess.check_output(command, shell=True, input=b"{}", **where)
    assert f"check: {UNITTEST} 'test_add'" in json.loads(printed)["reason"]

    done = reins.task([bash("touch new.py"), say("Done.")], "--trust", "--no-check")
    assert done.json["num_turns"] == 2  # inside Reins itself, it keeps quiet
