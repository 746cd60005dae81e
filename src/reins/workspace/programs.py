"""Finding the programs that Reins itself runs, outside the sandbox."""

import os
import shutil
from pathlib import Path


def find_program(name: str, root: Path) -> str | None:
    """Like `which`, but skip folders inside the project, where a command could put a fake."""
    is_project = not Path.home().is_relative_to(root)
    folders = [
        folder
        for folder in os.get_exec_path()
        if os.path.isabs(folder) and not (is_project and Path(folder).is_relative_to(root))
    ]
    return shutil.which(name, path=os.pathsep.join(folders))
