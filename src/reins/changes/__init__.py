"""What the agent changed: snapshots around its calls, diffs, and undo.

Start with `tracking.py`, which takes the snapshots. `spans.py` works out from the log which changes
are the agent's, and `undo.py` shows or reverts them. Snapshots are recorded in the top run's log,
so a subagent's changes count as its parent's.

An undo goes through these, in order:

    units        which task it is about
    sessions     what another session changed at the same time
    reverting    what to revert, as `stages`; and what to keep, with `last_copies`
    journal      logs each stage before it is made, so that it can be finished
    planning     compares a stage with the disk
    restore      changes the files
"""
