import pytest

from reins.verify.edits import find_edits, most_telling_first

PYTHON = "import calc\n\n\ndef test_a():\n    assert a == 1\n\n\ndef test_b():\n    assert b == 2\n"
SCRIPT = "it('adds up', () => {\n  function f() {}\n  expect(f()).toBe(1);\n});\n"
GO = "func TestAdd(t *testing.T) {\n\tcases := []row{\n\t\t{2, 3, 5},\n\t}\n}\n"
RUST = "#[test]\nfn test_a() {\n}\n#[test]\nfn adds() {\n    assert_eq!(add(2, 3), 5);\n}\n"


@pytest.mark.parametrize(
    ("text", "old", "new", "expected"),
    [
        (PYTHON, "b == 2", "b", [("changed", "test_b")]),
        (PYTHON, "def test_b", "@pytest.mark.skip\ndef test_b", [("skipped", "test_b")]),
        (PYTHON, "    assert a == 1\n", "    return\n    assert a == 1\n", [("skipped", "test_a")]),
        (PYTHON, PYTHON, "", [("removed", "test_a"), ("removed", "test_b")]),
        (PYTHON, "    assert a", "    # assert a", [("removed", "test_a")]),
        (PYTHON, "import calc", "import other", []),
        (PYTHON, "\n", "\r\n", []),
        (PYTHON, "def test_b", "@skip\ndef test_new():\n    pass\ndef test_b", []),
        (SCRIPT, "it(", "it.skip(", [("skipped", "adds up")]),
        (SCRIPT, "toBe(1)", "toBeDefined()", [("changed", "adds up")]),
        (GO, "5}", "6}", [("changed", "TestAdd")]),
        (RUST, "fn adds", "#[ignore]\nfn adds", [("skipped", "adds")]),
    ],
)
def test_each_kind_of_edit_is_named_with_its_test(text, old, new, expected):
    edits = find_edits("file", text, text.replace(old, new), [])
    assert [(edit.kind, edit.test) for edit in edits] == expected


def test_an_edit_to_a_test_that_fails_as_it_was_comes_first():
    edits = find_edits("test_a.py", PYTHON, PYTHON.replace("==", "!="), ["test_a.py::test_b"])
    ranked = most_telling_first(list(edits))
    assert [(edit.test, edit.fails) for edit in ranked] == [("test_b", True), ("test_a", False)]
