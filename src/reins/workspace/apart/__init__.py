"""Keeps an attempt's changes apart from the user's files, until they are applied or discarded.

    namespace   how Reins alone comes to see a layer at the project's real path
    layers      one attempt's layers, and their folder on disk
    planning    which steps bring a layer's changes to files that the user may have changed too
    steps       taking those steps, also for a second time after a kill

`strategies/apart.py` uses these, and keeps the log true.
"""
