"""Records which changed files a Python process loads, and which of their statements it runs.

`checks/coverage/python.py` writes the plan and reads the log. Each fact is appended as soon as it
is known, so a fork, `os._exit` or a kill loses nothing. This runs in the project's interpreter,
3.9 or later, and imports nothing that Python has not loaded already.
"""

from __future__ import annotations

import os
import posix  # tests replace the functions of `os`, and seldom these
import sys

from reins_tracers import Monitor, Tracer, lines_of  # type: ignore[import-not-found]

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType
    from typing import Any

_STARTUP = os.path.dirname(__file__)
_STANDARD_LIBRARY = os.path.dirname(os.__file__) + "/"
_open, _read, _write, _close, _stat = posix.open, posix.read, posix.write, posix.close, posix.stat


class Target:
    """A changed file."""

    def __init__(self, number: int, row: str) -> None:
        self.number = number
        self.path, self.module_path, statements, jumps = row.split("\t")
        self.waiting: dict[int, int] = {}  # from each line of a statement not yet run to its first
        for statement in statements.split():
            first, last = map(int, statement.split("-"))
            self.waiting.update(dict.fromkeys(range(first, last + 1), first))
        self.jumps = set(map(int, jumps.split()))


class Recorder:
    def __init__(self, folder: str) -> None:
        self.folder = folder
        rows = os.fsdecode(_content(folder + "/python-plan")).split("\n")
        self.targets = [Target(number, row) for number, row in enumerate(rows)]
        self.by_name: dict[str, list[Target]] = {}
        for target in self.targets:
            self.by_name.setdefault(target.path.rpartition("/")[2], []).append(target)
        self.loaded: dict[str, Target] = {}  # by the file name that its code carries
        self.watcher = Monitor(self) if hasattr(sys, "monitoring") else Tracer(self)

    def log(self, *fields: object) -> None:
        try:
            file = _open(self.folder + "/python-log", os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
            try:
                _write(file, os.fsencode("\t".join(map(str, fields)) + "\n"))
            finally:
                _close(file)
        except OSError:
            pass

    def ran(self, target: Target, line: int) -> None:
        first = line = target.waiting.get(line, 0)
        if first:
            self.log("ran", target.number, first)
            while target.waiting.get(line) == first:
                target.waiting.pop(line, None)
                line += 1

    def is_waiting(self) -> bool:
        return any(target.waiting for target in list(self.loaded.values()))

    def lose(self) -> None:
        """Say that statements of the files loaded so far may run unseen."""
        for target in list(self.loaded.values()):
            self.log("lost", target.number)

    def on_exec(self, code: CodeType) -> None:
        name = code.co_filename
        for target in self.by_name.get(name.rpartition("/")[2], ()):
            if code.co_name == "<module>" and self._is_target(target, name):
                self.loaded[name] = target
                self._excuse_uncompiled(target, code)
                if target.waiting:
                    self.watcher.watch(target, code)

    def on_open(self, path: Any, *_: object) -> None:
        """Note a changed file that is read as text, since `exec` may then run it with no name."""
        if isinstance(path, int):
            return
        name = os.fsdecode(path)
        for target in self.by_name.get(name.rpartition("/")[2], ()):
            if os.path.realpath(name) == target.path:
                self.log("opened", target.number)

    def _is_target(self, target: Target, name: str) -> bool:
        """Whether a file is the changed one or equal to it. A namesake is logged for Reins."""
        try:
            if os.path.samestat(_stat(name), _stat(target.path)):
                self.log("loaded", target.number)
                return True
            path = os.path.abspath(name)
            is_standard = path.startswith(_STANDARD_LIBRARY) and "-packages/" not in path
            if is_standard or not path.endswith("/" + target.module_path):
                return False
            if _content(path) == _content(target.path):
                self.log("loaded", target.number)
                return True
            self.log("namesake", target.number, path)
        except OSError:
            self.log("lost", target.number)  # as in a zip file
        return False

    def _excuse_uncompiled(self, target: Target, module: CodeType) -> None:
        """Stop waiting for statements that this version of Python would never report."""
        compiled, codes = set(), [module]
        for code in codes:
            compiled |= lines_of(code)
            codes += [inner for inner in code.co_consts if isinstance(inner, type(code))]
        if not hasattr(module, "co_lines"):  # 3.9 may jump straight past a `continue`
            compiled -= target.jumps
        reported = {target.waiting.get(line) for line in compiled}
        for first in set(target.waiting.values()) - reported:
            self.ran(target, first)

    def on_spawn(self, arguments: Any, env: Any) -> None:
        """Note a child process that could run the changed code without loading this file."""
        given = os.environ if env is None else env
        is_blind = not given.get("REINS_LINES") or _STARTUP not in str(given.get("PYTHONPATH"))
        words = [os.fsdecode(word) for word in arguments]
        if words and "python" in words[0].rpartition("/")[2]:
            for word in words[1:]:
                if word in ("-c", "-m"):
                    break
                if word[:1] == "-" and word[1:2] not in "-WX" and set(word) & set("ISE"):
                    is_blind = True
        if is_blind:
            self.log("blind")


def _content(path: str) -> bytes:
    file = _open(path, os.O_RDONLY)
    try:
        return b"".join(iter(lambda: _read(file, 1 << 20), b""))
    finally:
        _close(file)


def start(folder: str) -> None:
    del sys.modules[__name__], sys.modules["reins_tracers"]
    try:
        recorder = Recorder(folder)
    except (OSError, ValueError):  # this process has outlived the run
        return
    handlers = {
        "exec": recorder.on_exec,
        "open": recorder.on_open,
        "sys.settrace": recorder.watcher.on_settrace,
        "subprocess.Popen": lambda program, arguments, cwd, env: recorder.on_spawn(arguments, env),
        "os.exec": lambda program, arguments, env: recorder.on_spawn(arguments, env),
        "os.posix_spawn": lambda program, arguments, env: recorder.on_spawn(arguments, env),
    }

    def audit(event: str, arguments: tuple[Any, ...]) -> None:
        if event in handlers:
            try:
                handlers[event](*arguments)
            except RecursionError:
                pass  # there is no room to log it either
            except Exception:  # it would be raised in the code under test
                recorder.log("blind")

    recorder.log("started")
    sys.addaudithook(audit)
