"""The user's own status line: what the `statusLine` command of Claude Code's settings prints."""

import asyncio
import json
import re
from collections.abc import Callable
from pathlib import Path

from rich.text import Text

from reins.agent import Agent, run_of
from reins.core.messages import Json
from reins.core.spend import spent
from reins.core.text import printable, shorten
from reins.core.version import VERSION
from reins.frontends.terminal.paint import WARNING, clip, line
from reins.frontends.terminal.status import model_label
from reins.hooks.config import Handler
from reins.hooks.process import execute
from reins.settings import Settings

PAUSE = 0.3  # seconds between two runs
TIMEOUT = 10.0
MAX_ROWS = 6
# Colours are kept. Links, and whatever would move the cursor or retitle the window, are not.
_OTHER_SEQUENCES = r"\x1b\][^\x07\x1b]*(\x07|\x1b\\)|\x1b\[[0-?]*[ -/]*[@-ln-~]"


class StatusCommand:
    """Runs the command in the background, one run at a time, and keeps its last output."""

    def __init__(self, agent: Agent, root: Path, settings: Settings) -> None:
        assert settings.status_line
        self._agent, self._root = agent, root
        self._line, self._env = settings.status_line, settings.env
        self._rows: list[Text] = []
        self._is_due = False
        self._task: asyncio.Task[None] | None = None

    def rows(self, width: int) -> list[Text]:
        return [clip(line(" " * (2 + self._line.padding), row), width) for row in self._rows]

    def update(self, redraw: Callable[[], None]) -> None:
        """Have the command run again soon, because the session has changed."""
        self._is_due = True
        if self._task is None or self._task.done():
            self._task = asyncio.create_task(self._catch_up(redraw))

    def close(self) -> None:
        if self._task:
            self._task.cancel()

    async def _catch_up(self, redraw: Callable[[], None]) -> None:
        while self._is_due:
            self._is_due = False
            self._rows = await self._run()
            redraw()
            await asyncio.sleep(PAUSE)

    async def _run(self) -> list[Text]:
        handler, given = Handler(self._line.command), json.dumps(self._input()).encode()
        try:
            ended = await execute(handler, given, self._line.folder, TIMEOUT, self._env)
        except TimeoutError:
            return [line((f"statusLine was ended after {TIMEOUT:g} s", WARNING))]
        except OSError as error:
            return [line((f"statusLine could not start: {error}", WARNING))]
        if ended.code and not ended.stdout:
            return [line((f"statusLine exited {ended.code} {shorten(ended.stderr, 200)}", WARNING))]
        rows = re.sub(_OTHER_SEQUENCES, "", ended.stdout[:10_000]).splitlines()[:MAX_ROWS]
        return [Text.from_ansi(_only_colours(row)) for row in rows]

    def _input(self) -> Json:
        agent, folder = self._agent, str(self._root)
        spend, used = spent(agent.events), run_of(agent).context_use[0]
        percent = round(100 * used / agent.window)
        return {
            "session_id": agent.session_id,
            "transcript_path": str(agent.session_file),
            "cwd": folder,
            "version": VERSION,
            "model": {
                "id": agent.model_name.partition("/")[2],
                "display_name": model_label(agent.model_name),
            },
            "workspace": {"current_dir": folder, "project_dir": folder},
            "cost": {"total_cost_usd": spend.cost or 0},
            "context_window": {
                "context_window_size": agent.window,
                "used_percentage": percent,
                "remaining_percentage": 100 - percent,
                "total_input_tokens": spend.usage.input,
                "total_output_tokens": spend.usage.output,
            },
            "exceeds_200k_tokens": used > 200_000,
        }


def _only_colours(row: str) -> str:
    """Make every control character visible, except those that set a colour."""
    pieces = re.split(r"(\x1b\[[\d;]*m)", row.expandtabs(4))
    return "".join(piece if at % 2 else printable(piece) for at, piece in enumerate(pieces))
