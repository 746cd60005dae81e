"""What the log stores about snapshots of the workspace, and about undoing changes to it."""

from reins.core.messages import Value


class Snapshot(Value, frozen=True):
    """The workspace at one instant. The ids name listings in the project's snapshot store."""

    tree: str  # the hash of its content, without ignored files
    files: str = ""  # the id of everything in it, small ignored files included
    rules: str = ""  # the id of the ignore rules, which are those of the task's start
    head: str = ""  # the project's git commit
    named: str = ""  # around a call that names the one file that it writes: the id of that
    jobs: bool = False  # whether something that the agent started was still running
    unstored: int = 0  # how many files are in the hash, but too large or unreadable to restore
    gap: str = ""  # why the workspace could not be hashed; `tree` then equals no other


class Reversal(Value, frozen=True):
    """What one undo or redo did, or would do."""

    task: int  # the seq of the task's start, or of the event rewound to; 0 if nothing was to do
    redo: bool = False
    files: tuple[str, ...] = ()  # those that it changed
    removed: tuple[str, ...] = ()  # those of `files` that it deleted
    conflicts: tuple[str, ...] = ()  # kept, because someone else changed them too
    background: tuple[str, ...] = ()  # kept, because it is not certain who changed them
    left_out: tuple[str, ...] = ()  # kept, because one of their versions is not stored
    failed: tuple[str, ...] = ()  # could not be written; each with the reason
    gap: str = ""  # why commands' changes were not recorded
    prompt: str = ""  # the task's, shortened
    dry_run: bool = False
    until: int = 0  # it covers the events from `task` up to this seq
    before: str = ""  # the ids of the paths' states on either side of it, for a redo
    after: str = ""
    head: str = ""  # the project's git commit at the time
    staged: tuple[str, ...] = ()  # changes that git's index still holds
