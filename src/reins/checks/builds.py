"""Finds the build that must run before a check, because its tests import what that build makes."""

from reins.run import Run


async def build_before(run: Run, command: str) -> str:
    """The line that builds what `command` tests. Empty if it needs none, or builds by itself."""
    return ""
