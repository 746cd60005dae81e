"""Changing, in an open session, what its flags had set."""

import os
from pathlib import Path

from reins.core.errors import UsageError
from reins.models.named import base_url_of
from reins.run import Run
from reins.settings import remembered
from reins.settings.files import user_layers


def add_folder(run: Run, given: str | Path) -> Path:
    """Make one more folder writable, as `--add-dir` does, and tell the model."""
    folder = Path(os.path.realpath(run.root / os.path.expanduser(given)))
    if not os.path.isdir(folder):
        raise UsageError(f"There is no folder {folder}.")
    rights = run.permissions.rights
    if any(folder.is_relative_to(known) for known in rights.places.writable):
        raise UsageError(f"{folder} is in the workspace already.")
    run.options.add_dir = (*run.options.add_dir, folder)
    rights.set_places(run.settings, run.options, run.log.folder)
    run.note("folder", f"The user has added {folder} to the folders that you may change.")
    return folder


def remember_model(run: Run, flag_url: str | None) -> None:
    """Make the model in use the one that later starts use. `flag_url` is `--base-url`."""
    url = None
    if base_url_of(run.model) == flag_url:  # a project's address must not follow it elsewhere
        url = flag_url
    values = {key: value for layer in user_layers(run.root) for key, value in layer.values.items()}
    remembered.remember(remembered.Pick(run.model.name, url, values.get("model")))
