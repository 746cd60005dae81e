"""Attempts are kept apart from the user's files. The model is simulated; all else is real."""

import os
import re
import signal
import sys

import pytest
from support.command import wait_until
from support.sandbox import python, run, until
from support.script import BILL, BUGGY, FIXED, RUN_TESTS, bash, read, say, write
from support.terminal import ENTER, Terminal
from support.trees import tree_of

from reins import Agent

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")

TWICE = ("--check", RUN_TESTS, "--check-retries", "0", "--attempts", "2")
FIX = f"sed -i 's|{BUGGY.replace('*', '.')}|{FIXED}|' split.py"
NOTES = "".join(f"line {number}\n" for number in range(10))
PROJECT = BILL | {".gitignore": "data/\nnode_modules/\n__pycache__/\n", "notes.txt": NOTES}
IGNORED = {f"data/{number}": f"row {number}" for number in range(600)} | {"node_modules/a/b": "b"}
NAMED = ("--session", "killed")
GIT = "git -c user.name=Model -c user.email=model@example.invalid"


def saving(reins, files, then):
    """The user saves files as an editor does, by a rename, and the model takes its next step."""

    def save():
        for name, text in files.items():
            reins.write({"draft": text}, under=reins.folder)
            (reins.folder / "draft").rename(reins.project / name)
        return then

    return save


def text_of(reins, name):
    return (reins.project / name).read_text()


def sources(reins):
    return {path: held for path, held in tree_of(reins.project).items() if "pycache" not in path}


def start_until_paused(reins, first, *rest, flags=TWICE):
    """Run a command that waits, after `first`, until the user writes to the file `go`."""
    reins.write({"go": ""})
    script = [bash(f"{first}; touch paused; {until('[ -s go ]')}"), *rest]
    process = reins.start("-p", "Fix it.", "--output-format", "json", *reins.script(script), *flags)
    wait_until(lambda: any(reins.home.glob(".local/state/reins/*/*/attempts/*/*/upper/paused")))
    return process


def test_a_discarded_attempt_leaves_no_trace_and_keeps_a_save_made_during_its_command(reins):
    reins.write(PROJECT | IGNORED | {"go": ""})
    before = sources(reins)
    wreck = "mv data dataset; rm -r node_modules; echo x >>notes.txt; touch /tmp/built"
    look = "cat data/7 node_modules/a/b; ls dataset /tmp/built; head -1 notes.txt"
    process = start_until_paused(reins, wreck, say("Done."), bash(f"{look}; {FIX}"), say("Done."))
    assert sources(reins) == before
    reins.write({"notes.txt": "mine\n", "new.txt": "mine too", "go": "go"})
    saved = sources(reins)
    done = reins.finish(process)
    assert (done.json["verdict"], done.json["changed_files"]) == ("verified", ["split.py"])
    assert done.results[1].startswith("row 7b") and done.results[1].endswith("\nmine")
    assert done.results[1].count("No such file") == 2
    diff = reins("diff").stdout
    assert FIXED in diff and "notes.txt" not in diff and "dataset" not in diff
    assert reins("undo").code == 0 and sources(reins) == saved
    assert reins("undo", "--redo").code == 0 and FIXED in text_of(reins, "split.py")
    assert "Nothing to redo" in reins("undo", "--redo").stdout
    assert not list(reins.home.glob(".local/state/reins/*/*/attempts/*"))


def test_a_kept_attempt_leaves_the_files_as_its_commands_would_have(reins, tmp_path):
    files = PROJECT | IGNORED | {f"{name}/in/file": name for name in ("a", "b", "c", "d")}
    work = (
        "mv data dataset; rm -r a; echo file >a; rm -r b; mkdir b; echo new >b/new; "
        "rm link; mkdir -p link/in; echo own >link/in/file; chmod 700 c; chmod +x c/in/file; "
        f"ln -s nowhere dangling; mkdir empty; mv notes.txt d/; echo x >>node_modules/a/b; {FIX}"
    )
    for folder in (reins.project, tmp_path / "plain"):
        reins.write(files, under=folder)
        (folder / "link").symlink_to("d")
    inode = (reins.project / "data").stat().st_ino
    done = run(reins, work, flags=TWICE)
    assert os.system(f"cd {tmp_path}/plain && {work}") == 0
    assert done.json["verdict"] == "verified" and not done.events("warned")
    assert sources(reins) == tree_of(tmp_path / "plain")
    assert (reins.project / "dataset").stat().st_ino == inode
    assert not os.listxattr(reins.project / "c/in/file")
    assert [event["run"].get("basis") for event in done.events("checked")].count(None) == 1


