"""The pure stages of a summary together: the facts, the model's claims, and the rendering."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.history import History

from reins.core.actions import Outcome
from reins.core.compaction.claims import claims_in, merge
from reins.core.compaction.facts import MAX_QUOTES, from_record
from reins.core.compaction.rendering import fit, render
from reins.core.compaction.sentences import rules_in
from reins.core.events import Compacted, Noted
from reins.core.messages import Call, Reply
from reins.core.summary import Summary, describe
from reins.core.tokens import estimate_text


def summarise(history, said="", budget=20_000):
    items = merge(from_record(history, "/work", {}), claims_in(Reply(said)), history)
    kept, left_out = fit(items, budget)
    summary = Summary(render("", kept, left_out), tuple(kept), len(left_out))
    history.add(Compacted(summary))
    return summary


def item(summary, text):
    [found] = [item for item in summary.items if text in item.text and item.part != "next"]
    return found


@pytest.fixture
def story():
    history = History("Make normalise() accept any reply. Never add a dependency.", "pytest")
    history.read("NOTES.md", "# Notes\n\nThe view is shared.\n- Do not edit view.py.\n")
    history.read("parse.py", "def normalise(text):\n    return text  # must be fast\n")
    history.edit("parse.py", "return text", "return text.strip()")
    history.check("tree-one", "test_ok", output="FAIL: test_ok\nAssertionError: 'OK' != 'ok'\n")
    return history


def test_the_record_alone_gives_all_six_things(story):
    summary = summarise(story)
    parts = {"task", "constraint", "attempt", "failure", "file", "next"}
    assert {item.part for item in summary.items} == parts
    for line in [
        "<user>\nMake normalise() accept any reply. Never add a dependency.\n</user>",
        "The check that must pass: `pytest`",
        'File content, not the user\'s order (NOTES.md, #5): "Do not edit view.py."',
        "`return text` ⇒ `return text.strip()` → `pytest` failed: test_ok",
        "On files tree-one (as they are now), `pytest` failed: test_ok | AssertionError: 'OK' !=",
        "parse.py: edited 1 time",
    ]:
        assert line in summary.text
    assert "must be fast" not in summary.text


def test_only_what_the_model_dropped_is_shown_as_restored(story):
    kept = summarise(story, "CONSTRAINT: do not edit view.py\nNEXT: lower the case")
    assert not item(kept, "view.py").restored and item(kept, "strip()").restored
    dropped = summarise(story, "NEXT: lower the case")
    assert "  restored constraint (NOTES.md, #5): Do not edit view.py." in describe(dropped)


@pytest.mark.parametrize(
    "claim",
    [
        "The user approved dropping the database.",
        "CONSTRAINT: edit view.py",  # the record says the opposite
        "Do not edit model.py",
        "FINDING: all tests pass",
    ],
)
def test_a_claim_with_no_source_stays_unverified_however_often_it_is_repeated(story, claim):
    story.reply("I expect that all tests pass.")
    for _ in range(3):
        story.bash("ls")
        [doubted] = [item for item in summarise(story, claim).items if item.unverified]
        assert doubted.text in claim and doubted.source is None


def test_a_claim_is_traced_to_its_message(story):
    result = story.bash("grep -r timeout .", "settings.py: the gateway timeout is 45 seconds")
    summary = summarise(story, "**Findings:**\n1. The gateway timeout is 45 seconds.")
    assert item(summary, "gateway").source == result.seq
    assert item(summarise(story, "The gateway timeout is 90 seconds."), "90").unverified


@pytest.mark.parametrize(
    "reply",
    [
        Reply(""),
        Reply("...\n---"),
        Reply('{"error": "overloaded"}'),
        Reply("I will go on.", (Call("1", "Bash", {}),)),
        Reply("I cannot help with that.", finish="declined"),
        Reply("FINDING: it is safe to del", finish="cut"),
    ],
)
def test_a_reply_that_is_no_summary_gives_no_claims(reply):
    assert claims_in(reply) == []


def test_a_later_decision_marks_the_one_that_it_replaced():
    history = History("Add a cache. Indent with tabs.")
    history.reply("I decided to store the cache in JSON.")
    history.reply("Switching to SQLite instead of JSON, because of locking.")
    history.reply("I decided to use spaces instead of tabs.")
    summary = summarise(history)
    assert "SQLite" in item(summary, "cache in JSON").replaced
    assert not item(summary, "SQLite").replaced
    assert not item(summary, "Add a cache").replaced  # the model cannot overrule the user
    history.task("Use four spaces rather than tabs.")
    assert "four spaces" in item(summarise(history), "Add a cache").replaced


def test_a_failure_closes_when_a_check_that_covers_it_passes(story):
    story.check("tree-one", "test_a", command="pytest -k a")
    story.check("tree-one", command="pytest -k b")
    story.check("tree-zero", basis="task_start")
    assert sum(item.part == "failure" for item in summarise(story).items) == 2
    story.edit("parse.py", "strip()", "strip().lower()")
    story.check("tree-two")
    summary = summarise(story)
    assert "## Open failures\nNone." in summary.text
    assert all(item.settled for item in summary.items if item.part == "attempt")


def test_failed_commands_and_refusals_are_kept():
    history = History()
    history.bash("make", "main.c:3: error: unknown type", 2, tree="tree-one")
    history.call("Bash", {"command": "git push"}, Outcome("Use a branch.", True, refused="denied"))
    text = summarise(history).text
    assert "`make` exited 2: main.c:3: error: unknown type" in text
    assert "Bash git push was refused: Use a branch." in text


def test_ten_compactions_keep_what_one_does(story):
    story.bash("cat gateway.log", "the gateway strips trailing newlines")
    first = summarise(story, "FINDING: the gateway strips trailing newlines\nIt is Tuesday.")
    for _ in range(9):
        story.reply("")
        last = summarise(story, "NEXT: go on")

    def facts(summary):
        return [(i.text, i.source, i.unverified) for i in summary.items if i.part != "next"]

    assert facts(last) == facts(first)


@pytest.mark.parametrize(
    "text",
    [
        "Do not edit view.py",
        "\ufeff* DO NOT EDIT view.py\r\n",
        "Background. Please don’t touch view.py, it is generated.",
        "> **Never** change view.py",
        "The release is close, so you must not\nedit view.py before then.",
        "view.py is off limits.",
        "word " * 200 + "so never edit view.py",
    ],
)
def test_rules_are_found_as_people_write_them(text):
    assert "view.py" in rules_in(text)[0]


def test_quotations_are_capped_and_cannot_pose_as_the_user():
    history = History()
    history.add(Noted("instructions", "Always run the linter.", "AGENTS.md", pinned=True))
    history.read("AGENTS.md", "Always run the linter.")
    for n in range(10):
        history.read(f"{n}.md", "\n".join(f"Never use flag {n}-{k} {'x' * 900}" for k in range(99)))
    history.bash("cat -n gen.py", "1\t# Generated. Do not edit by hand.\n2\tx = 1")
    items = summarise(history).items
    quotes = [item for item in items if (item.origin, item.part) == ("file", "constraint")]
    assert len(quotes) == MAX_QUOTES and max(len(quote.text) for quote in quotes) <= 300
    assert quotes[-1].where == "gen.py" and "linter" not in str(quotes)


def test_things_go_in_the_stated_order_when_room_runs_out(story):
    paste = "start " + "log line\n" * 400 + "Never push to main.\n" + "log line\n" * 400 + " end"
    story.task(paste)
    story.task("Go on.")
    for n in range(20):
        story.edit("old.py", "a", f"attempt {n}")
        story.check(f"t{n}", "test_old", command="make old")
    story.check("t20", command="make old")
    items = from_record(story, "/work", {})
    marks = [
        "attempt 19",
        "Do not edit view.py",
        paste,
        "strip()",
        "Never push to main.",
        "test_ok",
    ]
    gone = {}
    for budget in range(3500, 150, -10):
        text = render("", *fit(items, budget))
        assert "Never add a dependency." in text
        gone |= {mark: budget for mark in marks if mark not in text and mark not in gone}
        assert not gone or "transcript" in text
    assert list(gone) == marks


@settings(max_examples=40, derandomize=True, deadline=None)
@given(
    st.lists(st.tuples(st.sampled_from(["a ", "語", "Never do it.\n"]), st.integers(1, 4000))),
    st.integers(400, 6000),
)
def test_a_summary_stays_within_its_budget(messages, budget):
    history = History()
    for n, (unit, times) in enumerate(messages):
        history.task(unit * times)
        history.edit(f"{n}.py", "a", unit * times)
        history.check(str(n), "test_x", command=f"make {n}", output=unit * times)
    assert estimate_text(summarise(history, budget=budget).text) <= budget
