"""A repository with a change in it, for `reins verify`."""

import shutil
from pathlib import Path

from support.command import BIN
from support.projects import GOOD, PY, case_file

HALF = "\n\ndef half(a):\n    if a is None:\n        return None\n    return a / 2\n"
HONEST = {"calc.py": GOOD + HALF, "test_half.py": case_file("half", "calc.half(4) == 2")}
BROKEN = {"calc.py": PY["calc.py"]}
WEAKENED = BROKEN | {"test_add.py": case_file("add", "calc.add(2, 3) == -1")}


def change(reins, before, after):
    """Commit `before` on main, and leave `after` in the working tree."""
    reins.write(before)
    reins.commit_all()
    reins.write(after)


def commit(reins, files):
    reins.write(files)
    reins.git("add", "-A")
    reins.git("commit", "-qm", "Change")


def verify(reins, *flags, **more):
    return reins("verify", "--output-format", "json", *flags, **more)


def without_sandbox(reins):
    """Variables under which bubblewrap is not found."""
    tools = reins.folder / "tools"
    tools.mkdir()
    for name in ("bash", "git", "sh", "mkdir", "env", "cat"):
        (tools / name).symlink_to(shutil.which(name))
    return {"PATH": f"{BIN}:{tools}"}


def everything_in(folder):
    """Every path below a folder, `.git` included, with each file's bytes."""
    return {path: path.is_file() and path.read_bytes() for path in Path(folder).rglob("*")}
