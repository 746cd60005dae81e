"""The workflow, through the real command. The replies are scripted: this tests the harness."""

import pytest
from support.provider import FORMATS, MockProvider
from support.script import BILL, BUGGY, FIXED, RUN_TESTS, say

from reins.strategies.guided.failure import MAX_OUTPUT, trim_output

GOOD = BILL["split.py"].replace(BUGGY, FIXED)


def fix(label, text, why="It is wrong."):
    return say(f"Corrected {label}:\n```python\n{text.rstrip()}\n```\n{why}")


def guided(reins, files, replies, *flags, check=RUN_TESTS):
    reins.write(files)
    flags = ["--guided", "--permission-mode=acceptEdits", f"--check={check}", *flags]
    return reins.task(replies, *flags, prompt="Fix it.")


def prompts(done):
    return [event["prompt"]["messages"][0]["text"] for event in done.events("requested")]


def text_of(reins, name):
    return (reins.project / name).read_bytes().decode()


def suite(imports, *assertions):
    tests = [f"    def test_{n}(self):\n        assert {a}\n" for n, a in enumerate(assertions)]
    return f"import unittest\n{imports}\n\n\nclass T(unittest.TestCase):\n" + "\n".join(tests)


def test_one_request_fixes_it_and_the_trace_says_who_did_what(reins):
    done = guided(reins, BILL, [fix("split.py", GOOD, "No division by 100.")])
    assert (done.code, done.json["verdict"], done.json["num_turns"]) == (0, "verified", 1)
    assert text_of(reins, "split.py") == GOOD
    assert "No division by 100." in done.json["result"]
    for line in ("harness runs: Read  split.py", "model says: ", "harness runs: Write"):
        assert line in done.stderr
    assert "model asks" not in done.stderr
    (prompt,) = prompts(done)
    assert BUGGY in prompt and "275.0 != 27.5" in prompt and str(reins.project) not in prompt


@pytest.mark.parametrize("wire", FORMATS)
def test_a_hosted_model_is_shown_the_form(reins, wire):
    with MockProvider(wire, [fix("split.py", GOOD)]) as mock:
        done = guided(reins, BILL, mock)
    assert done.json["verdict"] == "verified" and not mock.rejections
    assert "Reply in exactly this form" in prompts(done)[0]


def test_tests_are_out_of_reach(reins):
    done = guided(reins, BILL, [fix("test_split.py", "pass"), fix("split.py", GOOD)])
    assert done.json["changed_files"] == ["split.py"]
    assert "test_split" not in done.events("requested")[0]["sampling"]["grammar"]
    assert "Change only one of: split.py" in prompts(done)[1]


def test_so_is_the_checks_own_script(reins):
    files = {"look.sh": "grep -q 4 result.txt\n", "result.txt": "5\n"}
    done = guided(
        reins, files, [fix("look.sh", "true"), fix("result.txt", "4")], check="sh look.sh"
    )
    assert (done.json["verdict"], done.json["changed_files"]) == ("verified", ["result.txt"])


def test_it_repeats_with_the_new_failure(reins):
    files = {
        "one.py": "def one():\n    return 0\n",
        "two.py": "def two():\n    return 0\n",
        "test_it.py": suite("from one import one\nfrom two import two", "one() == 1", "two() == 2"),
    }
    replies = [fix("one.py", "def one():\n    return 1"), fix("two.py", "def two():\n    return 2")]
    done = guided(reins, files, replies)
    assert (done.json["verdict"], done.json["changed_files"]) == ("verified", ["one.py", "two.py"])
    assert "FAIL: test_0" in prompts(done)[0] and "FAIL: test_0" not in prompts(done)[1]


def test_wrong_changes_are_taken_back_and_it_says_that_it_failed(reins):
    wrong = [BILL["split.py"].replace(BUGGY, text) for text in ("total +", "total * 2")]
    replies = [*(fix("split.py", text) for text in wrong), say("I fixed it!")]
    done = guided(reins, BILL, replies, "--check-retries=2")
    assert (done.code, done.json["stop"], done.json["verdict"]) == (3, "blocked", "failed")
    assert text_of(reins, "split.py") == BILL["split.py"]
    assert "Nothing changed" in done.json["result"]


