"""Claude Code's plugins. The records are laid out as its release 2.1.358 writes them."""

import json

import pytest
from support.mcp_server import server
from support.script import bash, call, calls, say, write
from support.sessions import agent_with, attempt, child

from reins import UsageError
from reins.core.events import Said

ROOT = "${CLAUDE_PLUGIN_ROOT}"
SKILL = f"---\ndescription: Ship it.\n---\nRun {ROOT}/go.sh for ${{user_config.who}}."
OPTIONS = {"who": {"default": "all"}, "token": {"sensitive": True, "required": True}}


def hook(command):
    return {"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": command}]}]}}


def make(reins, folder, files):
    texts = {name: v if isinstance(v, str) else json.dumps(v) for name, v in files.items()}
    reins.write(texts, folder)
    return folder


def install(reins, files, enabled=True, **record):
    folder = make(reins, reins.home / ".claude/plugins/cache/mine/kit/1.0.0", files)
    entry = {"scope": "user", "installPath": str(folder), **record}
    settings = {"pluginConfigs": {"kit@mine": {"options": {"who": "me"}}}}
    if enabled is not None:
        settings["enabledPlugins"] = {"kit@mine": enabled}
    installed = {"version": 2, "plugins": {"kit@mine": [entry]}}
    files = {"plugins/installed_plugins.json": installed, "settings.json": settings}
    make(reins, reins.home / ".claude", files)
    return folder


def commands(reins, **options):
    with agent_with(reins, [], **options) as agent:
        return set(agent.commands()) - {"fix-the-test"}


def test_every_part_of_an_installed_plugin_works(in_process):
    manifest = {"name": "kit", "version": "1", "userConfig": {"who": OPTIONS["who"]}}
    folder = install(
        in_process,
        {
            ".claude-plugin/plugin.json": manifest,
            "skills/ship/SKILL.md": SKILL,
            "commands/git/fix.md": f'Fix !`sh "{ROOT}/go.sh"` by @{ROOT}/guide.md',
            "agents/review/a.md": "---\nname: sec\ndescription: D\nskills: ship\n---\nSee " + ROOT,
            "hooks/hooks.json": hook(f"sh '{ROOT}/start.sh'"),
            ".mcp.json": {"my.db": server(pids="${CLAUDE_PLUGIN_DATA}/pids")},
            "start.sh": 'echo "$CLAUDE_PLUGIN_OPTION_WHO in $CLAUDE_PLUGIN_ROOT"',
            "go.sh": "echo shipped",
            "guide.md": "The guide.",
        },
    )
    seen = attempt(
        in_process,
        calls(call("Skill", skill="kit:ship")),
        calls(call("mcp__plugin_kit_my_db__echo", text="hello")),
        calls(call("Agent", prompt="Look.", subagent_type="sec")),
        child(say("Fine.")),
        prompt="/kit:git:fix",
        allow=["mcp__plugin_kit_my_db"],
    )
    assert seen.warnings == []
    said = seen.all(Said)[0].message.text
    assert said.startswith("Fix shipped") and "The guide." in said
    assert seen.notes("hook") == [f"From a SessionStart hook: me in {folder}"]
    assert "- kit:ship (" in seen.notes("skills")[0] and "kit:review:sec" in seen.notes("agents")[0]
    assert f"{ROOT} is {folder}" in seen.notes("skill")[0]
    assert seen.results[-2] == "hello" and seen.results[-1].startswith("Fine.")
    [log] = (in_process.folder).glob("**/subagents/*/*.jsonl")
    assert f"See {folder}" in log.read_text() and f"{folder}/go.sh for me" in log.read_text()
    assert (in_process.home / ".claude/plugins/data/kit-mine/pids").exists()


@pytest.mark.parametrize("enabled", [False, None])
def test_one_that_is_not_enabled_is_not_loaded(in_process, enabled):
    install(in_process, {"commands/go.md": "Go."}, enabled)
    assert commands(in_process) == set()


@pytest.mark.parametrize("users", [None, True])
def test_what_a_project_turns_on_or_off_waits_for_trust(in_process, users):
    install(in_process, {"commands/go.md": "Go."}, users)
    settings = {"enabledPlugins": {"kit@mine": not users}}
    make(in_process, in_process.project, {".claude/settings.json": settings})
    assert ("kit:go" in commands(in_process)) == bool(users)
    assert "enabledPlugins" in in_process("doctor").stdout
    assert ("kit:go" in commands(in_process, trust=True)) != bool(users)


