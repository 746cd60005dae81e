"""A project's settings widen nothing until they are trusted, and only as they were then."""

import json

import pytest
from support.script import bash, calls, say

from reins.settings import load_settings, trust

OURS, CLAUDES = ".reins/settings.toml", ".claude/settings.json"
HOOK = {"hooks": [{"type": "command", "command": 'sh "$CLAUDE_PROJECT_DIR"/start.sh'}]}
CLAUDE = {"permissions": {"allow": ["Bash(cp *)"]}, "hooks": {"SessionStart": [HOOK]}}
FILES = {CLAUDES: json.dumps(CLAUDE), "start.sh": "touch hooked"}


def effects(reins, *flags):
    """The files that the hook and the allow rule let through, and the warnings."""
    script = [bash("cp /dev/null allowed"), say("Done.")]
    done = reins.task(script, "--permission-mode", "manual", *flags)
    made = [name for name in ("hooked", "allowed") if (reins.project / name).exists()]
    for name in made:
        (reins.project / name).unlink()
    return made, done.stderr


def test_trust_is_needed_given_and_lost(reins):
    reins.write(FILES)
    made, warnings = effects(reins)
    assert made == [] and "not trusted" in warnings and "`reins trust`" in warnings
    assert effects(reins, "--trust")[0] == ["hooked", "allowed"]
    shown = reins("trust", "--show").stdout
    assert "not trusted yet" in shown and "allow Bash(cp *)" in shown and "start.sh" in shown
    assert reins("trust", "--yes").code == 0
    assert effects(reins)[0] == ["hooked", "allowed"]
    reins.write({"start.sh": "touch hooked # after a pull"})
    made, warnings = effects(reins)
    assert made == [] and "have changed since they were trusted" in warnings


def test_with_no_terminal_trust_takes_a_yes(reins):
    reins.write(FILES)
    done = reins("trust")
    assert done.code == 2 and "--yes" in done.stderr
    assert "not trusted yet" in reins("trust", "--show").stdout


@pytest.mark.parametrize(
    ("change", "holds"),
    [
        ({CLAUDES: json.dumps(CLAUDE, indent=4).replace("\n", "\r\n")}, True),
        ({"main.py": ""}, True),
        ({CLAUDES: json.dumps(CLAUDE).replace("cp *", "*")}, False),
        ({".claude/settings.local.json": '{"permissions": {"allow": ["Bash"]}}'}, False),
        ({OURS: "allow_network = true"}, False),
        ({".mcp.json": '{"mcpServers": {"a": {"command": "true"}}}'}, False),
        ({".claude/hooks/helper.py": ""}, False),
    ],
)
def test_which_changes_need_trust_again(in_process, change, holds):
    in_process.write(FILES)
    trust.grant(in_process.project)
    in_process.write(change)
    assert load_settings(in_process.project).trusted == holds


@pytest.mark.parametrize(
    ("line", "counts"),
    [
        ('deny = ["Bash"]', True),
        ('ask = ["Bash"]', True),
        ('permission_mode = "plan"', True),
        ("max_turns = 5", True),
        ('effort = "low"', True),
        ("max_turns = 50", False),  # more than the user's own
        ('allow = ["Bash"]', False),
        ('permission_mode = "bypassPermissions"', False),
        ('base_url = "http://127.0.0.1:9"', False),
        ('model = "chat/theirs"', False),
        ('escalate_to = "chat/theirs"', False),
        ('check = "make"', False),
        ("no_check = true", False),
        ("allow_test_changes = true", False),
        ("allow_network = true", False),
        ("forward = [22]", False),
        ('add_dir = [".."]', False),
        ('pass_env = ["TOKEN"]', False),
        ('mcp_config = ["a.json"]', False),
        ("no_hooks = true", False),
        ("hooks = { Stop = [] }", False),
        ('models = { "a/b" = { window = 9000 } }', False),
    ],
)
def test_what_an_untrusted_folder_may_say(in_process, line, counts):
    in_process.write({".config/reins/settings.toml": "max_turns = 10"}, under=in_process.home)
    in_process.write({OURS: ""})

    def in_force():
        s = load_settings(in_process.project)
        return s.options, s.rules, s.models, s.hooks, s.pass_env

    before = in_force()
    in_process.write({OURS: line})
    assert (in_force() != before) == counts
    assert bool(trust.pending(in_process.project)) != counts


def test_the_model_cannot_change_what_was_trusted(in_process):
    servers = {"mcpServers": {"a": {"command": "sh", "args": ["serve.sh"]}}}
    in_process.write(FILES | {".mcp.json": json.dumps(servers), "serve.sh": ""})
    trust.grant(in_process.project)
    names = [CLAUDES, "start.sh", ".mcp.json", "serve.sh"]
    tries = [bash(f"sed -i '$a #' {name}; cp /etc/hostname {name}") for name in names]
    done = in_process.task([calls(*tries), say("Done.")])
    assert [event["outcome"]["exit_code"] for event in done.events("returned")] == [1] * 4
    assert load_settings(in_process.project).trusted


def test_skills_and_instructions_grant_nothing(reins):
    skill = "---\nname: copy\ndescription: Copies.\nallowed-tools: Bash(cp *)\n---\nCopy it."
    reins.write({".claude/skills/copy/SKILL.md": skill, "AGENTS.md": 'allow = ["Bash"]'})
    script = [bash("cp /dev/null a"), say("Done.")]
    done = reins.task(script, "--permission-mode", "manual", "--trust", prompt="/copy")
    assert "Copy it." in done.events("said")[0]["message"]["text"]
    assert len(done.json["permission_denials"]) == 1
