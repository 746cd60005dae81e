"""Which version `reins verify` compares with. Only prose changes here, so nothing runs."""

import pytest
from support.changes import change, commit, verify


@pytest.fixture
def branched(reins):
    """A branch that changed a.md, while main went on and changed b.md."""
    change(reins, {"a.md": "", "b.md": ""}, {})
    reins.git("switch", "-qc", "topic")
    commit(reins, {"a.md": "one"})
    commit(reins, {"a.md": "two"})
    reins.git("switch", "-q", "main")
    commit(reins, {"b.md": "later"})
    reins.git("switch", "-q", "topic")
    return reins


def changed(reins, *flags, **more):
    done = verify(reins, *flags, **more)
    assert done.code == 0, done.stderr
    return done.json["changed_files"]


def refusal(reins, *flags, **more):
    done = reins("verify", *flags, **more)
    assert done.code == 2, done.stdout
    return done.stderr


def test_a_branch_is_judged_from_where_it_left_the_default_branch(branched):
    branched.write({"new é\n.md": ""})
    assert changed(branched) == changed(branched, "--base", "main") == ["a.md", "new é\n.md"]
    assert changed(branched, "--base", "HEAD") == ["new é\n.md"]
    branched.git("switch", "-q", "--detach")
    assert changed(branched) == ["a.md", "new é\n.md"]


def test_on_the_default_branch_only_what_is_not_committed_counts(branched):
    branched.git("switch", "-q", "main")
    (branched.project / "a.md").unlink()
    assert changed(branched) == ["a.md"]
    assert changed(branched, env={"PRE_COMMIT_FROM_REF": "HEAD~1"}) == ["a.md", "b.md"]
    assert "Switch to its branch" in refusal(branched, env={"PRE_COMMIT_TO_REF": "topic"})


def test_a_merge_under_way_adds_nothing_of_the_default_branch(branched):
    branched.git("merge", "-q", "--no-commit", "main")
    assert changed(branched) == ["a.md"]


def test_a_conflict_is_named(branched):
    commit(branched, {"b.md": "mine"})
    with pytest.raises(AssertionError):
        branched.git("merge", "main")
    assert "b.md has a conflict" in refusal(branched)


def test_a_shallow_clone_names_the_fix_and_works_after_it(branched):
    clone, source = branched.folder / "clone", f"file://{branched.project}"
    branched.git("clone", "-q", "--depth=1", "--no-single-branch", source, str(clone))
    for flags in ([], ["--base", "HEAD~1"], ["--base", "main"]):
        assert "git fetch --unshallow" in refusal(branched, *flags, cwd=clone)
    branched.git("fetch", "-q", "--unshallow", cwd=clone)
    assert changed(branched, "--base", "main", cwd=clone) == ["a.md"]


def test_with_no_commit_or_one_everything_since_counts(reins):
    reins.git("init", "-q", "-b", "work")
    reins.write({"a.md": ""})
    assert changed(reins) == ["a.md"]
    commit(reins, {})
    assert changed(reins) == []
    assert "no commit 'HEAD~1'" in refusal(reins, "--base", "HEAD~1")
    assert "no commit '--all'" in refusal(reins, "--base=--all")
    reins.git("switch", "-qc", "other")
    assert "--base BRANCH" in refusal(reins)


def test_a_linked_worktree_is_judged_by_its_own_files(branched):
    linked = branched.folder / "linked"
    branched.git("worktree", "add", "-q", "-b", "more", str(linked), "main")
    branched.write({"c.md": ""}, under=linked)
    assert changed(branched, cwd=linked) == ["c.md"]


def test_a_folder_with_no_git_names_the_fix(reins):
    assert "git init" in refusal(reins)
    assert verify(reins).json["exit_code"] == 2


def test_a_bare_repository_names_the_fix(reins):
    reins.git("init", "-q", "--bare")
    assert "Run this in a clone" in refusal(reins)


def test_broken_settings_are_said_to_be_the_base_s(reins):
    """They are behind a link here, which is followed in the base too."""
    (reins.project / ".reins").symlink_to("config")
    change(reins, {"config/settings.toml": "check ="}, {"config/settings.toml": ""})
    assert "In the base, .reins/settings.toml is not valid TOML" in refusal(reins)


def test_an_error_holds_no_workflow_command(branched):
    commit(branched, {"x\n::error::.md": "mine"})
    branched.git("switch", "-q", "main")
    commit(branched, {"x\n::error::.md": "theirs"})
    with pytest.raises(AssertionError):
        branched.git("merge", "topic")
    assert "\n| ::error::" in refusal(branched, "--output-format", "github")
