"""Each key of Claude Code's settings takes effect, or is named."""

import json

import pytest
from support.provider import MockProvider
from support.script import bash, calls, read, say

from reins import Agent
from reins.core.errors import UsageError
from reins.core.options import Options
from reins.settings import load_settings, stored, trust, variables
from reins.tools.mcp.sources import find_servers
from reins.verify.base_settings import settings_of_base

FILE = ".claude/settings.json"
NO_BYPASS = {"permissions": {"disableBypassPermissionsMode": "disable"}}


def write(reins, under=None, name=FILE, **settings):
    reins.write({name: json.dumps(settings)}, under)


def manage(reins, **settings):
    write(reins, reins.managed, "managed-settings.json", **settings)


def hook(command, event="SessionStart", **more):
    return {event: [{"hooks": [{"type": "command", "command": command, **more}]}]}


def test_what_takes_no_effect_is_named_by_doctor_and_once_at_the_start(reins):
    write(
        reins,
        reins.home,
        fromNextYear=1,
        model=3,
        permissions={"newRule": [], "deny": ["Bsh(rm *)"]},
        env={"MAX_THINKING_TOKENS": 9, "NPM_TOKEN": "hunter2"},
        hooks=hook("""echo '{"newAnswer": 1}'""", newField=1),
    )
    write(reins, reins.home, ".claude.json", mcpServers={"a": {"command": "false", "newKey": 1}})
    names = ["fromNextYear", "`model` is ignored", "permissions.newRule", "Bsh", "newField"]
    names += ["MAX_THINKING_TOKENS", "NPM_TOKEN from", "newKey"]
    doctor = reins("doctor").stdout
    assert [name for name in names if name not in doctor] == [] and "hunter2" not in doctor
    assert "managed settings are not read" in doctor
    done = reins.task([say("Done.")], "--no-tools")
    assert done.code == 0
    for name in [*names[:-1], "`newAnswer`"]:
        assert done.stderr.count(name) == 1, done.stderr


def test_env_and_the_key_helper_choose_the_provider_once_they_are_trusted(reins):
    reins.write({"key.sh": "echo >> ../asked; echo key-of-the-helper-$(wc -l < ../asked)"})
    refusal = {"status": 401, "error": "That key is too old."}
    with MockProvider("anthropic", [refusal, bash("echo $GREETING $N"), say("Done.")]) as mock:
        env = {"ANTHROPIC_BASE_URL": mock.base_url, "GREETING": "hello", "N": 1}
        write(reins, env=env, model="haiku", apiKeyHelper="sh key.sh")
        done = reins("-p", "Go.")
        assert done.code == 2 and "No model is set up" in done.stderr
        assert "apiKeyHelper" in reins("trust", "--yes").stdout
        assert "key from apiKeyHelper" in reins("doctor").stdout
        assert not (reins.folder / "asked").exists()
        done = reins("-p", "Go.", "--output-format", "json", env={"GREETING": "from the shell"})
    assert (done.code, done.results) == (0, ["hello 1"]), done.stderr
    assert [request.headers["x-api-key"][-1] for request in mock.requests] == ["1", "2", "2"]
    assert "haiku" in mock.requests[0].json["model"]
    assert "key-of-the-helper" not in json.dumps(done.events())
    reins.write({"key.sh": "echo changed"})
    assert "apiKeyHelper in" in reins("doctor").stdout


def test_our_settings_win_and_the_shells_key_stays_from_a_gateway(reins):
    env = {"ANTHROPIC_BASE_URL": "http://127.0.0.1:9", "ANTHROPIC_AUTH_TOKEN": "of-the-gateway"}
    write(reins, reins.home, model="opus", env=env)
    said = reins("doctor", env={"ANTHROPIC_API_KEY": "mine", "ANTHROPIC_MODEL": "haiku"}).stdout
    assert "claude-haiku" in said and "127.0.0.1:9, key from ANTHROPIC_AUTH_TOKEN" in said
    reins.write({".config/reins/settings.toml": 'model = "chat/mine"'}, reins.home)
    assert "chat/mine" in reins("doctor").stdout


def test_no_project_steers_a_program_that_embeds_reins(in_process):
    write(in_process, env={"ANTHROPIC_BASE_URL": "http://127.0.0.1:9", "A": "1"})
    settings = load_settings(in_process.project, trust=True)
    assert (settings.exports, settings.env["A"]) == ({}, "1")
    assert "only for the `reins` command" in settings.warnings[0]


