"""The real `harbor run` installs Reins from a wheel, runs it and reads its record.

The install is real too, so this test needs the package index that `make` used.
"""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support.command import BIN
from support.provider import MockProvider
from support.script import bash

TESTS = Path(__file__).parents[1]
HARBOR = TESTS.parent / ".tools/harbor/bin"
INSTRUCTION = "-Write 4 to answer.txt; it's $(not) `run`."
TASK = {
    "task.toml": 'version = "1.0"\n',
    "instruction.md": INSTRUCTION,
    "environment/Dockerfile": "FROM scratch\n",
    "tests/test.sh": "#!/bin/bash\ngrep -cx 4 /app/answer.txt > /logs/verifier/reward.txt\n",
}
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")


def two_trials(reins, mock):
    cache = subprocess.check_output([BIN / "uv", "cache", "dir"], text=True).strip()
    os.makedirs(cache, exist_ok=True)
    # What uv needs to reach the index that `make` used.
    index = {k: v for k, v in os.environ.items() if k.startswith(("UV_", "SSL_CERT_"))}
    box = index | {"UV_CACHE_DIR": cache, "UV_PYTHON_DOWNLOADS": "never", "HOME": "/tmp"}
    box |= {"UV_HTTP_RETRIES": "8", "UV_HTTP_TIMEOUT": "120"}  # a busy index is no fault of ours
    # The box has a /tmp of its own, which would hide a checkout that lies there.
    programs = reins.folder / "box/usr/local/bin"
    programs.mkdir(parents=True)
    shutil.copy(BIN / "uv", programs)
    path = f"/usr/local/bin:{sys.base_prefix}/bin:{reins.env['PATH']}"
    env = reins.env | mock.env
    env |= {
        "BOX_ROOT": str(reins.folder / "box"),
        "BOX_ENV": json.dumps(box | {"PATH": path}),
        "ANTHROPIC_BASE_URL": mock.base_url,
        "HARBOR_TELEMETRY": "0",
        "LITELLM_LOCAL_MODEL_COST_MAP": "True",
        "PYTHONPATH": str(TESTS),
    }
    words = ["run", "--path", "task", "--env", "support.harbor_box:Box", "--job-name", "job"]
    words += ["--agent", "reins.frontends.harbor:Reins", "--model", mock.model]
    words += ["--agent-kwarg", "flags=--max-turns 1", "--n-attempts", "2", "--n-concurrent", "1"]
    done = subprocess.run(
        [HARBOR / "python", HARBOR / "harbor", *words],
        cwd=reins.project,
        env=env,
        capture_output=True,
        text=True,
    )
    paths = reins.project.glob("jobs/job/task*/result.json")
    trials = [(json.loads(path.read_text()), path.parent) for path in paths]
    assert len(trials) == 2, done.stdout + done.stderr
    return sorted(trials, key=lambda trial: trial[0]["finished_at"])


@pytest.mark.timeout(600)
def test_a_trial_from_the_install_to_the_reward(reins):
    reins.write(TASK, under=reins.project / "task")
    look = "readlink -f $(command -v reins)"
    replies = [bash(f"echo 4 > answer.txt; {look}"), {"status": 401}]
    with MockProvider("anthropic", replies) as mock:
        (result, folder), (failed, _) = two_trials(reins, mock)

    assert result["exception_info"] is None, result["exception_info"]["exception_message"]
    assert result["verifier_result"]["rewards"] == {"reward": 1.0}
    spent, usage = result["agent_result"], mock.requests[0].usage
    assert (spent["n_input_tokens"], spent["n_output_tokens"]) == (usage["input"], usage["output"])
    assert spent["cost_usd"] > 0 and spent["metadata"]["stop"] == "max_turns"
    assert INSTRUCTION in mock.requests[0].text
    trajectory = folder / "agent/trajectory.json"
    assert "/installed-agent/tools/reins-agent/bin/reins" in trajectory.read_text()
    validator = [HARBOR / "python", "-m", "harbor.utils.trajectory_validator", trajectory]
    subprocess.run(validator, check=True, env=reins.env)
    assert not list(folder.glob("agent/state/projects/*/snapshots"))
    assert "401" in failed["exception_info"]["exception_message"]
