"""What `reins verify` has to know when git or the pre-commit tool starts it."""

import os
from pathlib import Path

from reins.core.errors import UsageError
from reins.verify.repository import Repository

# Git sets these for its hooks. Passed on, they would point a test's own git at this repository.
_GIT_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_PREFIX", "GIT_COMMON_DIR")


def restore_environment() -> None:
    """Take out of this process's environment what was put there only for the hook."""
    for name in _GIT_VARIABLES:
        os.environ.pop(name, None)
    # pre-commit activates the environment that it installed Reins in, which lacks the project's
    # packages. Tests would fail there with and without the change, and so pass for old failures.
    active = Path(os.environ.get("VIRTUAL_ENV", ""))
    if "PRE_COMMIT" in os.environ and active.name.startswith("py_env-"):
        del os.environ["VIRTUAL_ENV"]
        os.environ["PATH"] = os.pathsep.join(
            p for p in os.get_exec_path() if Path(p).parent != active
        )


def base_of_push(repository: Repository) -> str | None:
    """The last commit that the remote has, if pre-commit runs this before a push."""
    pushed = repository.commit(ref) if (ref := os.environ.get("PRE_COMMIT_TO_REF")) else ""
    if pushed and repository.ask("merge-base", pushed, "HEAD") != pushed:
        raise UsageError(
            f"Reins judges the working tree, which does not hold the pushed commit {pushed[:7]}. "
            "Switch to its branch and push again, or set SKIP=reins-verify."
        )
    return os.environ.get("PRE_COMMIT_FROM_REF")
