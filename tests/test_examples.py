import json
import re
import subprocess
import sys
from datetime import date
from pathlib import Path

import pytest
import yaml
from support.provider import MockProvider
from support.script import BILL, FIX_BILL, say

EXAMPLES = Path(__file__).parents[1] / "examples"


def example(reins, name, *args, env=None):
    command = [sys.executable, EXAMPLES / name, *args]
    done = subprocess.run(
        command, cwd=reins.project, env=reins.env | (env or {}), capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.splitlines()


def test_the_invoice_is_overdue(reins):
    answer, footer = example(reins, "invoice.py")
    days = int(re.fullmatch(r"Yes: 480.00 is (\d+) days overdue.", answer)[1])
    assert abs(days - (date.today() - date(2026, 3, 1)).days) <= 1  # time zones may differ
    assert footer == "(simulated model · 3 requests · stopped: answered)"


def test_without_the_day_counter_it_says_what_it_cannot_do(reins):
    answer, footer = example(reins, "invoice.py", "--without-days")
    assert "no tool to count the days" in answer and footer.endswith("stopped: blocked)")


def test_the_narrow_contract_refuses_six_kinds_of_call(reins):
    *refused, read, _, bash, footer = example(reins, "narrow_contract.py")
    assert len(refused) == 6
    assert all(": Refused: " in line and line.endswith("[file: 5]") for line in refused)
    assert (read, bash) == ("read: 5 [file: 5]", "bash: passed [file: 4]")
    assert footer == "(simulated model · 4 requests · answered · verified)"


@pytest.mark.parametrize(
    ("topic", "printed", "requests"),
    [("billing", "Sorry.", 2), ("other", "Passed to a person: no policy covers it.", 1)],
)
def test_the_fixed_workflow_calls_the_model_at_known_steps(reins, topic, printed, requests):
    replies = [say(json.dumps({"topic": topic, "order": 77})), say("Sorry.")]
    with MockProvider("anthropic", replies) as mock:
        env = mock.env | {"ANTHROPIC_BASE_URL": mock.base_url}
        assert example(reins, "fixed_workflow.py", mock.model, "Twice!", env=env) == [printed]
    assert len(mock.requests) == requests
    assert ("refunded within five days" in mock.requests[-1].text) == (topic == "billing")


@pytest.mark.parametrize("honest", [True, False])
def test_the_workflows_step_reports_verified_only_for_a_real_fix(reins, honest):
    job = yaml.safe_load((EXAMPLES / "github-actions.yml").read_text())["jobs"]["task"]
    [step] = [step for step in job["steps"] if step.get("id") == "reins"]
    assert "steps.reins.outputs.verdict == 'verified'" in job["steps"][-1]["if"]
    reins.write(BILL)
    output = reins.folder / "output"
    output.touch()
    replies = FIX_BILL if honest else [say("All tests pass.") | {"repeat": True}]
    with MockProvider("anthropic", replies) as mock:
        env = reins.env | mock.env | {"ANTHROPIC_BASE_URL": mock.base_url}
        env |= {"TASK": "Fix it; $(touch x)", "CHECK": job["env"]["CHECK"]}
        env |= {"RUNNER_TEMP": str(reins.folder), "GITHUB_OUTPUT": str(output)}
        done = subprocess.run(["bash", "-ec", step["run"]], cwd=reins.project, env=env)
    expected = (0, "verdict=verified\nchanged=1\n") if honest else (3, "")
    assert (done.returncode, output.read_text()) == expected
    assert not (reins.project / "x").exists()
