"""The data and the pure logic of Reins: no I/O and no clock.

Start with `events.py`: a session is a list of events. `messages.py` and `actions.py` hold the data
inside them. `conversation.py` derives from the list what the model reads, `verdict.py` the verdict,
and `spend.py` the cost. `policy/` decides on calls, and `compaction/` shortens the history.
"""
