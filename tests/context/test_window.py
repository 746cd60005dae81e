"""Before the window fills: notices, clearing, oversize input, truncation and loops."""

import re
from itertools import pairwise
from pathlib import Path

import pytest
from support.provider import FORMATS, MockProvider, units
from support.script import BILL, BUGGY, RUN_TESTS, bash, calls, edit, read, say, write

OPEN = ["--permission-mode", "bypassPermissions", "--no-check"]
SUMMARY = {"purpose": "summary", "repeat": True, "text": "NEXT: carry on."}


def noise(number, lines=300):
    return bash(f"seq -f 'line %g of output {number} ......' {lines}")


def notes(done, topic):
    return [note["text"] for note in done.events("noted") if note["topic"] == topic]


def warnings(done):
    return [event["text"] for event in done.events("warned")]


def test_a_file_changed_by_another_hand_is_named_once(reins):
    reins.write({"a.txt": "one\n", "b.txt": "two\n", "c.txt": "three\n", "d.txt": "four\n"})
    script = [
        calls(*(read(f"{name}.txt") for name in "abcd")),
        edit("c.txt", "three", "THREE"),
        bash("echo ONE > a.txt; rm b.txt; touch d.txt"),
        bash("echo again > a.txt"),
        say("Done."),
    ]
    told = [
        "a.txt was changed after you last read it.",
        "b.txt was deleted after you last read it.",
    ]
    assert notes(reins.task(script, *OPEN), "stale") == told
    reins.write({"d.txt": "FOUR\n"})
    resumed = reins.task([say("Yes.")], "--continue", *OPEN)
    assert notes(resumed, "stale") == [*told, "d.txt was changed after you last read it."]


def test_an_unchanged_file_is_a_pointer_only_while_its_text_is_in_context(reins):
    reins.write({"a.txt": "the content\n" * 200})
    script = [read("a.txt"), read("a.txt"), *map(noise, range(8)), read("a.txt"), say("Done.")]
    done = reins.task(script, "--context-window", 20_000, *OPEN)
    assert done.events("cleared") and not done.events("compacted")
    assert "Unchanged" in done.results[1] and done.results[-1] == done.results[0]


def test_results_are_cleared_in_rare_batches_and_stay_readable(reins):
    failure = bash("echo 'error: the linker is missing'; seq 200; exit 2")
    with MockProvider("anthropic", [failure, *map(noise, range(24)), say("Done.")]) as mock:
        done = reins.task(mock, "--context-window", 32_000, *OPEN)
    assert done.code == 0 and not mock.rejections and not done.events("compacted")
    prompts = [units("anthropic", request.json) for request in mock.requests]
    sizes = [request.usage["input"] for request in mock.requests]
    breaks = [n for n, (old, new) in enumerate(pairwise(prompts)) if new[: len(old)] != old]
    assert 2 <= len(breaks) == len(done.events("cleared")) <= 4
    assert all(sizes[n] - sizes[n + 1] > 20_400 / 3 for n in breaks)
    last = mock.requests[-1].text
    assert "line 7 of output 23" in last and "the linker is missing\\n1\\n2" in last
    stub = re.search(r"\[cleared: Bash seq .*? output 0 .*?, 30\d lines; in (\S+?)\]", last)
    assert Path(stub[1]).read_text() == done.results[1]

    # A fork is told where its own copies are, and can read them with no approval.
    with MockProvider("anthropic", [say("Yes.")]) as mock:
        fork = reins.task(mock, "--continue", "--fork", "--permission-mode", "dontAsk")
    copy = Path(fork.json["session_file"]).parent / "history" / Path(stub[1]).name
    assert str(copy.parent) in mock.requests[0].text
    assert "line 7 of output 0" in reins.task([read(copy), say("Yes.")], "--continue").results[-1]


@pytest.mark.parametrize("format", FORMATS)
def test_no_request_exceeds_a_small_window_even_if_one_input_does(reins, format):
    reins.write({f"{n}.txt": f"file {n} 語\n" * 3000 for n in range(4)})
    paste = "Look at this log.\n" + "a log line\n" * 3000 + "Never push.\n" + "a log line\n" * 3000
    script = [noise(0, 3000), calls(*(read(f"{n}.txt") for n in range(4)))]
    script += [write(f"new{n}.txt", "some text\n" * 700) for n in range(4)]
    with MockProvider(format, [*script, say("Done."), SUMMARY], window=8_000) as mock:
        done = reins.task(mock, "--context-window", 8_000, *OPEN, prompt=paste)
    assert done.code == 0 and not mock.rejections
    assert max(request.usage["input"] for request in mock.requests) <= 6_600
    turns = [request.text for request in mock.requests if request.purpose == "turn"]
    assert all("Look at this log." in text and "Never push." in text for text in turns)
    assert "line 3000 of output 0" in turns[1] and "transcript" in turns[1]
    assert any("middle was cut" in text for text in warnings(done))


