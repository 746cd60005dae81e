"""Undo never removes a last copy, reverts only its own, and can always be finished."""

import asyncio
import os
import signal
import subprocess
import sys
import time

import pytest
from support.command import BIN
from support.sandbox import run
from support.script import bash, edit, read, say, write
from support.trees import tree_of
from support.undoing import FLAGS, cut_off_undo, run_task, waiting_task

from reins import Agent

LAST_COPY = "may hold the last copy of something:\n"


@pytest.fixture
def project(in_process):
    """A project with an ignored folder and two files that are too large for snapshots."""
    in_process.write({f"data/{n % 2}/{n}": f"row {n}" for n in range(600)})
    in_process.write({".gitignore": "data/\n*.bin\n", "a": "mine", "data/top": "top"})
    in_process.write({"d/x.bin": b"x" * 1_100_000, "y.bin": b"y" * 1_200_000})
    time.sleep(0.03)  # so that the files are older than any call, by a coarse clock too
    return in_process


def agent_after(reins, *tasks):
    """An agent that has run these tasks, each a list of commands or replies."""
    steps = [step for task in tasks for step in (*task, say("Done."))]
    script = [bash(step) if isinstance(step, str) else step for step in steps]
    agent = Agent(model=reins.script(script)[1], permission_mode="bypassPermissions", no_check=True)
    for _ in tasks:
        agent.run("Go.")
    return agent


def undo(agent, **flags):
    return asyncio.run(agent.undo(**flags))


@pytest.mark.parametrize(
    "steps",
    [
        ["mv data dataset", read("dataset/top"), edit("dataset/top", "top", "x"), "mv dataset b"],
        ["mkdir -p old/er; mv data d old/er; mkdir data; echo new > data/top"],
        ["mv y.bin a; mv d/x.bin y.bin; rmdir d"],
        ["mv y.bin data/0; mv a b", "mv d/x.bin x", "mv x z.bin"],
    ],
    ids=["twice", "replaced", "chained", "into a large folder"],
)
def test_a_move_is_moved_back_whatever_its_size(project, steps):
    before = tree_of(project.project)
    with agent_after(project, steps) as agent:
        after = tree_of(project.project)
        preview, done = undo(agent, dry_run=True), undo(agent)
        assert (tree_of(project.project) == before, preview.files) == (True, done.files)
        assert done.moved and not (done.conflicts or done.left_out or done.last_copies)
        undo(agent, redo=True)
        assert tree_of(project.project) == after
        undo(agent)
        assert tree_of(project.project) == before


@pytest.mark.parametrize(
    ("steps", "kept"),
    [
        (["gzip -c y.bin > y.gz; rm y.bin; echo 1 >> a"], "y.gz"),
        (["tar czf t.tgz data", "rm -r data"], "t.tgz"),
        (["tar czf t.tgz data/0 && rm -r data/0"], "t.tgz"),
        (["cp data/top top", "rm -r data"], "top"),
        (["python3 -c \"import os, glob; os.rename(glob.glob('d*/0/2')[0], 'two')\""], "two"),
        (["mv ../outside in"], "in"),
        (["cp data/top top.bak && echo new > data/top"], "top.bak"),
        (["head -c 9 y.bin > rows; printf 0 | dd of=y.bin conv=notrunc"], "rows"),
        (["gzip -c y.bin > y.gz; head -c 1300000 /dev/zero > y.bin"], "y.gz"),
        (["cp ../outside in && rm ../outside"], "in"),
        (["tar cf old.tar ../outs*", "echo new > ../outside"], "old.tar"),
        (["(cd .. && cp outside $OLDPWD/in && rm outside)"], "in"),
    ],
)
def test_what_may_be_a_last_copy_stays_and_the_rest_is_reverted(project, steps, kept):
    project.write({"outside": "a download"}, under=project.folder)
    os.utime(project.folder / "outside", (0, 0))
    with agent_after(project, [write("new", "x"), "echo x > note", *steps]) as agent:
        done = undo(agent)
    assert (done.last_copies, done.removed) == ((kept,), ("new", "note"))
    assert (project.project / kept).exists() and (project.project / "a").read_text() == "mine"


def test_nothing_stays_for_a_log_that_grew_or_an_outside_file_that_is_still_there(project):
    project.write({"extra/a": "theirs"}, under=project.folder)
    command = "echo 1 >> y.bin; sed /gone/d ../extra/a > new; cp new ../extra/ 2> /dev/null"
    with agent_after(project, [command]) as agent:
        done = undo(agent)
    assert (done.last_copies, done.removed) == ((), ("new",))


