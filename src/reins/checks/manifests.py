"""Files that hold tests or their settings among other things, as far as their names tell."""

from collections.abc import Collection

from reins.checks.sorting import mixed, packages


def is_mixed(path: str) -> bool:
    """Whether a file of this name can hold tests or their settings among other things."""
    return packages.is_manifest(path) or mixed.is_build_file(path) or path.endswith(".rs")


def with_original_tests(path: str, old: bytes, new: bytes, scripts: Collection[str]) -> bytes:
    """`new` with the parts that concern tests as in `old`; `new` itself if they are the same.

    `scripts` names the package scripts that the check runs.
    """
    if packages.is_manifest(path):
        return packages.with_original_tests(path, old, new, scripts)
    before, after = (data.decode("utf-8", "surrogateescape") for data in (old, new))
    parts = mixed.take_apart(path, before, after, inline=True, documented=path.endswith(".rs"))
    return new if parts.with_old_tests is None else parts.with_old_tests
