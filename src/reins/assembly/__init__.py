"""Putting an agent together, for `agent.py`.

`validation.py` checks the options, `opening.py` turns them into a `Run`, and `event_loops.py` lets
blocking and async code use it. `adjusting.py` changes an open run. Start with
`opening.py`.
"""
