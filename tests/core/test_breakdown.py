from support.history import History

from reins.core.breakdown import breakdown, timeline, totals
from reins.core.conversation import prompt_for
from reins.core.events import Cleared, Compacted, Noted, Rewound
from reins.core.summary import Summary
from reins.core.tokens import estimate_from_text


def stale(history):
    return [piece.seq for piece in breakdown(history) if piece.kind == "stale"]


def test_a_result_goes_stale_when_its_file_changes_or_its_command_runs_again():
    history = History()
    first, other, tests = history.read("a.py", "x"), history.read("b.py", "y"), history.bash("make")
    assert stale(history) == []
    history.edit("a.py", "x", "z")
    history.bash("make")
    history.add(Noted("stale", "b.py changed", "/work/b.py"))
    assert stale(history) == [first.seq, other.seq, tests.seq]


def test_the_timeline_matches_each_request_through_clearing_compaction_and_rewind():
    history = History()
    history.add(Noted("instructions", "Use tabs. " * 40, "AGENTS.md", pinned=True))
    big = history.read("a.py", "line\n" * 500)
    history.edit("a.py", "x", "y")
    history.add(Cleared(((big.seq, "[cleared]"),)))
    history.bash("ls", "a.py")
    again = history.task("More.")
    history.add(Compacted(Summary("So far, so good.")))
    history.bash("ls", "b.py")
    history.add(Rewound(again.seq))
    history.reply("Done.")
    points = list(timeline(history))
    assert len(points) == 5
    pieces = set()
    for request, came, went in points:
        before, pieces = history[: request.seq], (pieces - set(went)) | set(came)
        assert pieces == set(breakdown(before))
        sizes = totals(pieces)
        assert (
            abs(sum(sizes.values()) - estimate_from_text(prompt_for(before))) <= 5
        )  # the note's tags
        assert sizes["memory"] == 110
