"""The pure logic of compaction: which results to clear, and what goes into a summary.

Start with `facts.py`, which lists what the record knows. `claims.py` checks what the model adds,
with the word matching in `sentences.py`, and `rendering.py` fits it all in a budget. `clearing.py`
picks the results to replace with stubs. `reins.context.compaction` drives them. Import nothing
here: a task that never fills the window loads none of it.
"""
