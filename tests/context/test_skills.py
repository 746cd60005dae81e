"""Skills and custom commands."""

import pytest
from support.script import BILL, FIX_BILL, bash, read
from support.sessions import agent_with, attempt

from reins.context.front_matter import parse
from reins.core.events import Said

SKILL = "---\nname: deploy\ndescription: Ship it. Use when: asked to.\n---\nRun the script.\n"
PATH = ".claude/skills/deploy/SKILL.md"


def typed(reins, prompt, **options):
    seen = attempt(reins, prompt=prompt, **options)
    return seen.all(Said)[0].message.text, seen.warnings


@pytest.mark.parametrize("folder", [".claude", ".agents"])
@pytest.mark.parametrize("personal", [False, True])
def test_only_the_description_comes_first_and_the_rest_can_be_reached(in_process, folder, personal):
    base = (in_process.home if personal else in_process.project) / folder / "skills/deploy"
    in_process.write({"SKILL.md": SKILL, "go.sh": "echo shipped"}, base)
    seen = attempt(in_process, read(base / "SKILL.md"), bash(f"sh {base}/go.sh"))
    [listing] = seen.notes("skills")
    assert listing.endswith(f"{folder}/skills/deploy/SKILL.md): Ship it. Use when: asked to.")
    assert "Run the script." in seen.results[0] and seen.results[1].strip() == "shipped"


def test_the_project_s_skill_wins_and_its_name_gives_its_body(in_process):
    in_process.write({PATH: SKILL.replace("Run the script", "Mine")}, in_process.home)
    in_process.write({PATH: SKILL, ".claude/commands/deploy.md": "A command."})
    text, _ = typed(in_process, "/deploy to staging")
    folder = in_process.project / ".claude/skills/deploy"
    assert text == f"Skill deploy, kept in {folder}:\n\nRun the script.\n\nARGUMENTS: to staging"


def test_a_broken_file_gets_one_warning_and_stops_nothing(in_process):
    broken = {"open": "---\nname: open\n", "binary": b"\0\1"}
    in_process.write({f".claude/skills/{name}/SKILL.md": text for name, text in broken.items()})
    in_process.write({PATH: SKILL})
    text, warnings = typed(in_process, "/deploy")
    assert "Run the script." in text
    assert warnings == [
        "Skipped .claude/skills/binary/SKILL.md: it is not UTF-8 text.",
        "Skipped .claude/skills/open/SKILL.md: its front matter has no closing --- line.",
    ]
    assert typed(in_process, "/deploy", resume=True)[1] == []


def test_who_may_invoke_a_skill_and_a_guard_that_has_no_effect(in_process):
    fields = {
        "a": "disable-model-invocation: true",
        "b": "user-invocable: False\nhooks:\n  Stop: []",
    }
    for name, field in fields.items():
        in_process.write(
            {f".claude/skills/{name}/SKILL.md": f"---\ndescription: D\n{field}\n---\nX"}
        )
    seen = attempt(in_process, prompt="/b")
    assert "- a " not in seen.notes("skills")[0] and "- b " in seen.notes("skills")[0]
    assert seen.all(Said)[0].message.text == "/b"
    assert "does not use `hooks`" in seen.warnings[0]
    assert typed(in_process, "/a")[0].endswith("\nX")


@pytest.mark.parametrize(
    ("name", "saved"),
    [
        ("SKILL.md", "\ufeff" + SKILL.replace("\n", "\r\n")),
        ("skill.md", "\n" + SKILL.replace("\n", "  \n\n")),
        ("Skill.MD", SKILL.replace("name", "Name").replace("description", "Description")),
        ("SKILL.md", SKILL.replace("name: deploy", "name: Deploy To Production")),
    ],
)
def test_skills_as_people_save_them(in_process, name, saved):
    in_process.write({f".claude/skills/deploy/{name}": saved})
    seen = attempt(in_process, prompt="/Deploy")
    assert seen.notes("skills")[0].endswith("): Ship it. Use when: asked to.")
    assert seen.all(Said)[0].message.text.endswith(":\n\nRun the script.")


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        (">-\n  Two\n  lines", "Two lines"),
        ("Two\n  lines", "Two lines"),
        ('"Say \\"hi\\": now"', 'Say "hi": now'),
        ('"Quoted" at the start', '"Quoted" at the start'),
        ("[file] [line]", "[file] [line]"),
        ("For C# code # a comment", "For C# code"),
    ],
)
def test_front_matter_values(written, meant):
    assert parse(f"---\nkey: {written}\nnext: 1\n---\n").text("key") == meant


@pytest.mark.parametrize(
    ("body", "arguments", "meant"),
    [
        ("Fix $ARGUMENTS.", "it's #12", "Fix it's #12."),
        ("Fix $ARGUMENTS.", "", "Fix ."),
        ("$2 then $1", 'a "b c"', "b c then a"),
        ("$1 then $0", "a b", "b then a"),
        ("$ARGUMENTS[1] costs $5.00 or \\$1", "a b", "b costs $5.00 or $1"),
        ("$1 $2", "'$2' b", "$2 b"),
        ("No slot.", "extra", "No slot.\n\nARGUMENTS: extra"),
    ],
)
def test_a_command_s_arguments(in_process, body, arguments, meant):
    in_process.write({".claude/commands/git/fix.md": f"---\nargument-hint: [a] [b]\n---\n{body}"})
    assert typed(in_process, f"/git:fix {arguments}") == (meant, [])


def test_a_command_s_shell_part_needs_trust_and_passes_the_policy(in_process):
    body = "Got !`echo $ARGUMENTS` and !`touch made` with @notes.txt"
    in_process.write({".claude/commands/look.md": body, "notes.txt": "A note.\n"})
    text, warnings = typed(in_process, "/look a")
    assert "was not run" in text and "--trust" in warnings[0] and "A note." in text
    text, warnings = typed(in_process, "/look a; touch made", trust=True, deny=["Bash(touch *)"])
    assert text.startswith("Got a; touch made") and "denied" in warnings[0]
    assert not (in_process.project / "made").exists()


def test_the_menu_has_the_hint_and_the_description(in_process):
    in_process.write({".claude/commands/fix.md": "---\nargument-hint: [a] [b]\n---\n# Fix it\n"})
    with agent_with(in_process, []) as agent:
        assert agent.commands()["fix"] == "[a] [b] Fix it"


def test_an_unknown_name_is_plain_text(in_process):
    text, warnings = typed(in_process, "/fix-the-tests now")
    assert text == "/fix-the-tests now" and "Did you mean /fix-the-test?" in warnings[0]
    assert typed(in_process, "/usr/bin is odd") == ("/usr/bin is odd", [])


def test_the_shipped_skill_is_free_until_it_is_typed(in_process):
    in_process.write(BILL)
    seen = attempt(in_process, *FIX_BILL, prompt="/fix-the-test test_tip")
    assert seen.notes("skills") == []
    assert "Make the failing test pass" in seen.all(Said)[0].message.text
