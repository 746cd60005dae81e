"""One plugin, as the rest of Reins sees it. `plugins/` finds and reads them."""

import re
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from reins.core.messages import Json


class Plugin(Struct, frozen=True):
    name: str  # the names of its parts start with it
    folder: Path
    data: Path  # where its hooks and servers keep what must outlast an update
    variables: dict[str, str]  # for `${...}` in its text
    environment: dict[str, str]  # for its hooks and servers
    skills: list[Path] = []  # a skill's folder, or a folder of those
    commands: list[Path] = []  # files and folders
    agents: list[Path] = []
    hooks: list[tuple[str, Json]] = []  # (the file, its table), with the variables filled in
    servers: list[tuple[str, Json]] = []  # the same, and each server has its full name
    notes: list[str] = []  # what of it takes no effect

    def make_data_folder(self) -> None:
        """Its hooks and servers expect the folder. If it cannot be made, they will say so."""
        if self.hooks or self.servers:
            with suppress(OSError):
                self.data.mkdir(parents=True, exist_ok=True)


def fill_variables(text: str, variables: dict[str, str]) -> str:
    """Put in the value of each `${NAME}` that is among `variables`."""
    return re.sub(r"\$\{([\w.]+)\}", lambda slot: variables.get(slot[1], slot[0]), text)
