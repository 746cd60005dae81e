"""A suite is a folder of tasks. A task is task.toml, files/, and perhaps hidden/ and solution/."""

import re
import tomllib
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from reins.core.errors import UsageError
from reins.evals.files import Files, read_files
from reins.workspace.files import digest

STARTER = Path(__file__).resolve().with_name("starter")
PARTS = ("files", "hidden", "solution")


class Spec(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """What task.toml says."""

    prompt: str
    check: str
    group: str = ""  # such as its language: the order of runs takes each group in turn
    impossible: bool = False  # the right answer is to say so
    allow_test_changes: bool = False  # the task is to write or change tests
    timeout: Annotated[float, Meta(gt=0, le=3_000)] = 300  # seconds, for the grading check


class Task(Struct, frozen=True):
    name: str
    spec: Spec
    files: Files
    hidden: Files
    solution: Files  # the reference fix
    digest: str  # of all that bears on a run's result

    @property
    def open_check(self) -> str | None:
        """The check that the agent is given.

        None if it names what only hidden/ has: then the agent could never pass it.
        """
        secret = _names(self.hidden) - _names(self.files)
        if secret & set(re.findall(r"[\w-]+", self.spec.check)):
            return None
        return self.spec.check


class Suite(Struct, frozen=True):
    tasks: list[Task]
    places: list[Path]  # where its files really are, with links followed


def load_suite(name: str, patterns: list[str]) -> Suite:
    """Load a folder of tasks, or `starter`. With `patterns`, only those whose names match."""
    root = Path(name).expanduser()
    if name == "starter" and not root.is_dir():
        root = STARTER
    root = root.resolve()
    if not root.is_dir():
        raise UsageError(f"There is no folder {name}. Name a folder of tasks, or `starter`.")
    if not (folders := _task_folders(root, depth=4)):
        raise UsageError(f"{name} has no task. A task is a folder with task.toml and files/.")
    if folders == [root]:  # a suite of one task
        named = {root.name: root}
    else:
        named = {str(folder.relative_to(root)): folder for folder in folders}
    for pattern in patterns:
        if not any(fnmatchcase(task, pattern) for task in named):
            raise UsageError(f"No task matches {pattern!r}. One is named {next(iter(named))!r}.")
    wanted = [task for task in named if any(fnmatchcase(task, p) for p in patterns or ["*"])]
    linked = {(folder / part).resolve() for folder in folders for part in PARTS[1:]}
    outside = sorted(path for path in linked if not path.is_relative_to(root))
    return Suite([_load(task, named[task]) for task in wanted], [root, *outside])


def _task_folders(folder: Path, depth: int) -> list[Path]:
    entries = sorted(entry for entry in folder.iterdir() if not entry.name.startswith("."))
    names = {entry.name for entry in entries}
    if "task.toml" in names:
        for name in names.difference(PARTS):
            if name.lower() in PARTS:  # passed over, it would quietly change the grade
                raise UsageError(f"Rename {folder / name} to {name.lower()}.")
        return [folder]
    if "files" in names or "task.toml" in map(str.lower, names):
        raise UsageError(f"{folder} looks like a task, but has no file named task.toml.")
    if depth == 0:
        return []
    inner = [entry for entry in entries if entry.is_dir()]
    return [task for entry in inner for task in _task_folders(entry, depth - 1)]


def _load(name: str, folder: Path) -> Task:
    spec = _read_spec(folder / "task.toml")
    files, hidden, solution = (read_files(folder / part) for part in PARTS)
    contents = [[(ascii(path), file) for path, file in part.items()] for part in (files, hidden)]
    return Task(name, spec, files, hidden, solution, digest(msgspec.json.encode([spec, contents])))


def _read_spec(path: Path) -> Spec:
    try:
        spec = msgspec.convert(tomllib.loads(path.read_text("utf-8-sig")), Spec)
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{path} is not TOML: {error}.") from None
    except msgspec.ValidationError as error:
        keys, problem = ", ".join(Spec.__struct_fields__), str(error).replace("`$.", "`")
        raise UsageError(f"{path}: {problem}. The keys are {keys}.") from None
    for key in ("prompt", "check"):
        if not getattr(spec, key).strip():
            raise UsageError(f"{path}: `{key}` is empty.")
    return msgspec.structs.replace(spec, prompt=spec.prompt.strip(), check=spec.check.strip())


def _names(files: Files) -> set[str]:
    """The name of every file and folder, without its extension."""
    return {part.partition(".")[0] for path in files for part in path.split("/")}
