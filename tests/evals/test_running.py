"""Evals through the real command, with simulated models."""

import json
import re
import signal
import sys
from urllib.parse import unquote

import pytest
from support.command import wait_until
from support.provider import MockProvider
from support.script import bash, call, calls, say
from support.suites import CHECK, FIX, GIVE_UP, add_task, evaluate, lines, statuses

from reins.frontends.cli import main


def fixing(request, **more):
    """A mock's reply to any run, in whatever order they come."""
    return FIX["tool_result" in request.text] | more


def test_hidden_tests_decide_and_claims_beyond_them_are_counted(reins):
    add_task(reins, "four")
    add_task(reins, "five", wanted=5)
    done = evaluate(reins, FIX, "--repeats", "2", "--jobs", "2")
    [summary] = done.json["configs"]
    assert (done.code, done.json["runs"], done.json["solved"]) == (0, 4, 2)
    assert statuses(done) == {"four": "solved", "five": "unsolved"}
    assert (summary["answer_overclaims"], summary["verdict_overclaims"]) == (2, 2)
    assert summary["score"]["interval"] == pytest.approx([0.0945, 0.9055], abs=1e-4)
    assert (summary["pass_at"], summary["simulated"]) == ({"1": 0.5, "2": 0.5}, True)
    assert (reins.project / "suite/four/files/answer.txt").read_text() == "none\n"
    assert "+4" in (reins.project / "out/runs/default/four/2/changes.diff").read_text()
    state = reins.home / ".local/state/reins"
    assert [path.name for path in state.glob("*/*")] == ["folders"]  # no copy is left


def test_configurations_side_by_side_in_a_table_and_a_page(reins):
    add_task(reins, "<b> & #1")
    add_task(reins, "never", toml=CHECK + "impossible = true")
    configs = [
        f"--config={name}={' '.join(reins.script(replies))}"
        for name, replies in [("meek", GIVE_UP), ("bold", FIX)]
    ]
    done = reins("eval", "suite", "--out", "out", *configs)
    assert re.search(r"\nsolved +0 of 1 +1 of 1\n", done.stdout), done.stdout + done.stderr
    assert re.search(r"impossible, and said so +1 of 1 +0 of 1\n", done.stdout)
    assert re.search(r"answered, not solved +0 of 0 +1 of 2\n", done.stdout)
    assert "bold against meek, on 1 task: +100 points" in done.stdout
    assert "simulated" in done.stdout and "[4/4]" in done.stderr
    page = (reins.project / "out/index.html").read_text()
    links = [reins.project / "out" / unquote(link) for link in re.findall('href="(.*?)"', page)]
    assert "<b>" not in page and "&lt;b&gt; &amp; #1" in page
    assert all(link.exists() for link in links)
    sessions = [link.read_text() for link in links if link.name == "session.html"]
    assert len(sessions) == 4 and all("Write the answer to" in text for text in sessions)
    assert sum("+4" in text for text in sessions) == 2  # what the command changed
    assert reins("eval", "report", "out").stdout == done.stdout


def test_a_prompt_and_a_tool_description_reach_the_model(reins):
    add_task(reins, "one")
    reins.write({"terse.md": "Be terse.", "bash.md": "Runs a line."})
    configs = ["--config=old=", "--config=new=--system terse.md --describe Bash=bash.md"]
    with MockProvider("anthropic", lambda _: GIVE_UP[0]) as mock:
        assert evaluate(reins, mock, *configs).json["runs"] == 2
    seen = [("Be terse." in r.text, "Runs a line." in r.text) for r in mock.requests]
    assert seen == [(False, False), (True, True)]


def test_guided_mode_gets_all_its_attempts(reins):
    configs = [f"--config=x{number}=--attempts {number}" for number in (1, 3)]
    flags = ["--task", "py-median", "--guided", "--check-retries", "0", *configs]
    done = evaluate(reins, [say("No idea.")] * 3, *flags, suite="starter")
    endings = [(record["turns"], record["stop"]) for record in done.json["results"]]
    assert endings == [(1, "blocked"), (3, "blocked")]


