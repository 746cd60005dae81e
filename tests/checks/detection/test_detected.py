"""The project's own tests are found, those of dependants too, and what they load is built first."""

import json
import os

import pytest
from support.projects import MAKE, NODE, PY, Case, node_file, package, put, swap
from support.script import bash, say

from reins import Agent
from reins.checks.detection import builds, detected

ADD = "exports.add = (a, b) => a + b;\nexports.two = 2;\n"
COPY = "mkdir -p dist && cp src/calc.js dist/calc.js"


def manifest(name, **more):
    return json.dumps({"name": name, **more})


def scripts(**given):
    return {"scripts": {"test": "node --test", **given}}


def node_test(source, assertion):
    return node_file("it", assertion).replace("./calc", source)


BUILT = {
    ".gitignore": "dist\n",
    "package.json": manifest("calc", **scripts(build=COPY)),
    "src/calc.js": ADD,
    "dist/calc.js": ADD,
    "add.test.js": node_test("./dist/calc", "calc.add(2, 3) === 5"),
}
WORKSPACE = {
    ".gitignore": "dist\n",
    "package.json": manifest("all", workspaces=["packages/*"]),
    "packages/a/package.json": manifest("a", main="dist/calc.js", **scripts(build=COPY)),
    "packages/a/src/calc.js": ADD,
    "packages/a/dist/calc.js": ADD,
    "packages/a/a.test.js": node_test("./src/calc", "calc.add(2, 3) === 5"),
    "packages/b/package.json": manifest("b", dependencies={"a": "*"}, **scripts()),
    "packages/b/b.test.js": node_test("../a", "calc.two === 2"),
    "packages/c/package.json": package("echo 'Error: no test specified' && exit 1"),
}
CMAKE = {"CMakeLists.txt": "project(calc C)\nenable_testing()\n", "calc.c": ""}
CRATE = {"a/Cargo.toml": "", "a/src/lib.rs": "#[test]"}


def ask(reins, monkeypatch, files, question, moves=()):
    """Play a task, and return the answer to `question(run)` at its end."""
    answers = []

    async def review(run):
        answers.append(await question(run))

    monkeypatch.setattr("reins.checks.review", review)
    reins.write(files)
    model = reins.script([bash("touch notes"), *moves, say("Done.")])[1]
    with Agent(model=model) as agent:
        result = agent.run("Do the task.")
    assert answers, result
    return answers[0]


USUAL = {
    "python3 -m unittest": (PY | NODE, "calc.py"),
    "npm test": (MAKE | NODE, "calc.js"),
    "python3 -m unittest || failed=1; (cd web && npm test) && exit ${failed-0}": (
        PY | {f"web/{name}": text for name, text in NODE.items()},
        "calc.py web/calc.js",
    ),
    "make test": (MAKE | {f"examples/x/{n}": t for n, t in NODE.items()}, "data.csv"),
    "pnpm run pretest && pnpm -r --no-bail test": (
        {
            "package.json": '{"scripts": {"pretest": "tsc", "test": "pnpm --color -r run test"}}',
            "pnpm-workspace.yaml": "packages: [a]",
            **{f"a/{name}": text for name, text in NODE.items()},
        },
        "a/calc.js",
    ),
    "pnpm -r --no-bail --filter '!./packages/c' test": (
        WORKSPACE | {"pnpm-workspace.yaml": "packages:\n  - 'packages/**' # all\n"},
        "packages/a/src/calc.js",
    ),
    "yarn workspaces foreach --all run test": (
        WORKSPACE | {"yarn.lock": "", ".yarnrc.yml": ""},
        "packages/a/src/calc.js",
    ),
    "cargo test --workspace --no-fail-fast --offline": (
        CRATE | {"Cargo.toml": "[workspace]\nmembers = ['*']\n"},
        "a/src/lib.rs",
    ),
    "go test ./a/... ./b/...": (
        {"go.work": "use (\n ./a\n ./b\n)", "a/go.mod": "", "b/go.mod": "", "a/a_test.go": ""},
        "a/a.go",
    ),
    "(cd a && python3 -m pytest) || failed=1; (cd b && python3 -m pytest) && exit ${failed-0}": (
        {"pyproject.toml": "[tool.uv.workspace]\nmembers = ['*']\n"}
        | {f"{n}/{f}": "def test_it(): ..." for n in "ab" for f in ("pyproject.toml", "test_a.py")},
        "a/a.py",
    ),
    "mvn test -B --fail-at-end --offline": ({"pom.xml": "", "src/test/A.java": ""}, "B.java"),
    "./gradlew test --continue --offline": (
        {"build.gradle": "", "gradlew": "", "src/test/A.kt": ""},
        "B.kt",
    ),
    "bundle exec rspec": ({"Gemfile": "", "spec/a_spec.rb": ""}, "a.rb"),
    "phpunit": (NODE | {"phpunit.xml.dist": ""}, "a.php"),
    "dotnet test a.sln": ({"a.sln": "", "t/t.csproj": "Microsoft.NET.Test.Sdk"}, "a.cs"),
    "prove -lr t": ({"t/add.t": ""}, "lib/A.pm"),
}


@pytest.mark.parametrize("command", USUAL)
def test_the_usual_command(in_process, monkeypatch, command):
    files, changed = USUAL[command]

    def question(run):
        return detected.usual_commands(run, changed.split())

    assert ask(in_process, monkeypatch, files, question)[0] == command


