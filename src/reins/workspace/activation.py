"""Decides whether a command gets the project's environment, and turns that into its variables.

Whoever wrote the project, and any command in the sandbox, can put a `git` or an `ls` into that
environment. So with more rights than the plain sandbox gives, a command gets it only if it runs the
project's code anyway. The policy never lets such a command out without a rule or an approval.
"""

import os
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

from reins.core.lazy import lazy_pattern
from reins.core.policy.programs import classify
from reins.core.shell.parse import Part, parse
from reins.core.shell.words import texts
from reins.workspace.confinement import Confinement
from reins.workspace.project_environment import ProjectEnvironment, Resolver

# How a command starts that loads the project's code or plugins, or installs its packages.
_RUNS_PROJECT = lazy_pattern(
    r"((python|pypy)[\d.]*|node|bash|sh)( -\S+)* (?![-/~])"
    r"|((python|pypy)[\d.]*|node)( -\S+)* - "
    r"|(py\.?test|tox|nox|coverage|mypy|pylint|flake8|sphinx-build|g?make|just|cmake|ctest|meson"
    r"|npx|jest|vitest|mocha|eslint|prettier|tsc|tsx|maturin|prove) "
    r"|(npm|pnpm|yarn|bun|uv|poetry|pdm|pipenv|hatch|cargo|go|(uv )?pip[\d.]*)( -\S+)*"
    r" (run|t|test|exec|start|build|install|uninstall|sync|add) "
    r"|(source|\.) (?![/~])"
)
_UV_FETCHES = lazy_pattern(r"uv (add|remove|sync|lock|pip|venv|init|tool|python) ")


class Activation:
    """Gives one session's commands their share of the project's environment."""

    def __init__(self, root: Path, env: Mapping[str, str]) -> None:
        self._root, self._env, self._home = str(root), env, os.path.realpath(Path.home())
        self._resolver = Resolver(root, env)

    def variables(
        self, command: str, confinement: Confinement | None, cwd: Path, given: Mapping[str, str]
    ) -> dict[str, str]:
        """The variables to add for this command, on top of those `given` for it alone."""
        parts = [part for part in parse(command, str(cwd), self._home).parts if part.words]
        found = self._for_project_code([part for part in parts if not part.suspected])
        if found is None and _is_plain_sandbox(confinement):
            folders = self._folders(parts[-1]) if parts else []
            found = self._resolver.find(next(iter(folders), self._root))
            if any(_is_shadowed(part, found) for part in parts):
                return {}
        if found is None:
            return {}
        env = {**self._env, **given}
        added = _activate(found, env)
        is_offline = confinement is not None and not confinement.network
        # One that is meant to fetch should fail for want of a network, and get the hint about that.
        if is_offline and not any(_UV_FETCHES.match(_line(part)) for part in parts):
            for_uv = _uv_offline(found, parts)
            if confinement and confinement.gate:
                del for_uv["UV_OFFLINE"]
            added |= {name: value for name, value in for_uv.items() if name not in env}
        return added

    def _for_project_code(self, parts: Sequence[Part]) -> ProjectEnvironment | None:
        """The environment of the parts that run the project's code; None if there is no such."""
        environments = []
        for part in parts:
            if classify(part.words) == "unknown" and (folders := self._folders(part)):
                found = self._resolver.find(folders[0])
                if self._runs_project(part, found, folders[0]):
                    environments.append(found)
        return min(environments, key=lambda found: found.venv is None, default=None)

    def _folders(self, part: Part) -> list[str]:
        """The folders of the workspace in which a part may run, the deepest first."""
        inside = [f for f in part.folders if f and f"{f}/".startswith(f"{self._root.rstrip('/')}/")]
        if above := [f for f in part.folders if f and self._root.startswith(f"{f}/")]:
            inside += [f for f in above if Path(f) in self._resolver.above]
        return sorted(inside, key=lambda folder: (-len(folder), folder))

    def _runs_project(self, part: Part, found: ProjectEnvironment, folder: str) -> bool:
        name = part.words[0].text
        if "/" in name and Path(os.path.normpath(Path(folder, name))).is_relative_to(self._root):
            return True
        if _RUNS_PROJECT.match(_line(part).replace(f" {self._root}/", " ")):
            return True
        # If only the project has a program of this name, then that is the one that was allowed.
        is_own = "/" not in name and name != "git" and found.provides(name)
        return is_own and not shutil.which(name, path=self._env.get("PATH"))


def _line(part: Part) -> str:
    return " ".join([os.path.basename(part.words[0].text), *texts(part.words[1:]), ""])


def _is_plain_sandbox(confinement: Confinement | None) -> bool:
    """Whether it reaches neither the network, nor the host's files, nor a repository's own."""
    if confinement is None or confinement.network or confinement.whole_host:
        return False
    return not any(os.path.isfile(f"{folder}/HEAD") for folder in confinement.writable)


def _is_shadowed(part: Part, found: ProjectEnvironment) -> bool:
    """Whether the project would replace a program that the policy takes to be harmless.

    To ask a tool for its version is to ask about the project's own.
    """
    name = part.words[0].text
    if not found.provides(name):
        return False
    asks_version = list(texts(part.words[1:])) in (["--version"], ["-V"], ["-v"])
    is_tool = name.startswith(("python", "pip", "pytest", "ruff", "node"))
    if name == "git" or part.suspected:  # the policy looks through a wrapper, such as `nice`
        return True
    return classify(part.words) != "unknown" and not (is_tool and asks_version)


def _activate(found: ProjectEnvironment, env: Mapping[str, str]) -> dict[str, str]:
    added = {}
    if found.programs:
        added["PATH"] = os.pathsep.join([*map(str, found.programs), env.get("PATH") or os.defpath])
    if found.venv and os.path.exists(found.venv / "conda-meta"):
        added |= {"CONDA_PREFIX": str(found.venv), "CONDA_DEFAULT_ENV": str(found.venv)}
    elif found.venv:
        added["VIRTUAL_ENV"] = str(found.venv)
    if found.source:
        folders = filter(None, (env.get("PYTHONPATH"), str(found.source)))
        added["PYTHONPATH"] = os.pathsep.join(folders)
    return added


def _uv_offline(found: ProjectEnvironment, parts: Sequence[Part]) -> dict[str, str]:
    """Variables with which `uv run` uses what is installed, or else what its cache holds."""
    venv = found.venv
    if not (venv and found.is_filled and os.path.exists(venv.parent / "pyproject.toml")):
        return {"UV_OFFLINE": "1"}
    if any(Path(word.text).name == venv.name for part in parts for word in part.words):
        return {"UV_OFFLINE": "1"}  # it may remove the environment, which uv must then fill again
    # By name and not by path, so that it means nothing to another project.
    return {"UV_OFFLINE": "1", "UV_NO_SYNC": "1", "UV_PROJECT_ENVIRONMENT": venv.name}
