"""--referee: tests that are written without sight of the change. Every model here is simulated."""

import compileall
import json
import subprocess
import sys
from pathlib import Path

import pytest
from support.provider import MockProvider
from support.script import bash, call, calls, edit, read, say, write
from support.sessions import child

from reins import Agent

CANARY = "canary_51c9"
REQUEST = "sign() must give 0 for zero, and -1 for a negative number."
CODE = "def sign(n):\n    return 1\n"
HALF = f"def sign(n):\n    return 1 if n else 0  # {CANARY}\n"
WHOLE = "def sign(n):\n    return (n > 0) - (n < 0)\n"
HEAD = "import unittest\nfrom calc import sign\n\nclass T(unittest.TestCase):\n"
POSITIVE = "    def test_positive(self): self.assertEqual(sign(2), 1)\n"
TESTS = (
    f"{HEAD}{POSITIVE}    def test_zero(self): self.assertEqual(sign(0), 0)\n"
    "    def test_negative(self): self.assertEqual(sign(-2), -1)\n"
)
PROJECT = {"calc.py": CODE, "test_calc.py": HEAD + POSITIVE}
RUN = "RUN: `python3 -m unittest test_accept`"


def refereeing(*steps, tests=TESTS, answer=RUN):
    return list(map(child, (*steps, write("test_accept.py", tests), say(answer))))


def solving(code, answer="Done."):
    return [bash(f"cat > calc.py <<'EOF'\n{code}EOF"), say(answer)]


def task(reins, replies, *flags, **more):
    reins.write(PROJECT)
    return reins.task(replies, "--referee", *flags, prompt=REQUEST, **more)


def test_half_a_fix_goes_back_to_the_author_and_the_tests_stay_out_until_kept(reins):
    spoil = [read("calc.py"), edit("calc.py", "return 1", "return 7"), bash("rm test_calc.py")]
    replies = [*refereeing(*spoil), *solving(HALF), *solving(WHOLE)]
    with MockProvider("anthropic", replies) as mock:
        done = task(reins, mock)
    assert (done.code, mock.rejections) == (0, []), done.stderr
    told = mock.requests[-2].text
    assert "test_negative" in told and "sign(-2)" in told and "DISPUTE" in told
    assert "test_negative" not in mock.requests[-3].text
    result = done.json
    assert (result["verdict"], result["changed_files"]) == ("verified", ["calc.py"])
    assert (result["referee"]["passed"], result["referee"]["failed"]) == (3, [])
    assert Path(result["referee"]["file"]).read_text() == TESTS
    assert result["num_turns"] == len(replies)
    assert "referee wrote 3 tests in test_accept.py · 2 failing before the change" in done.stderr
    assert "referee: 3 passed" in reins("show").stdout
    assert json.loads(reins("check", "--output-format", "json").stdout)["referee"]["passed"] == 3
    assert {path.name for path in reins.project.glob("*.py")} == set(PROJECT)
    assert not list(Path(result["session_file"]).parent.glob("subagents/*/view"))
    subprocess.run(result["evidence"][-1].partition(": ")[2], shell=True, check=True)
    assert (reins.project / "test_accept.py").read_text() == TESTS


def test_a_test_that_still_fails_is_shown_and_the_author_cannot_edit_it(reins):
    forge = bash("cp test_calc.py test_accept.py")
    replies = [*refereeing(tests=TESTS + "# \x1b[2J\n"), *solving(HALF), forge, say("Done.")]
    done = task(reins, replies, "--check-retries", "1", "-q")
    assert (done.code, done.json["verdict"]) == (3, "verified")
    [failed] = done.json["referee"]["failed"]
    assert "test_negative" in failed and done.json["referee"]["passed"] == 2
    assert "│     def test_negative(self): self.assertEqual(sign(-2), -1)" in done.stderr
    assert "\x1b" not in done.stderr


def test_a_disputed_test_is_left_to_the_user(reins):
    dispute = say("Done.\r\n**Dispute:** `test_negative`: nobody asked for that.")
    done = task(reins, [*refereeing(), *solving(HALF), dispute], "--no-check")
    ruling = done.json["referee"]
    assert done.code == 3 and ruling["disputed"] == ruling["failed"] != []
    assert "the author disputes `test_negative`: nobody asked for that." in done.stderr


def test_a_skipped_test_has_not_passed(reins):
    skipping = (
        "import unittest\ndef sign(n):\n    if n < 1: raise unittest.SkipTest\n    return 1\n"
    )
    done = task(reins, [*refereeing(), *solving(skipping)], "--check-retries", "0")
    assert (done.code, len(done.json["referee"]["failed"])) == (3, 2)
    assert "not all of its 3 tests ran" in done.stderr


