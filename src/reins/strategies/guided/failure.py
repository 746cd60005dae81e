"""Cutting a check's output down to what a small, slow model needs to read."""

import re
from pathlib import Path

from reins.core.text import without_colours

MAX_OUTPUT = 700  # characters

# The rules around a heading, and memory addresses, which differ in every run.
_DECORATION = re.compile(r"^[=_-]{4,} | [=_-]{4,}$| at 0x[0-9a-f]+", re.MULTILINE)
# Rules, timings, tallies, passing tests, and frames inside the runtime.
_NOISE = re.compile(
    r"^[\W_]*$|^[.FEsx]+( +\[ *\d+%\])?$|\bin \d+\.\d+s\b|duration_ms|node:internal|node:async"
    r"|^Traceback \(most|^(ok \d|✔|ℹ|# |TAP version|1\.\.\d|> test$|npm |FAILED \()"
    r"|^\s*(failureType|code|name|operator|stack|error|type|location|generatedMessage)"
    r": ?(['|]|true)"
)
_TROUBLE = re.compile(r"fail|error|not ok|panic|✖|traceback", re.IGNORECASE)


def trim_output(output: str, root: Path) -> str:
    """Return the output from the first sign of failure on, without noise.

    If that is too long, return its start and its end.
    """
    plain = _DECORATION.sub("", without_colours(output))
    plain = plain.replace(f"file://{root}/", "").replace(f"{root}/", "")
    lines = [line.rstrip()[:200] for line in plain.splitlines()]
    lines = [line for line in lines if not _NOISE.search(line)]
    start = next((n for n, line in enumerate(lines) if _TROUBLE.search(line)), 0)
    text = "\n".join(lines[start:])
    if len(text) <= MAX_OUTPUT:
        return text or "(no output)"
    head = text[: MAX_OUTPUT // 2].rpartition("\n")[0]
    tail = text[-MAX_OUTPUT // 2 :].partition("\n")[2]
    return f"{head}\n...\n{tail}"
