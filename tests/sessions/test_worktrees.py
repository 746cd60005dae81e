"""`--worktree NAME`: a session on a branch and in a folder of its own."""

import json
import shutil
import subprocess
import venv
from pathlib import Path

import pytest
from support.sandbox import CANARY, outputs, python, run
from support.script import BILL, BUGGY, FIXED, bash, edit, read, say, write
from support.terminal import Terminal
from support.trees import tree_of

from reins import Agent

FIX = ("--worktree", "fix")
GIT = ("--allow", "Bash(git *)")


@pytest.fixture
def project(reins):
    identity = "[user]\nname = Test\nemail = test@example.invalid\n"
    reins.write({".gitconfig": identity}, under=reins.home)
    reins.write({"a": "one\n", "sub/b": "", ".gitignore": "*.log\n.env\n*.local.*\n"})
    reins.commit_all()
    return reins


def folders(reins):
    """The linked worktrees, as git lists them."""
    lines = reins.git("worktree", "list", "--porcelain").splitlines()
    return [Path(line[9:]) for line in lines if line.startswith("worktree ")][1:]


def test_the_work_stays_apart_goes_on_and_merges_as_the_footer_says(project):
    before = tree_of(project.project / "sub")
    first = run(project, write("c", "new\n"), flags=FIX, cwd=project.project / "sub")
    second = run(project, "cat c", flags=FIX, cwd=project.project / "sub")
    [folder] = folders(project)
    assert second.json["session_id"] == first.json["session_id"] and second.results[-1] == "new"
    assert tree_of(project.project / "sub") == before and project.git("status", "-s") == ""
    where, how = second.json["evidence"][-2:]
    assert where == f"worktree: {folder} · branch worktree-fix · 1 change not committed"
    command = how.removeprefix("to merge it: ")
    subprocess.run(command, shell=True, check=True, cwd=project.project, env=project.env)
    assert (project.project / "sub/c").read_text() == "new\n"


def test_subcommands_find_its_session(project):
    session = run(project, "echo two > a", flags=FIX).json["session_id"]
    [folder] = folders(project)
    assert "[worktree fix] Do the task." in project("sessions").stdout
    assert "Add --worktree fix" in project("diff").stderr
    assert "no worktree 'fox'" in project("undo", "--worktree", "fox").stderr
    assert "+two" in project("diff", *FIX).stdout
    assert run(project, "cat a", flags=("--resume", session)).results[-1] == "two"
    assert project("undo", "--session", "fix").code == 0
    assert (folder / "a").read_text() == "one\n"


@pytest.mark.parametrize(
    ("command", "is_kept"),
    [
        ("touch a; echo x > c; rm c; git switch -qc side && git switch -q worktree-fix", False),
        ("echo x > build.log", True),
        ("git commit -q --allow-empty -m Two && git reset -q HEAD~", True),
        ("echo two > a && git stash -q", True),
        ("git update-index --assume-unchanged a && echo two > a", True),
        ("echo x >> node_modules/.gitignore", True),
    ],
)
def test_it_is_removed_only_if_nothing_in_it_is_new(project, command, is_kept):
    project.write({"package.json": "{}"})
    project.commit_all()
    project.write({"node_modules/left/index.js": ""})
    done = run(project, command, flags=(*FIX, *GIT))
    assert done.results == ["[no output]"]
    assert bool(folders(project)) == bool(project.git("branch", "--list", "*fix")) == is_kept
    assert (project.project / "node_modules/left/index.js").exists()


def test_a_folder_that_was_deleted_comes_back_with_its_commits(project):
    run(project, "echo two > a && git commit -qam Two", flags=(*FIX, *GIT))
    shutil.rmtree(folders(project)[0])
    done = run(project, "cat a", flags=FIX)
    assert done.results[-1] == "two" and done.json["evidence"][-1].endswith(
        ": git merge worktree-fix"
    )


