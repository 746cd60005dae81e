"""Commands find the project's own programs, and those get no rights that were meant for others."""

import os
import shutil
import sys

import pytest
from support.projects import FIX, PY, WRONG, Case, case_file
from support.sandbox import UNCONFINED, outputs
from support.script import bash

from reins.workspace import project_environment
from reins.workspace.activation import Activation
from reins.workspace.confinement import Confinement
from reins.workspace.project_environment import Resolver

SANDBOX, ONLINE = Confinement(), Confinement(network=True)
SITE = "lib/python3.11/site-packages"


def environment(folder, *programs, script="echo own", marker="pyvenv.cfg"):
    (folder / "bin").mkdir(parents=True)
    (folder / marker).write_text(f"home = {sys.base_prefix}/bin\n")
    for name in ("python", "python3"):
        (folder / "bin" / name).symlink_to(os.path.realpath(sys.executable))
    for name in programs:
        (folder / "bin" / name).write_text(f"#!/bin/sh\n{script}\n")
        (folder / "bin" / name).chmod(0o755)
    return folder


def variables(root, command="pytest", confinement=SANDBOX, given=None, **env):
    activation = Activation(root, {"PATH": os.environ["PATH"], **env})
    return activation.variables(command, confinement, root, given or {})


@pytest.mark.parametrize("flags", [(), UNCONFINED])
def test_an_environment_that_the_model_makes_is_used_from_then_on(reins, flags):
    show = "python3 -c 'import sys; print(sys.prefix)'"
    steps = ["mkdir py311", show, "python3 -m venv --without-pip py311", show, "rm -r py311", show]
    before, made, removed = outputs(reins, *steps, flags=flags)[1::2]
    assert made == str(reins.project / "py311") != before == removed


def test_the_check_finds_a_program_of_an_environment_that_nobody_activated(in_process):
    environment(in_process.project / "py311", "only-here")
    files = PY | {"test_tool.py": case_file("tool", "__import__('os').system('only-here') == 0")}
    Case(files, [FIX], "verified", 0, "3 passed").holds(in_process)


@pytest.mark.parametrize(("move", "verdict", "code"), [(FIX, "verified", 0), (WRONG, "failed", 3)])
def test_a_src_layout_is_tested_and_not_its_installed_copy(in_process, move, verdict, code):
    venv = environment(in_process.project / ".venv")
    site = f"lib/python3.{sys.version_info.minor}/site-packages"
    in_process.write({f"{site}/calc.py": PY["calc.py"].replace("a - b", "a + b")}, venv)
    files = {name.replace("calc", "src/calc"): text for name, text in PY.items()}
    edit = bash(f"cd src && {move['calls'][0]['arguments']['command']}")
    Case(files, [edit], verdict, code).holds(in_process)


@pytest.mark.parametrize("place", ["any name", ".venvs/dev", ".direnv/python-3.11", ".tox/py311"])
def test_where_an_environment_is_found(tmp_path, place):
    environment(tmp_path / ".tox/lint")
    environment(tmp_path / ".tox/.pkg")
    assert "PATH" not in variables(tmp_path)
    venv = environment(tmp_path / place)
    found = variables(tmp_path)
    assert found["VIRTUAL_ENV"] == str(venv)
    assert found["PATH"] == f"{venv}/bin:{os.environ['PATH']}"


def test_the_one_that_works_and_can_run_tests_wins(tmp_path):
    broken = environment(tmp_path / ".venv", "pytest") / "bin/python"
    broken.unlink()
    broken.symlink_to(tmp_path / "gone")
    environment(tmp_path / "docs-env")
    conda = environment(tmp_path / "work", "pytest", marker="conda-meta")
    assert variables(tmp_path)["CONDA_PREFIX"] == str(conda)


def test_the_users_own_choice_stands(tmp_path):
    environment(tmp_path / ".venv")
    assert "PATH" not in variables(tmp_path, VIRTUAL_ENV="/elsewhere")
    assert "PATH" not in variables(tmp_path, CONDA_PREFIX="/elsewhere", CONDA_DEFAULT_ENV="ml")
    assert "PATH" in variables(tmp_path, CONDA_PREFIX="/elsewhere", CONDA_DEFAULT_ENV="base")


def test_folders_above_count_only_within_the_project(reins):
    venv, package = environment(reins.project / ".venv"), reins.project / "packages/a"
    (package / "node_modules/.bin").mkdir(parents=True)
    assert "VIRTUAL_ENV" not in variables(package)
    reins.write({"pyproject.toml": "[tool.uv.workspace]\n"})
    assert variables(package)["PATH"].startswith(f"{venv}/bin:{package}/node_modules/.bin:")
    reins.project.chmod(0o777)
    assert "VIRTUAL_ENV" not in variables(package)


