"""What the model reads, and keeping it inside the model's context window.

Start with `briefing.py`, which gives the model its system prompt, tools and notes before a task.
`instructions.py` adds AGENTS.md, skills and subagent types, from the files that `sources.py` finds.
`unused.py` names what in those files takes no effect.
`expansion.py` fills in the `/commands` and `@paths` of a user's message. `window.py` wraps each
request, and calls on `compaction/` when the window is full.
"""
