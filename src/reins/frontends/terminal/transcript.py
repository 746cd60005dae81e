"""Turns events into finished rows on the page, and deltas into the few rows that are still live."""

from pathlib import Path
from typing import TYPE_CHECKING

from rich.text import Text

from reins.changes.spans import CHECK_CALL_ID
from reins.core import events as e
from reins.core.actions import Outcome
from reins.core.errors import MODEL_STOPS
from reins.core.history import as_typed
from reins.core.messages import Call, Delta
from reins.core.registry import kind_of_tool
from reins.core.summary import describe
from reins.core.text import count, shorten
from reins.frontends.check_words import news_of
from reins.frontends.terminal import blocks
from reins.frontends.terminal.paint import ACCENT, BAD, DIM, GOOD, WARNING, Page, line, wrap
from reins.frontends.trace import Trace

if TYPE_CHECKING:
    from reins.frontends.terminal.markdown import MarkdownStream

_TAIL_CHARACTERS = 8_000
_NOTE_TEXTS = {
    "check": "The check's result goes back to the model.",
    "referee": "The referee's failing tests go back to the model.",
    "hook": "A hook's message goes to the model.",
    "stuck": "The model is told that it is repeating itself.",
    "cut": "The reply was cut off at the output limit, and is asked for again.",
}


