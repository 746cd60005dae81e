"""Finds Go code that ends a test program before any test runs. `go test` reports that as `ok`."""

import re
from pathlib import Path

from reins.checks.manifests import text_of

# An exit at the top level of `init` or `TestMain`, as gofmt indents it, with nothing run before.
# One under a condition is left alone: that is how a package skips tests that need a service.
_EXIT = (
    r"^func (?:init\(\)|TestMain\(.*?\)) ?\{"
    r"(?:\n(?:(?!\}|.*\b(?:Run\w*\(|m[,)]|return\b)).*\n)*?\t| ?)(?:os|syscall)\.Exit\(0\)"
)


def files_that_exit(folder: Path, output: str) -> list[str]:
    """Such files in the packages that `output` lists, for a run that was started in `folder`."""
    top = next((up for up in (folder, *folder.parents) if (up / "go.mod").is_file()), folder)
    module = re.search(r'^module\s+"?([^\s"]+)', text_of(top / "go.mod"), re.MULTILINE)
    if not module:
        return []
    listed = rf"^(?:ok {{2}}|\? {{3}}|)\t{re.escape(module[1])}((?:/\S+)?)\t"
    found = []
    for package in re.findall(listed, output, re.MULTILINE):
        for path in sorted((top / package.lstrip("/")).glob("*.go")):
            text = text_of(path)
            if ".Exit(0)" in text and _always_exits(text):
                found.append(str(path.relative_to(top)))
    return found


def _always_exits(text: str) -> bool:
    is_optional = "//go:build" in text  # it may not have been compiled
    return not is_optional and bool(re.search(_EXIT, text, re.MULTILINE))
