"""What a repair may not touch: whatever could turn the check green with nothing fixed."""

from collections.abc import Callable
from pathlib import Path

from reins.checks.commands.scripts import expand_steps
from reins.checks.files import is_test_file
from reins.checks.originals import is_check_script
from reins.checks.runners import is_runner_config
from reins.checks.sorting.packages import is_mixed


def make_is_protected(root: Path, command: str) -> Callable[[str], bool]:
    """Return a function that says whether a repair must leave a file alone.

    By the verdict's rules, those are tests, the runner's settings and the check's own scripts.
    """
    steps = expand_steps(root, command)

    def is_protected(path: str) -> bool:
        # Rust keeps its tests beside the code, so there only the verdict can guard them.
        is_manifest = is_mixed(path) and not path.endswith(".rs")
        is_script = is_check_script(root, path, steps, True)
        return is_test_file(path) or is_runner_config(path) or is_manifest or is_script

    return is_protected


def words_of_check(root: Path, command: str) -> list[str]:
    """The words of the check and of what it starts. Some may name files."""
    return [word for step in expand_steps(root, command) for word in (*step.programs, *step.words)]