def test_trust_from_the_first_release_holds_but_not_for_keys_that_it_never_showed(in_process):
    write(
        in_process,
        permissions={"allow": ["Bash(cp *)"], "deny": ["Read(.env)"]},
        env={"A": "1"},
        statusLine={"type": "command", "command": "sh line.sh"},
        sandbox={"filesystem": {"denyRead": ["x"]}},
    )
    root = in_process.project
    in_process.write({"line.sh": ""})
    old = "20207f0d756fd0d1743f9686eb1f337d7734ac89d652650c0d2507aa04a6b2a2"
    stored.write(root, "trust.json", {"hash": old})
    settings = load_settings(root)
    assert (settings.trusted, settings.env, settings.status_line) == (True, {}, None)
    assert "Bash(cp *)" in [rule.text for rule in settings.rules] and trust.pending(root)
    trust.grant(root)
    assert load_settings(root).env == {"A": "1"}


def test_the_sandboxs_limits_hold_untrusted_and_in_bypass(reins):
    reins.write({"outside/key": "hunter2", "project/own/key": "hunter2"}, reins.folder)
    sandbox = {"enabled": True, "allowUnsandboxedCommands": False}
    write(reins, sandbox=sandbox | {"filesystem": {"denyRead": [f"{reins.folder}/outside", "own"]}})
    tries = calls(
        bash("grep -r hunter . ../outside"),
        read("own/key"),
        bash("touch ../outside.txt"),
        bash("touch ../outside.txt", access="full"),
    )
    done = reins.task([tries, say("Done.")], "--permission-mode", "bypassPermissions")
    assert "hunter2" not in str(done.results) and not (reins.folder / "outside.txt").exists()
    assert "allowUnsandboxedCommands" in done.results[3]
    done = reins.task([say("Done.")], env={"PATH": str(reins.folder)})  # where no bubblewrap is
    assert done.code == 2 and "cannot be honoured without the sandbox" in done.stderr


def test_allowed_domains_wait_for_trust_and_denied_ones_do_not(in_process):
    network = {"allowedDomains": ["*.a.test", "https://b"], "deniedDomains": ["x.a.test"]}
    permissions = {"allow": ["WebFetch(domain:c.test)"]}
    write(in_process, sandbox={"network": network}, permissions=permissions)
    settings = load_settings(in_process.project)
    assert (settings.options, [rule.text for rule in settings.rules]) == ({}, ["Host(x.a.test)"])
    settings = load_settings(in_process.project, trust=True)
    assert settings.options == {"allow_host": ["*.a.test", "c.test"]}
    assert "`https://b` is ignored" in settings.warnings[0]


@pytest.mark.parametrize(
    ("put", "settings", "options", "message"),
    [
        (write, NO_BYPASS, {"permission_mode": "bypassPermissions"}, "is ruled out by"),
        (write, {"sandbox": {"enabled": True, "newLimit": []}}, {}, "newLimit` cannot be"),
        (write, {"sandbox": {"filesystem": {"denyRead": ["."]}}}, {}, "the whole workspace"),
        (write, {"sandbox": {"network": {"deniedDomains": ["a"]}}}, {"allow_network": True}, "out"),
        (manage, {"availableModels": ["opus"]}, {}, "availableModels` cannot be"),
        (manage, {"deniedMcpServers": "a"}, {}, "deniedMcpServers` cannot be"),
        (manage, {"allowManagedPermissionRulesOnly": True}, {"allow": ["Bash"]}, "--allow is"),
    ],
)
def test_a_restriction_that_would_not_hold_stops_reins(in_process, put, settings, options, message):
    put(in_process, **settings)
    with pytest.raises(UsageError, match=message), Agent(**options) as agent:
        _ = agent.mode


def test_managed_settings_outrank_the_users(in_process):
    locks = {"allowManagedHooksOnly": True, "allowManagedPermissionRulesOnly": True}
    manage(in_process, **NO_BYPASS, **locks, hooks=hook("true"), companyAnnouncements=["Hi"])
    more = "managed-settings.d/10.json"
    write(in_process, in_process.managed, more, permissions={"deny": ["WebFetch"]})
    mine = {"allow": ["Bash"], "defaultMode": "bypassPermissions"}
    write(in_process, in_process.home, permissions=mine, hooks=hook("false"), disableAllHooks=True)
    stored.save_approvals(in_process.project, ["Bash(make *)"])
    settings = load_settings(in_process.project)
    assert [table for _, table in settings.hooks] == [hook("true")]
    assert len(settings.warnings) == 4
    with Agent() as agent:
        rules = agent.describe_permissions()
        assert agent.mode == "sandbox" and "WebFetch" in rules and "Bash" not in rules
        with pytest.raises(UsageError, match="disableBypassPermissionsMode"):
            agent.set_mode("bypassPermissions")