@pytest.mark.parametrize("flags", [(), ("--check", "true", "--attempts", "2")])
def test_a_copy_from_an_added_folder_stays_once_that_is_emptied(reins, flags):
    reins.write({"extra/a": "theirs"}, under=reins.folder)
    command = "cp -r ../extra copy && find ../extra -type f -delete"
    run(reins, command, flags=("--add-dir", reins.folder / "extra", "--allow", "Bash", *flags))
    assert reins("undo").stdout.endswith(f"{LAST_COPY}  copy/a\n")
    assert (reins.project / "copy/a").read_text() == "theirs"


@pytest.mark.parametrize(
    ("steps", "kept", "text"),
    [
        (["git stash pop", "echo more >> a"], ("a",), "stashed"),
        (["git stash apply", "git stash drop"], ("a",), "stashed"),
        (["git stash apply"], (), "old"),
        (["echo agent > a", "git stash", "git stash pop"], (), "old"),
    ],
)
def test_what_came_from_the_users_stash_stays_if_that_is_gone(in_process, steps, kept, text):
    in_process.write({".gitconfig": "[user]\nname = T\nemail = t@a.invalid"}, under=in_process.home)
    in_process.write({"a": "old"})
    in_process.commit_all()
    in_process.write({"a": "stashed"})
    in_process.git("stash")
    with agent_after(in_process, steps) as agent:
        assert undo(agent).last_copies == kept
    assert (in_process.project / "a").read_text() == text


def test_a_copy_that_stays_is_whole(project):
    project.write({"data/0/__init__.py": "", "data/0/same": "mine"})
    (project.project / "data/0/empty").mkdir()
    before = tree_of(project.project / "data/0")
    with agent_after(project, ["cp -r data/0 zero; rm -r data"]) as agent:
        undo(agent)
    assert tree_of(project.project / "zero") == before


def test_a_new_folder_is_not_taken_for_a_deleted_one_nor_unpacked_files_for_moved_ones(project):
    unpack = "mkdir out; echo 1 > out/a; touch -t 200001010000 out/a"
    with agent_after(project, [unpack], ["rm -r data; mkdir fresh"]) as agent:
        assert (undo(agent).moved, undo(agent).removed) == ((), ("out/a",))


@pytest.mark.parametrize("command", ["mv a b", "cp a b", "gzip -c a > b; rm a"])
def test_the_other_copy_stays_if_the_user_has_taken_the_name(reins, command):
    reins.write({"a": "the first"})
    run_task(reins, command)
    reins.write({"a": "the second"})
    assert f"{LAST_COPY}  b\n" in reins("undo").stdout
    assert sorted(os.listdir(reins.project)) == ["a", "b"]


def test_a_move_is_not_taken_back_onto_the_users_file(project):
    run_task(project, "mv data dataset")
    project.write({"data/new": "the user's"})
    before = tree_of(project.project)
    assert project("undo").stdout.endswith("too:\n  data\n  dataset\n")
    assert tree_of(project.project) == before


def test_a_move_in_a_call_that_was_killed_is_known_later(project):
    before = tree_of(project.project)
    with waiting_task(project, "mv data dataset") as process:
        process.kill()
    assert "  dataset/ (601 files)\n" in project("undo").stdout
    project("undo", "--background")
    assert tree_of(project.project) == before


@pytest.mark.parametrize(
    ("step", "folder"), [(write("b", "2"), "sub"), ("echo 2 > sub/b", ".")], ids=["edit", "shell"]
)
def test_a_second_sessions_file_stays_and_is_listed(reins, step, folder):
    reins.write({"sub/keep": ""})
    with waiting_task(reins, "true", then="echo 1 > a"):
        run_task(reins, step, session="other", cwd=reins.project / folder)
    assert "+2" not in reins("diff", "--session", "s").stdout
    assert reins("undo", "--session", "s").stdout.endswith("reverts them):\n  sub/b\n")
    assert sorted(tree_of(reins.project)) == ["sub", "sub/b", "sub/keep"]
    reins("undo", "--session", "other", cwd=reins.project / folder)
    assert sorted(tree_of(reins.project)) == ["sub", "sub/keep"]


