"""Git takes a tracked file that it cannot find for a deleted one. The sandbox must not fool it."""

import os
import subprocess
from pathlib import Path

from reins.workspace.confinement import Confinement
from reins.workspace.programs import find_program


def work_tree(root: str) -> str:
    """The top of the checkout that the workspace is a part of, or else the workspace."""
    folders = (Path(root), *Path(root).parents)
    return str(next((folder for folder in folders if os.path.exists(folder / ".git")), root))


def at_risk(limits: Confinement, root: str) -> list[str]:
    """The hidden folders whose files a commit would delete, if they merely looked empty."""
    if not (limits.whole_host or any(os.path.isfile(f"{path}/HEAD") for path in limits.writable)):
        return []
    top = work_tree(root)
    folders = [path for path in limits.hidden if path.startswith(f"{top}/") and os.path.isdir(path)]
    git = folders and find_program("git", Path(root))
    if not git:
        return []
    argv = [git, "-c", "core.fsmonitor=", "--literal-pathspecs", "ls-files", "-z", "--", *folders]
    listed = subprocess.run(argv, cwd=top, stdin=subprocess.DEVNULL, capture_output=True).stdout
    files = [f"{top}/{name}/" for name in os.fsdecode(listed).split("\0")]
    return [folder for folder in folders if any(file.startswith(f"{folder}/") for file in files)]
