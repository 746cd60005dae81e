"""Edit and Write: exact bytes, and never blind."""

import os
import stat
import time

import pytest
from support.sandbox import outputs
from support.script import calls, edit, read, say, write

from reins import Agent

BOM = b"\xef\xbb\xbf"


def play(reins, *steps, **options):
    """The text of each result, from a scripted task in this process."""
    with Agent(
        model=reins.script([calls(*steps), say("Done.")])[1], no_check=True, **options
    ) as agent:
        agent.run("Go.")
        return [event.outcome.text for event in agent.events if hasattr(event, "outcome")]


@pytest.mark.parametrize(
    ("before", "change", "after"),
    [
        (b"# caf\xe9\nx = 1\n", edit("f", "x = 1", "x = 2"), b"# caf\xe9\nx = 2\n"),
        (b"a\r\nb\r\nc\r\n", edit("f", "a\nb", "a\nnew\nB"), b"a\r\nnew\r\nB\r\nc\r\n"),
        (b"a\r\nb\r\n", edit("f", "b", "b\nc"), b"a\r\nb\r\nc\r\n"),
        (b"a\r\nb\r\n", edit("f", "\nb", ""), b"a\r\n"),
        (b"a\r\nb\nc\nd\r\ne\r\n", edit("f", "b\nc", "b\nx\nc"), b"a\r\nb\nx\nc\nd\r\ne\r\n"),
        (BOM + b"a\r\nb", edit("f", "a\nb", "A\nB"), BOM + b"A\r\nB"),
        (b"a a a", edit("f", "a", r"\1", replace_all=True), rb"\1 \1 \1"),
        ("é\x0c\u2028x\n".encode(), edit("f", "x", "ü"), "é\x0c\u2028ü\n".encode()),
        (b"a\r\nb\r\n", write("f", "a\nnew\nb\n"), b"a\r\nnew\r\nb\r\n"),
        (BOM + b"a\r\nb", write("f", "A\nB\n"), BOM + b"A\r\nB"),
        (b"a", write("f", "a\n"), b"a\n"),
    ],
)
def test_every_byte_outside_the_change_stays(in_process, before, change, after):
    in_process.write({"f": before})
    play(in_process, read("f"), change)
    assert (in_process.project / "f").read_bytes() == after


@pytest.mark.parametrize(
    ("before", "change", "told"),
    [
        (b"x = 1\ny\nx = 1\n", edit("f", "x = 1", "x = 2"), "1\tx = 1\n3\tx = 1"),
        (b"aaa", edit("f", "aa", "b"), "more than once"),
        (b"a\n    total = 1\nb\n", edit("f", "  total  = 1", "x"), "is:\n2\t    total = 1"),
        (b"a\n", edit("f", "", "x"), "must not be empty"),
        (b"caf\xe9\n", edit("f", "caf", "caf\ufffd"), "not UTF-8"),
        (b"caf\xe9\n", write("f", "caf\ufffd\nmore\n"), "not UTF-8"),
    ],
)
def test_a_refused_change_says_why_and_changes_nothing(in_process, before, change, told):
    in_process.write({"f": before})
    assert told in play(in_process, read("f"), change)[1]
    assert (in_process.project / "f").read_bytes() == before


def test_mode_and_symlinks_stay_and_a_hard_links_other_name_is_unchanged(in_process):
    project = in_process.project
    in_process.write({"run.sh": "one\n", "data": "one\n"})
    (project / "run.sh").chmod(0o751)
    (project / "link").symlink_to("run.sh")
    os.link(project / "data", project / "twin")
    steps = [step for name in ("link", "data") for step in (read(name), edit(name, "one", "2"))]
    play(in_process, *steps)
    assert (project / "link").is_symlink()
    assert stat.S_IMODE((project / "run.sh").stat().st_mode) == 0o751
    assert (project / "run.sh").read_text() == (project / "data").read_text() == "2\n"
    assert (project / "twin").read_text() == "one\n"
    assert sorted(os.listdir(project)) == ["data", "link", "run.sh", "twin"]


@pytest.mark.parametrize("change", [edit("f", "a", "b"), write("f", "b\n")])
def test_a_file_must_be_read_first_and_be_unchanged(in_process, change):
    in_process.write({"f": "a\n"})
    path = in_process.project / "f"

    def save_with_the_same_size_and_time():
        before = path.stat()
        time.sleep(0.05)  # well after the agent's last call
        path.write_text("a!")
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
        return change

    steps = change, read("f"), "true", save_with_the_same_size_and_time
    unread, _, _, stale = outputs(in_process, *steps)
    assert "Read f before" in unread
    assert "has changed" in stale
    assert path.read_text() == "a!"


def test_the_users_line_survives_a_rewrite_from_memory_after_a_resume(reins):
    reins.task([write("f", "one\ntwo\n"), say("Done.")])
    reins.write({"f": "one\nmine\n"})
    refused = reins.task([write("f", "one\ntwo\n3\n"), say("Oh.")], "--continue")
    assert "has changed" in refused.results[-1]
    assert (reins.project / "f").read_text() == "one\nmine\n"
    reins.task([read("f"), write("f", "one\nmine\n3\n"), say("Done.")], "--continue")
    assert (reins.project / "f").read_text() == "one\nmine\n3\n"


def test_the_diff_of_an_edit_has_true_line_numbers(reins):
    reins.write({"f": "".join(f"line {n}\n" for n in range(1, 30_000))})
    done = reins.task([read("f", limit=1), edit("f", "line 20000\n", "new\n"), say("Done.")])
    diff = done.events("returned")[1]["outcome"]["diff"].split("\n")
    assert diff[2:8] == [
        "@@ -19997,7 +19997,7 @@",
        *(f" line {n}" for n in (19997, 19998, 19999)),
        "-line 20000",
        "+new",
    ]


def test_a_folders_name_does_not_become_a_file(reins):
    [result] = reins.task([write("docs/", ""), say("Done.")]).results
    assert "names a folder" in result and not (reins.project / "docs").exists()
