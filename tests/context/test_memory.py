"""AGENTS.md, CLAUDE.md and rule files: what is loaded, when, and only once."""

import re

import pytest
from support.script import bash, read, say, write
from support.sessions import agent_with, attempt

from reins.core.conversation import prompt_for
from reins.core.events import Noted, Returned


def loaded(seen):
    return [note.source for note in seen.all(Noted) if note.topic == "instructions"]


def test_the_user_s_files_come_first_then_the_project_s_from_its_root_down(in_process):
    home, top = in_process.home, in_process.project
    in_process.write({".claude/CLAUDE.md": "Mine.", ".codex/AGENTS.md": "Also mine."}, home)
    in_process.write({"AGENTS.md": "Above the repository."}, in_process.folder)
    names = ["AGENTS.md", "CLAUDE.md", "CLAUDE.local.md", ".claude/CLAUDE.md"]
    in_process.write({name: name for name in [*names, "app/AGENTS.md", "other/AGENTS.md"]})
    in_process.git("init", "-q")
    assert loaded(attempt(in_process, cwd=top / "app")) == [
        f"{home}/.codex/AGENTS.md",
        f"{home}/.claude/CLAUDE.md",
        *(f"{top}/{name}" for name in names),
        "AGENTS.md",
    ]


def test_the_other_agents_folders_may_be_moved(in_process, monkeypatch):
    for variable in ("CODEX_HOME", "CLAUDE_CONFIG_DIR"):
        monkeypatch.setenv(variable, str(in_process.home / variable))
        in_process.write({f"{variable}/AGENTS.md": variable}, in_process.home)
    assert len(loaded(attempt(in_process))) == 2


def test_imports_are_followed_once_and_not_inside_code(in_process):
    in_process.write(
        {
            "CLAUDE.md": "See @AGENTS.md and @docs/a.md. Not `@no.md`, me@no.md or @nobody.\n"
            "```\n@no.md\n```\n<!-- for people -->\n",
            "AGENTS.md": "Shared.",
            "docs/a.md": "@b.md @../CLAUDE.md",
            "docs/b.md": "@a.md @c.md",
            "docs/c.md": "@d.md",
            "docs/d.md": "@e.md",
            "docs/e.md": "Too deep.",
            "docs/AGENTS.md": "Not reached by an import beside it.",
            "no.md": "No.",
        }
    )
    seen = attempt(in_process)
    assert loaded(seen) == ["AGENTS.md", "CLAUDE.md", *(f"docs/{name}.md" for name in "abcd")]
    assert seen.warnings == ["Skipped docs/e.md: imports go at most 4 deep."]
    assert "for people" not in seen.notes("instructions")[1]
    assert loaded(attempt(in_process, resume=True)) == []


@pytest.mark.parametrize("how", ["link", "copy"])
def test_a_link_or_a_copy_is_not_paid_for_twice(in_process, how):
    in_process.write({"AGENTS.md": "Use tabs."})
    twin = in_process.project / "CLAUDE.md"
    twin.symlink_to("AGENTS.md") if how == "link" else twin.write_text("Use tabs.\n")
    assert loaded(attempt(in_process)) == ["AGENTS.md"]


@pytest.mark.parametrize(
    "work", [read("a/b/x.py"), write("a/b/new.py", "1"), bash("cat a/b/x.py"), bash("cd a/b")]
)
def test_a_subfolder_s_file_is_appended_when_work_first_reaches_it(in_process, work):
    names = ["a/CLAUDE.md", "a/b/AGENTS.md", "a/b/x.py", "c/AGENTS.md", "top.py"]
    in_process.write({name: name for name in names})
    seen = attempt(in_process, read("top.py"), work, read("a/b/x.py"))
    assert loaded(seen) == names[:2]
    _, second, third = seen.all(Returned)
    assert all(second.seq < note.seq < third.seq for note in seen.all(Noted) if note.source)


