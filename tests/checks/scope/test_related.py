"""Which tests are taken to be related to a change, and in what order."""

import pytest

from reins.checks.files import is_named_as_test
from reins.checks.scope import related
from reins.checks.scope.definitions import changed_names


def rank(tmp_path, files, changes):
    for path, text in files.items():
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(text)
    tests = sorted(filter(is_named_as_test, files))
    found = related.find_related(tmp_path, changes, tests, list(files))
    return found.changed, found.named, found.others


def test_python_in_which_everything_imports_everything(tmp_path):
    old = "def _carry(x):\n    return x\n\ndef total(x):\n    return _carry(x)\n\ndef other(): ..."
    star = "from big import *\n"
    files = {
        "big/sums/add.py": old.replace("return x", "return x + 1"),
        "big/sums/tests/test_add.py": star,
        "big/sums/tests/test_sub.py": star,
        "big/sets/tests/test_add.py": star,
        "big/sets/tests/test_union.py": star + "total(1); total(2); total(3)",
        "big/sets/tests/test_edited.py": star,
        "big/text/tests/test_words.py": star + "other()",
    }
    changes = {"big/sums/add.py": old, "big/sets/tests/test_edited.py": ""}
    changed, named, others = rank(tmp_path, files, changes)
    assert (changed, named) == (["big/sets/tests/test_edited.py"], ["big/sums/tests/test_add.py"])
    assert set(others) == {
        "big/sets/tests/test_add.py",
        "big/sets/tests/test_union.py",
        "big/sums/tests/test_sub.py",
    }


def test_a_rare_name_counts_for_more_than_a_common_one(tmp_path):
    files = {"m.py": "def get(): 1\ndef frob(): 1", "test_z.py": "frob()"}
    files |= {f"test_{n}.py": "get()" for n in range(5)}
    assert rank(tmp_path, files, {"m.py": "def get(): 0\ndef frob(): 0"})[2][0] == "test_z.py"


def test_javascript(tmp_path):
    files = {
        "src/money/index.ts": "export const RATE = 2;\n",
        "src/cart.js": "const { RATE } = require('./money');",
        "src/money/__tests__/index.test.ts": "",
        "test/cart.spec.js": "",
        "test/report.test.js": "import * as m from '../src/money/index.js';",
        "test/login.test.js": "import login from '../src/login.js';",
    }
    assert rank(tmp_path, files, {"src/money/index.ts": "export const RATE = 1;\n"})[1:] == (
        ["src/money/__tests__/index.test.ts"],
        ["test/report.test.js", "test/cart.spec.js"],
    )


def test_go(tmp_path):
    files = {
        "money/round.go": "package money\n\nfunc Round() int {\n\treturn 2\n}\n",
        "money/all_test.go": "package money",
        "cart/cart.go": 'package cart\n\nimport (\n\t"fmt"\n\tm "example.com/shop/money"\n)',
        "cart/sum_test.go": "package cart",
        "login/login_test.go": "package login",
    }
    found = rank(tmp_path, files, {"money/round.go": ""})
    assert found[1:] == (["money/all_test.go"], ["cart/sum_test.go"])


def test_data_is_related_to_the_tests_that_name_it(tmp_path):
    files = {"data/rates.json": "{}", "test_a.py": "load('rates.json')", "test_b.py": ""}
    assert rank(tmp_path, files, {"data/rates.json": ""})[2] == ["test_a.py"]


def test_in_a_huge_project_only_the_nearest_files_are_read(tmp_path, monkeypatch):
    monkeypatch.setattr(related, "MAX_READ_FILES", 1)
    files = {"b/c/m.py": "def frob(): 1", "a/test_x.py": "frob()", "b/test_y.py": "frob()"}
    assert rank(tmp_path, files, {"b/c/m.py": ""})[2] == ["b/test_y.py"]


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("class A:\n    def __init__(self):\n        OLD\n    def b(self): ...", "A"),
        ("class A:\n    def f(\n        self,\n    ):\n        OLD\n\nclass B: ...", "A f"),
        ("def f(): ...\n\n@OLD\nasync def g(): ...", "g"),
        ("LIMIT: int = OLD\n\ndef f():\n    return LIMIT\n\ndef g(): ...", "LIMIT f"),
        ("def f():\n    # OLD\n    pass", ""),
        ("export class A {\n  async run(x) {\n    if (x) {\n      OLD\n    }\n  }\n}", "A run"),
        ("exports.add = (a) => OLD;\nexports.neg = 1;", "add"),
        ("func (c *Cart) Sum() int {\n\treturn OLD\n}\n\nfunc Other() {\n}", "Sum"),
    ],
)
def test_the_names_that_a_change_touches(text, names):
    assert set(changed_names(text, text.replace("OLD", "NEW"))) == set(names.split())