def test_a_project_cannot_set_a_plugin_s_options(in_process):
    manifest = {"name": "kit", "userConfig": {"who": {}}}
    install(in_process, {".claude-plugin/plugin.json": manifest, "skills/ship/SKILL.md": SKILL})
    settings = {"pluginConfigs": {"kit@mine": {"options": {"who": "them"}}}}
    make(in_process, in_process.project, {".claude/settings.json": settings})
    seen = attempt(in_process, prompt="/ship", trust=True)
    assert seen.all(Said)[0].message.text.endswith("for me.")


def test_declared_places_and_a_folder_in_place_of_the_installed_one(in_process):
    files = dict.fromkeys(("one/SKILL.md", "two/SKILL.md", "skills/usual/SKILL.md"), SKILL)
    files |= {"commands/hidden.md": "No.", "more/go.md": "Go."}
    declared = {"skills": ["./one"], "commands": "./more/go.md", "strict": False}
    install(in_process, files, entryDeclarations=declared)
    assert commands(in_process) == {"kit:one", "kit:usual", "kit:go"}
    assert commands(in_process, bare=True) == set()
    lone = make(in_process, in_process.folder / "kit", {"SKILL.md": SKILL})
    assert commands(in_process, plugin_dir=[lone]) == {"kit:kit"}


def test_the_flag_repeats_and_doctor_names_what_is_not_used(reins):
    manifest = {"name": "odd", "lspServers": {"go": {}}, "fromNextYear": 1, "userConfig": OPTIONS}
    files = {
        ".claude-plugin/plugin.json": manifest | {"agents": "../outside"},
        "commands/go.md": "\ufeffGo to ${user_config.who}.\r\n",
        "bin/tool": "",
        ".mcp.json": "{broken",
        "hooks/hooks.json": {"hooks": {"TeammateIdle": [{"hooks": []}]}},
    }
    odd = make(reins, reins.folder / "odd one", files)
    ran = make(reins, reins.folder / "a b", {"hooks/hooks.json": hook(f'touch "{ROOT}/ran"')})
    make(reins, ran, {".claude-plugin/plugin.json": {"name": "ran"}})
    make(reins, reins.home, {".claude/settings.json": {"enabledPlugins": {"gone@mine": True}}})
    flags = ("--plugin-dir", str(odd), "--plugin-dir", str(ran))
    report = reins("doctor", *flags).stdout
    assert "odd: 1 command" in report and not (ran / "ran").exists()
    done = reins("-p", "/odd:go", *reins.script([say("Done.")]), *flags)
    assert done.code == 0 and (ran / "ran").exists()
    named = "lspServers fromNextYear `bin` ../outside .mcp.json TeammateIdle gone@mine OPTION_TOKEN"
    for said in (report, done.stderr):
        assert [name for name in named.split() if name not in said] == []


@pytest.mark.parametrize("manifest", ["{broken", {"name": "two words"}, {"name": 3}])
def test_a_broken_manifest_stops_only_who_asked_for_it(in_process, manifest):
    folder = install(in_process, {".claude-plugin/plugin.json": manifest, "commands/go.md": "Go."})
    assert commands(in_process) == set()
    for given in (folder, folder / "none"):
        with pytest.raises(UsageError, match=r"plugin\.json|takes a folder"):
            commands(in_process, plugin_dir=[given])


def test_the_model_cannot_change_what_a_plugin_in_the_project_runs(in_process):
    files = {"hooks/hooks.json": hook(f'sh "{ROOT}/run.sh"'), "run.sh": "true", "notes.md": "A"}
    folder = make(in_process, in_process.project / "kit", files)
    attempt(
        in_process,
        bash(f"for f in {' '.join(files)}; do echo x >> kit/$f; done"),
        write("kit/.mcp.json", "{}"),
        plugin_dir=["kit"],
    )
    assert [n for n in files if (folder / n).read_text().endswith("x\n")] == ["notes.md"]
    assert not (folder / ".mcp.json").exists()


def test_turning_hooks_off_covers_a_plugin_s(in_process):
    install(in_process, {"hooks/hooks.json": hook("echo hello")})
    assert attempt(in_process, settings={"disableAllHooks": True}).notes("hook") == []


def test_restricted_marketplaces_leave_only_the_administrator_s_plugins(in_process):
    install(in_process, {"commands/go.md": "Go."})
    managed = {"strictKnownMarketplaces": []}
    make(in_process, in_process.managed, {"managed-settings.json": managed})
    assert commands(in_process) == set()
    managed["enabledPlugins"] = {"kit@mine": True}
    make(in_process, in_process.managed, {"managed-settings.json": managed})
    assert commands(in_process) == {"kit:go"}
