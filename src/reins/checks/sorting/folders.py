"""Whether a folder holds tests, whatever it is called."""

import re
from bisect import bisect_left
from pathlib import Path

from reins.checks import files
from reins.checks.manifests import text_of
from reins.checks.sorting.declared import declares_tests

_MAX_SAMPLED = 30  # files of a folder that are read to see whether it holds tests


class Folders:
    """The folders of one project, from the sorted paths of its files."""

    def __init__(self, root: Path, paths: list[str]) -> None:
        self._root, self._paths = root, paths
        self._holds_tests: dict[str, bool] = {}

    def lies_among_tests(self, path: str) -> bool:
        """Whether a folder above the file is named for tests, or is Perl's `t/`."""
        top = path.partition("/")[0]
        is_perl = top in ("t", "xt") and any(p.endswith(".t") for p in self._inside(top))
        return is_perl or bool(files.folder_of_tests(path))

    def is_without_tests(self, folder: str) -> bool:
        """Whether a folder has none, and a name that a product might use as well."""
        is_ambiguous = bool(re.search(r"(?i)(^|/)(tests?|specs?)$", folder))
        return is_ambiguous and not self.has_tests(folder)

    def has_tests(self, folder: str) -> bool:
        if folder not in self._holds_tests:
            inside = self._inside(folder)
            sample = list(filter(files.is_source, inside))[:_MAX_SAMPLED]
            self._holds_tests[folder] = any(map(files.is_named_as_test, inside)) or any(
                declares_tests(path, text_of(self._root / path), collected=False) for path in sample
            )
        return self._holds_tests[folder]

    def is_package(self, folder: str) -> bool:
        return bool(folder) and (self._root / folder / "__init__.py").exists()

    def _inside(self, folder: str) -> list[str]:
        # In a sorted list, "0" comes straight after everything that starts with "/".
        start, end = (bisect_left(self._paths, folder + mark) for mark in "/0")
        return self._paths[start:end]
