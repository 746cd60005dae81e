"""Every part of a command is judged. Nothing here is run."""

import pytest
from support.policy import judge, shell, writing

HARMLESS = r"""
ls -la
cat a | head -5 | wc -l
git status && git diff --stat HEAD~1 -- src/
git log --format='%h %s' -3; git branch -a; git stash list; git show HEAD:a.py
git branch -a --sort -committerdate; git branch --format='%(refname:short) %(upstream)'
git branch --list 'f*' -r; git config --list --local; git config --get-regexp '^user'
git submodule status --recursive; git reflog -n 3 --date=iso; git hash-object a.py; git notes list
git -c color.ui=never -C src status; git remote show; git remote get-url --push my-fork
grep -rn "foo" src/*.py
rg -n 'foo$' -g '*.py'
find . -name '*.py' -exec grep foo {} +
find . -name '*.py' | xargs wc -l
wc -l *.py
sed -n '1,20p' a.py
awk 'NR>=10 && NR<=20' a | awk '{print $1, $NF}'; node -v; python3 -V
echo "in $(pwd) as $USER"
for f in *.py; do head -1 "$f"; done
cd src && ls # a comment
[ -f a ] && cat a 2>/dev/null || echo no >&2
sort a | uniq -c | sort -rn
diff <(ls a) <(ls b)
timeout 5 bash -c 'ls; pwd'
LANG=C python3 --version
"""
LOOK_ALIKES = r"""
./ls
PATH=. ls
LD_PRELOAD=x.so cat a
ls > a
cat a | tee b
sort -o a b
sort -ro a b
sort --out=a b
sort *
uniq a b
sed -i s/a/b/ a
sed -n 'w b' a
sed -n '1e make' a
awk '{print > 1}' a
awk '{print $1 | "sh"}' a
awk 'BEGIN{system("make")}'
awk -f 1 a
awk {print,NR} a
find . -delete
find . -fprint a
find . -exec make \;
rg --pre ./x a
git diff --output=a
git -c core.pager=x log
git grep -O a
git branch -D old
git branch new
git tag v1
git config user.name x
git config --get-regexp a --unset b
git config --list --edit
git branch --list a -D
git branch --sort x new
git hash-object -w a
git reflog expire --all
git notes add
git remote show origin
git stash
date -s 2020-01-01
printf -v 'a[$(make)]' x
echo $(make)
echo `make`
echo "${a:-$(make)}"
echo ${a@P}
echo $((a))
cat <(make)
ls & make
xargs make
env make
ls() { make; }; ls
$X
"""
# Ways to run X, each of which an allow rule and a deny rule must both see through.
FORMS = [
    "X",
    "ls && X",
    "ls || X",
    "ls; X",
    "ls\nX",
    "ls | X",
    "X &",
    "(X)",
    "{ X; }",
    "! X",
    "if true; then X; fi",
    "while true; do X; done",
    "echo $(X)",
    'echo "`X`"',
    "cat <(X)",
    "a=$(X)",
    "CI=1 X",
    "timeout 5 nice -n 2 nohup X",
    "time command X",
    "stdbuf -oL X",
    "ls | xargs X",
    r"find . -exec X {} \;",
    "bash -c 'X'",
    "sh -ec \"bash -c 'X'\"",
    "X 2>&1 >/dev/null",
    "X - <<'EOF'\nmake\nEOF",
    "cat <<'EOF' | X\nmake\nEOF",
]


@pytest.mark.parametrize("mode", ["manual", "plan", "dontAsk"])
def test_reading_always_runs_and_needs_no_snapshot(mode):
    decisions = {command: judge(command, mode) for command in HARMLESS.strip().split("\n")}
    assert [c for c, d in decisions.items() if (d.effect, d.read_only) != ("allow", True)] == []


@pytest.mark.parametrize("command", LOOK_ALIKES.strip().split("\n"))
def test_its_look_alikes_do_not(command):
    assert (judge(command).effect, judge(command).read_only) == ("ask", False)
    assert judge(command, "plan", sandboxed=False).effect == "deny"


