"""Reading a shell command without running it, for the policy and for the checks.

`syntax.py` is the one parser: it turns text into a syntax tree. Two files read that tree. Start
with `parse.py`, which tells the policy everything that a command might do. `sequence.py` tells the
checks which commands were typed, in order. The other files help those two.
"""
