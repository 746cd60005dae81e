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
    moves: str = ""  # the id of the paths that were moved since the snapshot before this one
    suspended: str = ""  # the id of the paths that changed while Reins was suspended
    stashes: tuple[str, ...] = ()  # the entries of git's stash, by their short ids
    outside: str = ""  # before a command: the id of the files that it names outside the workspace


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
    before: str = ""  # in logs with no `journal`: the ids of the paths' states on either side
    after: str = ""
    head: str = ""  # the project's git commit at the time
    staged: tuple[str, ...] = ()  # changes that git's index still holds
    journal: str = ""  # the id of its steps, for finishing it or taking it back
    unfinished: bool = False  # it does not count as done, and the same command goes on with it
    moved: tuple[tuple[str, str], ...] = ()  # (from, to); each `to` is among `files`
    last_copies: tuple[str, ...] = ()  # kept, because what they hold may exist nowhere else
