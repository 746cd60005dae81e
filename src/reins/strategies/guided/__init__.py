"""Guided mode: a fixed repair workflow, for models too small to choose their own tools.

The harness runs the check, finds and reads the files, and asks for one thing: the corrected text,
with a diagnosis. It applies that, checks again, and repeats with the new failure. Its moves take
the same path as a model's calls, and are logged as its own. Start with `workflow.py`.
"""

from reins.strategies.guided.workflow import work

__all__ = ["work"]
