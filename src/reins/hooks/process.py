"""Running one hook: JSON in, and an exit code and two streams out."""

import asyncio
import os
import signal
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

from msgspec import Struct

from reins.hooks.config import Handler
from reins.workspace.programs import find_program

MAX_OUTPUT = 8 * 1024 * 1024  # room for an `updatedInput` that holds a whole file


class Exit(Struct, frozen=True):
    """How a hook's process ended."""

    code: int
    stdout: str
    stderr: str


async def execute(
    handler: Handler, payload: bytes, root: Path, timeout: float, variables: Mapping[str, str]
) -> Exit:
    """Run a hook with `payload` as its input. Raises `OSError` or `TimeoutError`.

    The streams are files, not pipes: a hook may ignore its input, or leave a child behind that
    holds its output open. It starts in `root`, where no `cd` of the model's can change what a
    relative path in the command means.
    """
    with TemporaryFile() as stdin, TemporaryFile() as stdout, TemporaryFile() as stderr:
        stdin.write(payload + b"\n")
        stdin.seek(0)
        process = await asyncio.create_subprocess_exec(
            *_arguments(handler, root),
            stdin=stdin,
            stdout=stdout,
            stderr=stderr,
            cwd=root,
            env={**os.environ, **variables, "CLAUDE_PROJECT_DIR": str(root)},
            start_new_session=True,
        )
        try:
            async with asyncio.timeout(timeout):
                return Exit(await process.wait(), _text(stdout), _text(stderr))
        finally:
            if process.returncode is None:
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(process.pid, signal.SIGKILL)
                await process.wait()


def _arguments(handler: Handler, root: Path) -> list[str]:
    if handler.args is None:
        return [find_program("bash", root) or "/bin/sh", "-c", handler.command]
    words = (handler.command, *handler.args)
    return [word.replace("${CLAUDE_PROJECT_DIR}", str(root)) for word in words]


def _text(stream: IO[bytes]) -> str:
    stream.seek(0)
    return stream.read(MAX_OUTPUT).decode("utf-8-sig", errors="replace").strip()