def test_mistakes_get_a_clear_error_and_leave_nothing(reins):
    def error(name):
        done = reins.task([say("Done.")], f"--worktree={name}")
        assert done.code == 2
        return done.stderr

    assert "needs a git repository" in error("fix")
    reins.git("init", "-q")
    assert "there is none yet" in error("fix")
    reins.commit_all()
    assert all("cannot name a worktree" in error(name) for name in ("", "../up", "x.lock"))
    reins.git("branch", "worktree-fix")
    assert "which Reins did not make" in error("fix")
    assert not folders(reins)


def test_one_name_takes_one_session_at_a_time(project, in_process):
    model = project.script([bash("pwd"), say("Done.")])[1]
    with Agent(model=model, worktree="fix") as agent:
        agent.run("Look.")
        assert "A session is running in the worktree" in project.task([], *FIX).stderr
        assert run(project, "true", flags=("--worktree", "other")).code == 0
        assert [folder.name for folder in folders(project)] == ["fix"]
    assert not folders(project)


@pytest.mark.parametrize("place", ["project/.venv", "home/activated"])
def test_the_check_has_the_main_environment_and_the_worktrees_code(project, place):
    test = "import only_installed\n" + BILL["test_split.py"]
    project.write({"lib/split.py": BILL["split.py"], "test_split.py": test})
    project.commit_all()
    folder = project.folder / place
    venv.create(folder, symlinks=True)
    site = next(folder.glob("lib/*/site-packages"))
    project.write({"only_installed.py": "", "editable.pth": f"{project.project}/lib\n"}, under=site)
    env, check = {}, ".venv/bin/python -m unittest"
    if place.startswith("home"):
        env = {"VIRTUAL_ENV": str(folder), "PATH": f"{folder}/bin:{project.env['PATH']}"}
        check = "python3 -m unittest"
    steps = [read("lib/split.py"), edit("lib/split.py", BUGGY, FIXED)]
    done = run(project, *steps, flags=(*FIX, "--check", check), env=env)
    assert (done.json["verdict"], done.json["proof"]["status"]) == ("verified", "shown")
    assert FIXED not in (project.project / "lib/split.py").read_text()


def test_a_node_workspace_links_to_the_worktrees_members(project):
    project.write({"package.json": "{}", "packages/own/index.js": "module.exports = 'old'"})
    project.commit_all()
    project.write({"node_modules/dep/index.js": "module.exports = 'dep'"})
    project.write({"node_modules/.pnpm/lock.yaml": ""})
    (project.project / "node_modules/@my").mkdir()
    (project.project / "node_modules/@my/own").symlink_to("../../packages/own")
    show = """node -p "require('dep') + ' ' + require('@my/own')"; git status -s"""
    texts = outputs(project, "sed -i s/old/new/ packages/own/index.js", show, flags=FIX)
    assert texts[1] == "dep new\n M packages/own/index.js"
    assert not (folders(project)[0] / "node_modules/.pnpm").exists()


def test_settings_trust_and_instructions_that_are_not_committed_hold_there(project):
    hook = {"type": "command", "command": "python3 hook.local.py"}
    settings = {
        "permissions": {"deny": ["Read(.env)"]},
        "hooks": {"SessionStart": [{"hooks": [hook]}]},
    }
    project.write({".claude/settings.local.json": json.dumps(settings), ".env": CANARY})
    project.write({"CLAUDE.local.md": "Use tabs.", "hook.local.py": "print('from the hook')"})
    project("trust", "--yes")
    done = run(
        project, python(f"print(open('{project.project}/.env').read())"), "touch c", flags=FIX
    )
    notes = "".join(event["text"] for event in done.events("noted"))
    assert "Use tabs." in notes and "from the hook" in notes
    assert CANARY not in done.results[0]
    (folders(project)[0] / "hook.local.py").write_text("print('changed')")
    assert "reins trust --worktree fix" in run(project, flags=FIX).stderr


def test_a_conversation_keeps_its_worktree_through_a_new_session(project):
    with Terminal(project, *FIX, *project.script([say("Looked.")])) as terminal:
        terminal.do("Look.", "Looked.")
        terminal.do("/clear", "a new session")
        assert terminal.events("opened")[0]["cwd"] == str(*folders(project))
    assert not folders(project)
