"""The installed `reins` command, with a home, a project and an environment of its own."""

import json
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

BIN = Path(sys.executable).parent


def wait_until(condition, seconds=60):
    """Poll until `condition()` is true, and return its value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)
    return value


def read_events(path, kind=None):
    events = [json.loads(line) for line in Path(path).read_bytes().split(b"\n") if line]
    return [event for event in events if kind in (None, event["type"])]


@dataclass
class Finished:
    code: int
    stdout: str
    stderr: str

    @property
    def json(self):
        """The result object."""
        assert self.stdout, self.stderr
        return json.loads(self.stdout.rstrip("\n").rpartition("\n")[2])

    def events(self, kind=None):
        """The session's log, as dicts."""
        return read_events(self.json["session_file"], kind)

    @property
    def results(self):
        """The text of every call's result."""
        return [event["outcome"]["text"] for event in self.events("returned")]


class Reins:
    def __init__(self, folder):
        self.folder = folder
        self.home, self.project = folder / "home", folder / "project"
        self.home.mkdir()
        self.project.mkdir()
        # Version managers' shims are slow, and need the real home folder.
        inherited = [part for part in os.environ["PATH"].split(os.pathsep) if "shims" not in part]
        path = os.pathsep.join([str(BIN), *inherited])
        self.env = {"PATH": path, "HOME": str(self.home), "LANG": "C.UTF-8"}
        self.env["REINS_RETRY_DELAY"] = "0.01"
        self.managed = folder / "managed"  # in place of the machine's managed settings
        self.env["REINS_MANAGED_SETTINGS"] = str(self.managed)
        self._scripts = 0

    def __call__(self, *args, input=None, env=None, cwd=None):
        """Run the command to its end. No run may print a traceback."""
        process = self.start(*args, env=env, cwd=cwd, stdin=None if input is None else -1)
        return self.finish(process, input)

    def start(self, *args, env=None, cwd=None, stdin=None, **more):
        return subprocess.Popen(
            [BIN / "reins", *map(str, args)],
            cwd=cwd or self.project,
            env=self.env | (env or {}),
            stdin=subprocess.DEVNULL if stdin is None else stdin,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            **more,
        )

    def finish(self, process, input=None):
        try:
            given = input.encode() if isinstance(input, str) else input
            out, err = (data.decode() for data in process.communicate(given, timeout=150))
        finally:
            process.kill()
        assert "Traceback (most recent call last)" not in err.replace(": Traceback", "") or (
            "/reins/" not in err
        ), err
        return Finished(process.returncode, out, err)

    def script(self, replies):
        """The flags that choose a scripted model with these replies."""
        self._scripts += 1
        path = self.folder / f"script-{self._scripts}.json"
        path.write_text(json.dumps(replies))
        return ["--model", f"script/{path}"]

    def task(self, replies, *flags, prompt="Do the task.", **more):
        """`reins -p` with JSON output. `replies` is a script, or a running mock provider."""
        if isinstance(replies, list):
            model = self.script(replies)
        else:
            model, more["env"] = replies.flags, replies.env | more.get("env", {})
        return self("-p", prompt, "--output-format", "json", *model, *flags, **more)

    def write(self, files, under=None):
        """Make files in the project from {relative path: text or bytes}."""
        for name, content in files.items():
            path = (under or self.project) / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else content.encode())

    def git(self, *args, cwd=None):
        who = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
        done = subprocess.run(
            ["git", *who, *args],
            cwd=cwd or self.project,
            env=self.env,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    def commit_all(self):
        self.git("init", "-q", "-b", "main")
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", "Start")
