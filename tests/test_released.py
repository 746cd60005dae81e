"""What a release offered is still there: names, fields, arguments, flags and JSON keys."""

import ast
import inspect
from pathlib import Path

import pytest
from support.surface import surface

import reins

RELEASES = sorted((Path(__file__).parent / "fixtures/released").glob("*.txt"))


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.stem)
def test_every_released_name_is_still_there(release):
    released = set(release.read_text().splitlines())
    assert "CheckRun.droppings" in released
    assert sorted(released - surface()) == []


def test_the_module_path_that_harbor_is_given_is_still_there():
    """Harbor is not installed beside Reins, so the file is read and not imported."""
    source = (Path(reins.__file__).parent / "frontends/harbor.py").read_text()
    assert "Reins" in [node.name for node in ast.parse(source).body if type(node) is ast.ClassDef]


def test_every_public_name_shows_a_signature():
    assert "max_turns" in inspect.signature(reins.Agent).parameters
    for name in reins.__all__:
        value = getattr(reins, name)
        if inspect.isfunction(value) or hasattr(value, "__struct_fields__"):
            assert inspect.signature(value).parameters, name


def test_events_lists_every_kind_of_event():
    kinds = {kind.__name__ for kind in reins.events.Event.__args__}
    assert kinds <= set(reins.events.__all__) <= set(vars(reins.events))
