"""A deny rule holds for what its author meant, and behind a wrapper that Reins does not know."""

import pytest
from support.policy import judge, reading


@pytest.mark.parametrize(
    ("pattern", "path"),
    [
        ('".env"', "/w/.env"),
        ("'./secrets/**'", "/w/secrets/a"),
        (".env, .env.local", "/w/.env"),
        ('".env",".env.local"', "/w/sub/.env.local"),
        ('[".env", "b"]', "/w/b"),
        (".env .env.local", "/w/.env.local"),
        (r".\secrets\**", "/w/secrets/a/b"),
        (r"config\\prod.json", "/w/config/prod.json"),
        (r"C:\Users\me\.config\x", "/h/.config/x"),
        ("**/*.{pem,key}", "/w/a/b.key"),
        ("$HOME/notes", "/h/notes"),
        ("${CLAUDE_PROJECT_DIR}/notes", "/w/notes"),
        ("file_path:.env", "/w/.env"),
        ("a,b.txt", "/w/a,b.txt"),
    ],
)
def test_a_path_that_is_oddly_written(pattern, path):
    assert judge(reading(path), deny=[f"Read({pattern})"]).effect == "deny"
    assert judge(reading("/w/main.py"), deny=[f"Read({pattern})"]).effect == "allow"


@pytest.mark.parametrize(
    "pattern", ['"git push *"', '"git push":*', "git push:*, git commit:*", "git:push *"]
)
def test_a_command_that_is_oddly_written(pattern):
    assert judge("git push origin", "sandbox", deny=[f"Bash({pattern})"]).effect == "deny"
    assert judge("make", "sandbox", deny=[f"Bash({pattern})"]).effect == "allow"
    assert judge("git push origin", allow=[f"Bash({pattern})"]).effect == "ask"


@pytest.mark.parametrize(
    ("command", "effect"),
    [
        ("with-retries -n 3 git push origin", "ask"),
        ("./run.sh /usr/bin/git -C . push", "ask"),
        ("script -qc 'cd a && git push' log", "ask"),
        ("runner --cmd='git push'", "ask"),
        ("docker exec box git push", "ask"),
        ("git submodule foreach git push", "ask"),
        ("sudo git push", "deny"),
        ("echo git push", "allow"),
        ("grep -r 'git push' docs", "allow"),
        ("git commit -m 'git push is denied'", "allow"),
        ("git rm a; docker rm b; with-retries git status", "allow"),
    ],
)
def test_a_denied_command_behind_an_unknown_wrapper(command, effect):
    rules = ["Bash(git push *)", "Bash(rm *)"]
    assert judge(command, "bypassPermissions", allow=["Bash"], deny=rules).effect == effect
