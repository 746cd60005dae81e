"""Notebooks are read and edited as cells. The real command; the model is simulated."""

import json

from support.script import call, calls, edit, read, say

PLOT = {"output_type": "display_data", "metadata": {}, "data": {"image/png": "iVBORw0K" * 5_000}}


def saved(cells):
    book = {"cells": cells, "metadata": {}, "nbformat": 4, "nbformat_minor": 5}
    return json.dumps(book, indent=1, ensure_ascii=False) + "\n"


def code(number, source=None, outputs=(PLOT,)):
    cell = {"cell_type": "code", "execution_count": 1 if outputs else None, "id": f"c{number}"}
    source = source or [f'name = "é{number}"\n', f"plot({number})"]
    return cell | {"metadata": {}, "outputs": list(outputs), "source": source}


def change(**arguments):
    return calls(call("NotebookEdit", notebook_path="n.ipynb", **arguments))


def run(reins, *replies, flags=()):
    return reins.task([*replies, say("Done.")], "--no-check", *flags)


def test_all_the_code_is_shown_and_no_base64(reins):
    reins.write({"n.ipynb": saved([code(n) for n in range(20)]), "broken.ipynb": "<<<<<<< HEAD\n{"})
    done = run(reins, read("n.ipynb"), read("n.ipynb", offset=20), read("broken.ipynb"))
    whole, last, broken = done.results
    assert all(f'name = "é{n}"\nplot({n})' in whole for n in range(20)) and "iVBOR" not in whole
    assert [len(event["outcome"].get("media", ())) for event in done.events("returned")] == [
        4,
        1,
        0,
    ]
    assert "plot(18)" not in last and broken.startswith("1\t<<<<<<<")


def test_a_cell_is_edited_and_the_rest_stays_byte_for_byte(reins):
    reins.write({"n.ipynb": saved([code(n) for n in range(4)])})
    texts = run(
        reins,
        change(cell_id="c1", new_source="blind"),
        read("n.ipynb"),
        edit("n.ipynb", '"é0"\nplot(0)', '"x"\ndraw(0)'),
        edit("n.ipynb", "plot(", "draw("),
        change(cell_id="c1", new_source="new\ncode"),
        change(cell_id="cell-2", edit_mode="delete"),
        change(cell_id="c9", new_source=""),
    ).results
    assert "Read n.ipynb" in texts[0] and "3 times" in texts[3] and "c0, c1, c3" in texts[6]
    cells = [code(0, ['name = "x"\n', "draw(0)"], ()), code(1, ["new\n", "code"], ()), code(3)]
    assert (reins.project / "n.ipynb").read_text() == saved(cells)


def test_a_cell_is_inserted_under_the_rules_of_edit(reins):
    reins.write({"n.ipynb": saved([code(0)])})
    insert = change(cell_id="c0", edit_mode="insert", cell_type="markdown", new_source="# Title")
    for flags in (("--deny", "Edit(*.ipynb)"), ("--deny", "NotebookEdit"), ("--tools", "Write")):
        assert run(reins, insert, flags=flags).results[0].startswith("Refused")
    run(reins, insert)
    _, cell = json.loads((reins.project / "n.ipynb").read_text())["cells"]
    assert cell.keys() == {"cell_type", "id", "metadata", "source"} and cell["source"] == [
        "# Title"
    ]