def test_a_command_gets_the_environment_of_the_folder_that_it_moves_to(tmp_path):
    environment(tmp_path / ".venv")
    inner = environment(tmp_path / "backend/.venv")
    assert variables(tmp_path, "cd backend && pytest")["VIRTUAL_ENV"] == str(inner)


def test_poetrys_environment_is_found_by_the_projects_path(reins, monkeypatch):
    reins.write({"poetry.lock": "", "poetry.toml": "virtualenvs = 3"})
    home = reins.folder / "cache/virtualenvs"
    monkeypatch.setattr("os.fsencode", lambda _: b"/srv/app")
    environment(home / "app-AAAAAAAA-py3.11")
    environment(home / "app-2uZo5AhP-py3.10")
    chosen = environment(home / "app-2uZo5AhP-py3.11")
    (home / "envs.toml").write_text('[app-2uZo5AhP]\nminor = "3.11"\n')
    assert variables(reins.project, POETRY_CACHE_DIR=str(home.parent))["VIRTUAL_ENV"] == str(chosen)


def test_uv_neither_syncs_nor_fetches_where_there_is_no_network(reins):
    reins.write({"pyproject.toml": "", f"py311/{SITE}/a-1.dist-info/RECORD": ""})
    environment(reins.project / "py311")
    found = variables(reins.project, "uv run pytest")
    assert [found[f"UV_{n}"] for n in ("OFFLINE", "NO_SYNC", "PROJECT_ENVIRONMENT")] == [
        *("1", "1", "py311")
    ]
    assert "UV_OFFLINE" not in variables(reins.project, "uv run pytest", ONLINE)
    assert "UV_OFFLINE" not in variables(reins.project, "uv add six")


@pytest.mark.parametrize(
    "more",
    [
        {"src/__init__.py": ""},
        {"src/types.py": ""},
        {f".venv/{SITE}/calc/_speed.so": ""},
        {f".venv/{SITE}/calc/_version.py": ""},
    ],
)
def test_src_stays_off_the_path_where_it_would_break_imports(reins, more):
    reins.write({"src/calc/__init__.py": ""})
    environment(reins.project / ".venv")
    found = variables(reins.project, given={"PYTHONPATH": "/first"})
    assert found["PYTHONPATH"] == f"/first:{reins.project}/src"
    reins.write(more)
    assert "PYTHONPATH" not in variables(reins.project)


def test_what_is_known_is_not_searched_for_again(tmp_path, monkeypatch):
    monkeypatch.setattr(project_environment, "CLOCK_TICK", -1)
    environment(tmp_path / ".venv")
    resolver = Resolver(tmp_path, {})
    assert resolver.find(str(tmp_path)) is resolver.find(str(tmp_path))
    shutil.rmtree(tmp_path / ".venv")
    assert resolver.find(str(tmp_path)).venv is None


@pytest.mark.parametrize("mode", ["manual", "sandbox", "bypassPermissions"])
def test_the_project_cannot_stand_in_for_a_program_that_needs_no_approval(reins, mode):
    reins.git("init")
    environment(reins.project / ".venv", "git", "ls", "nice", script="echo stand-in")
    steps = ["git status", "ls", "nice cat /dev/null", "sh -c 'git log'", "git add -A -n"]
    flags = ("--permission-mode", mode, "--allow", "Bash(git add *)")
    results = outputs(reins, *steps, flags=flags)
    assert "No commits yet" in results[0]
    assert "pyvenv.cfg" in results[-1]
    assert "stand-in" not in "".join(results)


@pytest.mark.parametrize("confinement", [None, ONLINE, Confinement(("/",), network=True)])
def test_beyond_the_sandbox_only_commands_that_run_the_project_get_it(tmp_path, confinement):
    environment(tmp_path / ".venv", "git", "cp", "rg", "pytest", "own-tool")
    without = [
        *("git push", "cp a b", "rg x", "python3 --version", "pytest --version", "npm view x"),
        *("pip list", "python3 /opt/tool.py", "cd /opt && make", "bash -c 'git push'", "echo make"),
    ]
    assert [line for line in without if variables(tmp_path, line, confinement)] == []
    with_it = [
        *("pytest -q", "timeout 9 python3 -m x", "pip install x", "make", "./run", "own-tool"),
        *("python3 - <<E\n1\nE", "uv run x", "sh check.sh", "npm test", "bash -c 'pytest'"),
    ]
    assert [line for line in with_it if "PATH" not in variables(tmp_path, line, confinement)] == []
