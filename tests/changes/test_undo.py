"""Undo and diff through the real command, with a scripted model."""

import os
import shutil
import subprocess
import time
from pathlib import Path

import pytest
from support.command import read_events, wait_until
from support.script import bash, calls, edit, read, say, write
from support.trees import tree_of

FLAGS = ("--permission-mode", "bypassPermissions", "--no-check", "--session", "s")


def task(reins, *replies, prompt="Do it.", **more):
    done = reins.task([*replies, say("Done.")], *FLAGS, prompt=prompt, **more)
    assert done.code == 0, done.stderr
    return done


def text(reins, name):
    return (reins.project / name).read_text()


AWKWARD = r"""
printf 'a\nb\n' > crlf.txt; rm 'with space' $'new\nline' .env link; mv café moved; chmod 600 run.sh
ln -s nowhere crlf-link; echo x > nested/inner.txt; echo x > module/m.txt; rm -r old
mkdir -p made/deep made/empty; echo x > made/deep/f; rm swap; mkdir swap; echo x > swap/in
"""


@pytest.mark.parametrize("repository", [False, True])
def test_exact_bytes_modes_and_links_come_back_and_git_is_untouched(reins, repository):
    reins.write(
        dict.fromkeys(["with space", "new\nline", "café", "run.sh", "swap", "old/a/b"], "t")
    )
    reins.write({"crlf.txt": b"a\r\nb\n\xff", ".env": "KEY=1", ".gitignore": ".env\n"})
    reins.write({"nested/inner.txt": "inner", "module/m.txt": "m"})
    (reins.project / "run.sh").chmod(0o751)
    (reins.project / "link").symlink_to("run.sh")
    if repository:
        reins.write({".gitattributes": "* text=auto filter=upper\n"})
        for inner in ("nested", "module"):
            for arguments in (["init"], ["add", "-A"], ["commit", "-m", "Start"]):
                reins.git(*arguments, cwd=reins.project / inner)
        reins.git("init")
        reins.git("submodule", "add", "./module", "module")
        reins.git("submodule", "absorbgitdirs")
        reins.git("config", "core.autocrlf", "true")
        reins.git("config", "filter.upper.clean", "tr a-z A-Z")
        reins.commit_all()
        reins.write({"swap": "stashed"})
        reins.git("stash")
        reins.write({"with space": "uncommitted"})
    before = tree_of(reins.project)
    task(reins, bash(AWKWARD))
    after = tree_of(reins.project)
    assert "made/deep/f" in after

    undone = reins("undo")
    assert (undone.code, tree_of(reins.project)) == (0, before)
    assert "  restored new\\nline\n" in undone.stdout
    assert "  removed  made/deep/f\n" in undone.stdout
    assert (reins("undo", "--redo").code, tree_of(reins.project)) == (0, after)


def test_repeated_it_goes_further_back_and_the_model_is_told(reins):
    reins.write({"a": "0"})
    task(reins, bash("printf 1 > a"), prompt="First")
    task(reins, bash("printf 2 > a"), prompt="Second")
    log = task(reins, prompt="A question").json["session_file"]
    steps = [(reins("undo", *flags).stdout, text(reins, "a")) for flags in [[], [], [], ["--redo"]]]
    assert [(said.splitlines()[0], content) for said, content in steps] == [
        ('Undid "Second": 1 file', "1"),
        ('Undid "First": 1 file', "0"),
        ("Nothing to undo.", "0"),
        ('Redid "First": 1 file', "1"),
    ]
    notes = [note["text"] for note in read_events(log, "noted") if note["topic"] == "undo"]
    assert notes[0] == 'The user undid your changes for "Second". Back as they were before: a.'
    assert len(notes) == 3


def test_dry_run_and_diff_change_nothing(reins):
    log = Path(task(reins, write("dir/new.txt", "hello\n")).json["session_file"])
    before = tree_of(reins.project), log.read_bytes()
    assert reins("undo", "--dry-run").stdout.splitlines() == [
        'Would undo "Do it.": 1 file',
        "  remove   dir/new.txt",
    ]
    assert "+hello\n" in reins("diff").stdout
    assert (tree_of(reins.project), log.read_bytes()) == before
    reins("undo")
    assert (tree_of(reins.project), reins("diff").stdout) == ({}, "")


def test_the_diff_of_a_task_or_a_session_is_a_patch_that_git_applies(reins):
    lines = "".join(f"line {n}\n" for n in range(40))
    reins.write({"a b": lines, "gone": "x\n", 'q"\n': b"caf\xe9\r\nend", "x.sh": "", "l": "file\n"})
    before = tree_of(reins.project)
    task(
        reins, bash(r"sed -e 's/e 9/e nine/;/e 30/d' 'a b' > t; mv t 'a b'; chmod +x x.sh; rm gone")
    )
    task(reins, bash(r"""printf '\n' >> $'q"\n'; touch empty; ln -sf x.sh l"""))
    assert "nine" not in reins.start("diff").communicate()[0].decode(errors="replace")
    patch, _ = reins.start("diff", "--all").communicate()
    assert b"@@ -7,7 +7,7 @@\n line 6\n line 7\n line 8\n-line 9\n+line nine\n" in patch
    subprocess.run(
        ["git", "apply", "-R"], input=patch, cwd=reins.project, env=reins.env, check=True
    )
    assert tree_of(reins.project) == before


def test_later_changes_stay_and_a_file_that_both_changed_is_reported(reins):
    reins.write({"mine": "0", "both": "0", "theirs": "0"})
    task(reins, bash("echo 1 | tee mine both; mkdir out; echo 1 > out/agent"))
    reins.write({"both": "user", "theirs": "user", "out/user": "user"})
    undone = reins("undo")
    assert undone.code == 1
    assert undone.stdout.endswith("someone else changed them too:\n  both\n")
    assert {name: held for name, (_, held) in tree_of(reins.project).items()} == {
        "mine": b"0",
        "both": b"user",
        "theirs": b"user",
        "out": None,
        "out/user": b"user",
    }