def test_undo_of_a_kept_attempt_moves_a_folder_back_and_keeps_what_left_an_unlisted_one(reins):
    reins.write(PROJECT | IGNORED)
    run(reins, f"mv data dataset; mv node_modules/a out; echo x >new.txt; {FIX}", flags=TWICE)
    reins("undo")
    assert (text_of(reins, "data/7"), text_of(reins, "split.py")) == ("row 7", BILL["split.py"])
    assert text_of(reins, "out/b") == "b" and not (reins.project / "new.txt").exists()


def test_saves_during_the_kept_attempt_are_merged_or_both_versions_are_kept(reins):
    reins.write(PROJECT | IGNORED | {"both.txt": "old\n", "gone.txt": "old\n"})
    work = f"echo end >>notes.txt; echo its >both.txt; rm -r gone.txt data; {FIX}"
    mine = {"notes.txt": "top\n" + NOTES, "both.txt": "mine\n", "gone.txt": "mine\n", "data/3": "!"}
    done = run(reins, work, saving(reins, mine, say("Done.")), flags=TWICE)
    assert {name: text_of(reins, name) for name in mine} == mine | {
        "notes.txt": f"top\n{NOTES}end\n"
    }
    assert done.json["verdict"] == "verified" and "merged in notes.txt" in done.stderr
    assert "change to data/3, gone.txt was not applied" in done.stderr
    aside = done.stderr.partition("Its version is in ")[2].partition(".\n")[0]
    assert tree_of(aside) == {"both.txt": (0o100644, b"its\n")}
    assert reins("undo").code == 0
    assert {name: text_of(reins, name) for name in mine} == mine


def test_the_verdict_is_of_the_files_as_they_finally_are(reins):
    reins.write(PROJECT)
    mine = {"split.py": "def split_bill(*_):\n    return 0\n"}
    done = run(reins, f"{FIX}; {RUN_TESTS}", saving(reins, mine, say("Done.")), flags=TWICE)
    assert done.results[0].endswith("OK") and text_of(reins, "split.py") == mine["split.py"]
    assert (done.code, done.json["verdict"]) == (3, "failed")


def test_every_tool_and_hook_sees_the_attempt_and_an_added_folder_is_kept_apart_too(reins):
    extra = reins.folder / "extra"
    extra.mkdir()
    hook = '{"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "cp made copy"}]}]}}'
    reins.write(PROJECT | {".claude/settings.json": hook})
    first = [f"echo 1 >made; touch {extra}/first", say("Done.")]
    second = [f"echo 2 >made; {FIX}", read("made"), write(extra / "second", "2")]
    done = run(reins, *first, *second, flags=(*TWICE, "--trust", "--add-dir", extra))
    assert done.results[2].endswith("2") and text_of(reins, "copy") == "2\n"
    assert os.listdir(extra) == ["second"]
    assert reins("undo").code == 0 and not os.listdir(extra)


@pytest.mark.parametrize("user_commits", [False, True])
def test_only_the_kept_attempt_commits_and_never_over_the_users_commit(reins, user_commits):
    reins.write(PROJECT)
    reins.commit_all()

    def finish():
        if user_commits:
            reins.git("commit", "-q", "--allow-empty", "-m", "Mine")
        return say("Done.")

    def commit(change, message):
        return bash(f"{change}; {GIT} commit -qam {message}", access="git")

    moves = [commit("echo x >notes.txt", "First"), say("Done."), commit(FIX, "Second"), finish]
    done = run(reins, *moves, flags=(*TWICE, "--allow", "Bash"))
    assert done.json["verdict"] == "verified"
    expected = (["Mine", "Start"], " M split.py\n") if user_commits else (["Second", "Start"], "")
    assert (reins.git("log", "--format=%s").split(), reins.git("status", "-s")) == expected
    assert ("you used git" in done.stderr) == user_commits
    reins.git("fsck")


