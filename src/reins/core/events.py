"""A session is an append-only list of these events, and there is no other state.

What the model reads, the verdict, the spend, the terminal and the exports are all functions of
the list. Logs outlive releases: add fields only with defaults, and never rename or remove one.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, Literal, TypeVar

from msgspec import Struct

from reins.core.actions import Action, Decision, Mode, Outcome
from reins.core.errors import Stop
from reins.core.evidence import Challenge, CheckRun, Conclusion
from reins.core.messages import (
    Call,
    Omission,
    Prompt,
    Purpose,
    Reply,
    Sampling,
    ToolSpec,
    Usage,
    UserText,
)
from reins.core.snapshots import Reversal, Snapshot
from reins.core.summary import Summary

__all__ = [
    "Began",
    "Briefed",
    "Challenged",
    "Charged",
    "Checked",
    "Cleared",
    "Compacted",
    "Decided",
    "Delegated",
    "Ended",
    "Event",
    "Events",
    "ModeSet",
    "Noted",
    "Omitted",
    "Opened",
    "Proposed",
    "Refereed",
    "Replied",
    "Requested",
    "Retried",
    "Returned",
    "Rewound",
    "Said",
    "Snapped",
    "Undoing",
    "Undone",
    "Warned",
    "Withheld",
    "every",
    "latest",
    "since",
    "this_task",
]

FORMAT = 1  # the version of the log format


class Stamped(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The base of every event. The log fills this in. Events refer to each other by `seq`."""

    seq: int = 0  # its sequence number in the log
    at: float = 0.0  # Unix time


class Opened(Stamped, frozen=True, tag="opened"):
    """The first line of every log."""

    format: int
    id: str  # of the session
    cwd: str
    version: str  # of Reins
    name: str = ""
    parent: str = ""  # the id of the session that this is a fork or a subagent of


class Briefed(Stamped, frozen=True, tag="briefed"):
    """The system prompt and the tools are set. They open every request, so they rarely change."""

    system: str
    tools: tuple[ToolSpec, ...]


class ModeSet(Stamped, frozen=True, tag="mode_set"):
    """The permission mode is set or changed."""

    mode: Mode


class Began(Stamped, frozen=True, tag="began"):
    """A task begins. It has one budget, one verdict, and is undone as one."""

    prompt: str
    check: str | None = None  # the declared check


class Said(Stamped, frozen=True, tag="said"):
    """The user sends the model a message."""

    message: UserText


# The text of a note that cancels a pinned one.
WITHDRAWN = "What was loaded from {} no longer applies."
# Why Reins did not accept an answer.
Objection = Literal["output_type", "check_failed", "tests_changed", "requirement", "stop_hook"]


class Noted(Stamped, frozen=True, tag="noted"):
    """Reins tells the model something."""

    topic: str  # environment, instructions, skills, mode, check, stale, undo, hook, ...
    text: str
    source: str = ""  # the file that it came from
    pinned: bool = False  # the latest of each topic and source outlives compaction, word for word
    withdraws: bool = False  # it cancels the pinned note of the same topic and source
    objection: Objection | None = None  # set if the note rejects an answer


class Requested(Stamped, frozen=True, tag="requested"):
    """A request goes to the model. `conversation.request_for` rebuilds it exactly from the log."""

    model: str
    purpose: Purpose
    sampling: Sampling
    estimate: int  # input tokens
    window: int  # the model's context window, in tokens
    suffix: str = ""  # said after the conversation, in this request alone
    prompt: Prompt | None = None  # read in place of the conversation
    base_url: str | None = None  # if one was chosen for this model
    again: bool = False  # it takes the place of a refused request, and so is no new turn
    refusal: str = ""  # the provider's words on that one

    @property
    def aside(self) -> bool:
        """Whether the reply stays out of the conversation."""
        return bool(self.suffix) or self.prompt is not None


class Retried(Stamped, frozen=True, tag="retried"):
    """The request failed and will be sent again. Whatever it has streamed so far is discarded."""

    reason: str
    attempt: int
    delay: float


class Omitted(Stamped, frozen=True, tag="omitted"):
    """From now on, requests go without these parts, which the provider has refused."""

    model: str
    parts: tuple[Omission, ...]


class Replied(Stamped, frozen=True, tag="replied"):
    """The model's reply to the latest request is complete."""

    reply: Reply  # always with its usage
    cost: float | None  # dollars; None if the model has no known price
    seconds: float
    first_token: float | None = None  # seconds until the first token came
    aside: bool = False  # it stays out of the conversation, as a summary does


class Charged(Stamped, frozen=True, tag="charged"):
    """Spend that has no reply in this log: a subagent's request, or an abandoned stream."""

    usage: Usage
    cost: float | None
    turns: int = 0


class Proposed(Stamped, frozen=True, tag="proposed"):
    """A call is made by Reins itself or typed by the user, and so is in no reply of the model."""

    call: Call
    by: Literal["harness", "user"] = "harness"


class Decided(Stamped, frozen=True, tag="decided"):
    """A call is finally allowed or denied. This is on disk before the call has any effect."""

    call: Call
    action: Action
    decision: Decision

    @property
    def can_write(self) -> bool:
        """Whether the call itself may change files. A subagent's calls each have their own."""
        return not (self.decision.read_only or self.action.kind == "agent")


class Returned(Stamped, frozen=True, tag="returned"):
    """A call has finished or been refused, with this result."""

    call_id: str
    outcome: Outcome
    seconds: float = 0.0