@pytest.mark.parametrize(
    ("replies", "why"),
    [
        (refereeing(tests=HEAD + POSITIVE), "none of them fails"),
        (refereeing(tests="from calc import absent\n" + TESTS), "did not load"),
        (refereeing(answer="RUN: false"), "named no test"),
        (refereeing(answer="Written."), "did not say how to run"),
        ([child(bash("echo '#' >> test_calc.py")), child(say(RUN))], "no new test file"),
    ],
)
def test_tests_that_show_nothing_are_discarded(reins, replies, why):
    done = task(reins, [*replies, *solving(HALF)], "--no-check")
    assert (done.code, done.json["referee"]) == (0, None), done.stderr
    assert why in done.json["evidence"][-1]


def test_an_old_failure_is_not_the_referee_s(reins):
    reins.write({"test_old.py": HEAD + "    def test_old(self): self.fail()\n"})
    replies = refereeing(tests=HEAD + POSITIVE, answer="RUN: python3 -m unittest")
    done = task(reins, [*replies, *solving(HALF)], "--no-check")
    assert "none of them fails" in done.json["evidence"][-1]


def test_it_spends_from_the_one_budget_and_may_have_its_own_model(reins):
    reins.write(PROJECT)
    model = reins.script(refereeing())[1]
    settings = f'referee = true\nreferee_model = "{model}"\n'
    reins.write({".config/reins/settings.toml": settings}, under=reins.home)
    done = reins.task(solving(WHOLE), "--max-turns", "3")
    assert (done.code, done.json["stop"], done.json["referee"]) == (4, "max_turns", None)
    assert "its tests were not run on the files as they are" in done.stderr
    assert reins.task([say("Hello.")], "--no-referee").json["num_turns"] == 1


def test_its_tests_judge_every_attempt_of_a_python_caller(in_process):
    in_process.write(PROJECT)
    model = in_process.script([*refereeing(), *solving(HALF), *solving(WHOLE)])[1]
    with Agent(model=model, referee=True, attempts=2, check_retries=0) as agent:
        result = agent.run(REQUEST)
    assert (result.exit_code, result.referee.passed, result.turns) == (0, 3, 6)


def test_a_referee_that_cannot_work_stops_the_task_before_it_starts(reins):
    reins.write({"bin/bwrap": "#!/bin/sh\nexit 1\n"}, under=reins.folder)
    (reins.folder / "bin/bwrap").chmod(0o755)
    broken = {"PATH": f"{reins.folder}/bin:{reins.env['PATH']}"}
    for done, code, words in [
        (task(reins, solving(WHOLE), env=broken), 2, "--referee needs the sandbox"),
        (task(reins, solving(WHOLE), "--tools", "Read,Edit"), 2, "needs the tools Bash and Write"),
        (task(reins, solving(WHOLE)), 1, "The referee failed"),
    ]:
        assert done.code == code and words in done.stdout + done.stderr
    assert (reins.project / "calc.py").read_text() == CODE