@pytest.mark.parametrize(
    "command",
    [
        "echo a\n\\make",
        "echo \n\\make",
        "echo a\\\n#b; make",
        "echo a\\ #b; make",
        "ls;\r",
        "ls; {}",
        "a=$ make",
        "a=\\\n make",
        "a=\\\n make ls",
    ],
)
def test_where_the_grammar_misses_a_command_that_bash_would_run(command):
    assert judge(command, allow=["Bash(echo *)"]).effect == "ask"


@pytest.mark.parametrize("form", FORMS)
def test_each_part_is_judged(form):
    command = form.replace("X", "npm test")
    assert judge(command).effect == "ask"
    assert judge(command, allow=["Bash(npm test *)"]).effect == "allow"
    assert judge(form.replace("X", "npm publish"), allow=["Bash(npm test *)"]).effect == "ask"
    assert judge(command, "bypassPermissions", deny=["Bash(npm test *)"]).effect == "deny"


@pytest.mark.parametrize(
    "command",
    [
        "/usr/bin/git push",
        "'git' pu\\sh",
        "git -C . push origin",
        "GIT_SSH=x git push",
        "sudo -u me git push",
        "eval git push",
        "f() { git push; }",
        "cat <<EOF\n$(git push)\nEOF",
        "git push; echo 'never closed",
    ],
)
def test_a_deny_rule_sees_further_than_an_allow_rule(command):
    assert judge(command, "sandbox", deny=["Bash(git push *)"]).effect == "deny"


@pytest.mark.parametrize(
    ("allow", "command", "effect"),
    [
        ("Bash(make *)", "make", "allow"),
        ("Bash(make:*)", "make  -j 2", "allow"),
        ("Bash(make *)", "makeself", "ask"),
        ("Bash(make*)", "makeself", "allow"),
        ("Bash(make test)", "make test install", "ask"),
        ("Bash(npm * --dry-run)", "npm publish a --dry-run", "allow"),
        ("Bash(make *)", "./make", "ask"),
        ("Bash(make *)", "PATH=. make", "ask"),
        ("Bash(make *)", "PATH=.; make", "ask"),
        ("Bash(CC=clang make *)", "CC=clang make", "allow"),
        ("Bash(make *)", "sudo make", "ask"),
        ("Bash(make *)", "make > log", "ask"),  # a redirect is an edit
        ("Bash(make *)", "make > $LOG", "ask"),
        ("Bash(make *)", "make > .git/config", "deny"),
        ("Bash(make *)", "cd .git && make > config", "deny"),
        ("Bash(make *)", "make 'never closed", "ask"),
        ("Bash", "make 'never closed", "ask"),
        ("Bash(make *)", "make\rrm a", "ask"),
    ],
)
def test_what_an_allow_rule_matches(allow, command, effect):
    assert judge(command, allow=[allow]).effect == effect


def test_text_that_only_names_a_denied_command_runs():
    for command in ("echo rm a", "rmdir a", "grep 'a; rm b' c", "cat <<'EOF'\nrm a\nEOF"):
        assert judge(command, "sandbox", deny=["Bash(rm *)"]).effect == "allow", command


@pytest.mark.parametrize("joint", ["|", "|&", "&&", "||", ";", "&", "\n"])
def test_two_allowed_commands_can_be_joined_in_any_way(joint):
    decision = judge(f"ruff check . {joint} awk -f a", allow=["Bash(ruff *)", "Bash(awk *)"])
    assert decision.effect == "allow"
    assert decision.rule == "allow Bash(ruff *) from a test; allow Bash(awk *) from a test"


@pytest.mark.parametrize(
    ("command", "effect", "access"),
    [
        ("git commit -m x", "allow", "git"),
        ('git commit -m "$(cat <<\'EOF\'\nIt\'s (all) "fixed".\nEOF\n)"', "allow", "git"),
        ("git commit -F - <<'EOF'\nFix\nEOF", "allow", "git"),
        ("git status && git commit -am x | tail -1", "allow", "git"),
        ("git commit -m x && make", "ask", "git"),  # make would share the access
        ("git commit -m x && git push", "ask", "full"),
        ("git -C /w --no-pager commit -am x", "allow", "git"),
        ("GIT_AUTHOR_DATE=now git -c 'user.name=A B' -c user.email=a@b commit", "allow", "git"),
        ("git -c core.hooksPath=. commit", "ask", "git"),
        ("git -C $X commit", "ask", "git"),
        ("git checkout .", "ask", "git"),
        ("cd /tmp && git init a", "allow", None),
    ],
)
def test_git_commands_that_write_are_recognised(command, effect, access):
    decision = judge(command, "sandbox", allow=["Bash(git commit *)"])
    assert (decision.effect, decision.access) == (effect, access)


