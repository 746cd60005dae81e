"""What the record holds about versions of the workspace."""

from reins.core.messages import Value


class Snapshot(Value, frozen=True):
    """The workspace at one instant."""

    tree: str  # the hash of its content, without ignored files


class Reversal(Value, frozen=True):
    """What one undo or redo did."""

    task: int  # the seq of the task's start
    redo: bool = False
    files: tuple[str, ...] = ()
