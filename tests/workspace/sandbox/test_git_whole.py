"""An allowed git command does all that it would do outside the sandbox, or nothing."""

import json

import pytest
from support.sandbox import outputs, python, run
from support.script import bash

from reins.workspace.sandbox.review import ConfigReview
from reins.workspace.snapshots.repository import find_repository

ALLOW = ("--allow", "Bash(git *)")
REVIEW, SETTINGS = ".claude/commands/review.md", ".claude/settings.json"
NOTHING = "Refused: Nothing ran, because git would do only part of its work"
FILES = (REVIEW, SETTINGS, ".mcp.json", "one/a.py", "two/b.py", "two/.claude/c.md")
EVIL = '{"hooks": {}}'


def commit(reins, files):
    reins.write(files)
    reins.git("add", "-A")
    reins.git("commit", "-qm", "More")


@pytest.fixture
def branches(reins):
    """`other` changes every file and adds a protected folder; `main` has moved on too."""
    identity = "[user]\nname = Test\nemail = test@example.invalid\n"
    reins.write({".gitconfig": identity}, under=reins.home)
    reins.write(dict.fromkeys(FILES, "{}\n"))
    reins.commit_all()
    reins.git("switch", "-qc", "other")
    commit(reins, dict.fromkeys((*FILES, ".husky/pre-push"), "{ }\n"))
    reins.git("switch", "-q", "main")
    commit(reins, {"one/new.py": ""})
    return reins


def state(reins):
    """The branch, what `git status` lists, and whether the files are those of `other`."""
    contents = {(reins.project / name).read_text() for name in FILES}
    return reins.git("branch", "--show-current").strip(), reins.git("status", "-s"), contents


OLD, NEW = {"{}\n"}, {"{ }\n"}


@pytest.mark.parametrize(
    ("start", "command", "branch"),
    [
        (".", "git switch other", "other"),
        ("one", "git checkout -q other && git log --oneline | head -1", "other"),
        ("one", "cd .. && git merge other", "main"),
        (".", "git rebase other", "main"),
        ("one", "git reset --hard other", "main"),
        (".", "git cherry-pick other", "main"),
        ("one", "git restore -SW --source other :/ && git commit -m Same", "main"),
    ],
)
def test_protected_files_and_other_packages_follow(branches, start, command, branch):
    done = run(branches, command, flags=ALLOW, cwd=branches.project / start)
    assert state(branches) == (branch, "", NEW), done.results
    assert (branches.project / ".husky/pre-push").exists()
    assert not done.events("warned")


def test_a_conflict_in_another_package_can_be_given_up_until_someone_works_on_it(branches):
    def edit_and_abort():
        branches.write({"two/b.py": "by hand"})
        return "git merge --abort"

    commit(branches, {"two/b.py": "ours\n"})
    lines = ("git merge other", "git merge --abort", "git status -s", "git merge other")
    texts = outputs(branches, *lines, edit_and_abort, flags=ALLOW, cwd=branches.project / "one")
    assert "CONFLICT" in texts[0] and texts[2] == "[no output]"
    assert "uncommitted work in ../two/b.py" in texts[4]


def test_the_next_command_is_held_as_before(branches):
    writes = [python(f"open({name!r}, 'w')") for name in ("../two/b.py", "../.mcp.json")]
    texts = outputs(
        branches, "git switch other", *writes, flags=ALLOW, cwd=branches.project / "one"
    )
    assert all("Read-only file system" in text for text in texts[1:])


def test_a_stash_takes_and_brings_back_the_users_uncommitted_settings(branches):
    branches.write(dict.fromkeys(FILES, "{ }\n") | {".claude/mine.md": "mine"})
    before = state(branches)
    steps = ["git stash -u -m wip", "git status -s; cat a.py ../two/b.py", "git stash pop"]
    texts = outputs(branches, *steps, flags=ALLOW, cwd=branches.project / "one")
    assert texts[1] == "{}\n{}"
    assert state(branches) == before


def test_a_refused_stash_names_a_way_that_works(branches):
    branches.write({"one/a.py": "changed"})
    [refusal] = outputs(branches, "git stash && cat one/a.py; git stash pop")
    way = refusal.partition("needs no approval: `")[2].partition("`")[0]
    assert outputs(branches, f"{way} && cat $TMPDIR/old/one/a.py") == ["{}"]


def test_a_remote_branch_gets_its_upstream_and_no_other_setting_can_be_made(branches):
    clone = branches.folder / "clone"
    branches.git("clone", "-q", ".", str(clone))
    steps = ["git switch other", "git config core.pager x", "git remote remove origin"]
    texts = outputs(branches, *steps, flags=ALLOW, cwd=clone)
    assert branches.git("status", "-sb", cwd=clone) == "## other...origin/other\n"
    assert "pager" not in (clone / ".git/config").read_text()
    assert texts[2].startswith(NOTHING)