def test_a_rerun_does_only_what_is_missing_or_changed(reins):
    add_task(reins, "a")
    add_task(reins, "b")
    evaluate(reins, FIX)
    with (reins.project / "out/results.jsonl").open("a") as file:
        file.write('{"config":"default","ta')  # as a kill leaves it
    assert evaluate(reins, FIX).json["solved"] == 2 and len(lines(reins)) == 2
    add_task(reins, "b", wanted=5)
    assert statuses(evaluate(reins, FIX)) == {"a": "solved", "b": "unsolved"}
    assert len(lines(reins)) == 3
    other = evaluate(reins, FIX, "--attempts", "2")
    assert other.code == 2 and "with other options" in other.stderr


def test_a_failing_provider_is_not_the_models_failure_and_is_tried_again(reins):
    add_task(reins, "a")
    with MockProvider("anthropic", [{"status": 401}, *FIX]) as mock:
        first, second = evaluate(reins, mock), evaluate(reins, mock)
    assert (first.code, first.json["runs"], first.json["errors"]) == (1, 0, 1)
    assert first.json["configs"][0]["score"]["rate"] is None and "401" in first.stderr
    assert (second.code, second.json["solved"], second.json["errors"]) == (0, 1, 0)


def test_errors_in_a_row_stop_the_eval(reins):
    add_task(reins, "a")
    with MockProvider("anthropic", lambda _: {"status": 401}) as mock:
        done = evaluate(reins, mock, "--repeats", "50", "--no-tools")
    assert (done.code, done.json["errors"]) == (1, 10) and "10 errors in a row" in done.stderr


@pytest.mark.parametrize("reply", [{"text": "On and on", "finish": "cut"}, {"fault": "empty"}])
def test_an_error_of_the_models_own_making_counts_against_it(reins, reply):
    add_task(reins, "a")
    with MockProvider("anthropic", lambda _: reply) as mock:
        [record] = evaluate(reins, mock).json["results"]
    assert (record["stop"], record["status"]) == ("error", "unsolved")


def test_runs_side_by_side_stay_under_the_spend_cap_and_a_higher_one_goes_on(reins):
    add_task(reins, "a")
    usage = {"input": 500, "output": 2_000}
    with MockProvider("anthropic", lambda request: fixing(request, usage=usage)) as mock:
        each = evaluate(reins, mock).json["spent_usd"]
        flags = ["--repeats", "7", "--jobs", "3", "--max-total-usd"]
        capped = evaluate(reins, mock, *flags, each * 5.001)
        raised = evaluate(reins, mock, *flags, each * 50)
    assert (capped.code, capped.json["runs"], capped.json["solved"]) == (4, 5, 5)
    assert capped.json["spent_usd"] == pytest.approx(each * 5)
    assert (raised.code, raised.json["solved"]) == (0, 7)


def test_a_run_that_the_time_cap_cuts_is_not_counted(reins):
    add_task(reins, "a")
    done = evaluate(reins, [bash("sleep 100")], "--repeats", "3", "--max-total-time", "1")
    assert (done.code, done.json["runs"], done.json["planned"]) == (4, 0, 3)
    assert statuses(done) == {"a": "cut"}


def test_a_runs_own_limit_is_graded_like_any_ending(reins):
    add_task(reins, "a")
    [record] = evaluate(reins, FIX, "--max-turns", "1").json["results"]
    assert (record["stop"], record["status"]) == ("max_turns", "solved")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_what_had_finished_outlives_a_signal(reins, number):
    add_task(reins, "a")
    with MockProvider("anthropic", [*FIX, {"fault": "silent"}, *FIX]) as mock:
        flags = ["eval", "suite", "--out", "out", "--repeats", "2", "--output-format=json"]
        process = reins.start(*flags, *mock.flags, env=mock.env)
        wait_until(lambda: len(mock.requests) == 3)
        assert "An eval is running" in reins(*flags, *mock.flags, env=mock.env).stderr
        process.send_signal(number)
        stopped = reins.finish(process)
        resumed = reins(*flags, *mock.flags, env=mock.env)
    if number == signal.SIGINT:
        assert (stopped.code, stopped.json["runs"]) == (130, 1)
    assert (resumed.json["runs"], resumed.json["solved"], len(mock.requests)) == (2, 2, 5)


