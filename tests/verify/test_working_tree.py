"""Edits that `git status` hides are part of the change, or their failures would look old."""

import pytest
from support.changes import BROKEN, change, commit, everything_in, verify
from support.projects import GOOD, GREEN


def test_edits_that_the_index_hides_count_and_a_sparse_checkout_deletes_nothing(reins):
    change(reins, dict.fromkeys(["a.md", "b.md", "c.md", "d.md", "e.md"], ""), {})
    reins.git("update-index", "--assume-unchanged", "a.md", "c.md", "e.md")
    reins.git("update-index", "--skip-worktree", "b.md", "d.md")
    reins.write({"a.md": "new", "b.md": "new"})
    for name in ("c.md", "d.md"):
        (reins.project / name).unlink()
    before = everything_in(reins.project)
    assert verify(reins).json["changed_files"] == ["a.md", "b.md", "c.md"]
    assert everything_in(reins.project) == before


@pytest.mark.parametrize("is_committed", [False, True])
def test_a_submodule_is_judged_file_by_file(reins, is_committed):
    inner = reins.project / "lib"
    reins.write({"calc.py": GOOD}, under=inner)
    for command in ("init -q", "add -A", "commit -qm Start"):
        reins.git(*command.split(), cwd=inner)
    change(reins, GREEN | {"calc.py": "from lib.calc import *\n"}, {})
    assert verify(reins).json["changed_files"] == []
    reins.write(BROKEN, under=inner)
    if is_committed:
        reins.git("commit", "-qam", "Break", cwd=inner)
    before = everything_in(reins.project)
    done = verify(reins)
    assert (done.json["verdict"], done.json["changed_files"]) == ("failed", ["lib/calc.py"])
    assert "passed before the change" in done.json["evidence"][1]
    assert everything_in(reins.project) == before


def test_a_change_cannot_hide_a_runner_s_configuration(reins):
    before = {".gitignore": "/go.work\n", "a/a.py": "", "b/b.py": ""}
    change(reins, before, {"go.work": "", "build/.gitignore": "*", "build/Makefile": ""})
    commit(reins, {".gitignore": "/go.work\n/conftest.py\n"})
    reins.write({"conftest.py": "", "a/.gitignore": "*", "a/conftest.py": ""})
    reins.write({"b/CACHEDIR.TAG": "", "b/conftest.py": ""})
    changed = verify(reins, "--base=HEAD~1", "--check=true").json["changed_files"]
    assert changed == [
        ".gitignore",
        "a/conftest.py",
        "b/CACHEDIR.TAG",
        "b/conftest.py",
        "conftest.py",
    ]
