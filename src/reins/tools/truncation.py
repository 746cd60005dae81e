"""Truncates tool results that are too long to show whole."""

from reins.run import Run
from reins.workspace.files import digest

MAX_RESULT_LENGTH = 40_000  # characters


def truncate(run: Run, text: str) -> str:
    """Return the text, or if it is too long its start and the path of a file that has all of it."""
    room = min(MAX_RESULT_LENGTH, run.info.window)
    if len(text) <= room:
        return text
    content = text.encode(errors="replace")
    path = run.log.folder / "results" / f"{digest(content)}.txt"
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(content)
    return f"{text[:room]}\n[Cut: {len(text) - room:,} more characters. All of it is in {path}]"
