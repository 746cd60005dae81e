"""Tests that load an installed copy in place of the changed file verify nothing."""

import pytest
from support.measuring import check_run, missed
from support.projects import BUG, GOOD, NODE, package, play, put

SITE = "env/site-packages"
CHECK = f"PYTHONPATH={SITE} python3 test_it.py"
OLDER = GOOD + "# an earlier release\n"


def project(installed, distribution="my_calc", source="src/calc/__init__.py"):
    return {
        ".gitignore": "env\n",
        "pyproject.toml": '[project]\nversion = "1"\nname = "My-Calc"\n',
        "test_it.py": "import calc\nassert calc.add(2, 3) == 5\n",
        source: GOOD,
        f"{SITE}/calc/__init__.py": installed,
        f"{SITE}/{distribution}-1.dist-info/RECORD": "calc/__init__.py,,\n",
    }


@pytest.mark.parametrize("installed", [GOOD, OLDER], ids=["as it was", "older"])
def test_a_broken_source_behind_an_installed_copy_is_not_verified(in_process, installed):
    moves = [put("src/calc/__init__.py", BUG)]
    result, _ = play(in_process, project(installed), moves, check=CHECK)
    assert result.verdict == "not_run"
    assert result.check.stale_copies == ("src/calc/__init__.py",)


def test_a_fresh_copy_counts_as_the_file(in_process):
    new = GOOD.replace("a + b", "b + a").replace("-a", "0 - a")
    run = check_run(in_process, project(new), {"src/calc/__init__.py": new}, CHECK)
    assert (run.stale_copies, missed(run)) == ((), {"src/calc/__init__.py": [6]})


NAMESAKES = {
    "another package's module": (project(GOOD, "other"), "src/calc/__init__.py"),
    "a copy of another file": (project(GOOD) | {"examples/calc/__init__.py": ""}, None),
}


@pytest.mark.parametrize("name", NAMESAKES)
def test_a_namesake_is_no_copy(in_process, name):
    files, path = NAMESAKES[name]
    run = check_run(in_process, files, {path or "examples/calc/__init__.py": BUG}, CHECK)
    assert (run.status, run.stale_copies) == ("passed", ())


def node_project(test):
    code = "exports.add = (a, b) => a + b;\n"
    both = {"package.json": package("node test.js"), "index.js": code, "more.js": code}
    copy = {f"node_modules/calc/{path}": text for path, text in both.items()}
    return both | copy | {".gitignore": "node_modules\n", "test.js": test}


def test_a_copy_in_node_modules_is_stale(in_process):
    files = node_project("require('calc');")
    run = check_run(in_process, files, {"index.js": NODE["calc.js"]}, "node test.js")
    assert run.stale_copies == ("index.js",)


def test_a_release_that_is_loaded_beside_the_project_is_not_stale(in_process):
    files = node_project("require('calc/more'); require('./index');")
    run = check_run(in_process, files, {"more.js": NODE["calc.js"]}, "node test.js")
    assert (run.stale_copies, missed(run)) == ((), {"more.js": [1, 2]})
