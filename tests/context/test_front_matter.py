"""Every field of front matter takes effect or is named."""

import pytest
from support.provider import MockProvider
from support.script import bash, call, calls, read, say
from support.sessions import agent_with, attempt

from reins import Agent
from reins.core.actions import Answer
from reins.core.events import Briefed, Said, Warned, every, latest

SKILL = ".claude/skills/ship/SKILL.md"


def header(*fields, body="Do it."):
    return "\n".join(["---", "description: D", *fields, "---", body])


def test_what_takes_no_effect_is_named_once_at_the_start_and_by_doctor(in_process):
    in_process.write(
        {
            SKILL: header("context: fork", "license: MIT"),
            ".claude/commands/go.md": header("fromNextYear: 1", "allowed-tools: Read, Monitor"),
            ".claude/rules/style.md": "---\nglobs: '*.py'\n---\nBe brief.",
            ".claude/agents/look.md": header(
                "tools: Glob, NotebookEdit, WebSearch, Task, mcp__gone__x, Bash(git diff *)",
                "disallowedTools: Skill, Edit, apply_patch",
                "skills: ship, lost",
                "permissionMode: acceptEdits",
                "initialPrompt: Hello",
                "maxTurns: 3",
            ),
        }
    )
    named = "context fromNextYear Monitor globs Task WebSearch mcp__gone__x lost acceptEdits"
    named = [*named.split(), "initialPrompt", "Bash(git diff *)", "NotebookEdit"]
    at_start = "\n".join(attempt(in_process).warnings)
    for said in (at_start, in_process("doctor").stdout):
        assert [name for name in named if f"`{name}`" not in said] == []
        for used in ("license", "Glob", "maxTurns", "ship", "Read"):
            assert f"`{used}`" not in said
    assert attempt(in_process, resume=True).warnings == []


def test_many_files_take_few_lines(in_process):
    in_process.write({f".claude/agents/a{n}.md": header(f"field{n}: x") for n in range(9)})
    [warning] = attempt(in_process).warnings
    assert "and 6 more" in warning and all(f"`field{n}`" in warning for n in range(9))


def test_arguments_have_names(in_process):
    body = "$issue on $branch$last in $HOME"
    in_process.write({".claude/commands/go.md": header("arguments: issue branch last", body=body)})
    assert (
        attempt(in_process, prompt="/go 7 main").all(Said)[0].message.text == "7 on main in $HOME"
    )


@pytest.mark.parametrize("typed", [True, False])
def test_allowed_tools_are_one_question_and_last_for_the_task(in_process, typed):
    in_process.write({SKILL: header("allowed-tools: Read Bash(touch *) Bash(mkdir:*)")})
    asked = []

    def approve(question):
        asked.append(question.preview)
        return len(asked) == 1

    first = [] if typed else [read(SKILL)]
    replies = [*first, bash("touch a"), bash("mkdir b"), say("Done."), bash("touch c"), say("No.")]
    with agent_with(in_process, replies, approve=approve, permission_mode="manual") as agent:
        agent.run("/ship" if typed else "Ship it.")
        agent.run("Again.")
    assert asked == ["Bash(touch *)\nBash(mkdir:*)", "touch c"]
    assert [(in_process.project / name).exists() for name in "abc"] == [True, True, False]


@pytest.mark.parametrize("approve", [None, lambda question: False])
def test_a_skill_grants_nothing_by_itself(in_process, approve):
    in_process.write({SKILL: header("allowed-tools: Bash(touch *)")})
    options = {"approve": approve, "permission_mode": "manual", "trust": True}
    seen = attempt(in_process, bash("touch a"), prompt="/ship", **options)
    assert not (in_process.project / "a").exists()
    assert ("not granted" in "".join(seen.warnings)) == (approve is None)


def test_always_is_not_asked_again(in_process):
    in_process.write({SKILL: header("allowed-tools: Bash(touch *)")})
    attempt(in_process, prompt="/ship", approve=lambda question: Answer(True, always=True))
    attempt(in_process, prompt="/ship", approve=lambda question: pytest.fail("asked"))


def test_disallowed_tools_are_denied_for_the_task(in_process):
    in_process.write({SKILL: header("disallowed-tools: Write Bash(touch *) Bash()")})
    replies = [bash("touch a"), say("Done."), bash("touch b"), say("Done.")]
    with agent_with(in_process, replies) as agent:
        agent.run("/ship")
        agent.run("Again.")
        assert "`Bash()`" in every(Warned, agent.events)[0].text
    assert [(in_process.project / name).exists() for name in "ab"] == [False, True]


def test_a_question_between_two_calls_leaves_a_valid_history(in_process, monkeypatch):
    in_process.write({SKILL: header("allowed-tools: Bash(touch *)", body="${CLAUDE_SKILL_DIR}")})
    both = calls(call("Skill", skill="ship"), call("Bash", command="touch a"))
    with MockProvider("anthropic", [both, say("Done.")]) as mock:
        for name, value in mock.env.items():
            monkeypatch.setenv(name, value)
        _, model, _, url = mock.flags
        with Agent(model=model, base_url=url, no_check=True, approve=lambda _: False) as agent:
            result = agent.run("Ship it.")
    assert (result.exit_code, mock.rejections) == (0, [])
    assert "Nothing more" not in mock.requests[1].text and "skills/ship." in mock.requests[1].text


@pytest.mark.parametrize(
    ("tools", "expected"),
    [("NotebookEdit, Skill, WebFetch", ["WebFetch"]), ("Task, Read, Skill", ["Read", "Agent"])],
)
def test_an_agent_has_no_more_and_no_less_than_its_file_lists(in_process, tools, expected):
    agent = header(f"tools: {tools}", "skills: ship")
    in_process.write({".claude/agents/a.md": agent, SKILL: header(body="Tag it.")})
    seen = attempt(in_process, agent="a")
    assert seen.tools == expected and latest(Briefed, seen.session).system.endswith("Tag it.")
    assert ["`NotebookEdit`, `Skill`" in text for text in seen.warnings] == [True] * (
        "Read" not in expected
    )


def test_the_first_line_stands_for_a_missing_description(in_process):
    files = {SKILL: "# Ship it\nNow.", ".claude/agents/look.md": "---\nname: look\n---\nLook."}
    in_process.write(files | {f".claude/agents/notes{n}.md": "Notes." for n in range(5)})
    seen = attempt(in_process)
    assert seen.notes("skills")[0].endswith(": Ship it")
    assert seen.notes("agents")[0].endswith("Agent:\n- look: Look.")
    [warning] = seen.warnings
    assert "notes2.md and 2 more" in warning
