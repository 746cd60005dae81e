"""The page holds every request exactly, without holding every request."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace
from support.history import History

from reins.core.conversation import request_for
from reins.core.events import Briefed, Cleared, Compacted, Noted, Replied, Requested, Rewound
from reins.core.messages import Media, Native, Prompt, Reply, Sampling, ToolSpec, UserText
from reins.core.summary import Summary
from reins.frontends.exports.record import Record
from reins.frontends.viewer import page
from reins.frontends.viewer.bodies import Bodies
from reins.models.factory import request_body

MODELS = ["anthropic/claude-sonnet-5-6", "openai/gpt-6.2-sol", "chat/mock", "local"]
THINKING = {"type": "thinking", "thinking": "Hm.", "signature": "signed"}
MOVES = {
    "turn": lambda h: h.bash("ls", f'{{"messages":["é{len(h)}"}},"'),
    "answer": lambda h: h.reply("Done."),
    "say": lambda h: h.task("More."),
    "note": lambda h: h.add(Noted("mode", f"Note {len(h)}", pinned=len(h) % 2 == 0)),
    "clear": lambda h: h.add(Cleared(tuple((n, "[cleared]") for n in range(len(h) // 2)))),
    "compact": lambda h: h.add(Compacted(Summary("So far.", media=(Media("image/png", "AAAA"),)))),
    "rewind": lambda h: h.add(Rewound(len(h) // 2 + 1)),
    "brief": lambda h: h.add(Briefed("New.", (ToolSpec("T", "", {"input": [len(h)]}),))),
    "unanswered": lambda h: h.add(Requested("m", "turn", Sampling(), 0, 0)),
    "suffix": lambda h: aside(h, suffix="Summarise."),
    "own": lambda h: aside(h, prompt=Prompt("Other.", (UserText("Alone."),))),
}


def aside(history, **how):
    history.add(Requested("m", "summary", Sampling(), 0, 0, **how))
    history.add(Replied(Reply("Aside."), 0.0, 0.0, aside=True))


def sent_to(history, models, **sampling):
    """The same history, with the models taking over from each other and thinking as they go."""
    events, model = [], models[0]
    for event in history:
        if type(event) is Requested:
            model = models[event.seq * len(models) // len(history)]
            event = replace(event, model=model, sampling=Sampling(9_999 - event.seq, **sampling))
        elif type(event) is Replied and model.startswith("anthropic"):
            event = replace(event, reply=replace(event.reply, native=Native(model, (THINKING,))))
        events.append(event)
    return events


@settings(max_examples=80)
@given(
    st.lists(st.sampled_from([*["turn"] * 20, *MOVES]), min_size=8, max_size=30),
    st.lists(st.sampled_from(MODELS), min_size=1, max_size=2),
    st.booleans(),
)
def test_the_edits_rebuild_every_body(moves, models, text_tools):
    history = History()
    for move in moves:
        MOVES[move](history)
    events, bodies = sent_to(history, models, text_tools=text_tools), Bodies()
    edits, parts = bodies.edits(events), ([], [])
    requests = [event for event in events if type(event) is Requested]
    for request, pair in zip(requests, edits, strict=True):
        for part, (at, removed, added) in zip(parts, pair, strict=True):
            part[at : at + removed] = added
        pieces = bodies.pieces
        rebuilt = "".join(pieces[n] for part in parts for n in part).encode()
        assert rebuilt == request_body(request.model, request_for(request, events[: request.seq]))


@pytest.mark.parametrize("model", MODELS)
def test_the_page_grows_with_the_log_and_not_with_the_sum_of_its_requests(model):
    def size(turns):
        history = History()
        for number in range(turns):
            history.bash(f"cat {number}", f"Line of file {number}.\n" * 200)
        return len(page(Record(sent_to(history, [model]), {})))

    small, middle, large = size(0), size(100), size(200)
    assert large - middle < 1.1 * (middle - small)
    assert large - small < 3 * 200 * len("Line of file 100.\\n" * 200)
