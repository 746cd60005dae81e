"""Read: a numbered, bounded page of a file."""

import asyncio
import codecs
import os
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, BinaryIO

from msgspec import Meta
from msgspec.structs import replace

from reins.core.actions import Action, Outcome
from reins.core.errors import Refusal
from reins.core.events import Returned
from reins.core.lazy import LazyModule, lazy_pattern
from reins.core.registry import action_of
from reins.run import Permit, Run
from reins.tools.media import media_type_of, read_media
from reins.tools.paths import locate, on_disk
from reins.tools.tool import Arguments, define
from reins.workspace.files import digest_file, special_file_kind

if TYPE_CHECKING:
    from reins.tools import notebook
else:
    notebook = LazyModule("reins.tools.notebook")

PAGE_LINES = 2_000
PAGE_CHARACTERS = 60_000
MAX_LINE_BYTES = 4_000
MAX_FILE_BYTES = 500_000_000
MAX_NOTEBOOK_BYTES = 100_000_000
NOT_UTF8 = (
    "[This file is not UTF-8. Each \ufffd stands for a byte that could not be shown, and is not in "
    "the file. `iconv -f ENCODING -t UTF-8` shows the text.]"
)
_UNDECODED = lazy_pattern("[\udc80-\udcff]")
_SMALL_FILE_BYTES = 1_000_000  # a smaller file is read without leaving the event loop
_UTF16_BOMS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)


class Read(Arguments, frozen=True):
    file_path: str
    offset: Annotated[int, Meta(description="first line")] | None = None
    limit: int | None = None
    pages: Annotated[str, Meta(pattern=r"^\d{1,6}(-\d{1,6})?$")] | None = None  # of a PDF


def read_file(
    path: Path, offset: int = 1, limit: int = PAGE_LINES, room: int = PAGE_CHARACTERS
) -> Outcome:
    """Read at most `limit` numbered lines and about `room` characters, or an image or PDF.

    Raises `Refusal` for a file that is missing, binary or too large.
    """
    size = _size_of(path)
    if media_type := media_type_of(path):
        return read_media(path, media_type, offset, limit, room)
    # Hashed first: if it changes while being read, a later edit is refused rather than blind.
    seen = ((os.path.realpath(path), digest_file(path)),)
    is_notebook = path.suffix.lower() == ".ipynb" and size <= MAX_NOTEBOOK_BYTES
    if is_notebook and (book := notebook.load(path.read_bytes())):
        text, plots = notebook.show(book, offset, limit, room)
        return Outcome(text, media=plots, seen=seen)
    with path.open("rb") as file:
        _require_text(path, file.read(8_192), size)
        file.seek(0)
        lines = enumerate(_lines(file), 1)
        page = []
        for number, line in islice(lines, offset - 1, offset - 1 + limit):
            page.append(f"{number}\t{line}")
            room -= len(page[-1]) + 1
            if room <= 0:
                break
        if _UNDECODED.search(text := "\n".join(page)):
            page = [_UNDECODED.sub("\ufffd", text), NOT_UTF8]
        if following := next(lines, None):
            page.append(f"[More follows: go on with offset={following[0]}.]")
    if not page and size:
        raise Refusal(f"{path} has fewer than {offset} lines.")
    return Outcome("\n".join(page) or "[The file is empty.]", seen=seen)


def _size_of(path: Path) -> int:
    """The file's size in bytes. Raises `Refusal` if it is missing, too large or no regular file."""
    try:
        status = path.stat()
    except (FileNotFoundError, NotADirectoryError):
        raise Refusal(f"{path} does not exist. Grep with no pattern lists files.") from None
    if kind := special_file_kind(status.st_mode):
        hint = " Grep with no pattern lists its files." if kind == "folder" else ""
        raise Refusal(f"{path} is a {kind}, not a file.{hint}")
    if status.st_size > MAX_FILE_BYTES:
        size = f"{status.st_size / 1e9:.1f} GB"
        raise Refusal(f"{path} is a file of {size}, too large to read. Use Grep, head or tail.")
    return status.st_size


def _require_text(path: Path, start: bytes, size: int) -> None:
    if start.startswith(_UTF16_BOMS):
        raise Refusal(f"{path} is UTF-16 text. See it with `iconv -f UTF-16 -t UTF-8`.")
    if b"\0" in start:
        raise Refusal(f"{path} is a binary file of {size:,} bytes.")


def _lines(file: BinaryIO) -> Iterator[str]:
    """Decode the file's lines, cutting each at `MAX_LINE_BYTES`."""
    while line := file.readline(MAX_LINE_BYTES):
        is_cut = len(line) == MAX_LINE_BYTES  # perhaps in the middle of a character
        text, _ = codecs.utf_8_decode(line, "surrogateescape", not is_cut)
        text = text.removeprefix("\ufeff").removesuffix("\n").removesuffix("\r")
        skipped = 0
        while not line.endswith(b"\n") and (line := file.readline(_SMALL_FILE_BYTES)):
            skipped += len(line.rstrip(b"\r\n"))
        if skipped:
            text += f"[… {skipped:,} more bytes on this line]"
        yield text


def _action(call: Read, run: Run) -> Action:
    return action_of("Read", path=str(locate(run, call.file_path)))


async def _perform(call: Read, permit: Permit) -> Outcome:
    run = permit.run
    path = locate(run, call.file_path)
    if (call.offset or 0) < 0 or (call.limit or 0) < 0:
        raise Refusal("offset and limit cannot be negative. Lines count from 1.")
    # A page fills at most about a quarter of the window.
    page = *_range(call), min(PAGE_CHARACTERS, run.info.window)
    place = on_disk(run, path)
    try:
        if _size_of(place) < _SMALL_FILE_BYTES and not media_type_of(place):
            outcome = read_file(place, *page)
        else:
            outcome = await asyncio.to_thread(read_file, place, *page)
    except Refusal as refusal:
        raise Refusal(str(refusal).replace(str(place), str(path))) from None
    if permit.by != "harness" and _still_in_context(run, outcome):
        pointer = "[Unchanged since you read these lines; see that result above.]"
        return replace(outcome, text=pointer, media=())
    return outcome


def _range(call: Read) -> tuple[int, int]:
    """The first line, page or cell, and how many."""
    if call.pages and call.file_path.lower().endswith(".pdf"):
        first, _, last = call.pages.partition("-")
        return int(first) or 1, max(1, int(last or first) - int(first) + 1)
    return call.offset or 1, call.limit or PAGE_LINES


def _still_in_context(run: Run, outcome: Outcome) -> bool:
    """Whether the conversation still holds this very result, so that it need not be repeated."""
    return run.prompts.had_result(outcome, run.events) and any(
        type(item.event) is Returned
        and not (item.cleared or item.reduced)
        and item.event.outcome == outcome
        for item in run.prompts.conversation(run.events)
    )


TOOL = define(
    "Read",
    "Read a file (numbered lines), image or PDF. Paths start at the project, not Bash's folder.",
    Read,
    _action,
    _perform,
    unlisted=["pages"],
)
