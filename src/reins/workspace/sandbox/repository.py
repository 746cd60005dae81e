"""Keeps git from taking a tracked file that the sandbox hides for a deleted one."""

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


def folders_to_lock(confinement: Confinement, root: str) -> list[str]:
    """Return the hidden folders that must be unreadable, because git tracks files in them.

    If they merely looked empty, a commit would delete those files.
    """
    can_commit = any(os.path.isfile(f"{path}/HEAD") for path in confinement.writable)
    if not (confinement.whole_host or can_commit):
        return []
    return list(filter(os.path.isdir, _hidden_but_tracked(confinement, root)))


def keep_out_of_diffs(
    confinement: Confinement, root: str, file: Path, env: Mapping[str, str]
) -> dict[str, str]:
    """Write git attributes to `file` that mark hidden files binary, and return their variables.

    Otherwise a plain `git diff` would print all of a hidden folder, as lines that were deleted.
    """
    if not (hidden := _hidden_but_tracked(confinement, root)):
        return {}
    default = config_home().parent / "git/attributes"
    own = _git(root, "config", "--path", f"--default={default}", "core.attributesFile").strip()
    lines = []
    if os.path.isfile(own):
        lines.append(Path(own).read_bytes())
    for path in hidden:
        pattern = literal_pattern(path.removeprefix(work_tree(root)))
        if os.path.isdir(path):
            pattern += "/**"
        lines.append(os.fsencode(f"{json.dumps(pattern, ensure_ascii=False)} -diff\n"))
    write_atomically(file, b"\n".join(lines))
    number = int(env.get("GIT_CONFIG_COUNT") or 0)
    return {
        "GIT_CONFIG_COUNT": str(number + 1),
        f"GIT_CONFIG_KEY_{number}": "core.attributesFile",
        f"GIT_CONFIG_VALUE_{number}": str(file),
    }


def _hidden_but_tracked(confinement: Confinement, root: str) -> list[str]:
    top = work_tree(root)
    if not (hidden := [path for path in confinement.hidden if path.startswith(f"{top}/")]):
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
