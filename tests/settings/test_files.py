"""Settings files: the stored format, the ways people save them, and their mistakes."""

import json
import tomllib
from pathlib import Path

import pytest

from reins import Agent
from reins.core.errors import UsageError
from reins.settings import load_settings, stored
from reins.settings.schema import KEYS
from reins.workspace.places import project_state

FIRST = (Path(__file__).parent / "fixtures/settings-1.toml").read_text()
OURS, CLAUDES = ".reins/settings.toml", ".claude/settings.json"
CLAUDE = {
    "$schema": "https://example.com/settings.json",
    "model": "opus",
    "statusLine": {"type": "command", "command": "date"},
    "permissions": {
        "allow": ["Bash(npm run test:*)", "WebSearch", "Skill(review)", "mcp__db__*"],
        "deny": ["Read(./.env)", "Write(./dist/**)", "NotebookEdit"],
        "defaultMode": "default",
    },
}


def load(reins, files, trust=True):
    reins.write(files)
    return load_settings(reins.project, trust)


def test_the_first_format_still_opens(in_process):
    settings = load(in_process, {OURS: FIRST, "library/a": "", "servers.json": "{}"})
    written, root = tomllib.loads(FIRST), in_process.project
    assert [(rule.effect, rule.text) for rule in settings.rules] == [
        (effect, text) for effect in ("deny", "ask", "allow") for text in written.pop(effect)
    ]
    assert settings.hooks == ((str(root / OURS), written.pop("hooks")),)
    assert (settings.models, settings.pass_env) == (written.pop("models"), ("NPM_TOKEN",))
    paths = {"add_dir": [str(root / "library")], "mcp_config": [str(root / "servers.json")]}
    for key in ("version", "pass_env", "no_hooks"):
        del written[key]
    assert (settings.options, settings.warnings) == (written | paths, ())
    with Agent(trust=True) as agent:
        assert (agent.model_name, agent.mode) == ("chat/mine", "acceptEdits")


def test_the_first_format_of_approvals_still_opens_and_a_damaged_one_grants_nothing(in_process):
    root = in_process.project
    for text, rules in [
        ('{"format": 1, "folder": "/a", "allow": ["Bash(make *)"]}', ["Bash(make *)"]),
        ('{"format": 2, "allow": ["Bash"]}', []),
        ('{"format": 1, "allow": ["Ba', []),
    ]:
        in_process.write({"approvals.json": text}, under=project_state(root))
        assert stored.approvals(root) == rules


def test_every_key_is_in_the_manual():
    manual = (Path(__file__).parents[2] / "docs/settings.md").read_text()
    assert [key for key in KEYS if f"`{key}`" not in manual] == []


def test_claude_codes_file_gives_its_permissions(in_process):
    settings = load(in_process, {CLAUDES: json.dumps(CLAUDE)})
    assert settings.options == {"permission_mode": "manual"}
    assert "the rules for WebSearch match nothing" in settings.warnings[0]
    with Agent(trust=True) as agent:
        assert f"Write(./dist/**)  (from {CLAUDES})" in agent.describe_permissions()


@pytest.mark.parametrize("name", [OURS, CLAUDES])
@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: "\ufeff" + text,
        lambda text: "\n\n" + text.replace("\n", "  \n\n"),
        str.rstrip,
    ],
    ids=["CRLF", "BOM", "blank lines", "no last newline"],
)
def test_a_file_means_the_same_however_it_is_saved(in_process, name, saved):
    text = FIRST if name == OURS else json.dumps(CLAUDE, indent=2) + "\n"
    assert load(in_process, {name: text}) == load(in_process, {name: saved(text)})


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        (OURS, "max_turn = 3", "Did you mean `max_turns`"),
        (OURS, 'Deny = ["Bash"]', "Did you mean `deny`"),
        (OURS, 'deny = "Bash"', r'`deny` is wrong.*\["Read'),
        (OURS, 'permission_mode = "Plan"', "acceptEdits, plan"),
        (OURS, "max_turns = 0", ">= 1"),
        (OURS, "version = 2", "newer release"),
        (OURS, 'api_key = "x"', "Keys come from the environment"),
        (OURS, "[permissions]\ndeny = []", "outside any table"),
        (OURS, '[models."a/b"]\ndeny = ["Bash"]', "move `deny` above"),
        (OURS, '[models."a/b"]\ncheck = "make"', "move `check` above"),
        (OURS, '[[hooks.Stop]]\nhooks = []\ndeny = ["Bash"]', "move `deny` above"),
        (OURS, "model = mine", "not valid TOML.*line 1"),
        (OURS, "model = 'a/b'".encode("utf-16"), "Save it as UTF-8"),
        (OURS, "#" * 1_000_001, "at most 1,000,000 bytes"),
        (CLAUDES, '{"permissions": {"deny": ["Bash"],}}', "not valid JSON.*line 1"),
        (CLAUDES, '{"Permissions": {"deny": ["Bash"]}}', "Write `permissions`"),
        (CLAUDES, '{"permissions": {"DENY": ["Bash"]}}', "Write `deny`"),
        (CLAUDES, '{"permissions": {"deny": ["Bash"], "deny": []}}', "given twice"),
        (CLAUDES, '{"permissions": {"deny": ["git push"]}}', r"Bash\(git push \*\)"),
        (CLAUDES, '{"permissions": {"deny": [3]}}', "permissions.deny"),
        (CLAUDES, "[]", "JSON object"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_mistake_names_its_file_and_its_fix(in_process, name, text, message):
    with pytest.raises(UsageError, match=f"{name}.*{message}"):
        load(in_process, {name: text})


@pytest.mark.parametrize(
    ("written", "warning"),
    [
        ({"permissions": {"allow": ["Bash(never closed"]}}, "It is ignored"),
        ({"permissions": {"allow": ["Bash:*", "Edit:*", "Read:*"]}}, "as are `Edit:*`, `Read:*`"),
        ({"permissions": {"deny": ["printenv"]}}, "write Bash(printenv *)"),
        ({"permissions": {"additionalDirectories": ["../gone"]}}, "does not exist"),
        ({"deny": ["Bash"]}, "inside `permissions`"),
    ],
)
def test_what_claude_code_would_pass_over_is_a_warning(in_process, written, warning):
    [given] = load(in_process, {CLAUDES: json.dumps(written)}).warnings
    assert warning in given


def test_flags_beat_the_project_which_beats_the_user_and_lists_add_up(in_process):
    user = "max_turns = 1\nmodel = 'chat/user'\neffort = 'low'\nforward = [1]\ndeny = ['WebFetch']"
    in_process.write({".config/reins/settings.toml": user}, under=in_process.home)
    project = "model = 'chat/project'\nmax_turns = 2\nforward = [2]\ndeny = ['Agent']"
    settings = load(in_process, {OURS: project, CLAUDES: ""})
    merged = {"max_turns": 2, "model": "chat/project", "effort": "low", "forward": [1, 2]}
    assert settings.options == merged
    assert [rule.text for rule in settings.rules] == ["WebFetch", "Agent"]
    with Agent(trust=True, model="chat/flag") as agent:
        assert agent.model_name == "chat/flag"
