"""The model's questions, and answers by number. The models are simulated."""

import asyncio
import json

import pytest
from acp import schema
from support.editor import editor
from support.provider import MockProvider
from support.script import bash, call, calls, say
from support.terminal import ENTER, ESC, Terminal

from reins import Agent
from reins.frontends.terminal.plans import is_plan

OPTIONS = [{"label": "Red", "description": "Warm \x1b[2J"}, {"label": "Green"}, {"label": "Blue"}]
ONE = {"question": "Which colour?", "header": "Colour", "options": OPTIONS, "multiSelect": False}
MANY = {"question": "Which others?", "options": OPTIONS, "multiSelect": True}


def ask(*questions):
    return calls(call("AskUserQuestion", questions=list(questions)))


def results(terminal):
    return [event["outcome"]["text"] for event in terminal.events("returned")]


def test_a_number_several_or_other_words_answer_and_nothing_reaches_the_next_message(reins):
    wait = bash("until [ -e go ]; do sleep 0.05; done")
    replies = [ask(ONE, MANY, ONE), wait, bash("mkdir a"), bash("mkdir b"), ask(ONE)]
    flags = ("--permission-mode=manual", "--allow=Bash(sleep *)")
    with (
        MockProvider("anthropic", replies) as mock,
        Terminal(reins, "Paint.", *mock.flags, *flags, env=mock.env) as terminal,
    ):
        terminal.see(r"Colour Which colour? › 1 Red Warm \x1b[2J 2 Green")
        terminal.press("2")
        terminal.see("Which others?")
        terminal.press("31pink" + ENTER)
        terminal.see("Which colour?")
        terminal.press("2 shades" + ENTER)
        terminal.see("→ 2 shades")
        terminal.type("a draft")
        reins.write({"go": ""})
        terminal.see("Allow this?")
        terminal.press("1")
        terminal.until(lambda: "Allow this?" not in terminal.text)
        terminal.press(ENTER)  # late, and still part of the answer
        terminal.see("│ mkdir b")
        terminal.see("Allow this?")
        terminal.press("yes" + ENTER)
        terminal.see("1 Red")
        terminal.press(ESC)
        terminal.see("Interrupted.")
        terminal.ready()
        assert (terminal.input, terminal.said) == ("a draft", ["Paint."])
        assert results(terminal)[0].split("\n") == [
            "Which colour? → Green",
            "Which others? → Red, Blue, pink",
            "Which colour? → 2 shades",
        ]
    assert {path.name for path in reins.project.iterdir()} == {"a", "b", "go"}
    assert not mock.rejections


def test_a_dumb_terminal_answers_by_number_too(reins):
    flags = [*reins.script([ask(MANY), bash("mkdir a"), say("Done.")]), "--permission-mode=manual"]
    with Terminal(reins, "Paint.", *flags, env={"TERM": "dumb"}) as terminal:
        terminal.see("your own words:")
        terminal.press("\x1b[I1, 3" + ENTER)
        terminal.see("[y/a/n]")
        terminal.press("1" + ENTER)
        terminal.see("Done.")
        assert results(terminal)[0] == "Which others? → Red, Blue"
    assert (reins.project / "a").exists()


def test_an_editor_with_forms_is_asked_and_one_without_is_not_offered_the_tool(reins):
    forms = []

    async def fill_in(message, mode, **_):
        forms.append((message, mode.requested_schema.properties["choice"]))
        content = {"choice": ["Red", "Blue"], "other": "pink"}
        return schema.AcceptElicitationResponse(action="accept", content=content)

    async def talk(mock):
        async with editor(reins, mock, on_form=fill_in) as client:
            await client.say("Hello.")
            can = schema.ClientCapabilities.model_validate({"elicitation": {"form": {}}})
            await client.agent.initialize(protocol_version=1, client_capabilities=can)
            await client.new()
            await client.say("Paint.")

    with MockProvider("anthropic", [say("Hi."), ask(MANY), say("Done.")]) as mock:
        asyncio.run(talk(mock))
    assert ["AskUserQuestion" in request.text for request in mock.requests] == [False, True, True]
    [(message, field)] = forms
    assert (message, len(field.items.any_of)) == ("Which others?", 3)
    assert "Red, Blue, pink" in mock.requests[-1].text


def test_a_subagent_cannot_ask_nor_can_a_run_with_no_user(reins, monkeypatch):
    async def answer(query):
        raise AssertionError(query)

    delegate = calls(call("Agent", prompt="Paint.", description="paint"))
    inner = [reply | {"purpose": "subagent"} for reply in (ask(ONE), say("I could not."))]
    with MockProvider("anthropic", [delegate, *inner, say("Done."), say("Alone.")]) as mock:
        for name, value in (reins.env | mock.env).items():
            monkeypatch.setenv(name, value)
        for ask_user in (answer, None):
            model = {"model": mock.flags[1], "base_url": mock.base_url}
            with Agent(**model, cwd=reins.project, ask_user=ask_user) as agent:
                assert agent.run("Go.").stop == "answered"
    offered = [
        "AskUserQuestion" in str(json.loads(request.body)["tools"]) for request in mock.requests
    ]
    assert offered == [True, False, False, True, False]
    assert "There is no tool named" in mock.requests[2].text


@pytest.mark.parametrize(
    ("prompt", "answer", "expected"),
    [
        ("What does split.py do?", "It splits a bill:\n1. adds the tip\n2. divides", False),
        ("explain the parser", "It reads tokens.", False),
        ("Can you explain the plan field?", "The plan field holds the tier.", False),
        ("Add a cache.", "Should it survive a restart?", False),
        ("Add a cache.", "1. Add a dict.\n2. Test it.\nShall I go on?", True),
        ("Could you add a cache?", "I would add a dict to load().", True),
        ("How would you fix it?", "Here is my plan:\n- divide by 100", True),
        ("Is it slow?", "Yes.\n\n## Implementation plan\nCache it.", True),
    ],
)
def test_only_a_plan_is_offered_as_one(prompt, answer, expected):
    assert is_plan(prompt, answer) == expected