def test_a_package_has_the_tops_settings_under_the_tops_trust(reins):
    deny = {"deny": ["Read(**/secret.txt)"]}
    write(reins, permissions=deny, hooks=hook('sh "$CLAUDE_PROJECT_DIR"/start.sh'))
    reins.write({"pkg/api/secret.txt": "hunter2", "start.sh": "touch hooked"})
    reins.write({".reins/settings.toml": 'check = "false"'})
    reins.commit_all()
    package = reins.project / "pkg/api"
    assert "trust of its own" in reins("trust", "--yes", cwd=package).stdout
    done = reins.task([read("secret.txt"), say("Done.")], cwd=package)
    assert "denied by the rule Read(**/secret.txt) from ../../.claude" in done.results[0]
    assert "`reins trust -C ../..`" in done.stderr and not (reins.project / "hooked").exists()
    assert reins("trust", "--yes", "-C", "../..", cwd=package).code == 0
    done = reins.task([say("Done.")], cwd=package)
    assert done.code == 0 and (reins.project / "hooked").exists()
    assert "`check` is not used" in done.stderr


def test_where_servers_come_from_and_which_are_ruled_out(in_process):
    root, home = in_process.project, in_process.home

    def servers(label, *names):
        return {"mcpServers": {name: {"command": label} for name in names}}

    def found(trusted=True):
        entries = find_servers(root, load_settings(root, trusted), ()).entries
        return {entry.name: entry.written.get("command") for entry in entries}

    here = servers("local", "c", "d") | {"disabledMcpServers": ["off"]}
    projects = {str(root): here, "/elsewhere": servers("other", "z")}
    write(in_process, home, ".claude.json", **servers("user", *"abcd", "off"), projects=projects)
    write(in_process, home, ".config/reins/mcp.json", **servers("ours", "d"))
    write(in_process, name=".mcp.json", **servers("shared", "b", "c", "e"))
    write(in_process, disabledMcpjsonServers=["e"])
    assert found() == {"a": "user", "b": "shared", "c": "local", "d": "ours"}
    assert found(trusted=False)["b"] == "user"

    urls = {"in": "https://x.a.test/mcp", "out": "https://b.test/.a.test/"}
    write(in_process, name=".mcp.json", mcpServers={n: {"url": url} for n, url in urls.items()})
    allowed = [{"serverUrl": "https://*.a.test/*"}, {"serverCommand": ["user"]}]
    manage(in_process, allowedMcpServers=allowed, deniedMcpServers=[{"serverName": "a"}])
    assert found() == {"b": "user", "in": None}
    write(in_process, in_process.managed, "managed-mcp.json", **servers("user", "only"))
    assert found() == {"only": "user"}


def test_verify_starts_no_helper_of_the_change(in_process, monkeypatch):
    monkeypatch.setattr(variables, "_claimed", True)
    base = in_process.folder / "base"
    write(in_process, base, apiKeyHelper="./key.sh")
    assert settings_of_base(in_process.project, base, Options(trust=True)).exports == {}


def test_the_model_cannot_read_a_key_in_env(reins):
    names = (".claude/settings.local.json", "ci.json")
    for name in names:
        write(reins, name=name, env={"ANTHROPIC_AUTH_TOKEN": "hunter2"})
    tries = calls(*map(read, names), bash(f"cat {' '.join(names)}; grep -r hunter ."))
    done = reins.task([tries, say("Done.")], "--trust", "--settings", "ci.json")
    assert len(done.results) == 3 and "hunter2" not in "".join(done.results)


def test_the_users_status_line_starts_in_no_untrusted_folder(in_process):
    write(in_process, in_process.home, statusLine={"type": "command", "command": "npx line"})
    assert load_settings(in_process.project).status_line.folder == in_process.home
    assert load_settings(in_process.project, True).status_line.folder == in_process.project