class Delegated(Stamped, frozen=True, tag="delegated"):
    """A subagent starts, with a log of its own."""

    call_id: str
    agent: str
    log: str  # relative to this session's folder


When = Literal["start", "before", "after", "look"]  # of the task, around a call, or at any time


class Snapped(Stamped, frozen=True, tag="snapped"):
    """A snapshot of the workspace was taken."""

    snapshot: Snapshot
    when: When
    call_id: str = ""


class Withheld(Stamped, frozen=True, tag="withheld"):
    """The snapshots from the event `since` to this one were of an attempt's layer, now gone."""

    since: int


class Checked(Stamped, frozen=True, tag="checked"):
    """A check, such as the project's tests, has run."""

    run: CheckRun


class Challenged(Stamped, frozen=True, tag="challenged"):
    """The referee has written its tests."""

    challenge: Challenge


class Refereed(Stamped, frozen=True, tag="refereed"):
    """The referee's tests have run on the work. They are no part of the verdict."""

    run: CheckRun


class Cleared(Stamped, frozen=True, tag="cleared"):
    """Old results are replaced by short stubs. Like a compaction, this starts a new prefix."""

    stubs: tuple[tuple[int, str], ...]  # (the seq of a result, its stub)


class Compacted(Stamped, frozen=True, tag="compacted"):
    """A summary takes the place of everything before it, except pinned notes."""

    summary: Summary


class Rewound(Stamped, frozen=True, tag="rewound"):
    """The conversation goes back to just before the event `to`. The spend does not."""

    to: int


class Undoing(Stamped, frozen=True, tag="undoing"):
    """An undo or redo is about to change files. If it is cut off, it is finished from this."""

    reversal: Reversal


class Undone(Stamped, frozen=True, tag="undone"):
    """A task's changes to files were undone or redone."""

    reversal: Reversal


class Warned(Stamped, frozen=True, tag="warned"):
    """Reins tells the user something. The model does not read it."""

    text: str
    topic: str = ""  # of a warning that is given once a session, however its text varies
    is_news: bool = False  # nothing is wrong, as when a server has started

    @property
    def line(self) -> str:
        """The text, marked as a warning if it is one."""
        return self.text if self.is_news else f"warning: {self.text}"


class Ended(Stamped, frozen=True, tag="ended"):
    """A task ends, with its answer and its verdict."""

    stop: Stop
    text: str  # the answer, or why there is none
    conclusion: Conclusion
    model_fault: bool = False  # of an error: the model failed, not the provider or the machine


Event = (
    Opened
    | Briefed
    | ModeSet
    | Began
    | Said
    | Noted
    | Requested
    | Retried
    | Omitted
    | Replied
    | Charged
    | Proposed
    | Decided
    | Returned
    | Delegated
    | Snapped
    | Withheld
    | Checked
    | Challenged
    | Refereed
    | Cleared
    | Compacted
    | Rewound
    | Undoing
    | Undone
    | Warned
    | Ended
)
Events = Sequence[Event]
E = TypeVar("E", bound=Stamped)


class Record(list[Event]):
    """A list of events with an index by type, so that a turn need not scan the whole log.

    It holds a whole log, or the tail that `since` returns, which shares the log's index.
    """

    def __init__(self, events: Iterable[Event] = ()) -> None:
        super().__init__()
        self._start = 0  # of this list, in the log
        # For each type: the positions in the log of its events, and those events.
        self._by_kind: defaultdict[type, tuple[list[int], list[Any]]] = defaultdict(
            lambda: ([], [])
        )
        for event in events:
            self.append(event)

    def append(self, event: Event) -> None:
        positions, events = self._by_kind[type(event)]
        positions.append(self._start + len(self))
        events.append(event)
        super().append(event)

    def every(self, kind: type[E]) -> list[E]:
        positions, events = self._by_kind[kind]
        first, end = (bisect_left(positions, self._start + at) for at in (0, len(self)))
        return events[first:end]

    def since(self, kind: type[Stamped]) -> "Record":
        positions, _ = self._by_kind[kind]
        found = bisect_left(positions, self._start + len(self))
        if not found or positions[found - 1] <= self._start:
            return self
        recent = Record()
        recent._start, recent._by_kind = positions[found - 1], self._by_kind
        recent.extend(self[recent._start - self._start :])
        return recent


def every(kind: type[E], events: Events) -> list[E]:
    """All the events of this type, oldest first."""
    if isinstance(events, Record):
        return events.every(kind)
    return [event for event in events if type(event) is kind]


def latest(kind: type[E], events: Events) -> E | None:
    """The most recent event of this type, if there is one."""
    candidates = events.every(kind) if isinstance(events, Record) else events
    return next((event for event in reversed(candidates) if type(event) is kind), None)


def since(kind: type[Stamped], events: Events) -> Events:
    """The events from the latest one of this type on, or all of them if there is none."""
    if isinstance(events, Record):
        return events.since(kind)
    for index in range(len(events) - 1, -1, -1):
        if type(events[index]) is kind:
            return events[index:]
    return events


def this_task(events: Events) -> Events:
    """The events of the latest task, whether it is running or has ended."""
    return since(Began, events)


def current_mode(events: Events) -> Mode:
    """The permission mode in force after these events."""
    if chosen := latest(ModeSet, events):
        return chosen.mode
    return "sandbox"


def running_task(events: Events) -> Events:
    """The events of the task that is running now.

    It is empty between tasks, so that a finished task's budget does not bind `reins compact`.
    """
    task = this_task(events)
    if every(Ended, task):
        return ()
    return task
