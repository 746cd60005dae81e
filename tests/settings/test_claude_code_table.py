"""The guide for people who switch says what the table says."""

import re
from pathlib import Path

import pytest

from reins.settings.claude_code import TABLE, notice

GUIDE = (Path(__file__).parents[2] / "docs/from-claude-code.md").read_text()


def in_code(text):
    """The names that stand in backticks, alone or before a value."""
    return {span.split()[0] for span in re.findall(r"`([^`\s][^`]*)`", text)}


@pytest.mark.parametrize("kind", TABLE)
def test_the_guide_has_every_name_on_the_right_side(kind):
    works, _, missing = GUIDE.partition("\n## What is missing")
    assert set(TABLE[kind].work) - in_code(works) == set()
    assert set(TABLE[kind].advice) - in_code(missing) == set()
    assert not set(TABLE[kind].work) & set(TABLE[kind].advice)


def test_a_name_that_the_table_lacks_is_reported():
    assert notice("a.json", "setting", ["fromNextYear"]) == [
        "a.json: Reins does not use `fromNextYear`."
    ]
