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
    install(FIXTURE, in_process.project)
    return in_process


def install(fixture, project):
    state = project_state(project)
    session = read_log(fixture / "log.jsonl")[0][0].id
    for name, folder in [("log.jsonl", f"sessions/{session}"), ("store.sqlite", "snapshots")]:
        (state / folder).mkdir(parents=True)
        shutil.copy(fixture / name, state / folder)
    (state / "snapshots" / "pruned").touch()  # or they would go for their age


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


def test_a_move_that_it_did_not_note_loses_nothing(in_process):
    in_process.write({".gitignore": "data/\n", "a": "new\n"})
    in_process.write({f"dataset/{n}": "row\n" for n in range(501)})
    install(FIXTURE.with_name("format-1-move"), in_process.project)
    assert "last copy of something:\n  dataset/ (501 files)\n" in in_process("undo").stdout
    assert (in_process.project / "a").read_text() == "old\n"
    assert len(list(in_process.project.glob("dataset/*"))) == 501
