"""One folder of a project, as the search for its test command sees it."""

from collections.abc import Callable, Mapping
from pathlib import Path

from msgspec import Struct


class Limits(Struct, frozen=True):
    """What the place where a check runs asks of its command."""

    offline: bool
    confined: bool
    scratch: str  # a shell word: a folder outside the project that lasts for the session
    counts_tests: bool = False  # allowing old failures needs a count of the tests that pass


class Folder(Struct, frozen=True):
    """A folder with a manifest, as it is now or as it was when the task began."""

    path: Path
    files: list[str]  # relative to it, from then and now; none for a folder above the workspace
    manifests: Mapping[str, str]  # by name
    limits: Callable[[], Limits]  # to find them out may need a probe of the sandbox
    is_above: bool = False  # above the workspace, and so read-only in the sandbox

    def has(self, name: str) -> bool:
        return (self.path / name).exists()

    def offline(self, flag: str) -> str:
        """The flag with a space before it, if the check will have no network."""
        return f" {flag}" if self.limits().offline else ""


class Suite(Struct, frozen=True):
    """A test command, and the changes that it is meant for."""

    language: str  # a pattern for the paths of those files
    command: str
    members: tuple[Path, ...] = ()  # the folders below whose own tests it runs too
