"""Other ways to drive the loop than one model working freely on one task.

`attempts.py`, the shortest and the place to start, tries a task again until it is verified, and
`apart.py` keeps each attempt from the user's files. `subagents.py` is the Agent tool, which runs
the loop with a fresh context. `referee.py` is a subagent that writes tests without seeing the
change. `guided/` is a fixed repair workflow for small models. Each is loaded only when it is used,
so import nothing here.
"""