@pytest.mark.parametrize("text", ["", "[", "[]", '{"workspaces": [3, "/", "..", "a**b", ""]}'])
def test_a_broken_manifest_names_no_command(in_process, monkeypatch, text):
    names = ("package.json", "Cargo.toml", "pyproject.toml", "go.work", "CMakeLists.txt")

    async def question(run):
        return await detected.usual_commands(run, ["a"]), await builds.build_before(run, "npm test")

    assert ask(in_process, monkeypatch, dict.fromkeys(names, text), question) == ([], "")


@pytest.mark.parametrize(
    ("more", "last"),
    [
        ({}, "python3 -m unittest"),
        ({"test_plain.py": "def test_it(): ..."}, "pytest"),
        ({"more_test.py": PY["test_add.py"]}, "pytest"),
        ({"more/test_add.py": PY["test_add.py"]}, "pytest"),
        ({"conftest.py": ""}, "pytest"),
        ({"pytest.ini": "[pytest]\naddopts = --doctest-modules"}, "pytest"),
    ],
)
def test_unittest_stands_in_for_pytest_if_it_runs_as_much(in_process, monkeypatch, more, last):
    files = PY | {"pytest.ini": "[pytest]"} | more
    found = ask(in_process, monkeypatch, files, lambda r: detected.usual_commands(r, ["calc.py"]))
    assert (found[0], found[-1]) == ("python3 -m pytest", last)


def test_a_makefile_that_the_task_added_comes_last(in_process, monkeypatch):
    def question(run):
        return detected.usual_commands(run, ["calc.py", "Makefile"])

    found = ask(in_process, monkeypatch, PY, question, [put("Makefile", "test:\n\ttrue")])
    assert (found[0], found[-1]) == ("python3 -m unittest", "make test")


@pytest.mark.parametrize("is_configured", [True, False])
def test_cmake_builds_in_its_own_folder_or_outside(in_process, monkeypatch, is_configured):
    home = in_process.project if is_configured else "/another/copy"
    cache = {"out/CMakeCache.txt": f"CMAKE_HOME_DIRECTORY:INTERNAL={home}\n"}

    async def question(run):
        [command] = await detected.usual_commands(run, ["calc.c"])
        return command, await builds.build_before(run, command)

    files = CMAKE | cache | {"out/CTestTestfile.cmake": ""}
    command, build = ask(in_process, monkeypatch, files, question)
    folder = command.split()[2]
    assert build.endswith(f"cmake --build {folder} --parallel {os.cpu_count()}")
    assert (folder == "out") == is_configured != build.startswith('cmake -S . -B "$TMPDIR"/')


BUILDS = {
    "a gate": (BUILT, "npm run lint", ""),
    "a line that builds": (BUILT, "npm run build && npm test", ""),
    "a pretest": (
        BUILT | {"package.json": manifest("calc", **scripts(build=COPY, pretest="npm run build"))},
        "npm test",
        "",
    ),
    "tests of the source": (BUILT | {"add.test.js": "require('./src/calc')"}, "npm test", ""),
    "a committed output": (BUILT | {".gitignore": ""}, "npm test", ""),
    "an import on the way": (
        BUILT | {"add.test.js": "require('.')", "index.js": "require('./dist/calc')"},
        "node --test",
        "npm run build",
    ),
    "a dependency": (WORKSPACE, "cd packages/b && npm test", "cd packages/a && npm run build"),
    "an unrelated member": (WORKSPACE, "cd packages/c && npm test", ""),
    "plain Python": (PY, "pytest", ""),
}


@pytest.mark.parametrize("name", BUILDS)
def test_what_is_built_first(in_process, monkeypatch, name):
    files, command, build = BUILDS[name]
    assert ask(in_process, monkeypatch, files, lambda r: builds.build_before(r, command)) == build


@pytest.mark.parametrize(("path", "is_built"), [("speed.c", True), ("calc.py", False)])
def test_an_extension_is_rebuilt_if_its_source_changed(in_process, monkeypatch, path, is_built):
    def question(run):
        return builds.build_before(run, "python3 -m pytest")

    files = {"setup.py": "setup(ext_modules=[])", "calc/speed.so": ""}
    build = ask(in_process, monkeypatch, files, question, [put(path, "x")])
    assert ("build_ext --inplace" in build) == is_built


def test_a_broken_source_is_not_hidden_by_an_old_build(in_process):
    Case(BUILT, [swap("src/calc.js", "a + b", "a - b")], "failed", 3).holds(in_process)


@pytest.mark.parametrize("start", [".", "packages/a"])
def test_a_change_that_breaks_a_dependant_fails(in_process, start):
    in_process.git("init")
    edit = swap(os.path.relpath("packages/a/src/calc.js", start), "= 2", "= 3")
    options = {"cwd": str(in_process.project / start)}
    Case(WORKSPACE, [edit], "failed", 3, "1 failed, 1 passed", options).holds(in_process)


def test_a_change_in_two_languages_must_pass_both_suites(in_process):
    moves = [swap("calc.py", "a - b", "a + b"), swap("calc.js", "a - b", "b - a")]
    Case(PY | NODE, moves, "failed", 3, "1 failed, 3 passed").holds(in_process)