def test_one_result_that_is_too_large_is_cut_without_a_compaction(reins):
    reins.write({f"{n}.txt": f"file {n}\n" * 3000 for n in range(4)})
    script = [calls(bash("echo small"), *(read(f"{n}.txt") for n in range(4))), say("Done.")]
    with MockProvider("anthropic", script, window=8_000) as mock:
        done = reins.task(mock, "--context-window", 8_000, *OPEN)
    assert done.code == 0 and not mock.rejections and not done.events("compacted")
    assert mock.requests[1].text.count("cut to fit the window") == 4


def test_a_huge_window_takes_a_huge_message_whole(reins):
    paste = "".join(f"row {n} of the table\n" for n in range(30_000))
    model = reins.script([bash("ls"), say("Done.")])
    flags = ["--context-window", 1_000_000, "--output-format", "json", *OPEN]
    done = reins("-p", "-", *model, *flags, input=paste)
    assert done.code == 0 and not done.events("compacted")


def test_instructions_that_fill_the_window_are_an_error_with_a_fix(reins):
    reins.write({"AGENTS.md": "Write short functions.\n" * 400})
    done = reins.task([say("Done.")], "--context-window", 2_000)
    assert done.code == 1 and not done.events("requested")
    assert "raise --context-window" in done.json["result"]


@pytest.mark.parametrize("format", FORMATS)
def test_an_overflow_error_compacts_and_retries(reins, format):
    script = [*map(noise, range(5)), say("Done."), SUMMARY]
    with MockProvider(format, script, window=8_000) as mock:
        done = reins.task(mock, *OPEN)
    assert done.json["stop"] == "answered"
    causes = [event["summary"]["cause"] for event in done.events("compacted")]
    assert causes == ["overflow"] * len(mock.rejections) != []
    assert "--context-window" in warnings(done)[0]


def test_an_overflow_that_no_summary_cures_ends_the_task(reins):
    with MockProvider("chat", [say("Done.")], window=50) as mock:
        done = reins.task(mock)
    assert done.code == 1 and len(mock.requests) <= 4


def test_a_server_that_truncates_is_named_once_with_the_number_and_the_fix(reins):
    capped = {"usage": {"input": 4096}}
    script = [noise(0), *(noise(n) | capped for n in range(1, 7)), say("Done.") | capped]
    with MockProvider("chat", script) as mock:
        [warning] = warnings(reins.task(mock, *OPEN))
    assert "truncating" in warning and "4,096" in warning and "--context-window" in warning


def test_a_loop_is_warned_once_and_then_stopped(reins):
    done = reins.task([bash("cat missing")] * 20, *OPEN)
    assert (done.code, done.json["stop"], done.json["num_turns"]) == (4, "stuck", 7)
    assert len(notes(done, "stuck")) == 1


def test_the_same_command_on_changing_files_and_polling_a_job_are_not_loops(reins):
    job = bash("sleep 600", run_in_background=True)
    script = [*[bash("echo x >> log")] * 9, job, *[bash("cat log")] * 9, say("Done.")]
    done = reins.task(script, *OPEN)
    assert done.json["stop"] == "answered" and not notes(done, "stuck")


def test_a_handoff_is_suggested_when_the_same_failure_keeps_returning(reins):
    reins.write(BILL)
    script = [read("split.py")]
    for n in range(5):
        script += [calls(edit("split.py", BUGGY, f"{BUGGY} + {n}"), bash(RUN_TESTS))]
    [warning] = warnings(reins.task([*script, say("BLOCKED: no idea.")], *OPEN))
    assert "failed the same way" in warning and "/handoff" in warning


def test_a_handoff_is_suggested_when_most_of_the_history_is_stale(reins):
    reins.write({"big.txt": "a line of some length\n" * 1200})
    script = [read("big.txt"), bash("echo > big.txt"), say("Done.")]
    [warning] = warnings(reins.task(script, "--context-window", 32_000, *OPEN))
    assert "is stale" in warning and "/handoff" in warning
