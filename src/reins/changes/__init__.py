"""What the agent changed: snapshots around its calls, diffs, and undo.

Snapshots are recorded in the top run's log, so a subagent's changes count as its parent's.
"""
