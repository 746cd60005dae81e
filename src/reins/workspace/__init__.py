"""The machine that the agent works on: its files, its shell, and snapshots of the project.

Start with `shell.py`, which runs commands, confined by `sandbox/`. `snapshots/` stores versions of
the project for undo and for checks. `files.py` writes files safely, and `places.py` says where
Reins keeps its own.
"""
