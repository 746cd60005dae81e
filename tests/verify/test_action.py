"""The steps of action.yml, on a clone shaped like GitHub's checkout of a pull request."""

import re
import subprocess
from pathlib import Path

import pytest
import yaml
from markdown_it import MarkdownIt
from support.changes import BROKEN, HONEST, change, commit
from support.command import BIN
from support.projects import GREEN

ROOT = Path(__file__).parents[2]
ACTION = yaml.safe_load((ROOT / "action.yml").read_text())


def pull_request(reins, files):
    """A shallow clone, detached at the merge of a branch into a main that has moved on."""
    change(reins, GREEN, {})
    reins.git("switch", "-qc", "topic")
    commit(reins, files)
    reins.git("switch", "-q", "main")
    commit(reins, {"other.py": ""})
    reins.git("switch", "-q", "--detach")
    reins.git("merge", "-q", "--no-edit", "topic")
    reins.git("update-ref", "refs/pull/1/merge", "HEAD")
    clone = reins.folder / "clone"
    reins.git("init", "-q", str(clone))
    reins.git("remote", "add", "origin", f"file://{reins.project}", cwd=clone)
    reins.git(
        "fetch",
        "-q",
        "--depth=1",
        "origin",
        "+refs/pull/1/merge:refs/remotes/pull/1/merge",
        cwd=clone,
    )
    reins.git("checkout", "-q", "refs/remotes/pull/1/merge", cwd=clone)
    return clone


def run_steps(reins, clone, steps, **inputs):
    """Returns the last exit code and the log. The Reins under test stands in for the install."""
    temp = reins.folder / "temp"
    if not temp.exists():
        (temp / "reins").mkdir(parents=True)
        (temp / "reins/bin").symlink_to(BIN)
        (temp / "output").touch()
    env = reins.env | {"RUNNER_TEMP": temp, "GITHUB_OUTPUT": temp / "output"}
    env["GITHUB_STEP_SUMMARY"] = temp / "summary"
    known = {f"inputs.{name}": each["default"] for name, each in ACTION["inputs"].items()}
    known |= {"github.base_ref": "main"}
    known |= {f"inputs.{name.replace('_', '-')}": value for name, value in inputs.items()}
    log = ""
    for step in steps:
        assert "${{" not in step["run"]  # which would turn an input into shell code
        for line in (temp / "output").read_text().splitlines():
            known[f"steps.verify.outputs.{line.partition('=')[0]}"] = line.partition("=")[2]
        for name, expression in step["env"].items():
            choices = expression.strip("${} ").split(" || ")
            env[name] = next(filter(None, map(known.get, choices)), "")
        command = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]]
        done = subprocess.run(command, cwd=clone, env=env, capture_output=True, text=True)
        log += done.stdout + done.stderr
        if done.returncode:
            break
    return done.returncode, log


STEPS = ACTION["runs"]["steps"][1:]


def test_a_good_change_passes_with_its_untested_lines_marked(reins):
    code, log = run_steps(reins, pull_request(reins, HONEST), STEPS, fail_on="failed,no_proof")
    assert code == 0, log
    assert "::warning file=calc.py,line=11,endLine=11,title=Not tested::" in log
    summary = (reins.folder / "temp/summary").read_text()
    assert "Reins: `verified`" in summary and "changed: calc.py, test_half.py\n" in summary


def test_a_bad_change_fails_as_chosen_and_its_text_stays_text(reins):
    shout = "print('::error::forged\\n ##[error]forged\\n```\\n<img src=x> [a](b)')\n"
    files = {"calc.py": BROKEN["calc.py"] + shout, "<b>,x\n::error::y.py": "x = 1\n"}
    clone = pull_request(reins, files)
    code, log = run_steps(reins, clone, STEPS)
    assert code == 1 and "forged" in log and "##[" not in log
    commands = re.findall(r"(?m)^[^\S\n]*::(?!warning file=).*", log)
    assert commands == ["::error::reins verify: failed. The job's summary has the report."]
    page = MarkdownIt().render((reins.folder / "temp/summary").read_text())
    assert set(re.findall(r"<(\w+)", page)) == {"h2", "h3", "p", "pre", "code"}
    assert run_steps(reins, clone, STEPS[-1:], fail_on="not_run")[0] == 0
    assert "fail-on takes" in run_steps(reins, clone, STEPS[-1:], fail_on="faild")[1]


def test_markdown_holds_the_report_as_text(reins):
    change(reins, GREEN, {"<script>.md": ""})
    assert "```text\nOnly prose" in reins("verify", "--output-format", "markdown").stdout


@pytest.mark.parametrize("kind", ["markdown", "github"])
def test_a_report_that_is_made_to_be_shared_has_no_secret(reins, kind):
    change(reins, GREEN, {"settings.py": 'DB_PASSWORD = "Zq8vv#Lm2x"\n'})
    check = "--check=cut -c16-25 settings.py; false"  # prints it with no name beside it
    summary = reins.folder / "summary"
    summary.touch()
    done = reins("verify", check, "--output-format", kind, env={"GITHUB_STEP_SUMMARY": summary})
    shared = done.stdout + summary.read_text()
    assert "Zq8vv" not in shared and "\n[masked]\n" in shared and "1 value here" in shared


def test_the_definition_for_pre_commit_starts_the_command(reins):
    [hook] = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())
    change(reins, GREEN, {})
    assert reins(*hook["entry"].split()[1:]).code == 0 and not hook["pass_filenames"]