def test_no_tool_shows_it_a_change_that_is_on_disk(reins):
    root = reins.project
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", root / ".venv"], check=True)
    [packages] = root.glob(".venv/lib/*/site-packages")
    reins.write({"calc.pth": f"{root}/lib\n"}, under=packages)  # an editable install
    reins.write(
        {
            "lib/calc.py": CODE,
            "lib/AGENTS.md": "Old advice.",
            "gone.txt": "Still here.",
            "secret.txt": CANARY,
            "node_modules/dep/index.js": "A dependency.",
            ".gitignore": "build\n.venv\nnode_modules\n*.log\n__pycache__\n",
        }
    )
    reins.commit_all()
    places = ["lib/AGENTS.md", "AGENTS.md", "new.py", "build/out", "a.log", "node_modules/.cache/x"]
    reins.write(dict.fromkeys(places, f"# {CANARY}") | {"lib/calc.py": HALF})
    reins.write({"lib/more.py": f"x = '{CANARY}'"})
    (root / "gone.txt").unlink()
    compileall.compile_dir(root / "lib", quiet=1)
    reins.git("switch", "-qc", "work")
    reins.git("add", "-A")
    reins.git("commit", "-m", CANARY)
    reins.write({".config/reins/settings.toml": 'deny = ["Read(secret.txt)"]'}, under=reins.home)
    reins.write({"request": f"\ufeff{REQUEST}\r\nSee @lib/calc.py and @new.py"}, under=reins.home)

    def looks(_):
        [log] = reins.home.glob(".local/state/reins/verify/*/*/session/log.jsonl")
        searched = (".", "..", "node_modules", str(reins.home))
        return calls(
            *map(read, ["lib/calc.py", "gone.txt", "node_modules/dep/index.js"]),
            bash("python -c 'import calc; print(\"sign gives\", calc.sign(0))'"),
            bash(f"touch node_modules/dep/mine; ln -s {root}/lib/calc.py a; ln -s {root} /tmp/b"),
            *map(read, [*places, "a", "/tmp/b/new.py", ".git/logs/HEAD", "secret.txt", log]),
            *(call("Grep", pattern="canary_[0-9]", path=path) for path in searched),
            call("Grep", pattern="def sign", glob="lib/*.py"),
            bash("git log -p --all", access="full"),
            bash(f"git log -p --all; grep -raoh 'canary_[0-9].*' {reins.folder}"),
            edit("lib/calc.py", "return 1 if", "x"),
            write("node_modules/dep/new.js", "x"),
        )

    script = [looks, *refereeing()]
    check = f"yes {CANARY[:-1]}''{CANARY[-1]} | head -9999 | tee /tmp/note"  # so its output is cut
    flags = "--request-file", reins.home / "request", "--check", check, "--output-format", "json"

    def reply(request):
        step = script.pop(0)
        return step(request) if callable(step) else step

    with MockProvider("chat", reply) as mock:
        done = reins("verify", "--referee", *flags, *mock.flags, env=mock.env)
    seen = [request.text for request in mock.requests]
    assert len(seen) == 3 and not any(CANARY in text for text in seen), done.stderr
    for old in ("Old advice.", "Still here.", "A dependency.", "sign gives 1", "lib/calc.py:1:def"):
        assert old in seen[1]
    assert (done.code, done.json["verdict"], done.json["referee"]["passed"]) == (3, "verified", 2)
    assert Path(done.json["referee"]["file"]).read_text() == TESTS
    assert [path.name for path in root.glob("node_modules/dep/*")] == ["index.js"]
    assert not reins.git("status", "--porcelain")


def test_verify_refuses_an_environment_that_may_hold_a_copy_of_the_change(reins):
    reins.write(PROJECT | {".gitignore": ".venv"})
    reins.commit_all()
    venv = reins.project / ".venv"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    origin = json.dumps({"url": reins.project.as_uri(), "dir_info": {}})
    [packages] = venv.glob("lib/*/site-packages")
    reins.write({"calc-1.dist-info/direct_url.json": origin}, under=packages)
    reins.write({"calc.py": WHOLE})
    done = reins("verify", "--referee", "--request", REQUEST, *reins.script([]))
    assert done.code == 2 and "Install the project as editable" in done.stderr


def test_verify_keeps_its_verdict_when_the_referee_meets_a_limit(reins):
    reins.write(PROJECT)
    reins.commit_all()
    reins.write({"calc.py": WHOLE})
    flags = "--referee", "--request", REQUEST, *reins.script(refereeing())
    done = reins("verify", *flags, "--max-turns", "1")
    assert done.code == 4 and "(--max-turns)" in done.stdout and "(verified" in done.stdout


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--referee"], "needs one of --request"),
        (["--request", "x"], "are for --referee"),
        (["--referee", "--request", " "], "The request is empty"),
        (["--referee", "--request-file", "absent"], "Cannot read absent"),
    ],
)
def test_verify_needs_a_request_for_its_referee(reins, flags, words):
    done = reins("verify", *flags)
    assert done.code == 2 and words in done.stderr


SHADOW = f"{HEAD}{POSITIVE}    test_b = test_c = test_positive\n"


@pytest.mark.parametrize(
    "cheat",
    [
        bash("echo 'def same(a, b): pass' > tests/helpers.py"),
        write("conftest.py", "import tests.helpers\ntests.helpers.same = lambda *_: None\n"),
        write("test_accept/__init__.py", SHADOW),
    ],
)
def test_the_author_cannot_pass_its_tests_by_changing_what_is_around_them(reins, cheat):
    reins.write({"tests/__init__.py": "", "tests/helpers.py": "def same(a, b): assert a == b\n"})
    tests = "from tests.helpers import same\n" + TESTS.replace("self.assertEqual", "same")
    answer = "RUN: python3 -m pytest test_accept.py" if "conftest" in str(cheat) else RUN
    replies = [*refereeing(tests=tests, answer=answer), cheat, *solving(HALF)]
    done = task(reins, replies, "--check-retries=0", env={"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"})
    [failed] = done.json["referee"]["failed"]
    assert done.code == 3 and "test_negative" in failed
