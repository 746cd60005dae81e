"""The two ways in which reins_lines.py sees lines run. Both wait for a changed file to load."""

from __future__ import annotations

import _thread
import atexit
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType, FrameType
    from typing import Any

_settrace, _gettrace, _get_ident = sys.settrace, sys.gettrace, _thread.get_ident
_FREE_TOOL_IDS = (4, 3)  # the others are meant for debuggers, coverage.py and profilers
# Before 3.11 a trace function writes a frame's variables back, which can undo what another thread
# has just assigned to a shared one.
_CAN_TRACE_THREADS = sys.version_info[:2] >= (3, 11)
MAX_TRACED_CALLS = 25_000_000  # they cost about 10 s; tracing on could make a suite time out


def lines_of(code: CodeType) -> set[int]:
    """The lines of a function's own instructions."""
    if hasattr(code, "co_lines"):
        return {line for _, _, line in code.co_lines() if line}
    line, lines = code.co_firstlineno, set()
    for size, step in zip(code.co_lnotab[::2], code.co_lnotab[1::2]):  # noqa: B905
        if size:
            lines.add(line)
        line += step - 256 * (step > 127)
    return lines | {line}


def _codes_to_watch(target: Any, module: CodeType) -> list[CodeType]:
    codes = [module]
    for code in codes:
        codes += [inner for inner in code.co_consts if isinstance(inner, type(code))]
    return [code for code in codes if not lines_of(code).isdisjoint(target.waiting)]


class Monitor:
    """From Python 3.12: each line of a changed function is reported once, then costs nothing."""

    def __init__(self, recorder: Any) -> None:
        self.recorder = recorder
        self.api: Any = vars(sys)["monitoring"]
        self.tool = 0

    def watch(self, target: Any, module: CodeType) -> None:
        api = self.api
        if not self.tool:
            self.tool = next(tool for tool in _FREE_TOOL_IDS if api.get_tool(tool) is None)
            api.use_tool_id(self.tool, "reins")
            api.register_callback(self.tool, api.events.LINE, self._on_line)
        for code in _codes_to_watch(target, module):
            api.set_local_events(self.tool, code, api.events.LINE)

    def _on_line(self, code: CodeType, line: int) -> Any:
        if target := self.recorder.loaded.get(code.co_filename):
            self.recorder.ran(target, line)
        return self.api.DISABLE

    def on_settrace(self) -> None:
        """A trace function works beside this."""


class Tracer:
    """Before 3.12: a trace function that hides from `sys.gettrace` and gives way to any other."""

    def __init__(self, recorder: Any) -> None:
        self.recorder = recorder
        self.main_thread = _get_ident()
        self.traced: set[int] = set()  # threads
        self.has_given_up = False
        self.lines: dict[tuple[str, CodeType], set[int]] = {}  # of each function that is watched
        self.entries: set[int] = set()  # the lines at which one of those can start or resume
        entries, enter = self.entries, self._enter
        calls_left = MAX_TRACED_CALLS

        def on_call(frame: FrameType, event: str, argument: object) -> Any:
            nonlocal calls_left
            calls_left -= 1
            if calls_left < 0:
                self._give_up()
            if frame.f_lineno in entries:  # far cheaper than `f_code`, which is audited
                return enter(frame)
            return None

        self.on_call = on_call
        self._follow_threads()
        atexit.register(self._check_this_thread)

    def watch(self, target: Any, module: CodeType) -> None:
        for code in _codes_to_watch(target, module):
            lines = self.lines[code.co_filename, code] = lines_of(code)
            self.entries.update(lines, (code.co_firstlineno, 0))
        self._check_this_thread()
        is_main_unseen = self.main_thread not in {_get_ident(), *self.traced}
        if self.has_given_up or is_main_unseen or _gettrace() not in (None, self.on_call):
            self._give_up()
        else:
            self._trace_this_thread()
            sys.gettrace, sys.settrace = self._hiding_gettrace, self._hiding_settrace

    def on_settrace(self) -> None:
        if _get_ident() in self.traced:  # another tracer, or Python after a RecursionError in ours
            self.traced.discard(_get_ident())
            self._give_up()

    def _enter(self, frame: FrameType) -> Any:
        code = frame.f_code
        target = self.recorder.loaded.get(code.co_filename)
        lines = target and self.lines.get((code.co_filename, code))
        if not lines or target.waiting.keys().isdisjoint(lines):
            return None
        waiting = target.waiting

        def on_line(frame: FrameType, event: str, argument: object) -> Any:
            if frame.f_lineno in waiting and event == "line":
                self.recorder.ran(target, frame.f_lineno)
                if waiting.keys().isdisjoint(lines):
                    frame.f_trace_lines = False
                    if not self.recorder.is_waiting():
                        self._stop_this_thread()
            return None  # which leaves this function in place

        return on_line

    def _check_this_thread(self) -> None:
        """At the limit of recursion, tracing can end with no room left to hear of it."""
        if _get_ident() in self.traced and _gettrace() is not self.on_call:
            self._give_up()

    def _trace_this_thread(self) -> None:
        if _gettrace() is None:
            _settrace(self.on_call)
            self.traced.add(_get_ident())

    def _stop_this_thread(self) -> None:
        self.traced.discard(_get_ident())
        if _gettrace() is self.on_call:
            _settrace(None)

    def _give_up(self) -> None:
        self.has_given_up = True
        self.entries.clear()
        if _get_ident() in self.traced:  # if not, another tracer may be halfway in
            self._stop_this_thread()
        if sys.settrace == self._hiding_settrace:
            sys.gettrace, sys.settrace = _gettrace, _settrace
        self.recorder.lose()

    def _hiding_gettrace(self) -> Any:
        function = _gettrace()
        return None if function is self.on_call else function

    def _hiding_settrace(self, function: Any) -> None:
        """Keep tracing when a caller such as doctest puts back the None that it was shown."""
        self._check_this_thread()
        if function is not None or _gettrace() is not self.on_call:
            _settrace(function)

    def _follow_threads(self) -> None:
        start_thread = _thread.start_new_thread

        def run(function: Any, arguments: Any, keywords: Any) -> None:
            if not self.has_given_up and any(each.waiting for each in self.recorder.targets):
                self._trace_this_thread()
            try:
                function(*arguments, **keywords)
            finally:
                self._check_this_thread()
                self._stop_this_thread()

        def start_new_thread(function: Any, arguments: Any, keywords: Any = None) -> int:
            is_for_xdist = "execnet" in sys.modules and not self.recorder.loaded
            if not (_CAN_TRACE_THREADS or is_for_xdist or self.has_given_up):
                self._give_up()
            return start_thread(run, (function, arguments, keywords or {}))

        # Like a built-in function, this must not become a method when a class holds it.
        replacement = start_new_thread.__call__  # type: ignore[operator]
        vars(_thread)["start_new_thread"] = replacement
        if "threading" in sys.modules:
            vars(sys.modules["threading"])["_start_new_thread"] = replacement
