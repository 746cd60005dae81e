"""Grep: search or list files with ripgrep, leaving out what the policy hides."""

import asyncio
import os
import re
import sys
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta, field

from reins.core.actions import Action, Outcome
from reins.core.errors import Refusal
from reins.core.registry import action_of
from reins.run import Permit, Run
from reins.tools.paths import display, locate, name_of, on_disk
from reins.tools.tool import Arguments, define
from reins.workspace.files import special_file_kind
from reins.workspace.programs import find_program
from reins.workspace.walking import nearest_entries

MAX_LINES = 200
MAX_ASKED_LINES = 1_000
MAX_ENTRIES_FOR_LINKS = 2_000
TIMEOUT_SECONDS = 60
NO_RIPGREP = (
    "ripgrep is not installed. Install it with `apt install ripgrep` or `brew install ripgrep`."
)
_Count = Annotated[int, Meta(ge=0, le=1_000_000)]


class Grep(Arguments, frozen=True):
    pattern: str | None = None
    path: str | None = None
    glob: str | None = None
    # The rest are Claude Code's options.
    output_mode: Literal["content", "files_with_matches", "count"] = "content"
    type: str | None = None
    ignore_case: bool = field(default=False, name="-i")
    numbered: bool = field(default=True, name="-n")  # they always are
    only_matching: bool = field(default=False, name="-o")
    multiline: bool = False
    after: _Count = field(default=0, name="-A")
    before: _Count = field(default=0, name="-B")
    around: _Count = field(default=0, name="-C")
    context: _Count = 0
    head_limit: _Count | None = None  # 0: as many as there is room for
    offset: _Count = 0

    @property
    def lists_files(self) -> bool:
        return not self.pattern or self.output_mode == "files_with_matches"

    @property
    def limit(self) -> int:
        if self.head_limit is None:
            return MAX_LINES
        return min(self.head_limit or MAX_ASKED_LINES, MAX_ASKED_LINES)


def find_ripgrep(root: Path) -> str | None:
    """Find ripgrep: the system's, or else the one from the wheel installed with Reins."""
    if program := find_program("rg", root):
        return program
    bundled = Path(sys.executable).with_name("rg")
    return str(bundled) if bundled.exists() else None


def _command(call: Grep, run: Run) -> tuple[list[str], Path]:
    """The command line, and the folder to run it in."""
    ripgrep, path = find_ripgrep(run.root), locate(run, call.path or ".")
    if ripgrep is None:
        raise Refusal(f"{NO_RIPGREP} Until then, search with Bash.")
    where = on_disk(run, path)
    if not where.exists() or special_file_kind(where.stat().st_mode) not in (None, "folder"):
        raise Refusal(f"{path} is not a file or folder.")
    command = [ripgrep, "--no-config", "--no-messages", "--no-require-git", "--hidden", "--null"]
    if run.permissions.view:  # its copy does not lie below the project's parents
        command.append("--no-ignore-parent")
    folder = where if where.is_dir() else where.parent
    for glob in _globs(call.glob or "", os.path.relpath(name_of(run, folder), run.root)):
        command.append(f"--glob={glob}")
    command.append("--glob=!.git")
    if call.type:
        command.append(f"--type={call.type}")
    if call.offset or call.head_limit:  # pages must not overlap
        command.append("--sort=path")
    return [*command, *_search_options(call), "--", str(where)], folder


def _globs(given: str, folder: str) -> list[str]:
    """The globs in a list such as `*.js,*.ts`. One may start at the folder or at the project."""
    parts = re.findall(r"(?:\{[^}]*\}|[^,\s])+", given)
    globs = parts if all("*" in part for part in parts) else [given]
    prefix = rf"^(!?)(?:\./)?{re.escape(folder)}/"
    return list(dict.fromkeys(g for glob in globs for g in (glob, re.sub(prefix, r"\1/", glob))))


def _search_options(call: Grep) -> list[str]:
    if not call.pattern:
        return ["--files"]
    options = [f"--regexp={call.pattern}", "--with-filename"]
    options += ["--ignore-case"] * call.ignore_case
    options += ["--multiline", "--multiline-dotall"] * call.multiline
    if call.output_mode != "content":
        return [*options, "--files-with-matches" if call.lists_files else "--count"]
    around = call.context or call.around
    options += ["--only-matching"] * call.only_matching
    options += [f"-A{call.after or around}", f"-B{call.before or around}", "--no-context-separator"]
    return [*options, "--line-number", "--no-heading", "--max-columns=300", "--max-columns-preview"]


async def _collect(found: asyncio.StreamReader, run: Run, call: Grep) -> list[str]:
    """Read ripgrep's output into lines sorted by file, leaving out files that the policy hides.

    It stops one line past the limit, so that the caller can tell that there are more.
    """
    hidden = cache(partial(_is_hidden, run))
    rows: list[tuple[str, str]] = []
    with suppress(asyncio.IncompleteReadError):
        while len(rows) <= call.offset + call.limit:
            # A notice about a binary file has no NUL, and so comes glued to the next name.
            name = (await found.readuntil(b"\0"))[:-1]
            path = Path(os.fsdecode(name.rpartition(b")\n")[2]))
            text = ""
            if not call.lists_files:
                text = (await found.readline()).decode(errors="replace").rstrip()
                text = ("-" if re.match(r"\d+-", text) else ":") + text  # "-" marks context
            if not hidden(path):
                rows.append((display(run.root, name_of(run, path)), text))
    rows.sort(key=lambda row: row[0])
    if rows and rows[0][0] == rows[-1][0]:  # in one file, the context needs no name
        return [text[1:] if text[:1] == "-" else name + text for name, text in rows[call.offset :]]
    return [name + text for name, text in rows[call.offset :]]


def _note_on_links(run: Run, folder: Path, with_files: bool) -> list[str]:
    """Name the links that the search passed over, unless they lead to what it has covered."""
    real = os.path.realpath(folder)
    links = sorted(
        display(run.root, name_of(run, Path(entry.path)))
        for entry in nearest_entries(folder, MAX_ENTRIES_FOR_LINKS)
        if entry.is_symlink()
        and (os.path.isdir(entry) or (with_files and os.path.isfile(entry)))
        and (with_files or not Path(os.path.realpath(entry)).is_relative_to(real))
        and not _is_hidden(run, Path(entry.path).parent)
    )
    if not links:
        return []
    names = ", ".join(links[:10]) + ", …" * (len(links) > 10)
    return [f"[Symlinks were not followed; give one as path to search it: {names}]"]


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
    command, folder = _command(call, run)
    process = await asyncio.create_subprocess_exec(
        *command,
        cwd=folder,
        stdin=asyncio.subprocess.DEVNULL,
        stdout=pipe,
        stderr=pipe,
    )
    assert process.stdout is not None
    try:
        async with asyncio.timeout(TIMEOUT_SECONDS):
            lines = await _collect(process.stdout, run, call)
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
    if len(lines) > call.limit:
        lines[call.limit :] = ["[There are more. Narrow the search with pattern, path or glob.]"]
    elif str(folder) == command[-1]:
        notes = _note_on_links(run, folder, with_files=not lines)
        lines = [*(lines or ["Nothing found."]), *notes]
    return Outcome("\n".join(lines) or "Nothing found.")


TOOL = define(
    "Grep",
    "Search files by regex (ripgrep). With no pattern, list files.",
    Grep,
    _action,
    _perform,
    unlisted=Grep.__struct_encode_fields__[3:],
)
