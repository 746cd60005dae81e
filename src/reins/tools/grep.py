"""Grep: search or list files with ripgrep, leaving out what the policy hides."""

import asyncio
import os
import sys
from contextlib import suppress
from functools import cache, partial
from pathlib import Path

from reins.core.actions import Action, Outcome
from reins.core.errors import Refusal
from reins.core.registry import action_of
from reins.run import Permit, Run
from reins.tools.paths import display, locate, name_of, on_disk
from reins.tools.tool import Arguments, define
from reins.workspace.files import special_file_kind
from reins.workspace.programs import find_program

MAX_LINES = 200
TIMEOUT_SECONDS = 60
NO_RIPGREP = (
    "ripgrep is not installed. Install it with `apt install ripgrep` or `brew install ripgrep`."
)


class Grep(Arguments, frozen=True):
    pattern: str | None = None
    path: str | None = None
    glob: str | None = None


def find_ripgrep(root: Path) -> str | None:
    """Find ripgrep: the system's, or else the one from the wheel installed with Reins."""
    if program := find_program("rg", root):
        return program
    bundled = Path(sys.executable).with_name("rg")
    return str(bundled) if bundled.exists() else None


def _command(call: Grep, run: Run) -> list[str]:
    ripgrep, path = find_ripgrep(run.root), locate(run, call.path or ".")
    if ripgrep is None:
        raise Refusal(f"{NO_RIPGREP} Until then, search with Bash.")
    where = on_disk(run, path)
    if not where.exists() or special_file_kind(where.stat().st_mode) not in (None, "folder"):
        raise Refusal(f"{path} is not a file or folder.")
    command = [ripgrep, "--no-config", "--no-messages", "--no-require-git", "--hidden", "--null"]
    if run.permissions.view:  # its copy does not lie below the project's parents
        command.append("--no-ignore-parent")
    if call.glob:
        command.append(f"--glob={call.glob}")
    command += ["--glob=!.git"]
    if call.pattern:
        command += ["--with-filename", "--line-number", "--no-heading", "--max-columns=300"]
        return [*command, "--max-columns-preview", f"--regexp={call.pattern}", "--", str(where)]
    return [*command, "--files", "--", str(where)]


async def _collect(found: asyncio.StreamReader, run: Run, with_text: bool) -> list[str]:
    """Read ripgrep's output into lines sorted by file, leaving out files that the policy hides.

    It stops one line past `MAX_LINES`, so that the caller can tell that there are more.
    """
    hidden = cache(partial(_is_hidden, run))
    rows: list[tuple[str, str]] = []
    with suppress(asyncio.IncompleteReadError):
        while len(rows) <= MAX_LINES:
            # A notice about a binary file has no NUL, and so comes glued to the next name.
            name = (await found.readuntil(b"\0"))[:-1]
            path = Path(os.fsdecode(name.rpartition(b")\n")[2]))
            text = ""
            if with_text:
                text = ":" + (await found.readline()).decode(errors="replace").rstrip()
            if not hidden(path):
                rows.append((display(run.root, name_of(run, path)), text))
    rows.sort(key=lambda row: row[0])
    return [name + text for name, text in rows]


def _is_hidden(run: Run, found: Path) -> bool:
    """Whether the policy hides a file, or ripgrep has strayed from a view into the real files."""
    path = name_of(run, found)
    try:
        return run.permissions.is_unreadable(path) or on_disk(run, path) != found
    except Refusal:
        return True


def _action(call: Grep, run: Run) -> Action:
    return action_of("Grep", path=str(locate(run, call.path or ".")))


async def _perform(call: Grep, permit: Permit) -> Outcome:
    run, pipe = permit.run, asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_exec(
        *_command(call, run),
        cwd=on_disk(run, run.root),
        stdin=asyncio.subprocess.DEVNULL,
        stdout=pipe,
        stderr=pipe,
    )
    assert process.stdout is not None
    try:
        async with asyncio.timeout(TIMEOUT_SECONDS):
            lines = await _collect(process.stdout, run, bool(call.pattern))
    except TimeoutError:
        return Outcome(
            f"The search took over {TIMEOUT_SECONDS} s. Narrow it with path or glob.", True
        )
    finally:
        if not process.stdout.at_eof():
            with suppress(ProcessLookupError):
                process.kill()
        _, stderr = await process.communicate()
    if stderr and not lines and process.returncode == 2:
        return Outcome(stderr.decode(errors="replace")[:2_000], is_error=True)
    if len(lines) > MAX_LINES:
        lines[MAX_LINES:] = ["[There are more. Narrow the search with pattern, path or glob.]"]
    return Outcome("\n".join(lines) or "Nothing found.")


TOOL = define(
    "Grep", "Search files by regex (ripgrep). With no pattern, list files.", Grep, _action, _perform
)
