"""Making room in a full context window, by clearing old results or summarising the history.

Start with `making_room.py`. This package asks the model and writes files; the pure logic is in
`reins.core.compaction`. Import nothing here: a task that never fills the window loads none of it.
"""
