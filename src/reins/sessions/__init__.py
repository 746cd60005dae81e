"""Sessions on disk. A session is a folder with an append-only log of events.

Start with `log.py`, which writes and reads one log. `store.py` starts, finds, forks and lists a
project's sessions, and `subagents.py` finds the logs of a session's subagents.
"""