def test_what_the_user_does_while_reins_is_suspended_stays(reins):
    reins.write({"edited": "0", "d/deleted": "0"})
    run_task(reins, "touch earlier")
    with waiting_task(reins, "echo 1 > own; sleep 0.5") as process:
        process.send_signal(signal.SIGSTOP)
        os.waitpid(process.pid, os.WUNTRACED)
        reins.write({"edited": "user"})
        (reins.project / "d/deleted").unlink()
        process.send_signal(signal.SIGCONT)
    assert reins("undo").stdout.endswith("reverts them):\n  d/deleted\n  edited\n")
    assert sorted(tree_of(reins.project)) == ["d", "earlier", "edited"]
    assert (reins.project / "edited").read_text() == "user"


def test_a_copy_stays_while_the_removal_of_its_original_is_in_doubt(reins):
    reins.write({"d/a": "mine"})
    with waiting_task(reins, "tar czf d.tgz d; rm -r d; sleep 0.5") as process:
        process.send_signal(signal.SIGSTOP)
        os.waitpid(process.pid, os.WUNTRACED)
        reins.write({"saved": "user"})  # so the folder that `d` left has changed since
        process.send_signal(signal.SIGCONT)
    assert "last copy of something:\n  d.tgz" in reins("undo").stdout
    assert sorted(tree_of(reins.project)) == ["d.tgz", "saved"]


def undo_with_read_only(reins, folder, *flags):
    place = reins.project / folder
    command = ["bwrap", "--dev-bind", "/", "/", "--ro-bind", place, place, BIN / "reins", "undo"]
    return subprocess.run(
        [*command, *flags], cwd=reins.project, env=reins.env, capture_output=True, text=True
    )


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")
@pytest.mark.parametrize("way_out", ["again", "redo", "force"])
def test_an_undo_that_failed_does_not_count(reins, way_out):
    reins.write({"locked/a": "0", "b": "0"})
    run_task(reins, "touch first")
    before = tree_of(reins.project)
    run_task(reins, "mv locked/a moved; echo 1 > b")
    after = tree_of(reins.project)
    failed = undo_with_read_only(reins, "locked")
    assert (failed.returncode, failed.stdout.split()[:3]) == (1, ["Did", "not", "finish"])
    assert (reins.project / "moved").exists()
    if way_out == "again":
        assert (reins("undo").code, tree_of(reins.project)) == (0, before)
    elif way_out == "redo":
        assert (reins("undo", "--redo").code, tree_of(reins.project)) == (0, after)
    else:
        undo_with_read_only(reins, "locked", "--force")
        assert reins("undo").stdout.endswith("removed  first\n")
        assert (reins.project / "moved").exists()


@pytest.mark.parametrize(("writes", "number"), [(2, 9), (6, 9), (9, 9), (12, 9), (3, 2)])
def test_an_undo_that_was_cut_off_is_finished_by_the_next(project, writes, number):
    run_task(project, "touch first")
    before = tree_of(project.project)
    run_task(project, "rm a; mkdir a; touch a/in", "mv d e; mv data dataset", "touch dataset/new")
    assert cut_off_undo(project, writes, signal=number)
    assert (project("undo").code, tree_of(project.project) == before) == (0, True)


def test_what_a_redo_could_not_bring_back_stays_on_offer(reins):
    run_task(reins, write("a", "agent"))
    reins("undo")
    reins.write({"a": "user"})
    assert reins("undo", "--redo").code == 1
    (reins.project / "a").rename(reins.project / "b")
    assert (reins("undo", "--redo").code, (reins.project / "a").read_text()) == (0, "agent")


def test_what_the_check_built_is_named(reins):
    reins.write({".gitignore": "*.o\n", "old.o": bytes(1_100_000)})
    check = "touch a.o; printf '\\0' > prog; head -c 1100000 /dev/zero > large.o"
    reins.task([bash("touch a.c; mv old.o new.o"), say("Done.")], *FLAGS[:2], "--check", check)
    said = reins("undo").stdout
    assert "reverts them):\n  a.o\n  prog\n" in said and said.endswith("cache):\n  large.o\n")
    reins("undo", "--background")
    assert sorted(os.listdir(reins.project)) == [".gitignore", "large.o", "old.o"]


def test_after_a_resume_the_model_is_told_once_that_the_shell_is_back(reins):
    def notes(*commands):
        return [
            e["text"] for e in run_task(reins, *commands).events("noted") if e["topic"] == "shell"
        ]

    assert notes("mkdir build") == notes("cd build") == []
    told = [f"The session was resumed, so the shell is back in {reins.project}."]
    assert notes("pwd") == notes() == told