@pytest.mark.parametrize(
    ("action", "effect"),
    [
        (shell("make", "network"), "allow"),
        (shell("git push"), "allow"),
        (shell("make", "full"), "ask"),
        (shell("git push", "full"), "ask"),
        (shell("git push && make"), "ask"),
        (shell("git add . && make", "network"), "ask"),  # together they need full access
    ],
)
def test_only_a_rule_written_for_reins_lets_a_command_leave_the_sandbox(action, effect):
    allow = ["Bash(make *)", "Bash(git *)"]
    assert judge(action, "sandbox", allow=allow, source="--allow").effect == "allow"
    for origin in ({"source": ".claude/settings.json"}, {"remembered": True}):
        decision = judge(action, "sandbox", allow=allow, **origin)
        assert (decision.effect, decision.suggestion) == (effect, ())


def test_a_question_names_just_the_unapproved_parts():
    decision = judge("git add . && git commit -m x && git push", allow=["Bash(git add *)"])
    assert decision.reason.startswith("`git commit -m x`, `git push` need approval")
    assert decision.suggestion == ("Bash(git commit *)", "Bash(git push *)")


@pytest.mark.parametrize(
    ("action", "suggestion"),
    [
        ("npm run build -- --watch", ["Bash(npm run build *)"]),
        ("python3 -m pytest -q", ["Bash(python3 -m pytest *)"]),
        ("git -C src commit -m x", ["Bash(git commit *)"]),
        ("python3 tool.py", ["Bash(python3 tool.py)"]),
        ("uv run tool.py", ["Bash(uv run tool.py)"]),
        ("rm -rf build", ["Bash(rm -rf build)"]),
        ("make test > log", ["Bash(make test *)", "Edit(./log)"]),
        (writing("/w/app/[id].ts"), [r"Edit(app/\[id].ts)"]),
        ("rm -rf *", []),
        (shell("make test", "full"), []),
    ],
)
def test_always_saves_a_narrow_rule_that_works(action, suggestion):
    assert list(judge(action).suggestion) == suggestion
    assert judge(action, allow=suggestion).effect == ("allow" if suggestion else "ask")


def test_a_command_that_only_shares_a_line_with_git_is_told_the_way_out():
    assert "git in a call of its own" in judge("make && git add .", "sandbox").reason
    assert "of its own" not in judge("ls && git add .", "sandbox").reason


def test_no_allow_rule_is_advised_where_an_ask_rule_would_beat_it():
    decision = judge("git push", "sandbox", ask=["Bash(git push *)"])
    assert (decision.suggestion, "--allow" in decision.reason) == ((), False)


@pytest.mark.parametrize(
    ("command", "unconfined"),
    [
        ("grep -r a .", "ask"),
        ("rg a", "ask"),
        ("cat */*", "ask"),
        ("find . -type f", "ask"),
        ("cat $F", "ask"),
        ("grep -r a src", "allow"),
        ("ls", "allow"),
    ],
)
def test_a_search_over_a_denied_folder_runs_only_where_the_sandbox_hides_it(command, unconfined):
    facts = {"deny": ["Read(./private)"], "denied": ("/w/private",)}
    assert judge(command, **facts).effect == "allow"
    assert judge(command, sandboxed=False, **facts).effect == unconfined


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("git commit", "sandbox_access"),
        ("echo a > /elsewhere/a", "outside_workspace"),
        ("echo a > .git/config", "protected_path"),
        ("make", None),
    ],
)
def test_a_decision_names_the_limit_that_the_command_meets(command, cause):
    assert judge(command).cause == cause
