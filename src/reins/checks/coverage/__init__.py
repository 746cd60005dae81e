"""Measures which changed lines a run of the tests executes."""

from msgspec import Struct

from reins.core.evidence import Lines
from reins.run import Run


class Measured(Struct, frozen=True):
    unexercised: tuple[Lines, ...] | None = None  # None: not measured
    stale_copies: tuple[str, ...] = ()


class Meter:
    def __init__(self) -> None:
        self.variables: dict[str, str] = {}  # for the environment of the command

    async def read(self) -> Measured:
        """What the command did, once it has ended. This also removes what it wrote for that."""
        return Measured()


async def prepare(run: Run, command: str, confined: bool) -> Meter:
    """Get ready to measure a command that is about to start, on the files as they are."""
    return Meter()
