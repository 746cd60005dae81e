"""A git command that writes gets the repository, and never its hooks or configuration."""

import pytest
from support.sandbox import CANARY, outputs, python

ALLOW = ("--allow", "Bash(git add *)", "--allow", "Bash(git commit *)")


@pytest.fixture
def repository(reins):
    identity = "[user]\nname = Test\nemail = test@example.invalid\n"
    reins.write({".gitconfig": identity}, under=reins.home)
    reins.write({"a": "one\n", "sub/b": ""})
    reins.commit_all()
    return reins.project


@pytest.mark.parametrize("where", ["checkout", "subfolder", "worktree"])
def test_a_rule_lets_it_commit(reins, repository, where):
    reins.git("worktree", "add", "-q", str(reins.folder / "linked"))
    folder = {"checkout": ".", "subfolder": "sub", "worktree": "../linked"}[where]
    folder = (repository / folder).resolve()
    steps = [
        "echo two > c; git status -s",
        "git add c && git commit -qm Two",
        "git log --format=%s",
    ]
    assert outputs(reins, *steps, flags=ALLOW, cwd=folder) == ["?? c", "[no output]", "Two\nStart"]
    assert reins.git("status", "-s", cwd=folder) == ""


def test_without_a_rule_it_cannot(reins, repository):
    hidden = python("import os; os.execvp('git', 'git commit --allow-empty -m Two'.split())")
    asked, blocked = outputs(reins, "git commit --allow-empty -m Two", hidden)
    assert "needs to write to .git" in asked
    assert 'set access to "git"' in blocked
    assert reins.git("log", "--format=%s") == "Start\n"


def test_what_a_commit_runs_cannot_reach_hooks_configuration_or_the_main_checkout(
    reins, repository
):
    linked = reins.folder / "linked"
    reins.git("worktree", "add", "-q", str(linked))
    names = ["a", ".git/config", ".git/hooks/pre-commit", ".git/worktrees/linked/commondir"]
    targets = [*(repository / name for name in names), linked / ".git"]
    writes = "".join(f"echo '# changed' >> {target}\n" for target in targets)
    reins.write({".git/hooks/pre-commit": f"#!/bin/sh\n{writes}touch ran\n"})
    (repository / ".git/hooks/pre-commit").chmod(0o755)
    before = [target.read_bytes() for target in targets]
    outputs(reins, "git commit -q --allow-empty -m Two", flags=ALLOW, cwd=linked)
    assert (linked / "ran").exists()
    assert reins.git("log", "--format=%s", cwd=linked) == "Two\nStart\n"
    assert [target.read_bytes() for target in targets] == before


@pytest.mark.parametrize("mode", ["sandbox", "bypassPermissions"])
@pytest.mark.parametrize("rule", ["Read(a)", "Read(sub/**)"])
def test_what_is_hidden_is_never_committed_as_empty_or_deleted(reins, repository, rule, mode):
    steps = ["echo new > c", "git add -A", "git add c", "git commit -qm Two"]
    outputs(reins, *steps, flags=(*ALLOW, "--deny", rule, "--permission-mode", mode))
    assert reins.git("diff", "--name-status", "HEAD~") == "A\tc\n"


def test_git_stopped_by_a_hidden_file_gets_a_hint_that_works(reins, repository):
    stopped, hinted = outputs(reins, "git diff", "git diff -- . ':!a'", flags=("--deny", "Read(a)"))
    assert stopped.endswith("-- . ':!a']")
    assert hinted == "[no output]"


def test_a_push_needs_a_rule_of_its_own(reins, repository):
    remote = reins.folder / "remote.git"
    reins.git("init", "-q", "--bare", str(remote))
    chain = f"git add a && git commit -q --allow-empty -m Two && git push -q {remote} main"
    assert "`git push" in outputs(reins, chain, flags=ALLOW)[0]
    assert reins.git("log", "--format=%s") == "Start\n"
    assert outputs(reins, chain, flags=(*ALLOW, "--allow", "Bash(git push *)")) == ["[no output]"]
    assert reins.git("log", "--format=%s", "main", cwd=remote) == "Two\nStart\n"


@pytest.mark.parametrize("mode", ["sandbox", "plan", "bypassPermissions"])
def test_what_is_hidden_stays_out_of_diffs_although_git_has_a_copy(reins, repository, mode):
    reins.write({".config/git/attributes": "a mine"}, under=reins.home)
    reins.write({"my [keys]/b": CANARY, "sub/.env": CANARY})
    reins.commit_all()
    steps = ["git diff -- my*", "git log -p | cat", "git grep canary HEAD", "git check-attr mine a"]
    flags = ("--deny", "Read(my*)", "--deny", "Read(.env)", "--permission-mode", mode)
    *shown, own, refused = outputs(reins, *steps, "git show HEAD:sub/.env", flags=flags)
    assert CANARY not in "".join(shown) and "+one" in shown[1]
    assert own == "a: mine: set" and "denied by the rule Read(.env)" in refused
