"""What a task in a folder would find of the user's set-up. It starts nothing, and keeps no log."""

import tempfile
from pathlib import Path

from msgspec import Struct

from reins.assembly.opening import make_run, with_defaults
from reins.context import memory, unused
from reins.context.library import Library, read_library
from reins.core.events import FORMAT, Opened, Warned, every
from reins.core.options import Options
from reins.core.registry import BUILT_IN
from reins.core.version import VERSION
from reins.models.selection import initial_model
from reins.sessions.log import Log
from reins.settings import Settings


class Survey(Struct, frozen=True):
    library: Library
    notes: list[str]  # files that are skipped, and front matter that takes no effect


async def survey(root: Path, settings: Settings) -> Survey:
    """Read the files as a task does. Raises `ReinsError` if no task could start."""
    options = with_defaults(Options(cwd=root), settings)
    model = initial_model("local", options, settings, [])  # never opened
    with tempfile.TemporaryDirectory() as folder:
        log = Log.create(Path(folder, "log"), Opened(FORMAT, "survey", str(root), VERSION, ""))
        run = make_run(root, options, settings, log, model, None)
        async with run.exits:
            library = read_library(run, BUILT_IN)
            memory.read_all(run, memory.starting_files(run))
            notes = unused.in_full(run, library)
            return Survey(library, [event.text for event in every(Warned, run.events)] + notes)
