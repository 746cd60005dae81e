"""What each mode, each path and each rule on a name comes to."""

import pytest
from support.policy import fetching, judge, mcp, reading, rule, shell, writing

from reins.core.actions import Action
from reins.core.errors import UsageError

MODES = ("sandbox", "manual", "acceptEdits", "plan", "dontAsk", "bypassPermissions")
AGENT = Action("Agent", "agent", subject="explore")


# In dontAsk mode nobody is asked, so there "ask" ends as a refusal.
@pytest.mark.parametrize(
    ("action", "effects"),
    [
        (reading("/w/a"), "allow allow allow allow allow allow"),
        (reading("/etc/hosts"), "allow allow allow allow allow allow"),
        (reading("/h/state/mine/output"), "allow allow allow allow allow allow"),
        (reading("/h/state/other/log"), "deny deny deny deny deny deny"),
        (reading("/h/.ssh/id"), "deny deny deny deny deny deny"),
        (reading("/w/keys/id"), "deny deny deny deny deny deny"),
        (reading("/proc/self/environ"), "deny deny deny deny deny deny"),
        (writing("/w/a"), "allow ask allow deny ask allow"),
        (writing("/added/a"), "allow ask allow deny ask allow"),
        (writing("/w/../etc/a"), "ask ask ask deny ask allow"),
        (writing("/wider/a"), "ask ask ask deny ask allow"),
        (writing("/w/out/a"), "ask ask ask deny ask allow"),
        (writing("/w/.git/hooks/pre-commit"), "ask ask ask deny ask allow"),
        (writing("/w/g/config"), "ask ask ask deny ask allow"),
        (writing("/w/sub/.Claude/settings.json"), "ask ask ask deny ask allow"),
        (writing("/w/.reins/settings.toml"), "ask ask ask deny ask allow"),
        (writing("/w/hook.sh"), "ask ask ask deny ask allow"),
        (writing("/h/state/mine/log"), "deny deny deny deny deny deny"),
        (shell("ls"), "allow allow allow allow allow allow"),
        (shell("make"), "allow ask ask allow ask allow"),  # plan: in a read-only sandbox
        (shell("echo a > b"), "allow ask allow deny ask allow"),
        (shell("mkdir -p b"), "allow ask allow deny ask allow"),
        (shell("git commit -m x"), "ask ask ask deny ask allow"),
        (shell("make", "network"), "ask ask ask deny ask allow"),
        (shell("ls", "full"), "ask ask ask deny ask allow"),
        (fetching("https://example.com"), "ask ask ask ask ask allow"),
        (mcp("mcp__db__drop"), "ask ask ask deny ask allow"),
        (AGENT, "allow allow allow allow allow allow"),
    ],
)
def test_modes(action, effects):
    decisions = [judge(action, mode) for mode in MODES]
    assert " ".join(decision.effect for decision in decisions) == effects
    assert all(each.rule and (each.reason or each.effect == "allow") for each in decisions)


@pytest.mark.parametrize("action", [writing("/w/a"), "make", "ls", "echo a > b", "echo a > /x"])
def test_with_no_sandbox_the_default_mode_is_accept_edits(action):
    fallen, wanted = (judge(action, mode, sandboxed=False) for mode in ("sandbox", "acceptEdits"))
    assert fallen.effect == wanted.effect


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("action", [writing("/w/a"), "make", "echo a > b", mcp("mcp__a__b")])
def test_a_read_only_subagent_changes_nothing_whatever_is_allowed(action, mode):
    allow = ["Bash", "Edit", "mcp__a"]
    assert judge(action, mode, sandboxed=False, read_only=True, allow=allow).effect == "deny"


@pytest.mark.parametrize("mode", ["manual", "sandbox", "bypassPermissions"])
@pytest.mark.parametrize(
    ("action", "broad", "narrow"),
    [
        ("npm test", "Bash", "Bash(npm test)"),
        (writing("/w/a", "Write"), "Edit", "Edit(./a)"),
        (fetching("https://a.example"), "WebFetch", "WebFetch(domain:a.example)"),
        (mcp("mcp__a__b"), "mcp__a", "mcp__a__b"),
        (AGENT, "Agent", "Agent(explore)"),
    ],
)
def test_deny_beats_ask_beats_allow_however_narrow(action, broad, narrow, mode):
    denied = judge(action, mode, deny=[broad], ask=[narrow], allow=[narrow])
    assert (denied.effect, denied.rule) == ("deny", f"deny {broad} from a test")
    asked = judge(action, mode, ask=[broad], allow=[narrow])
    assert (asked.effect, asked.rule, asked.binding) == ("ask", f"ask {broad} from a test", True)
    assert judge(action, mode, allow=[narrow]).effect == "allow"


