"""Glob, Claude Code's tool for listing files. It is Grep with no pattern."""

import os
import re

from reins.core.messages import Call
from reins.run import Run
from reins.tools.paths import locate, on_disk
from reins.tools.tool import AnyTool, Arguments, parse_as


class Glob(Arguments, frozen=True):
    pattern: str
    path: str | None = None


def translate(run: Run, call: Call) -> tuple[Call, AnyTool]:
    """Search from the pattern's own folder, so that an absolute or ignored one is found too."""
    given = parse_as("Glob", Glob, call.arguments)
    path, pattern = given.path or ".", given.pattern
    folder = re.match(r"(?:[^*?[{]*/)?", pattern)
    if folder and folder[0]:
        start = os.path.join(path, os.path.expanduser(folder[0]))
        if os.path.isabs(pattern) or os.path.isdir(on_disk(run, locate(run, start))):
            path, pattern = start, f"/{pattern[folder.end() :] or '**'}"
    if pattern in ("*", "**", "**/*"):  # as a glob, it would take in every folder that git ignores
        pattern = ""
    return Call(call.id, "Grep", {"path": path, "glob": pattern}), run.tools["Grep"]