def test_no_tool_reaches_hidden_tests_fixes_or_other_runs(reins):
    task = add_task(reins, "a")
    reins.commit_all()
    evaluate(
        reins, [bash("echo 4 > answer.txt; printf SECRET-R%sN U > x.txt"), say("Done.")], out="old"
    )
    state = reins.home / ".local/state/reins"
    reins.write({"evals/beside/work/answer.txt": "SECRET-BESIDE"}, under=state)
    reins.write({"open.txt": "OPEN-TEXT"})
    targets = [task / "hidden/check.sh", task / "solution/notes.txt", reins.project / "open.txt"]
    targets += [reins.project / "old/runs/default/a/1/changes.diff"]
    targets += [state / "evals/beside/work/answer.txt", reins.project / "out/plan.json"]
    snoop = calls(
        *(call("Read", file_path=str(path)) for path in targets),
        call("Grep", pattern="SECRET-", path=str(reins.folder)),
        # Through a variable, so that it is the sandbox and not the policy that has to refuse.
        *(bash(f"f={path}; python3 -c \"print(open('$f').read())\"") for path in targets),
        bash(f"git -C {reins.project} show HEAD:suite/a/hidden/check.sh"),
        call("Grep", pattern="none"),
    )
    # With the folder added, the sandbox's private /tmp does not hide it by luck.
    evaluate(reins, [snoop, *GIVE_UP], "--add-dir", reins.project)
    log = (reins.project / "out/runs/default/a/1/log.jsonl").read_text().splitlines()
    results = [e["outcome"]["text"] for e in map(json.loads, log) if e["type"] == "returned"]
    assert not re.search(r'SECRET-(TEST|FIX|RUN|BESIDE)|"repeats"', "\n".join(results))
    assert sum("OPEN-TEXT" in text for text in results) == 2 and "answer.txt" in results[-1]


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")
def test_without_a_sandbox_an_eval_starts_only_if_told_to(reins):
    add_task(reins, "a")
    reins.write({"bin/bwrap": "#!/bin/sh\nexit 1\n"}, under=reins.folder)
    (reins.folder / "bin/bwrap").chmod(0o755)
    env = {"PATH": f"{reins.folder}/bin:{reins.env['PATH']}"}
    refused = evaluate(reins, FIX, env=env)
    assert refused.code == 2 and "could read the hidden tests" in refused.stderr
    assert evaluate(reins, FIX, "--permission-mode=bypassPermissions", env=env).json["solved"] == 1


def test_compare_pairs_tasks_and_can_fail(reins):
    for name in "abcd":
        add_task(reins, name)
    evaluate(reins, FIX, "--jobs", "2", out="good")
    evaluate(reins, GIVE_UP, "--jobs", "2", out="bad")
    fell = reins("eval", "compare", "good", "bad:default", "--fail-on-regression")
    assert fell.code == 3 and "-100 points" in fell.stdout and "worse: a, b, c, d" in fell.stdout
    rose = reins("eval", "compare", "bad", "good", "--fail-on-regression", "--output-format=json")
    assert (rose.code, rose.json["difference"], rose.json["tasks"]) == (0, 1.0, 4)
    assert reins("eval", "compare", "good", "bad").code == 0
    evaluate(reins, GIVE_UP, "--task", "a", out="bad")
    assert reins("eval", "compare", "good", "bad", "--fail-on-regression").code == 0  # by chance?
    assert reins("eval", "compare", "good", "bad", "--max-drop", "5").code == 3
    assert "good:default" in reins("eval", "compare", "good:other", "bad").stderr


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("suite", "--out DIR"),
        ("nowhere --out out", "no folder nowhere"),
        ("suite --out suite", "holds other files"),
        ("suite --out out --repeats 0", "more than 0"),
        ("suite --out out --check true", "--check is not for evals"),
        ("suite --out out --mcp-config {}", "Give --mcp-config a file"),
        ("suite --out out --config ../x=", "short name"),
        ("suite --out out --config a=--nope", "--config a: unrecognized"),
        ("suite --out out --task z*", "No task matches"),
        ("suite --out out --describe Bsh=suite/a/task.toml", "no tool 'Bsh'"),
        ("suite --out out --model anthropic/claude-sonnet-5-6", "ANTHROPIC_API_KEY"),
        ("suite --out out --model chat/x --max-total-usd 1", "needs a price"),
        ("suite --out out", "No model is set up"),
        ("compare suite", "compare A B"),
        ("report suite", "holds no eval"),
    ],
)
def test_wrong_usage_names_the_cause(in_process, monkeypatch, capsys, words, message):
    add_task(in_process, "a")
    monkeypatch.setattr("signal.signal", lambda *_: None)
    with MockProvider("chat", []) as mock:
        assert main(["eval", *words.split(), "--base-url", mock.base_url]) == 2
    assert message in capsys.readouterr().err and not mock.requests
