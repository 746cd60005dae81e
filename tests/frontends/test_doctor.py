"""`reins doctor`: each finding comes with its fix."""

import json
import shutil

from support.command import BIN
from support.sandbox import listener


def states(done):
    return [tuple(line.split()[:2]) for line in done.stdout.splitlines() if line[0] != " "]


def test_all_is_well_and_no_key_is_shown(reins):
    with listener() as (port, callers):
        url = f"http://127.0.0.1:{port}"
        done = reins("doctor", env={"ANTHROPIC_API_KEY": "dummy-key", "ANTHROPIC_BASE_URL": url})
    assert not callers
    topics = ("model", "sandbox", "git", "ripgrep", "settings", "secrets")
    assert states(done) == [("ok", topic) for topic in topics]
    assert "commands do not get ANTHROPIC_API_KEY" in done.stdout
    assert done.code == 0
    assert "key from ANTHROPIC_API_KEY" in done.stdout
    assert "dummy-key" not in done.stdout


def test_what_is_missing_or_wrong_is_named_with_its_fix(reins):
    reins.write({".reins/settings.toml": "max_turn = 3"})
    (reins.folder / "bash").symlink_to(shutil.which("bash"))
    done = reins("doctor", env={"PATH": f"{reins.folder}:{BIN}"})
    assert done.code == 1
    for fix in ("--model local", "install bubblewrap", "install git", "`max_turns`"):
        assert fix in done.stdout


def test_hooks_that_would_not_run_are_named(reins):
    hooks = {"Stop": [{"hooks": [{"type": "prompt", "prompt": "Is it done?"}]}]}
    reins.write({".claude/settings.json": json.dumps({"hooks": hooks})}, under=reins.home)
    [note] = [line for line in reins("doctor").stdout.splitlines() if line.startswith("note")]
    assert "Stop" in note
    assert "prompt" in note