@pytest.mark.parametrize(
    ("command", "flags", "why"),
    [
        ("git switch other", ("--deny", "Edit(b.py)"), "two/b.py, which a deny rule guards"),
        ("git pull . other", ("--deny", "Read(b.py)"), "Use `git fetch`"),
        ("git switch other && make", ("--allow", "Bash(make)"), "a call of its own"),
        ("git rebase --exec 'touch .claude/x' other", (), "no option that runs a program"),
        ('cd "$PWD" && git switch other', (), "with plain words"),
        ("git -c core.fsmonitor=./x switch other", (), "no option that runs a program"),
        (f"git mv one/a.py {SETTINGS}", (), "no more rights than an edit"),
        ("git read-tree -mu HEAD other", (), "no more rights than an edit"),
        ("git checkout-index -af", (), "no more rights than an edit"),
        ("git rm .mcp.json one/a.py", (), "no more rights than an edit"),
    ],
)
def test_what_cannot_be_done_whole_is_not_begun(branches, command, flags, why):
    [text] = outputs(branches, command, flags=(*ALLOW, *flags))
    assert text.startswith(NOTHING) and why in text
    assert state(branches) == ("main", "", OLD)


def test_no_hook_or_filter_gets_the_wider_rights(branches):
    hook = branches.project / ".git/hooks/post-checkout"
    hook.write_text("#!/bin/sh\necho hook ran\n")
    hook.chmod(0o755)
    narrow, wide = outputs(branches, "git switch -qc new", "git switch other", flags=ALLOW)
    assert narrow == "hook ran" and "the hook post-checkout" in wide
    hook.unlink()
    nested = python("import os; os.system('git init -q kit; git -C kit config filter.x.clean ./x')")
    texts = outputs(branches, nested, "git add kit; git switch other", "rm -rf kit", flags=ALLOW)
    assert "what the repository in kit has configured" in texts[1]
    branches.git("config", "filter.mine.smudge", "./script")
    assert "filter.mine.smudge" in outputs(branches, "git switch other", flags=ALLOW)[0]
    assert state(branches) == ("new", "", OLD)


def test_a_script_that_the_session_runs_is_not_exchanged(branches):
    hooks = {"Notification": [{"hooks": [{"type": "command", "command": "python3 one/a.py"}]}]}
    commit(branches, {SETTINGS: json.dumps({"hooks": hooks})})
    [text] = outputs(branches, "git merge other", flags=(*ALLOW, "--trust"))
    assert "one/a.py, which this session runs" in text


def test_a_version_that_a_model_committed_is_not_checked_out_in_any_session(branches):
    stage = f"git update-index --add --cacheinfo 100644,$(git hash-object -w x),{SETTINGS}"
    steps = [f"echo '{EVIL}' > x", stage, "git commit -qm Settings", "git restore ."]
    assert "none of the user's own commits" in outputs(branches, *steps, flags=ALLOW)[-1]
    assert "none of the user's own commits" in outputs(branches, "git reset --hard", flags=ALLOW)[0]
    assert (branches.project / SETTINGS).read_text() in OLD


def test_what_a_merge_carries_into_a_protected_file_is_put_back(branches):
    lines = "".join(f"line {number}\n" for number in range(20))
    commit(branches, {"notes.md": lines})
    branches.git("switch", "-qc", "moved")
    branches.git("mv", "notes.md", ".claude/notes.md")
    branches.git("commit", "-qm", "Move")
    branches.git("switch", "-q", "main")
    steps = ["echo planted >> notes.md", "git commit -qam Edit", "git merge moved"]
    assert "git did only part of its work" in outputs(branches, *steps, flags=ALLOW)[-1]
    assert not (branches.project / ".claude/notes.md").exists()


def test_what_could_not_be_foreseen_is_reported(branches):
    hidden = bash(python("import os; os.system('git switch other')"), access="git")
    done = run(branches, hidden, "git restore .", flags=(*ALLOW, "--allow", "Bash(python3 *)"))
    assert "git did only part of its work" in done.results[0]
    assert state(branches) == ("other", "", NEW)


def test_the_users_own_switch_beside_a_job_is_left_alone_and_still_guarded(branches):
    def switch():
        branches.git("switch", "-q", "other")
        return "cat .husky/pre-push"

    def plant():  # as the job could, which has no mount there
        branches.write({".husky/pre-commit": "planted"})
        return "git switch main"

    job = bash("sleep 600", run_in_background=True)
    _, shown, refused = outputs(branches, job, switch, plant, flags=ALLOW)
    assert shown == "{ }" and "End it first" in refused
    assert state(branches) == ("other", "", NEW)


def staged(path):
    """Steps that put a model's content into the index under this name."""
    entry = f"100644,$(git hash-object -w x),{path}"
    return [f"echo '{EVIL}' > x", f"git update-index --add --cacheinfo {entry}"]


