"""A first guess at the project's test command, quick enough to go in the first request.

It looks only at the top of the tree. The check itself is chosen later, for the files that changed.
"""

from pathlib import Path

from reins.checks.detection.ecosystems import is_manifest, suites_of
from reins.checks.detection.folder import Folder, Limits
from reins.checks.manifests import text_of
from reins.workspace.walking import nearest_entries

MAX_ENTRIES = 1_000


def likely_command(root: Path, offline: bool) -> str | None:
    start = len(str(root).rstrip("/")) + 1
    files = [entry.path[start:] for entry in nearest_entries(root, MAX_ENTRIES)]
    manifests = {
        name: text_of(root / name) for name in files if "/" not in name and is_manifest(name)
    }
    limits = Limits(offline, confined=offline, scratch='"$TMPDIR"')
    return next(
        (suite.command for suite in suites_of(Folder(root, files, manifests, lambda: limits))), None
    )
