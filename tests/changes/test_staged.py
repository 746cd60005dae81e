"""Undo never writes git's index, so it says what is still staged."""

import pytest
from support.sandbox import run

STAGED = "Still staged in git (`git restore --staged FILE` unstages one):\n"


@pytest.mark.parametrize(
    ("command", "listed"),
    [
        ("git mv a.txt b.txt", "  a.txt\n  b.txt\n"),
        ("git rm -q --cached a.txt", "  a.txt\n"),
        ("echo two > a.txt && git commit -a --dry-run", ""),
    ],
)
def test_undo_lists_what_is_still_staged(reins, command, listed):
    reins.write({"package/a.txt": "one\n"})
    reins.commit_all()
    package = reins.project / "package"
    run(reins, command, flags=("--allow", "Bash(git *)"), cwd=package)
    assert reins("undo", cwd=package).stdout.partition(STAGED)[2] == listed
    assert [path.read_text() for path in package.iterdir()] == ["one\n"]


@pytest.mark.parametrize(("staged_after", "listed"), [(False, ""), (True, "  a\n")])
def test_what_the_user_staged_is_listed_only_if_the_undo_left_it_stale(reins, staged_after, listed):
    reins.commit_all()
    reins.write({"a": "mine\n"})
    reins.git("add", "a")
    run(reins, "echo more >> a")
    if staged_after:
        reins.git("add", "a")
    assert reins("undo").stdout.partition(STAGED)[2] == listed
