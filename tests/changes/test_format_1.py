"""A session that the first release wrote still resumes, diffs and undoes."""

import json
import shutil
import stat
from pathlib import Path

import pytest
from support.script import bash, say
from support.trees import tree_of

from reins.sessions.log import read_log
from reins.workspace.places import project_state

FIXTURE = Path(__file__).parents[1] / "fixtures" / "format-1"


@pytest.fixture
def old(in_process):
    for name, (octal, text) in json.loads((FIXTURE / "project.json").read_bytes()).items():
        path, mode = in_process.project / name, int(octal, 8)
        if stat.S_ISLNK(mode):
            path.symlink_to(text)
            continue
        if stat.S_ISDIR(mode):
            path.mkdir()
        else:
            path.write_bytes(text.encode())
        path.chmod(stat.S_IMODE(mode))
    state = project_state(in_process.project)
    session = read_log(FIXTURE / "log.jsonl")[0][0].id
    for name, folder in [("log.jsonl", f"sessions/{session}"), ("store.sqlite", "snapshots")]:
        (state / folder).mkdir(parents=True)
        shutil.copy(FIXTURE / name, state / folder)
    (state / "snapshots" / "pruned").touch()  # or they would go for their age
    return in_process


def test_every_line_is_understood():
    events, damaged = read_log(FIXTURE / "log.jsonl")
    assert (len(events), damaged) == ((FIXTURE / "log.jsonl").read_bytes().count(b"\n"), [])


def test_it_diffs(old):
    last, whole = old("diff").stdout, old("diff", "--all").stdout
    assert "-MODE=test\n" in last
    assert ["-    return a - b\n+    return a + b\n" in patch for patch in (last, whole)] == [
        False,
        True,
    ]


def test_it_redoes_resumes_and_undoes_back_to_its_start(old):
    assert old("undo", "--redo").code == 0
    assert (old.project / "NOTES.md").read_text() == "A note.\n"
    assert old("undo").stdout.endswith("removed  NOTES.md\n")
    done = old.task([bash("echo '# new' >> calc.py"), say("Done.")], "--continue")
    assert (done.json["verdict"], len(done.events("began"))) == ("verified", 4)
    assert "passed before the change" in done.stderr  # so the files hash as they did then
    assert [old("undo").code for _ in range(3)] == [0] * 3
    tree = tree_of(old.project)
    assert sorted(tree) == [
        ".env",
        ".gitignore",
        "calc.py",
        "data.bin",
        "test_add.py",
        "test_neg.py",
    ]
    assert (tree[".env"][1], tree["data.bin"][1]) == (b"MODE=test\n", b"\0\1\r\n")
    assert (tree["calc.py"][0], b"a - b" in tree["calc.py"][1]) == (0o100644, True)
