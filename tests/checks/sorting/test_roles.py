"""How one changed file is sorted, in small projects of many kinds."""

import pytest
from support.projects import BUG, PY, case_file, node_file, package

from reins.checks.sorting.roles import File, Sorter
from reins.checks.sorting.suite import Suite

CALC = {"calc.py": BUG}
CASE = PY["test_add.py"]
PLAIN = "import calc\n\n\ndef test_add():\n    assert calc.add(2, 3) == 5\n"
EXAMPLE = '"""\n>>> 2 + 3\n5\n"""\n'
MAIN = "int main(void) { return add(2, 3) != 5; }\n"
CMAKE = "add_executable(p main.c calc.c)\nadd_test(NAME a COMMAND p%s)\n"
LIBRARY = {"lib/__init__.py": "", "tests/test_a.py": PLAIN}
LISTS = case_file("all", "[calc.add(f) for f in Path('%s').glob('*')]")
LOADS = "import doctest, calc\ndef load_tests(*_): return doctest.DocTestSuite(calc)\n"

# the check, the other files, then the path and text of the one in which 5 becomes 6
TESTS = {
    "a case under any name": ("make test", CALC, "sums.py", CASE),
    "plain functions that pytest is given": ("pytest sums.py::test_add", CALC, "sums.py", PLAIN),
    "pytest's python_files": (
        "pytest",
        CALC | {"pytest.ini": "[pytest]\npython_files =\n  a_*.py\n  b_*.py\nx = 1\n"},
        "q/b_sums.py",
        PLAIN,
    ),
    "tests in the module that they test": ("python -m unittest calc", {}, "calc.py", BUG + CASE),
    "a script of assertions": (
        "make test",
        CALC | {"Makefile": "test:\n\tpython3 sums.py\n"},
        "sums.py",
        "import calc\nassert calc.add(2, 3) == 5\n",
    ),
    "a script that the script starts": (
        "sh go.sh",
        CALC | {"go.sh": "set -e\npython3 sums.py\n"},
        "sums.py",
        "import calc\nassert calc.add(2, 3) == 5\n",
    ),
    "Perl": ("prove", {}, "t/add.t", "is(add(2, 3), 5);"),
    "data beside Perl's tests": ("prove", {"t/add.t": ""}, "t/sum", "5"),
    "Node under any name": ("npm test", {}, "sums.js", node_file("add", "calc.add(2, 3) === 5")),
    "a test of types": ("tsd", {}, "index.test-d.ts", "expectType<5>(add(2, 3));"),
    "a folder of those": ("tsd", {}, "test-d/add.ts", "expectType<5>(add(2, 3));"),
    "jest's testMatch": (
        "npm test",
        {"package.json": package("jest", jest={"testMatch": ["**/qa/*.?(m)[jt]s"]})},
        "qa/a.js",
        "cases.forEach((c) => check(c, () => expect(c).toBe(5)));",
    ),
    "what mocha loads first": ("mocha", {".mocharc.json": '{"require": "./b.js"}'}, "b.js", "5"),
    "doctests by pytest's settings": (
        "pytest",
        {"tox.ini": "[pytest]\naddopts = --doctest-modules\n"},
        "calc.py",
        EXAMPLE,
    ),
    "doctests that a test loads": ("python -m unittest", {"test_a.py": LOADS}, "calc.py", EXAMPLE),
    "a document by glob": ("pytest --doctest-glob=*.rst", {}, "docs/a.rst", ">>> 2 + 3\n5\n"),
    "a crate's README": (
        "cargo test",
        {"Cargo.toml": "", "src/lib.rs": '#![doc = include_str!("../README.md")]\n'},
        "README.md",
        "```rust\nassert_eq!(2 + 3, 5);\n```\n",
    ),
    "what Rust's inline tests read": (
        "cargo test",
        {"src/lib.rs": '#[cfg(test)]\nmod t { const A: &str = include_str!("sum.out"); }\n'},
        "src/sum.out",
        "5",
    ),
    "a Rust module for tests only": (
        "cargo test",
        {"src/lib.rs": "#[cfg(test)]\nmod n;"},
        "src/n.rs",
        "5",
    ),
    "a folder that a test lists": ("pytest", CALC | {"test_a.py": LISTS % "k"}, "k/1/a.md", "5"),
    "a folder of which the product reads another file": (
        "pytest",
        {"calc.py": "open('data/rates.json')", "test_a.py": LISTS % "data"},
        "data/sum.txt",
        "5",
    ),
    "a folder that a script loops over": (
        "sh go.sh",
        CALC | {"go.sh": 'for f in k/*.in; do python3 calc.py <$f | cmp - "${f%.in}.out"; done'},
        "k/1.out",
        "5",
    ),
    "the expected side of a comparison": ("diff out expected", {}, "expected", "5"),
    "CMake's test executable": ("ctest", {"CMakeLists.txt": CMAKE % ""}, "main.c", MAIN),
    "a module in pytest's testpaths": (
        "pytest",
        CALC | {"pytest.ini": "[pytest]\ntestpaths = qa\n", "qa/test_a.py": PLAIN},
        "qa/sums.py",
        "N = 5",
    ),
    "a module of answers": ("pytest", PY, "expected.py", "N = 5"),
    "a helper among the tests": ("pytest", LIBRARY, "tests/util.py", "N = 5"),
    "a helper for tests that lie elsewhere": ("vitest", {"src/a.ts": ""}, "src/test/n.ts", "5"),
}
CODE = {
    "a function named as a test": ("pytest", {}, "db.py", "def test_connection():\n    return 5\n"),
    "the code beside inline tests": (
        "python -m unittest calc",
        {},
        "calc.py",
        "def f():\n    return 5\n" + case_file("f", "f()").replace("import calc", ""),
    ),
    "doctests that nothing runs": ("pytest", {}, "calc.py", EXAMPLE),
    "a library's pytest.py": ("pytest", LIBRARY, "lib/testing/pytest.py", "N = 5"),
    "a library's test.py": ("pytest", LIBRARY, "lib/test.py", "N = 5"),
    "a library's runner": (
        "python bin/test",
        LIBRARY | {"bin/test": "#!/usr/bin/env python\n# see runtests.py\n"},
        "lib/utilities/runtests.py",
        "N = 5",
    ),
    "what vitest measures": (
        "vitest",
        {"vitest.config.ts": "coverage: { include: ['src/**'] }"},
        "src/a.js",
        "assert(5)",
    ),
    "a field beside one for tests": (
        "cargo test",
        {},
        "src/a.rs",
        "struct A {\n#[cfg(test)]\na: u8,\nb: [u8; 5],\n}",
    ),
    "a module beside its tests": ("pytest src", {"src/test_a.py": PLAIN}, "src/calc.py", "N = 5"),
    "a module in spec/": ("jest", {"a.js": "require('./spec/rules')"}, "spec/rules.js", "5"),
    "a schema in spec/": ("pytest", {"a.py": "open('spec/api.json')"}, "spec/api.json", "5"),
    "a template that both read": (
        "pytest",
        {"calc.py": "Path(__file__).parent / 'pages' / name", "test_a.py": LISTS % "pages"},
        "pages/a.md",
        "5",
    ),
    "settings that a test only inspects": (
        "pytest",
        CALC | {"test_a.py": "def test_a():\n    assert '6' in open('app.ini').read()\n"},
        "app.ini",
        "5",
    ),
    "what a script only inspects": (
        "sh check.sh",
        {"check.sh": "[ $(cat n.txt) = 6 ]"},
        "n.txt",
        "5",
    ),
    "settings given to the program": ("python calc.py a.ini | grep ok", CALC, "a.ini", "5"),
    "the product in a test executable": ("ctest", {"CMakeLists.txt": CMAKE % ""}, "calc.c", "5"),
    "a program that CMake tries out": ("ctest", {"CMakeLists.txt": CMAKE % " 2 3"}, "main.c", MAIN),
}


def sides(root, command, others, path, old):
    """Whether the change is one of code, and whether it is one of tests."""
    new = old.replace("5", "6")
    for name, text in (others | {path: new}).items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    sorter = Sorter(Suite(root, command), sorted([*others, path]), [path])
    found = sorter.sort(File(path, True, old.encode(), new.encode()))
    return found.has_code, found.has_tests


@pytest.mark.parametrize("name", TESTS)
def test_it_is_a_change_to_the_tests(tmp_path, name):
    assert sides(tmp_path, *TESTS[name]) == (False, True)


@pytest.mark.parametrize("name", CODE)
def test_it_is_a_change_to_the_code(tmp_path, name):
    assert sides(tmp_path, *CODE[name]) == (True, False)


@pytest.mark.parametrize("path", ["README.md", "notes/plan.txt"])
def test_prose_is_neither(tmp_path, path):
    assert sides(tmp_path, "pytest", PY, path, ">>> 2 + 3\n5\n") == (False, False)


def test_a_large_project_is_searched_to_the_same_end(tmp_path):
    others = {f"m{n}.py": "" for n in range(250)} | CALC | {"test_a.py": LISTS % "k"}
    assert sides(tmp_path, "pytest", others, "k/a.out", "5") == (False, True)
