"""A check's output, cut down to what a slow reader needs."""

import re
from pathlib import Path

ROOM = 700  # characters

# Colours, the rules around a heading, and memory addresses, which differ in every run.
_ORNAMENT = re.compile(r"\x1b\[[0-9;]*m|^[=_-]{4,} | [=_-]{4,}$| at 0x[0-9a-f]+", re.MULTILINE)
# Rules, timings, tallies, passing tests, and frames inside the runtime.
_NOISE = re.compile(
    r"^[\W_]*$|^[.FEsx]+( +\[ *\d+%\])?$|\bin \d+\.\d+s\b|duration_ms|node:internal|node:async"
    r"|^Traceback \(most|^(ok \d|✔|ℹ|# |TAP version|1\.\.\d|> test$|npm |FAILED \()"
    r"|^\s*(failureType|code|name|operator|stack|error|type|location|generatedMessage)"
    r": ?(['|]|true)"
)
_TROUBLE = re.compile(r"fail|error|not ok|panic|✖|traceback", re.IGNORECASE)


def gist(output: str, root: Path) -> str:
    """From the first sign of trouble on. If that is too long, its start and its end."""
    plain = _ORNAMENT.sub("", output).replace(f"file://{root}/", "").replace(f"{root}/", "")
    lines = [line.rstrip()[:200] for line in plain.splitlines()]
    lines = [line for line in lines if not _NOISE.search(line)]
    start = next((n for n, line in enumerate(lines) if _TROUBLE.search(line)), 0)
    text = "\n".join(lines[start:])
    if len(text) <= ROOM:
        return text or "(no output)"
    head = text[: ROOM // 2].rpartition("\n")[0]
    tail = text[-ROOM // 2 :].partition("\n")[2]
    return f"{head}\n...\n{tail}"
