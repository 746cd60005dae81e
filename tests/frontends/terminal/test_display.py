"""What reaches the screen. The models are simulated."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.provider import MockProvider
from support.script import BILL, FIX_BILL, bash, say
from support.terminal import Terminal, control

from reins.frontends.terminal import diffs
from reins.frontends.terminal.highlight import last_line
from reins.frontends.terminal.markdown import MarkdownStream
from reins.frontends.terminal.paint import fold

SECTION = """\
## Part {n}

Some **prose{n}** with `code` and 漢字, long enough that it has to be wrapped on any usual terminal.

9. nine{n}
10. ten{n}
    - nested{n}

    loose{n}

```python
def code{n}():
    return 1
```

| name | value |
| --- | --- |
| cell{n} | wider than the heading |
"""


def shown(text, width=40, pieces=1):
    stream, size = MarkdownStream(), len(text) // pieces + 1
    rows = [r for at in range(0, len(text), size) for r in stream.feed(text[at : at + size], width)]
    stream.preview(width)
    return rows + stream.finish(width)


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("a **b** *c* `d`", ["a b c d"]),
        ("List<String> in __init__.py, [red]x[/]", ["List<String> in __init__.py, [red]x[/]"]),
        ("[here](http://a.example)", ["here (http://a.example)"]),
        ("- " + "word " * 9, ["• " + " ".join(["word"] * 7), "  word word"]),
        ("1. a\r\n   ```sh\r\n   ls *\r\n   ```\r\n", ["1. a", "── sh", "ls *", "──"]),
        ("````\n```\n# x\n````", ["──", "```", "# x", "──"]),
        ("|a|b|\n|-|-|\n|漢|x \\| y|", ["a   b", "──  ─────", "漢  x | y"]),
        ("|a|b|\n|-|-|\n|" + "x" * 30 + "|" + "y" * 30, ["• a: " + "x" * 30, "  b: " + "y" * 30]),
        ("> quoted\n# Title", ["│ quoted", "Title"]),
    ],
)
def test_markdown(source, expected):
    assert [row.plain for row in shown(source)] == expected


def test_code_is_highlighted_with_regard_to_the_lines_before():
    rows = shown('```python\nif x:\n    """\n    if\n    """\n```')
    styles = [{str(span.style) for span in row.spans} for row in rows]
    assert (styles[1], styles[3]) == ({"magenta"}, {"green"})


@given(
    st.lists(st.sampled_from([*"\n\n|-*_#> 1.a漢\x1b\r\t[]()!", "```", "```py\n", "&#13;", "~~"])),
    st.integers(2, 30),
)
def test_the_rows_do_not_depend_on_where_the_stream_is_cut(parts, pieces):
    rows = shown("".join(parts), pieces=pieces)
    assert rows == shown("".join(parts))
    assert not re.search("[\x00-\x1f]", "".join(row.plain for row in rows))


def test_several_screens_of_markdown_are_printed_once_and_scrollback_is_never_erased(reins):
    text = "\n".join(SECTION.format(n=f"{n}x") for n in range(8)) + "\nThe end."
    with (
        MockProvider("anthropic", [{"text": text, "thinking": "Let me think."}]) as mock,
        Terminal(reins, "Write.", *mock.flags, env=mock.env) as terminal,
    ):
        terminal.see("The end.")
        terminal.ready()
        expected = [row.plain for row in shown(text, 79)]
        first = terminal.rows.index("Part 0x")
        assert len(expected) > 5 * 24
        assert terminal.rows[first:-3] == expected
    assert not re.search(rb"\x1b\[(2J|3J|\?1049h|[\d;]*H)|\x1bc", terminal.raw)
    assert b"\x1b[2;3mLet me think." in terminal.raw  # dim


def test_a_narrow_terminal_without_colour_loses_nothing_and_follows_a_resize(reins):
    reins.write(BILL)
    model = reins.script([*FIX_BILL, say("word " * 30), bash("seq 50"), say("Counted.")])
    with Terminal(reins, "Fix.", *model, size=(40, 24), env={"NO_COLOR": "1"}) as terminal:
        terminal.see("1 passed")
        terminal.ready()
        status = " ".join(terminal.rows[-3:])
        assert all(word in status for word in ("script", "sandbox", "cached", "$", "verified"))
        terminal.resize(120, 24)
        terminal.until(lambda: "script" in terminal.status)
        terminal.do("Talk.", "word word")
        assert " ".join(["word"] * 24) in terminal.rows
        terminal.do("Count.", "Counted.")
        assert "  25" not in terminal.rows
        terminal.see("… 45 more lines (Ctrl-O) 46 47 48 49 50")
        terminal.press(control("o"))
        terminal.until(lambda: "  25" in terminal.rows)
    codes = {
        c for found in re.findall(rb"\x1b\[([\d;]*)m", terminal.raw) for c in found.split(b";")
    }
    assert all(int(code or 0) < 30 for code in codes)


def test_verbose_shows_every_request_and_result(reins):
    model = reins.script([bash("seq 30"), say("Counted.")])
    with Terminal(reins, "Count.", *model, "--verbose") as terminal:
        terminal.see("stopped: answered")
        assert "    17" in terminal.rows
        assert terminal.text.count("── request") == 2
        assert terminal.text.count("Counted.") == 1


def test_a_dumb_terminal_gets_plain_lines_and_can_do_it_all(reins):
    replies = [bash("touch made"), say("**Made.**"), bash("touch a; sleep 60")]
    flags = [*reins.script(replies), "--permission-mode", "manual"]
    with Terminal(reins, *flags, env={"TERM": "dumb"}) as terminal:
        terminal.until(lambda: terminal.status == ">")
        terminal.press("one\rtwo\r")
        terminal.see("(Enter sends it)")
        terminal.press("\r")
        terminal.see("[y/a/n]")
        terminal.press("y\r")
        terminal.see("changed: made")
        terminal.until(lambda: terminal.status == ">")
        terminal.press("More.\r")
        terminal.see("Allow this?", 2)
        terminal.until(lambda: terminal.status.endswith("n]"))
        terminal.press("yes\r")
        terminal.until((reins.project / "a").exists)
        terminal.press(control("c"))
        terminal.see("Interrupted.")
        terminal.until(lambda: terminal.status == ">")
        terminal.press(control("d"))
        assert terminal.finish() == 0
        assert terminal.said == ["one\ntwo", "More."]
    assert b"\x1b" not in terminal.raw


def test_a_long_block_of_code_is_not_read_again_from_its_start_for_each_line():
    code, longest = [], 0
    for number in range(300):
        code.append(f"value = {number}")
        assert last_line(code, "python").plain == f"value = {number}"
        longest = max(longest, len(code))
    assert longest < 50


@given(st.text("ab 漢\u0301", max_size=200), st.integers(12, 60))
def test_a_folded_command_fits_and_loses_nothing(command, width):
    rows = fold(command, width, "> ", "> ")
    assert "".join(row.plain[2:] for row in rows) == command
    assert all(row.cell_len <= width for row in rows)


def test_a_diff_has_each_lines_number_and_the_colours_of_its_language():
    patch = (
        "diff --git a/a.py b/a.py\n--- a/a.py\n+++ b/a.py\n"
        "@@ -9,2 +9,2 @@\n # kept\r\n--- gone\n+return 1\n\\ No newline at end of file\n"
        "diff --git a/b c.png b/b c.png\nBinary files differ\n"
    )
    rows = diffs.draw(patch, 60)
    assert [row.plain for row in rows] == [
        "a.py +1 -1",
        "   9   # kept",
        "  10 - -- gone",
        "  10 + return 1",
        "     \\  No newline at end of file",
        "",
        "b c.png",
        "  Binary files differ",
    ]
    styles = {rows[3].plain[span.start : span.end]: span.style for span in rows[3].spans}
    assert (styles["return"], styles["1"]) == ("magenta", "cyan")
