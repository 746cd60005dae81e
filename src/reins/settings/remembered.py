"""The model that the user last picked with /model, which later starts use.

It is kept in the state folder, so the user's own settings file is never rewritten.
"""

import msgspec
from msgspec import Struct

from reins.workspace.files import write_atomically
from reins.workspace.places import state_home

_FILE = "model.json"


class Pick(Struct, frozen=True):
    model: str
    base_url: str | None = None  # the --base-url that it was used with
    instead_of: str | None = None  # the model in the user's settings then


def last_pick(users_model: str | None) -> Pick | None:
    """Return the pick, unless the user has changed the model in their settings since."""
    try:
        pick = msgspec.json.decode((state_home() / _FILE).read_bytes(), type=Pick)
    except (OSError, ValueError):
        return None
    if pick.instead_of != users_model:
        return None
    return pick


def remember(pick: Pick) -> None:
    write_atomically(state_home() / _FILE, msgspec.json.encode(pick))


def forget() -> None:
    (state_home() / _FILE).unlink(missing_ok=True)
