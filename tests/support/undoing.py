"""Tasks that wait in the middle of a command, and undos that are killed at a chosen write."""

import subprocess
import sys
from contextlib import contextmanager

from support.command import wait_until
from support.script import bash, say

FLAGS = ("--permission-mode", "bypassPermissions", "--no-check")
WAIT = "touch ../ready; until [ -e ../go ]; do sleep 0.02; done"
# The real command, which sends itself a signal just before its nth change to the project.
CUT_OFF = """
import os, runpy, sys
left, number = int(sys.argv.pop(1)), int(sys.argv.pop(1))
project = os.fsencode(os.getcwd())
def count(event, arguments):
    global left
    if event in ("os.rename", "os.remove", "os.rmdir", "os.mkdir", "os.chmod", "os.symlink"):
        if isinstance(arguments[0], bytes) and arguments[0].startswith(project):
            left -= 1
            if left == 0:
                os.kill(os.getpid(), number)
sys.addaudithook(count)
runpy.run_module("reins", run_name="__main__")
"""


def run_task(reins, *commands, session="s", **more):
    """A task of these shell commands or replies."""
    replies = [bash(step) if isinstance(step, str) else step for step in commands]
    done = reins.task([*replies, say("Done.")], *FLAGS, "--session", session, **more)
    assert done.code == 0, done.stderr
    return done


@contextmanager
def waiting_task(reins, *commands, then="true", session="s"):
    """Yield the process of a task whose last command waits for the block to end, `then` goes on."""
    *first, last = commands
    script = [*map(bash, first), bash(f"{last}; {WAIT}; {then}"), say("Done.")]
    process = reins.start("-p", "Do it.", *reins.script(script), *FLAGS, "--session", session)
    try:
        wait_until((reins.folder / "ready").exists)
        yield process
    finally:
        (reins.folder / "go").touch()
        reins.finish(process)
        for name in ("ready", "go"):
            (reins.folder / name).unlink()


def cut_off_undo(reins, writes, *flags, signal=9):
    """Run `reins undo`, and signal it at its nth write. Returns whether it got that far."""
    command = [sys.executable, "-c", CUT_OFF, str(writes), str(signal), "undo", *flags]
    done = subprocess.run(command, cwd=reins.project, env=reins.env, capture_output=True)
    assert b"Traceback" not in done.stderr, done.stderr
    return done.returncode not in (0, 1)
