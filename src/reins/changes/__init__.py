"""What the agent changed: snapshots around its calls, diffs, and undo.

Start with `tracking.py`, which takes the snapshots. `spans.py` works out from the log which changes
are the agent's, and `undo.py` shows or reverts them. Snapshots are recorded in the top run's log,
so a subagent's changes count as its parent's.
"""
