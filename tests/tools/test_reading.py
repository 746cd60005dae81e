"""Read and Grep: prompt and bounded, whatever they are pointed at."""

import os

from support.script import bash, call, calls, read, say


def results(reins, *steps, flags=()):
    return reins.task([*steps, say("Done.")], *flags).results


def test_pages_are_numbered_and_say_how_to_go_on(reins):
    reins.write({"f": b"\xef\xbb\xbf" + b"".join(b"line %d\r\n" % n for n in range(1, 3001))})
    first, page, past = results(reins, read("f"), read("f", offset=2999), read("f", offset=4000))
    assert first.startswith("1\tline 1\n2\tline 2\n")
    assert first.endswith("2000\tline 2000\n[More follows: go on with offset=2001.]")
    assert page == "2999\tline 2999\n3000\tline 3000"
    assert "fewer than 4000 lines" in past


def test_whatever_is_no_text_is_named(reins):
    reins.write(
        {"wide": "text".encode("utf-16"), "blob": b"a\0b", "dir/a": "", "long": "x" * 10**6}
    )
    os.mkfifo(reins.project / "pipe")
    with (reins.project / "huge").open("wb") as huge:
        huge.truncate(2 * 10**9)
    expected = {
        "pipe": "is a FIFO",
        "/dev/zero": "is a device",
        "dir": "is a folder",
        "huge": "2.0 GB",
        "wide": "UTF-16",
        "blob": "binary file of 3 bytes",
        "gone": "does not exist",
        "dir/a": "empty",
        "long": "996,000 more bytes on this line",
    }
    flags = ("--permission-mode", "bypassPermissions")
    texts = results(reins, *map(read, expected), flags=flags)
    for told, text in zip(expected.values(), texts, strict=True):
        assert told in text
        assert len(text) < 5_000


def test_an_unchanged_file_is_not_sent_twice(reins):
    reins.write({"f": "a\nb\n"})
    _, again, _, changed = results(reins, read("f"), read("f"), bash("echo c >> f"), read("f"))
    assert "Unchanged" in again
    assert changed == "1\ta\n2\tb\n3\tc"


def test_grep_searches_lists_and_is_bounded(reins):
    reins.write(
        {
            "b.py": "x\nneedle\n",
            "a/.hidden.txt": "-needle\n",
            "ignored.log": "needle\n",
            ".gitignore": "*.log\n",
            "many.md": "hay\n" * 100_000,
        }
    )
    wanted = [
        {"pattern": "needle"},
        {"pattern": "-needle"},
        {"glob": "*.py"},
        {"pattern": "hay"},
        {"pattern": "("},
        {"pattern": "absent"},
        {"pattern": "x", "path": "nowhere"},
    ]
    found, dashed, listed, many, bad, none, lost = results(
        reins, *(calls(call("Grep", **arguments)) for arguments in wanted)
    )
    assert found == "a/.hidden.txt:1:-needle\nb.py:2:needle"
    assert dashed == "a/.hidden.txt:1:-needle"
    assert listed == "b.py"
    assert len(many.split("\n")) == 201
    assert "There are more" in many
    assert "unclosed group" in bad
    assert none == "Nothing found."
    assert "not a file or folder" in lost
