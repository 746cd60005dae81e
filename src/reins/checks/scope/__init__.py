"""Chooses the part of a large suite that runs in the time there is. Start with `fitting.py`."""
