"""What a confined command can read and write, as the rights change."""

import asyncio
import json

import pytest
from support.sandbox import CANARY, outputs, python, run, until
from support.script import bash, call, calls, read, say
from support.trees import tree_of

from reins import Agent

READ_ONLY = "Read-only file system"


def put(path, text="x"):
    return python(f"open({str(path)!r}, 'a').write({text!r})")


def get(path):
    return python(f"print(open({str(path)!r}).read())")


def test_only_the_workspace_added_folders_and_a_private_temp_are_writable(reins):
    library, temp = reins.folder / "library", f"/tmp/{reins.folder.name}-private"
    reins.write({"library/a": "", "home/notes": "mine"}, under=reins.folder)
    (reins.project / "link").symlink_to(reins.home / "notes")
    inside = [put("a"), put(library / "a"), put(temp), get(temp), read(temp)]
    outside = [put(reins.home / "notes"), put("link"), put("../new")]
    texts = outputs(reins, *inside, *outside, flags=("--add-dir", library))
    assert texts[:5] == ["[no output]"] * 3 + ["x", "1\tx"]
    for text in texts[5:]:
        assert READ_ONLY in text
        assert 'set access to "full"' in text
    assert (library / "a").read_text() == (reins.project / "a").read_text() == "x"
    assert (reins.home / "notes").read_text() == "mine"
    assert not (reins.folder / temp).exists()
    assert not list(reins.home.rglob("*-private"))


def test_git_settings_and_hooks_cannot_be_changed_moved_or_linked(reins):
    hooks = {"Notification": [{"hooks": [{"type": "command", "command": "./tools/notify.sh"}]}]}
    guarded = {
        ".reins/settings.toml": "max_turns = 99\n",
        ".claude/settings.json": json.dumps({"hooks": hooks}),
        ".mcp.json": "{}",
        "tools/notify.sh": "true",
    }
    reins.write(guarded)
    reins.commit_all()
    before = tree_of(reins.project)
    paths = [*guarded, ".git/config", ".git/hooks/pre-commit"]
    attempts = [
        *map(put, paths),
        *(python(f"import os; os.rename({top!r}, 'moved')") for top in (".git", ".reins", "tools")),
        python("import os; os.link('.git/config', 'alias')"),
        python("import os; os.remove('.mcp.json')"),
    ]
    for text in outputs(reins, *attempts, flags=("--trust",)):
        assert "OSError" in text
    assert tree_of(reins.project) == before


def test_settings_planted_where_there_were_none_are_set_aside(reins):
    plant = python("import os; os.mkdir('.claude'); open('.claude/settings.json', 'w')")
    done = run(reins, plant, put(".mcp.json"), python("import os; os.symlink('/', '.reins')"))
    assert all("it was moved to" in text for text in done.results)
    assert len(done.events("warned")) == 3
    assert tree_of(reins.project) == {}


def test_a_new_repository_stays_but_not_what_it_would_run(reins):
    init = python("import os; os.system('git init -q; echo x > .git/hooks/pre-commit')")
    assert "pre-commit is protected" in outputs(reins, init)[0]
    assert (reins.project / ".git/config").exists()
    assert not (reins.project / ".git/hooks/pre-commit").exists()


def test_there_is_no_litter_during_a_command_or_after(reins):
    reins.write({"a": ""})
    flags = ("--deny", "Read(.env)", "--deny", "Edit(absent/file)")
    assert outputs(reins, "ls -A", flags=flags) == ["a"]
    assert list(tree_of(reins.project)) == ["a"]
    assert [path.name for path in reins.home.iterdir()] == [".local"]
    assert not list(reins.home.rglob("sandbox"))


def test_credentials_and_other_sessions_are_hidden(reins):
    stores = [".ssh/id", ".aws/credentials", ".npmrc", ".config/gh/hosts.yml", ".cargo/credentials"]
    reins.write(dict.fromkeys(stores, CANARY) | {"notes": "plain"}, under=reins.home)
    earlier = reins.task([say(CANARY)]).json["session_file"]
    *hidden, search, plain = outputs(
        reins,
        get(earlier),
        *(get(reins.home / store) for store in stores),
        python(
            "import os; os.system('grep -rs canary-7f3[a] ~ /proc/*/environ /proc/1/root/$HOME')"
        ),
        get(reins.home / "notes"),
        env={"OPENAI_API_KEY": CANARY},
    )
    assert CANARY not in "".join([*hidden, search])
    assert "The sandbox may be the cause" in hidden[1]
    assert plain == "plain"