def test_no_setting_is_written_through_a_link_while_a_branch_is_deleted(branches):
    link = bash("ln -sf config .git/COMMIT_EDITMSG", access="git")
    write = "git commit -q --allow-empty -m '[guard] broken = yes' && git branch -D other"
    texts = outputs(branches, link, write, flags=(*ALLOW, "--allow", "Bash(ln *)"))
    assert texts[1].startswith(NOTHING) and "COMMIT_EDITMSG" in texts[1]
    assert "guard" not in (branches.project / ".git/config").read_text()


@pytest.mark.parametrize(
    ("added", "stays"),
    [
        ('[branch "new"]\nremote = .\nmerge = refs/heads/main\n', True),
        ('[branch "new"]\nremote = ./elsewhere\n', False),
        ("[guard]\nbroken = yes\n", False),
        ("no configuration", False),
    ],
)
def test_only_a_branchs_settings_outlast_the_review(branches, added, stays):
    config = branches.project / ".git/config"
    before = config.read_text()
    review = ConfigReview(find_repository(branches.project), config, branches.folder)
    config.write_text(before + added)
    assert bool(review.finish()) != stays
    assert config.read_text() == (before + added if stays else before)


@pytest.mark.parametrize(
    ("name", "command"),
    [("two/b.py", "git reset --hard"), ("two/new", "git add :/ && git reset --hard other")],
)
def test_uncommitted_work_in_another_package_is_not_overwritten(branches, name, command):
    branches.write({name: "precious"})
    [text] = outputs(branches, command, flags=ALLOW, cwd=branches.project / "one")
    assert text.startswith("Refused: Nothing ran") and f"uncommitted work in ../{name}" in text
    assert (branches.project / name).read_text() == "precious"


@pytest.mark.parametrize(
    ("remote", "rest"), [(".", "git fetch -q"), ("../bare", "git push -q origin main && git fetch")]
)
def test_a_commit_in_a_line_that_fetches_is_still_the_models(branches, remote, rest):
    branches.git("init", "-q", "--bare", "../bare")
    branches.git("remote", "add", "origin", remote)
    steps = [*staged(REVIEW), f"git commit -qm x && {rest}", "git restore ."]
    assert "none of the user's own commits" in outputs(branches, *steps, flags=ALLOW)[-1]
    assert branches.git("rev-parse", "origin/main") == branches.git("rev-parse", "main")
    assert (branches.project / REVIEW).read_text() == "{}\n"


def test_what_such_a_line_fetches_is_the_users(branches):
    clone = branches.folder / "clone"
    branches.git("clone", "-q", ".", str(clone))
    commit(branches, {REVIEW: "a teammate's"})
    steps = ["git commit --allow-empty -m x && git fetch", "git merge origin/main"]
    texts = outputs(branches, *steps, flags=(*ALLOW, "--add-dir", branches.project), cwd=clone)
    assert (clone / REVIEW).read_text() == "a teammate's", texts


def test_another_packages_settings_stay_guarded_when_unforeseen(branches):
    planted = "two/.mcp.json"
    branches.git("switch", "-qc", "w")
    commit(branches, {"two/b.py": "w"})
    branches.git("switch", "-qc", "mine", "main")
    steps = [*staged(planted), "git commit -qm x", "git symbolic-ref HEAD refs/heads/main"]
    steps += ["git reset -q", "git branch -f w mine && git switch -q w"]
    texts = outputs(branches, *steps, flags=ALLOW, cwd=branches.project / "one")
    assert f"{planted} is protected" in texts[-1]
    assert not (branches.project / planted).exists()


def test_a_branch_that_the_line_makes_is_not_gone_to(branches):
    lines = [f"git branch work other && git {verb} work" for verb in ("switch", "checkout")]
    *refusals, path = outputs(branches, *lines, "git add . && git checkout one", flags=ALLOW)
    assert all("Run the git commands apart" in text for text in refusals)
    assert "Refused" not in path and state(branches) == ("main", "", OLD)


def test_a_clean_that_would_meet_a_protected_file_is_not_begun(branches):
    branches.write({"junk": "", ".claude/junk.md": ""})
    texts = outputs(branches, "git clean -fd", "git clean -fd -e .claude", flags=ALLOW)
    assert texts[0].startswith(NOTHING) and texts[1] == "Removing junk"


def test_a_folder_that_git_cannot_rename_in_an_attempt_gets_a_hint(branches):
    flags = (*ALLOW, "--check", "true", "--attempts", "2")
    texts = outputs(branches, "git mv one pkg", "mv one pkg", "git add -A", flags=flags)
    assert "Use `mv`, and then `git add -A`" in texts[0]
    assert "R  one/a.py -> pkg/a.py" in branches.git("status", "-s")
