"""Git takes a tracked file that it cannot find for a deleted one. The sandbox must not fool it."""

import json
import os
import subprocess
from collections.abc import Mapping
from pathlib import Path

from reins.core.policy.rules import literal_pattern
from reins.workspace.confinement import Confinement
from reins.workspace.files import write_atomically
from reins.workspace.places import config_home
from reins.workspace.programs import find_program


def work_tree(root: str) -> str:
    """The top of the checkout that the workspace is a part of, or else the workspace."""
    folders = (Path(root), *Path(root).parents)
    return str(next((folder for folder in folders if os.path.exists(folder / ".git")), root))


def at_risk(limits: Confinement, root: str) -> list[str]:
    """The hidden folders whose files a commit would delete, if they merely looked empty."""
    if not (limits.whole_host or any(os.path.isfile(f"{path}/HEAD") for path in limits.writable)):
        return []
    return list(filter(os.path.isdir, _hidden_but_tracked(limits, root)))


def keep_out_of_diffs(
    limits: Confinement, root: str, file: Path, env: Mapping[str, str]
) -> dict[str, str]:
    """Variables that make git call hidden files binary, by attributes that are put in `file`.

    Otherwise a plain `git diff` would print all of a hidden folder, as lines that were deleted.
    """
    if not (hidden := _hidden_but_tracked(limits, root)):
        return {}
    default = config_home().parent / "git/attributes"
    own = _git(root, "config", "--path", f"--default={default}", "core.attributesFile").strip()
    lines = [Path(own).read_bytes()] if os.path.isfile(own) else []
    for path in hidden:
        pattern = literal_pattern(path.removeprefix(work_tree(root))) + "/**" * os.path.isdir(path)
        lines.append(os.fsencode(f"{json.dumps(pattern, ensure_ascii=False)} -diff\n"))
    write_atomically(file, b"\n".join(lines))
    number = int(env.get("GIT_CONFIG_COUNT") or 0)
    return {
        "GIT_CONFIG_COUNT": str(number + 1),
        f"GIT_CONFIG_KEY_{number}": "core.attributesFile",
        f"GIT_CONFIG_VALUE_{number}": str(file),
    }


def _hidden_but_tracked(limits: Confinement, root: str) -> list[str]:
    top = work_tree(root)
    if not (hidden := [path for path in limits.hidden if path.startswith(f"{top}/")]):
        return []
    listed = _git(root, "--literal-pathspecs", "ls-files", "-z", "--", *hidden)
    files = [f"{top}/{name}/" for name in listed.split("\0")]
    return [path for path in hidden if any(file.startswith(f"{path}/") for file in files)]


def _git(root: str, *words: str) -> str:
    if not (git := find_program("git", Path(root))):
        return ""
    argv = [git, "-c", "core.fsmonitor=", *words]
    done = subprocess.run(argv, cwd=work_tree(root), stdin=subprocess.DEVNULL, capture_output=True)
    return os.fsdecode(done.stdout)
