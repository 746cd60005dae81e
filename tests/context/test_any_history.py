"""Whatever is interrupted, cleared or compacted, a strict provider accepts every request."""

import asyncio
import itertools
from collections import Counter

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from support.provider import FORMATS, MockProvider
from support.script import call, calls, say

from reins import Agent, tool
from reins.core.events import Said

WINDOW = 8_000
SUMMARIES = {
    "good": say("FINDING: the tool prints lines\nNEXT: carry on"),
    "call": calls(call("emit", lines=1)),
    "error": {"status": 400},
    "interrupt": {"fault": "stalled"},
}
TURNS = st.one_of(
    st.lists(st.sampled_from([1, 250, 450, 3000]), min_size=1, max_size=3),  # lines of each result
    st.sampled_from(["talk", "cut", "interrupt a call", "interrupt a reply"]),
)
STEPS = st.one_of(
    st.lists(TURNS, min_size=1, max_size=7),
    st.sampled_from(["compact", "resume", "rewind", "paste"]),
)
EVERYTHING = [
    [[450], [450], [450], [450], [450], "interrupt a call"],
    "resume",
    ["talk", "talk", "talk", "talk", "cut", [3000, 3000], "interrupt a reply"],
    "compact",
    "paste",
    "rewind",
]


class Session:
    """An agent and a mock that play a list of steps."""

    def __init__(self, format, summaries, name):
        self.name, self.turns, self.summaries = name, [], itertools.cycle(summaries)
        self.mock = MockProvider(format, self.answer, window=WINDOW)
        self.serial = itertools.count()

    def open(self):
        @tool
        def emit(lines: int) -> str:
            """Print some lines."""
            return f"line of {next(self.serial)}\n" * lines

        @tool
        async def hang() -> str:
            """Wait for ever."""
            self.agent.interrupt()
            await asyncio.Event().wait()

        self.agent = Agent(
            model=self.mock.model,
            base_url=self.mock.base_url,
            tools=[emit, hang],
            context_window=WINDOW,
            session=self.name,
        )

    def answer(self, request):
        if request.purpose == "summary":
            reply = SUMMARIES[next(self.summaries)]
        else:
            reply = self.reply_for(self.turns.pop(0)) if self.turns else say("Done.")
        if reply.get("fault") and not self.agent.interrupt():
            return SUMMARIES["error"]  # a compaction on demand is no task
        return reply | {"thinking": f"Thought {next(self.serial)}."}

    def reply_for(self, turn):
        small = call("emit", lines=1)
        match turn:
            case "talk":
                return calls(small, text="Some words. " * 600)
            case "cut":
                return calls(small, small) | {"finish": "cut"}
            case "interrupt a call":
                return calls(small, call("hang"), small)
            case "interrupt a reply":
                return {"fault": "stalled"}
        return calls(*(call("emit", lines=lines) for lines in turn))

    async def play(self, steps):
        self.open()
        for step in [[], *steps, []]:
            self.turns = list(step) if isinstance(step, list) else []
            if step == "compact":
                await self.agent.compact()
            elif step == "resume":
                await self.agent.aclose()
                self.open()
            elif step == "rewind":
                await self.agent.arun("Take this back.")
                said = [event for event in self.agent.events if isinstance(event, Said)]
                await self.agent.rewind(said[max(1, len(said) - 2)].seq, files=False)
            else:
                result = await self.agent.arun("pasted\n" * 9000 if step == "paste" else "Go on.")
                assert result.stop in ("answered", "interrupted"), result.text
        kinds = Counter(type(event).__name__ for event in self.agent.events)
        await self.agent.aclose()
        return kinds


@pytest.mark.parametrize("format", FORMATS)
def test_every_request_is_valid_and_fits(in_process, monkeypatch, format):
    names, happened = itertools.count(), Counter()

    @settings(max_examples=20)
    @given(st.lists(STEPS, min_size=2, max_size=6), st.permutations(list(SUMMARIES)))
    @example(EVERYTHING, list(SUMMARIES))
    def check(steps, summaries):
        session = Session(format, summaries, f"session-{next(names)}")
        with session.mock as mock:
            for name, value in mock.env.items():
                monkeypatch.setenv(name, value)
            happened.update(asyncio.run(session.play(steps)))
        assert mock.rejections == []

    check()
    assert happened["Cleared"] and happened["Compacted"] and happened["Rewound"]