class Transcript:
    """Shows a session on a page. Give `show` each event and delta in order."""

    def __init__(self, page: Page, root: Path, verbose: bool) -> None:
        self.page, self.root = page, root
        self.activity = ""  # what is going on, in a word or two
        self.previewed = ""  # what approvals have shown since the last result, not to be repeated
        self.hidden_prompt = ""  # a prompt that a command wrote, which would only be clutter
        self._trace = Trace(verbose=True) if verbose else None
        self._task: list[e.Event] = []
        self._prompt_is_next = False
        self._calls: dict[str, Call] = {}  # that have no result yet
        self._user_call_id = ""  # the id of the command that the user typed
        self._tails: dict[str, str] = {}  # the latest output of each running call; "": the model's
        self._latest: tuple[Call, Outcome] | None = None  # for Ctrl-O
        self._stream: tuple[str, MarkdownStream] | None = None  # with its kind of delta
        self._streamed: set[str] = set()  # which of text and thinking this reply has shown
        self._answer = ""  # the latest reply that was printed
        self._preview_only = False  # this reply's deltas are shown live, but not printed
        self._argument_characters = 0

    @property
    def is_checking(self) -> bool:
        """Whether Reins has begun its own runs of the check, and the model has not gone on."""
        for event in reversed(self._task):
            if isinstance(event, e.Ended | e.Requested):
                break
            if isinstance(event, e.Snapped) and event.call_id == CHECK_CALL_ID:
                return bool(self.activity)
        return False

    def show(self, item: e.Event | Delta) -> None:
        if isinstance(item, Delta):
            self._show_delta(item)
            return
        self._track(item)
        if self._trace is None or isinstance(item, e.Began | e.Said):
            self._print(item)
        if self._trace:
            self.page.add([line(text) for text in self._trace.lines(item)])

    def replay(self, events: e.Events, limit: int) -> None:
        """Show events from the log. Of those before the last `limit`, only the user's words."""
        for number, event in enumerate(events, 1 - len(events)):
            if number > -limit or isinstance(event, e.Began | e.Said):
                self.show(event)
                continue
            self._track(event)
            if number == -limit:
                self.page.say("… /view has the earlier steps", DIM)
        self.reset_live()

    def live(self, width: int) -> list[Text]:
        """Return the rows that may still change: an unfinished line, and running calls' output."""
        rows = []
        if self._stream:
            rows = self._stream[1].preview(width)
        for call_id, output in self._tails.items():
            if call := self._calls.get(call_id):
                rows.append(blocks.call_line(call, self.root, width))
                rows += [line("    ", row) for row in blocks.last_lines(output, width)]
            elif output.strip():
                rows += wrap((output.strip(), DIM), width)[-blocks.TAIL_ROWS :]
        if rows and self.page.gap_is_due:
            return [Text(), *rows]
        return rows

    def expand(self) -> None:
        """Print the latest result in full."""
        if self._latest:
            call, outcome = self._latest
            width = self.page.width
            self.page.block(
                [blocks.call_line(call, self.root, width), *blocks.whole_result(outcome, width)]
            )

    def reset_live(self) -> None:
        """Print what is left of the reply and drop the live rows: nothing is under way now."""
        self._end_stream()
        self._tails.clear()
        self._calls.clear()
        self.activity = ""

    def _track(self, event: e.Event) -> None:
        """Keep track of what is under way."""
        if isinstance(event, e.Began):
            self._task, self._prompt_is_next = [], True
        self._task.append(event)
        match event:
            case e.Requested():
                self.activity = "Thinking"
                if event.purpose == "summary":
                    self.activity = "Summarising"
                self._streamed, self._argument_characters = set(), 0
                # Such a stream holds calls as raw text, so only the parsed reply is printed.
                raw = event.sampling.text_tools or event.model.partition("/")[0] == "local"
                self._preview_only = raw or event.aside or self._trace is not None
            case e.Replied(reply):
                self._tails.pop("", None)
                self._calls |= {call.id: call for call in reply.calls}
                self.activity = "Checking"
                if reply.calls or event.aside:
                    self.activity = "Working"
            case e.Proposed(call, by):
                self._calls[call.id] = call
                self._user_call_id = call.id if by == "user" else ""
            case e.Decided(call, _, decision) if call.id in self._calls:
                if call.name == self._calls[call.id].name:  # not one of a patch's many edits
                    self._calls[call.id] = call  # a hook may have changed it
                if decision.effect == "allow":
                    self._tails[call.id], self.activity = "", "Running"
            case e.Returned(call_id, outcome):
                self._tails.pop(call_id, None)
                self._latest = (self._calls.pop(call_id, Call(call_id, "call", {})), outcome)
                self.activity = "Running" if self._tails else "Working"
            case e.Snapped(_, "before", call_id) if call_id == CHECK_CALL_ID:
                self.activity = "Running a check"
            case e.Checked(run) if not run.call_id:
                self.activity = "Checking"
            case e.Delegated("referee"):
                self._tails["referee"], self.activity = "", "The referee is writing tests"
            case e.Challenged():
                self._tails.pop("referee", None)
            case e.Retried():
                self._tails.pop("", None)
                self._streamed, self.activity = set(), "Retrying"

    def _print(self, event: e.Event) -> None:
        page, width = self.page, self.page.width
        match event:
            case e.Began(prompt):
                if prompt != self.hidden_prompt:
                    page.block(blocks.message(prompt, width))
                self.hidden_prompt = ""
            case e.Said(said):
                if not self._prompt_is_next:  # that one was shown as it was typed
                    page.block(blocks.message(as_typed(said), width))
                self._prompt_is_next = False
            case e.Replied(reply) if not event.aside:
                self._answer = reply.text
                for kind, text in (("thinking", reply.thinking), ("text", reply.text)):
                    if kind not in self._streamed:
                        self._write(kind, text)
                self._end_stream()
            case e.Returned() if self._latest:
                self._print_result(*self._latest)
                self.previewed = ""
            case e.Checked(run) if not run.call_id:
                page.add(blocks.check(run, self.root, width))
            case e.Challenged(challenge):
                page.add(wrap((f"The referee {news_of(challenge)}", DIM), width, "  "))
            case e.Refereed(run):
                page.add(wrap(("The referee's tests:", DIM), width, "  "))
                page.add(blocks.check(run, self.root, width))
            case e.Noted("instructions", _, source) as note if source:
                verb = "Dropped" if note.withdraws else "Loaded"
                page.add(wrap((f"{verb} {source.removeprefix(f'{self.root}/')}", DIM), width, "  "))
            case e.Noted(topic) if topic in _NOTE_TEXTS:
                page.add(wrap((_NOTE_TEXTS[topic], DIM), width, "  "))
            case e.Retried(reason, attempt, delay):
                self._end_stream()
                page.say(f"Retry {attempt} in {delay:.0f} s: {shorten(reason, 300)}", WARNING)
            case e.Cleared(stubs) if stubs:
                page.say(f"── cleared {count(len(stubs), 'old result')} to make room", DIM)
            case e.Compacted(summary):
                page.say("\n".join(describe(summary)), DIM)
            case e.Warned(text, is_news=True):
                page.add(wrap((text, ACCENT), width, "  "))
            case e.Warned(text):
                page.add(wrap((text, WARNING), width, ("! ", WARNING)))
            case e.Ended():
                if event.stop in MODEL_STOPS and event.text != self._answer:
                    self._end_stream()
                    self._write("text", event.text)  # a workflow's answer, which no reply held
                self.reset_live()
                page.block(blocks.ending(event, self._task, width))

    def _print_result(self, call: Call, outcome: Outcome) -> None:
        page, width = self.page, self.page.width
        if call.id == self._user_call_id:
            page.block(blocks.whole_result(outcome, width))
            return
        page.add([blocks.call_line(call, self.root, width, BAD if outcome.is_error else GOOD)])
        if kind_of_tool(call.name) == "question":
            page.add(blocks.note(outcome.text, width))
        else:
            page.add(blocks.result(outcome, width, with_diff=outcome.diff not in self.previewed))

    def _show_delta(self, delta: Delta) -> None:
        if delta.kind == "arguments":
            self._end_stream()
            self._argument_characters += len(delta.text)
            self.activity = f"Writing a call ({self._argument_characters:,} characters)"
        elif delta.kind == "output" or self._preview_only:
            tail = self._tails.get(delta.call_id, "") + delta.text
            self._tails[delta.call_id] = tail[-_TAIL_CHARACTERS:]
        else:
            self.activity = "Thinking" if delta.kind == "thinking" else "Writing"
            self._streamed.add(delta.kind)
            self._write(delta.kind, delta.text)

    def _write(self, kind: str, text: str) -> None:
        """Print the next piece of the model's text or thinking, as Markdown."""
        if self._stream is None or self._stream[0] != kind:
            from reins.frontends.terminal.markdown import MarkdownStream  # loads markdown-it

            if not (text := text.lstrip("\n")):
                return
            self._end_stream()
            self.page.gap()
            style = f"{DIM} italic" if kind == "thinking" else ""
            self._stream = (kind, MarkdownStream(style))
        self.page.add(self._stream[1].feed(text, self.page.width))

    def _end_stream(self) -> None:
        if self._stream:
            self.page.add(self._stream[1].finish(self.page.width))
            self.page.gap()
            self._stream = None