@pytest.mark.parametrize("user_runs", ["status", "add ."])
def test_the_attempts_stash_and_branch_are_applied_or_else_rescued(reins, user_runs):
    reins.write(PROJECT)
    reins.commit_all()
    reins.write({"notes.txt": "mine\n"})

    def user():
        os.utime(reins.project / ".gitignore", (0, 0))  # so that git has an index to refresh
        reins.git(*user_runs.split())
        return say("Done.")

    work = f"{GIT} stash; git switch -c third; {FIX}; {GIT} commit -am Fix"
    done = run(reins, bash(work, access="git"), user, flags=(*TWICE, "--allow", "Bash"))
    stash, branch = "stash", "HEAD"
    if user_runs == "status":
        assert reins.git("status", "-sb") == "## third\n"
    else:
        assert "those of its branch, third" in done.stderr
        stash = re.search(r"stash entry is kept as ([\w/]+)", done.stderr)[1]
        branch = re.search(r"branch third is kept as ([\w/]+)", done.stderr)[1]
    assert reins.git("show", f"{stash}:notes.txt") == "mine\n"
    assert reins.git("log", "--format=%s", branch).split() == ["Fix", "Start"]
    reins.git("fsck")


def test_an_interrupt_applies_the_work_so_far(reins):
    reins.write(PROJECT)
    process = start_until_paused(reins, FIX)
    process.send_signal(signal.SIGINT)
    done = reins.finish(process)
    assert done.code == 130 and "split.py" in done.json["changed_files"]
    assert FIXED in text_of(reins, "split.py")


def test_after_a_kill_the_work_is_applied_when_that_session_is_opened(reins):
    reins.write(PROJECT)
    protected = python("open('.mcp.json', 'w')")
    process = start_until_paused(reins, f"{FIX}; {protected}", flags=(*TWICE, *NAMED))
    process.kill()
    process.communicate()
    assert "reins --resume" in reins.task([say("Hello.")]).stderr
    assert text_of(reins, "split.py") == BILL["split.py"]
    assert "now applied" in reins.task([say("Hello.")], *NAMED).stderr
    assert FIXED in text_of(reins, "split.py") and not (reins.project / ".mcp.json").exists()
    assert reins("undo", *NAMED).code == 0 and text_of(reins, "split.py") == BILL["split.py"]


# The real command, which dies as the second file is about to be put in place.
DIES_IN_APPLYING = """
import os, sys
def die(event, arguments):
    if event == "os.rename" and arguments[1] == os.fsencode(os.path.abspath("b.txt")):
        os.kill(os.getpid(), 9)
sys.addaudithook(die)
"""


def test_applying_that_was_killed_is_finished_by_any_next_start(reins):
    reins.write(PROJECT | {"c.txt": "old"})
    reins.write({"site/sitecustomize.py": DIES_IN_APPLYING}, under=reins.folder)
    work = f"for f in a b c; do echo $f >$f.txt; done; rm notes.txt; {FIX}"
    done = run(reins, work, flags=TWICE, env={"PYTHONPATH": str(reins.folder / "site")})
    assert done.code == -9 and text_of(reins, "a.txt") == "a\n"
    reins.write({"c.txt": "mine"})
    assert "That is finished" in reins.task([say("Hello.")]).stderr
    assert sorted(sources(reins)) == [".gitignore", "a.txt", "b.txt", "c.txt", *BILL]
    assert text_of(reins, "c.txt") == "mine" and FIXED in text_of(reins, "split.py")


def test_the_terminal_keeps_attempts_apart_and_the_next_task_is_on_the_real_files(reins):
    reins.write(PROJECT)
    script = [bash("touch litter; sleep 600 &"), say("No."), bash(FIX), say("Fixed it.")]
    with Terminal(reins, *reins.script(script), *TWICE, "Fix it.") as terminal:
        terminal.until(lambda: FIXED in text_of(reins, "split.py"))
        terminal.ready()
        terminal.see("Attempts work apart from your files")
        terminal.press(f"!touch typed{ENTER}")
        terminal.until((reins.project / "typed").exists)
        assert len(terminal.events("withheld")) == 2
    assert not (reins.project / "litter").exists()


def test_a_program_that_does_not_own_its_process_reverts_and_is_told(in_process):
    in_process.write(PROJECT)
    script = [bash("touch litter"), say("Done."), bash(FIX), say("Done.")]
    options = {"check": RUN_TESTS, "check_retries": 0, "attempts": 2}
    with Agent(model=in_process.script(script)[1], **options) as agent:
        assert agent.run("Fix it.").changed_files == ("split.py",)
        assert any("on your own files" in getattr(event, "text", "") for event in agent.events)
    assert not (in_process.project / "litter").exists()