def test_a_redo_does_not_overwrite_later_work(reins):
    task(reins, write("a", "agent"))
    reins("undo")
    reins.write({"a": "user"})
    assert (reins("undo", "--redo").code, text(reins, "a")) == (1, "user")


def test_results_that_another_process_writes_all_the_while_survive(reins):
    reins.write({"code.py": "old\n", "draft": "committed"})
    reins.commit_all()
    reins.write({"draft": "uncommitted"})
    script = [read("code.py"), edit("code.py", "old", "new"), say("Done.")]
    process = reins.start("-p", "Edit it.", *reins.script(script), *FLAGS)
    results = []
    while process.poll() is None:
        results.append(f"results/{len(results)}")
        reins.write({results[-1]: "data"})
        time.sleep(0.002)
    assert (reins.finish(process).code, text(reins, "code.py")) == (0, "new\n")
    assert reins("undo").stdout == 'Undid "Edit it.": 1 file\n  restored code.py\n'
    assert (text(reins, "code.py"), text(reins, "draft")) == ("old\n", "uncommitted")
    assert all(text(reins, result) == "data" for result in results)


def test_it_stops_if_head_has_moved(reins):
    reins.write({"a": "0"})
    reins.commit_all()
    task(reins, bash("printf 1 > a"))
    reins.git("commit", "-am", "Keep it")
    stopped = reins("undo")
    assert (stopped.code, text(reins, "a")) == (1, "1")
    assert "HEAD has moved" in stopped.stderr
    assert (reins("undo", "--force").code, text(reins, "a")) == (0, "0")


def test_a_call_that_was_killed_is_listed_and_reverted_on_request(reins):
    reins.write({"a": "0"})
    script = [write("first", "x"), bash("printf 1 > a; while [ ! -e ../go ]; do sleep 0.05; done")]
    process = reins.start("-p", "Do it.", *reins.script(script), *FLAGS)
    wait_until(lambda: text(reins, "a") == "1")
    assert "+x" in reins("diff").stdout  # while the session is open
    process.kill()
    (reins.folder / "go").touch()
    process.communicate()
    assert "--background` reverts them):\n  a\n" in reins("undo").stdout
    assert (os.listdir(reins.project), text(reins, "a")) == (["a"], "1")
    assert (reins("undo", "--background").code, text(reins, "a")) == (0, "0")
    reins("undo", "--redo")
    assert (text(reins, "a"), text(reins, "first")) == ("1", "x")
    assert reins("undo", "--redo").stdout == "Nothing to redo.\n"


def test_what_is_too_large_is_moved_back_or_named(reins):
    reins.write({"grown": "small", "node_modules/x/i.js": "x"})
    with open(reins.project / "data", "wb") as file:
        file.truncate(5 << 30)
    done = task(
        reins, bash("mv data moved; head -c 11000000 /dev/zero > grown; rm -r node_modules")
    )
    assert "Undo does not cover 1 file" in done.events("warned")[0]["text"]
    said = reins("undo").stdout
    assert "  restored data (moved from moved)\n" in said
    assert said.endswith("or a cache):\n  node_modules\n")
    assert (text(reins, "grown"), (reins.project / "data").stat().st_size) == ("small", 5 << 30)
    reins("undo", "--redo")
    assert sorted(os.listdir(reins.project)) == ["grown", "moved"]
    assert (reins.project / "grown").read_bytes() == bytes(11_000_000)


def test_in_the_home_folder_edits_are_covered_and_it_says_that_commands_are_not(reins):
    done = task(reins, calls(write("notes/a", "x"), bash("echo x > b")), cwd=reins.home)
    assert "home folder" in done.events("warned")[0]["text"]
    assert "commands changed is not covered" in reins("undo", cwd=reins.home).stdout
    assert [(reins.home / name).exists() for name in ("notes", "b")] == [False, True]
    assert reins("undo", cwd=reins.home).stdout == "Nothing to undo.\n"


def test_an_edit_outside_the_project_is_undone(reins):
    outside = reins.folder / "other" / "a"
    assert task(reins, write(outside, "x")).json["changed_files"] == [str(outside)]
    reins("undo")
    assert not outside.parent.exists()


def test_nothing_is_written_through_a_link_that_took_a_folders_place(reins):
    reins.write({"d/a": "0", "d/b": "0"})
    task(reins, bash("rm d/a; printf 1 > d/b"))
    (reins.project / "d").rename(reins.folder / "elsewhere")
    (reins.project / "d").symlink_to(reins.folder / "elsewhere")
    before = tree_of(reins.folder / "elsewhere")
    assert reins("undo").stdout.endswith("too:\n  d/a\n  d/b\n")
    assert tree_of(reins.folder / "elsewhere") == before


def test_python_does_not_go_on_running_the_undone_code(reins):
    reins.write({"m.py": "print(1)\n"})
    task(reins, bash("echo 'print(2)' > m.py; mkdir p; touch p/q.py; python3 -m compileall ."))
    reins("undo")
    assert list(tree_of(reins.project)) == ["__pycache__", "m.py"]


def test_pruned_snapshots_are_named_as_the_cause(reins):
    task(reins, write("a", "x"))
    shutil.rmtree(next(reins.home.rglob("snapshots")))
    failed = reins("undo")
    assert (failed.code, "pruned or deleted" in failed.stderr, text(reins, "a")) == (1, True, "x")
