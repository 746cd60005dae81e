"""`CLAUDE_ENV_FILE`: the variables that SessionStart hooks export for the session's commands.

The file is read once, by bash, and then removed. So no command can change what later ones get.
"""

import json
import shlex
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from reins.hooks.config import Handler
from reins.hooks.process import execute
from reins.run import Run
from reins.workspace.environment import secret_names

TIMEOUT = 30.0
_PRINT = "import json, os; print(json.dumps(dict(os.environ)))"
_BASHS_OWN = ("_", "SHLVL", "PWD", "OLDPWD")


@asynccontextmanager
async def offered(run: Run, event: str) -> AsyncIterator[dict[str, str]]:
    """Yield the variables for this event's hooks, and afterwards take in what they exported."""
    if event != "SessionStart":
        yield {}
        return
    with TemporaryDirectory(prefix="reins-env-") as folder:
        (file := Path(folder, "env.sh")).touch()
        yield {"CLAUDE_ENV_FILE": str(file)}
        if file.is_file() and file.stat().st_size:
            await _take_in(run, str(file))


async def _take_in(run: Run, path: str) -> None:
    show = shlex.join([sys.executable, "-I", "-S", "-c", _PRINT])
    script = f"{show}; set -a; . {shlex.quote(path)} >&2; {show}"
    try:
        ended = await execute(Handler(script), b"", run.root, TIMEOUT, run.shell.variables)
        before, after = map(json.loads, ended.stdout.split("\n"))
    except (OSError, ValueError):  # a timeout is one of the first
        run.warn("What the SessionStart hooks wrote to CLAUDE_ENV_FILE did not run to its end.")
        return
    if ended.stderr:
        run.warn(f"CLAUDE_ENV_FILE: {ended.stderr[:300].replace(path + ': ', '')}")
    changed = {
        n: value for n, value in after.items() if before.get(n) != value and n not in _BASHS_OWN
    }
    run.shell.add_variables(changed)
    if names := secret_names(changed, run.settings.pass_env):
        run.warn_once(
            f"Commands do not get {', '.join(names)} from CLAUDE_ENV_FILE, as that looks secret. "
            "The pass_env setting lets one through."
        )