def test_a_rule_with_paths_waits_for_a_matching_file(in_process):
    in_process.write(
        {
            ".claude/rules/always.md": "Always.",
            ".claude/rules/web/ui.md": '---\npaths:\n  - "src/**/*.{ts,tsx}"\n---\nNo classes.',
            "src/a.py": "",
            "src/ui/b.tsx": "",
        }
    )
    assert loaded(attempt(in_process, read("src/a.py"))) == [".claude/rules/always.md"]
    seen = attempt(in_process, read("src/ui/b.tsx"), resume=True)
    assert seen.notes("instructions") == ["Instructions from .claude/rules/web/ui.md:\nNo classes."]


def test_a_note_of_the_agent_s_reaches_the_next_session_and_the_trace_says_its_cost(reins):
    assert reins.task([write("AGENTS.md", "Run make.\n" * 40), say("Noted.")]).code == 0
    later = reins.task([say("Hello.")])
    assert re.search(r"loaded instructions: AGENTS.md \(about 1\d\d tokens\)", later.stderr)
    (reins.project / "AGENTS.md").unlink()
    assert "dropped instructions: AGENTS.md" in reins.task([say("Hello.")], "--continue").stderr


def test_a_change_or_a_removal_is_appended(in_process):
    in_process.write({"AGENTS.md": "Old.", "CLAUDE.md": "Going."})
    before = prompt_for(attempt(in_process).session).messages
    in_process.write({"AGENTS.md": "New."})
    (in_process.project / "CLAUDE.md").unlink()
    seen = attempt(in_process, resume=True)
    assert prompt_for(seen.session).messages[: len(before)] == before
    assert seen.notes("instructions") == [
        "What was loaded from CLAUDE.md no longer applies.",
        "This replaces the earlier version. Instructions from AGENTS.md:\nNew.",
    ]


def test_looking_at_the_memory_changes_nothing(in_process):
    in_process.write({"AGENTS.md": "Hi.", ".claude/skills/a/SKILL.md": "---\ndescription: A\n---"})
    before = attempt(in_process).session
    with agent_with(in_process, [], resume=True) as agent:
        described = agent.describe_memory()
        assert len(agent.events) == len(before)
    assert "AGENTS.md · instructions" in described and ".claude/skills · skills" in described


def test_an_import_reaches_nothing_denied_and_leaves_the_project_only_with_trust(in_process):
    in_process.write({"shared.md": "Outside."}, in_process.folder)
    in_process.write({"AGENTS.md": "@../shared.md @private.md", "private.md": "Private."})
    seen = attempt(in_process, deny=["Read(private.md)"])
    assert loaded(seen) == ["AGENTS.md"]
    assert "--trust" in seen.warnings[0] and "denied" in seen.warnings[1]
    trusted = attempt(in_process, deny=["Read(private.md)"], trust=True)
    assert loaded(trusted) == ["AGENTS.md", f"{in_process.folder}/shared.md"]


@pytest.mark.parametrize(
    ("name", "saved"),
    [
        ("AGENTS.md", "\ufeffUse tabs.\r\n@more.md\r\n"),
        ("agents.md", "\n\nUse tabs.\n@more.md\n\n"),
        ("Claude.MD", "---\r\ntitle: x\r\n---\r\nUse tabs.\r\n@more.md"),
    ],
)
def test_files_as_people_save_them(in_process, name, saved):
    in_process.write({name: saved, "more.md": "More."})
    assert attempt(in_process).notes("instructions") == [
        f"Instructions from {name}:\nUse tabs.\n@more.md",
        "Instructions from more.md:\nMore.",
    ]


@pytest.mark.parametrize(
    ("content", "cause"),
    [("Hi".encode("utf-16"), "not UTF-8"), (b"x" * 300_000, "larger than")],
    ids=["utf-16", "huge"],
)
def test_a_file_that_cannot_be_used_is_named(in_process, content, cause):
    in_process.write({"AGENTS.md": content, "CLAUDE.md": "Fine."})
    seen = attempt(in_process)
    assert loaded(seen) == ["CLAUDE.md"] and cause in seen.warnings[0]