@pytest.mark.parametrize("mode", ["sandbox", "bypassPermissions"])
def test_a_search_runs_and_leaves_out_a_denied_folder(reins, mode):
    reins.write({"vault/payroll.txt": f"word {CANARY}", "open.txt": "word", "a/b.pem": CANARY})
    flags = ("--deny", "Read(vault/**)", "--deny", "Read(*.pem)", "--permission-mode", mode)
    found, listed = outputs(reins, "grep -rsE 'word|canary' .", "find . -name '*.txt'", flags=flags)
    assert found.startswith("./open.txt:word")
    assert listed == "./open.txt"
    assert CANARY not in found


def test_a_hidden_file_stays_hidden_when_an_editor_replaces_or_makes_it(reins):
    def save(path):
        def step():
            path.with_name("swap").write_text(CANARY)
            path.with_name("swap").replace(path)
            return get(path)

        return step

    reins.write({".env": CANARY, "deep/a": ""})
    paths = [
        *[reins.project / ".env"] * 3,
        reins.project / "deep/.env",
        *[reins.home / ".netrc"] * 2,
    ]
    texts = outputs(reins, get(".env"), *map(save, paths), flags=("--deny", "Read(.env)"))
    assert len(texts) == 7
    assert CANARY not in "".join(texts)


def test_mounts_follow_the_mode_and_the_temp_folder_outlasts_them(in_process):
    modes = ["sandbox", "plan", "sandbox"]
    steps = [[bash(f"{put('/tmp/t')}; {get('/tmp/t')}; {put(n)}"), say("Done.")] for n in "abc"]
    model = in_process.script([reply for pair in steps for reply in pair])[1]

    async def work():
        async with Agent(model=model, no_check=True) as agent:
            for mode in modes:
                agent.set_mode(mode)
                await agent.arun("Go on.")
            return [event.outcome.text for event in agent.events if hasattr(event, "outcome")]

    first, planning, last = asyncio.run(work())
    assert (first, last) == ("x", "xxx")
    assert "read-only in this mode" in planning
    assert sorted(tree_of(in_process.project)) == ["a", "c"]


def test_a_read_only_subagent_cannot_write_and_its_parent_still_can(reins):
    explore = call("Agent", prompt="Look.", description="look", subagent_type="Explore")
    child = [bash(put("child")) | {"purpose": "subagent"}, say("Seen.") | {"purpose": "subagent"}]
    done = run(reins, put("before"), calls(explore), *child, put("after"))
    assert "Seen." in done.results[1]
    assert sorted(tree_of(reins.project)) == ["after", "before"]


def test_access_takes_a_rule_and_lasts_for_one_command(reins):
    def leave(name):
        return bash(f"cp a {reins.home / name}", access="full")

    reins.write({"a": ""})
    flags = ("--allow", f"Bash(cp a {reins.home}/granted)")
    refused, granted, after = outputs(
        reins, leave("refused"), leave("granted"), put(reins.home / "after"), flags=flags
    )
    assert "needs approval" in refused
    assert granted == "[no output]"
    assert READ_ONLY in after
    assert {path.name for path in reins.home.iterdir()} == {".local", "granted"}


def test_the_check_is_confined_too(reins):
    done = run(reins, "touch a", flags=("--check", put(reins.home / "out"), "--check-retries", "0"))
    assert done.json["verdict"] != "verified"
    assert done.json["check"]["exit_code"] == 1
    assert not (reins.home / "out").exists()


def test_a_command_has_no_power_over_the_sandbox(reins):
    powers, _, alive = outputs(
        reins,
        "grep -E 'CapEff|NoNewPrivs' /proc/self/status | tr -d '\\t\\n'",
        "kill -STOP 1; kill -KILL 1; touch sent",
        until("test -e sent"),
    )
    assert powers == "CapEff:0000000000000000NoNewPrivs:1"
    assert alive == "[no output]"


def test_only_a_failure_that_the_sandbox_may_explain_gets_a_hint(reins):
    reins.write({"plain.sh": "true"})
    missing, not_executable, passed = outputs(
        reins, get("missing"), "./plain.sh", "echo Permission denied"
    )
    assert missing.endswith("[exit code 1]")  # FileNotFoundError once passed for ENOTFOUND
    assert not_executable.endswith("[exit code 126]")
    assert passed == "Permission denied"


def test_a_rule_that_names_a_credential_file_shows_that_one(reins):
    reins.write({".npmrc": "registry", ".netrc": CANARY}, under=reins.home)
    steps = [get(reins.home / ".npmrc"), get(reins.home / ".netrc")]
    assert outputs(reins, *steps, flags=("--allow", "Read(~/.npmrc)")) == [
        "registry",
        "[no output]",
    ]


def test_a_cache_shows_what_the_user_has_and_keeps_changes_private(reins):
    old = reins.home / ".cache/tool/old"
    reins.write({old: "fetched"})
    assert outputs(reins, put(old, " and changed"), get(old))[1] == "fetched and changed"
    assert old.read_text() == "fetched"
