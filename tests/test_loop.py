"""The loop through the real command: refusals, stops and limits."""

import json
import signal

import pytest
from support.command import read_events, wait_until
from support.script import BILL, FIX_BILL, FIXED, bash, call, calls, read, say, write


def test_fixes_the_bill_and_prints_the_answer_and_the_trace_apart(reins):
    reins.write(BILL)
    done = reins("-p", "Fix it.", *reins.script(FIX_BILL))
    assert done.code == 0, done.stderr
    assert done.stdout == "Fixed: the tip was not divided by 100.\n"
    assert FIXED in (reins.project / "split.py").read_text()
    assert "simulated" in done.stderr
    assert "model asks: Bash  python3 -m unittest\n  ← FAILED (failures=1)" in done.stderr
    assert done.stderr.endswith("stopped: answered · verified)\n")


def test_the_json_result_has_the_contract_keys(reins):
    reins.write(BILL)
    result = reins.task(FIX_BILL, "--check", "python3 -m unittest").json
    assert set(result) >= {
        *("type", "subtype", "is_error", "result", "session_id", "num_turns", "duration_ms"),
        *("total_cost_usd", "usage", "permission_denials", "stop", "verdict", "check"),
        *("changed_files", "tokens_read", "session_file"),
    }
    assert (result["type"], result["subtype"], result["is_error"]) == ("result", "success", False)
    assert (result["num_turns"], result["changed_files"]) == (4, ["split.py"])
    assert set(result["check"]) == {
        *("command", "source", "exit_code", "tree"),
        *("scope", "new_failures", "old_failures"),
    }
    assert result["tokens_read"] == result["usage"]["input_tokens"] > 0


def test_stream_json_is_one_event_a_line_and_then_the_result(reins):
    script = reins.script([bash(r"printf 'a\u2028b'"), say("Done.")])
    done = reins("-p", "Go.", "--output-format", "stream-json", *script)
    kinds = [json.loads(line)["type"] for line in done.stdout.splitlines()]
    assert kinds[-2:] == ["ended", "result"]
    assert kinds.index("decided") < kinds.index("returned")


@pytest.mark.parametrize(
    ("bad", "told"),
    [
        (call("Delete", file_path="a"), "no tool named 'Delete'. The tools are: Bash, Read"),
        (call("Write", file_path="a"), "missing required field `content`"),
        (call("Write", file_path="a", content="x", mode=1), "unknown field `mode`"),
        (call("Write", file_path="a", content=5), "Expected `str`, got `int` - at `$.content`"),
        (call("Write", file_path="a\0b", content="x"), "is not a path"),
        (call("Bash", command=["touch", "a"]), "Expected `str`, got `array`"),
        (call("Write", file_path="~/a", content="x"), "Refused"),
    ],
)
def test_a_bad_call_is_refused_under_its_id_with_no_effect(reins, bad, told):
    done = reins.task([calls(bad | {"id": "mine"}), say("Sorry.")])
    [returned] = done.events("returned")
    assert returned["call_id"] == "mine"
    assert told in returned["outcome"]["text"]
    assert not list(reins.project.iterdir())
    assert not (reins.home / "a").exists()


def test_calls_in_one_reply_take_effect_in_order(reins):
    both = calls(write("a", "1\n"), bash("cat a; echo 2 > b"), read("b"), read("a"))
    assert [text.strip() for text in reins.task([both, say("Done.")]).results[1:]] == [
        "1",
        "1\t2",
        "1\t1",
    ]


def test_repeated_ids_are_told_apart(reins):
    same = [calls(call("Bash", command=f"echo {n}") | {"id": "0"}) for n in (1, 2)]
    ids = [event["call_id"] for event in reins.task([*same, say("Done.")]).events("returned")]
    assert len(set(ids)) == 2


def test_no_tools_makes_a_chatbot(reins):
    done = reins.task([bash("touch a"), say("Hello.")], "--no-tools")
    assert done.events("briefed")[0]["tools"] == []
    assert "There are no tools" in done.results[0]
    assert (done.code, list(reins.project.iterdir())) == (0, [])


def test_a_blocked_answer_exits_3(reins):
    done = reins.task([say("BLOCKED: there is no database.")])
    assert (done.code, done.json["stop"], done.json["is_error"]) == (3, "blocked", True)


def test_the_turn_limit(reins):
    done = reins.task([bash(f"echo {n}") for n in range(9)], "--max-turns", 3)
    assert (done.code, done.json["stop"], done.json["num_turns"]) == (4, "max_turns", 3)
    assert done.json["subtype"] == "error_max_turns"
    assert len(done.results) == 3


def test_the_time_limit_ends_a_command(reins):
    done = reins.task([calls(bash("sleep 100"), bash("touch late"))], "--max-time", 4)
    assert (done.code, done.json["stop"]) == (4, "max_time")
    assert not (reins.project / "late").exists()


def test_a_model_that_fails_gives_a_result_and_exit_1(reins):
    done = reins.task([bash("true")])
    assert (done.code, done.json["stop"]) == (1, "error")
    assert "no reply left" in done.json["result"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_cleanly_and_still_gives_the_result(reins, number):
    script = reins.script([calls(bash("touch started; sleep 100"), bash("touch late"))])
    process = reins.start("-p", "Go.", "--output-format", "json", *script)
    wait_until((reins.project / "started").exists)
    process.send_signal(number)
    done = reins.finish(process)
    assert (done.code, done.json["stop"]) == (130, "interrupted")
    assert done.results[0] == "interrupted; effects unknown"
    assert done.results[1].startswith("Not run")
    assert done.json["changed_files"] == ["started"]
    assert read_events(done.json["session_file"])[-1]["type"] == "ended"
