"""Results that are too long to show whole."""

from reins.run import Run
from reins.workspace.files import digest

LONGEST_RESULT = 40_000  # characters


def fit(run: Run, text: str) -> str:
    """The start of the text. The whole of it is kept in a file that Read and Grep can reach."""
    room = min(LONGEST_RESULT, run.info.window)
    if len(text) <= room:
        return text
    content = text.encode(errors="replace")
    path = run.log.folder / "results" / f"{digest(content)}.txt"
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(content)
    return f"{text[:room]}\n[Cut: {len(text) - room:,} more characters. All of it is in {path}]"
