"""CONTRIBUTING's recipe for a tool, followed to the letter in a copy of the package."""

import asyncio
import re
import shutil
from pathlib import Path

import pytest
from support.editor import editor
from support.script import call, calls, say

import reins as package

APPEND = [calls(call("Append", target="notes.txt", line="two")), say("Done.")]


@pytest.fixture(scope="module")
def copy_with_the_tool(tmp_path_factory):
    guide = (Path(__file__).parents[2] / "CONTRIBUTING.md").read_text()
    recipe = guide.partition("## Add a tool")[2]
    folder = tmp_path_factory.mktemp("source")
    source = shutil.copytree(Path(package.__file__).parent, folder / "reins")
    (source / "tools/append.py").write_text(re.search(r"```python\n(.*?)```", recipe, re.S)[1])
    row = re.search(r"`(BuiltIn\(.*?\),)`", recipe)[1]
    registry = source / "core/registry.py"
    registry.write_text(registry.read_text().replace("_ROWS = (\n", f"_ROWS = (\n    {row}\n"))
    return folder


@pytest.fixture
def reins(reins, copy_with_the_tool):
    reins.env["PYTHONPATH"] = str(copy_with_the_tool)
    reins.write({"notes.txt": "one\n"})
    return reins


@pytest.mark.parametrize("rule", ["Edit(notes.txt)", "Append(notes.txt)", "Read(*.txt)", "Append"])
def test_deny_rules_know_it(reins, rule):
    done = reins.task(APPEND, "--deny", rule)
    assert done.results[0].startswith("Refused:")
    assert (reins.project / "notes.txt").read_text() == "one\n"


def test_the_trace_and_undo_know_it(reins):
    done = reins("-p", "Add a line.", "--tools", "Append", *reins.script(APPEND))
    assert "Append  notes.txt\n" in done.stderr
    assert (reins.project / "notes.txt").read_text() == "one\ntwo\n"
    assert reins("undo").code == 0
    assert (reins.project / "notes.txt").read_text() == "one\n"


def test_editors_know_it(reins):
    async def shown():
        async with editor(reins, APPEND) as client:
            await client.say("Add a line.")
            return client.of("tool_call")[0]

    update = asyncio.run(shown())
    assert (update.title, update.kind) == ("Append notes.txt", "edit")
    assert [place.path for place in update.locations] == [str(reins.project / "notes.txt")]