def test_a_large_file_is_shown_and_changed_a_function_at_a_time(reins):
    filler = "".join(f"    def other_{n}(self):\n        return {n}\n\n" for n in range(200))
    code = f"class Shop:\n{filler}    def price(self):\n        return -1\n"
    files = {
        "shop/__init__.py": "",
        "shop/core.py": code.replace("\n", "\r\n"),
        "test_shop.py": suite("from shop.core import Shop", "Shop().price() == 7"),
    }
    done = guided(
        reins, files, [fix("shop/core.py (lines 602-603)", "def price(self):\n    return 7")]
    )
    assert done.json["verdict"] == "verified"
    assert text_of(reins, "shop/core.py") == code.replace("-1", "7").replace("\n", "\r\n")
    assert len(prompts(done)[0]) < 2_000


def test_imports_are_followed_and_a_file_that_missed_twice_makes_way(reins):
    files = {
        "front.py": "from rates import RATE\n\n\ndef tax(n):\n    return n * RATE\n",
        "rates.py": "RATE = 3\n",
        "unrelated.py": "SECRET = 1\n",
        "test_tax.py": suite("from front import tax", "tax(1) == 2"),
    }
    misses = [fix("front.py", files["front.py"].replace("*", sign)) for sign in "*+"]
    done = guided(reins, files, [*misses, fix("rates.py", "RATE = 2")])
    assert ["front.py" in e["sampling"]["grammar"] for e in done.events("requested")] == [1, 1, 0]
    assert done.json["verdict"] == "verified" and "unrelated" not in prompts(done)[0]


@pytest.mark.parametrize("rule", ["Edit(split.py)", "Read(split.py)"])
def test_the_policy_binds_the_harness_too(reins, rule):
    done = guided(reins, BILL, [fix("split.py", GOOD)], f"--deny={rule}")
    assert (done.code, done.json["stop"], done.json["changed_files"]) == (3, "blocked", [])
    assert any(BUGGY in prompt for prompt in prompts(done)) == rule.startswith("Edit")


def test_limits_hold(reins):
    done = guided(reins, BILL, [say("Hm."), fix("split.py", GOOD)], "--max-turns=1")
    assert (done.code, done.json["stop"]) == (4, "max_turns")


def test_with_nothing_to_repair_the_model_works_freely(reins):
    done = guided(reins, BILL | {"split.py": GOOD}, [say("It passes.")])
    assert (done.code, done.json["result"]) == (0, "It passes.")
    assert "none fails" in done.stderr


def test_without_its_tools_it_names_them(reins):
    done = guided(reins, BILL, [], "--tools=Bash,Write")
    assert done.json["stop"] == "blocked" and "Read" in done.json["result"]


def test_a_long_failure_keeps_its_start_and_its_end(tmp_path):
    output = f"collecting\n\x1b[31mFAIL\x1b[0m {tmp_path}/a.py\n" + "frame\n" * 500 + "1 != 2\n"
    short = trim_output(output, tmp_path)
    assert (
        short.startswith("FAIL a.py\n")
        and short.endswith("\n1 != 2")
        and len(short) < MAX_OUTPUT + 9
    )


def test_what_differs_from_run_to_run_is_left_out(tmp_path):
    output = "===== FAILURES =====\nE  <Cart at 0x7f8e99>.total\n==== 1 failed in 0.03s ===="
    assert trim_output(output, tmp_path) == "FAILURES\nE  <Cart>.total"


def test_a_new_kind_of_failure_is_followed_but_stays_only_if_it_leads_somewhere(reins):
    files = BILL | {"split.py": BILL["split.py"].replace("/ people", "/ persons")}
    replies = [fix("split.py", BILL["split.py"]), say("Hm.")]
    done = guided(reins, files, replies, "--check-retries=1")
    assert "NameError" in prompts(done)[0] and "275.0 != 27.5" in prompts(done)[1]
    assert text_of(reins, "split.py") == files["split.py"]