@pytest.mark.parametrize(
    ("pattern", "hits", "misses"),
    [
        (".env", "/w/.env /w/a/.env /w/alias /w/a/../.env", "/w/.env.example /added/.env"),
        ("./.env", "/w/.env", "/w/a/.env"),
        ("./.env.*", "/w/.env.local", "/w/.env"),
        ("*.pem", "/w/a.pem /w/b/.c.pem", "/w/a.pemx"),
        ("secrets/", "/w/secrets /w/secrets/a/b /w/a/secrets/c", "/w/secrets2"),
        ("./secrets/**", "/w/secrets /w/secrets/a/b", "/w/a/secrets/b"),
        ("src/*.py", "/w/src/a.py", "/w/src/b/a.py /w/b/src/a.py"),
        ("src/*", "/w/src/a /w/src/a/b", "/w/srcs/a"),
        ("src/**/key", "/w/src/key /w/src/a/b/key", "/w/key"),
        ("/top", "/w/top /top", "/w/a/top"),
        ("//etc/**", "/etc/a", "/w/etc/a"),
        ("~/notes", "/h/notes/a", "/w/notes"),
        ("../side", "/side/a", "/w/side"),
        ("./out", "/w/out/a /elsewhere/a", "/w/outer"),
    ],
)
def test_a_denied_path_can_be_neither_read_nor_changed(pattern, hits, misses):
    deny = [f"Read({pattern})"]
    for path in hits.split():
        ways = [reading(path), reading(path, "Grep"), writing(path, "Write"), f"cat {path}"]
        ways += [f"echo a >> {path}", f"wc < {path}"]
        assert {judge(way, "bypassPermissions", deny=deny).effect for way in ways} == {"deny"}, path
    for path in misses.split():
        assert judge(reading(path), deny=deny).effect == "allow", path


@pytest.mark.parametrize(
    ("path", "allow", "effect"),
    [
        ("/w/src/a", "Edit(src/**)", "allow"),
        ("/w/src/a", "Write(src/**)", "allow"),
        ("/w/src/a", "Read(src/**)", "ask"),
        ("/w/out/a", "Edit(./out/**)", "ask"),  # the link matches, and its target does not
        ("/x/a", "Edit", "ask"),
        ("/x/a", "Edit(/x/**)", "ask"),
        ("/x/a", "Edit(//x/**)", "allow"),
        ("/w/.git/config", "Edit(**)", "ask"),
        ("/w/.claude/notes.md", "Edit(.claude/notes.md)", "allow"),
        ("/h/.ssh/config", "Edit(~/**)", "deny"),
    ],
)
def test_what_an_allow_rule_on_a_path_opens(path, allow, effect):
    assert judge(writing(path), allow=[allow]).effect == effect


def test_credentials_open_only_to_a_rule_that_names_them():
    assert judge(reading("/h/.ssh/config"), allow=["Read(~/**)", "Read"]).effect == "deny"
    assert judge(reading("/h/.ssh/config"), allow=["Read(~/.ssh/config)"]).effect == "allow"
    assert judge(reading("/h/.ssh/id"), allow=["Read(~/.ssh/config)"]).effect == "deny"


@pytest.mark.parametrize(
    ("action", "allow", "effect"),
    [
        (fetching("https://Docs.Example.:8/a"), "WebFetch(domain:docs.example)", "allow"),
        (fetching("https://a.docs.example"), "WebFetch(domain:docs.example)", "ask"),
        (fetching("https://a.docs.example"), "WebFetch(domain:*.docs.example)", "allow"),
        (fetching("https://docs.example@b.example"), "WebFetch(domain:docs.example)", "ask"),
        (fetching("https://b.example\\@docs.example"), "WebFetch(domain:docs.example)", "ask"),
        (mcp("mcp__db__query"), "mcp__db", "allow"),
        (mcp("mcp__db__query"), "mcp__db__*", "allow"),
        (mcp("mcp__db2__query"), "mcp__db", "ask"),
        (mcp("mcp__db__query__all"), "mcp__db__query", "ask"),
    ],
)
def test_rules_on_names(action, allow, effect):
    assert judge(action, allow=[allow]).effect == effect


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("Bash(ls", "one rule at a time"),
        ("Bash(ls), Read(a)", "one rule at a time"),
        ("", "one rule at a time"),
        ("git push", r"write Bash\(git push \*\)"),
        ("Bash()", "brackets are empty"),
        ("Read(!a)", "no `!`"),
        ("WebFetch(https://a.example)", "Name a host"),
        ("mcp__db(query)", "takes no specifier"),
    ],
)
def test_a_rule_that_cannot_be_read_names_its_fix(text, advice):
    with pytest.raises(UsageError, match=advice):
        rule("deny", text)
