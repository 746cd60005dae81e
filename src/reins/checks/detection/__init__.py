"""Finds a project's usual test command, and the build that it needs. Start with `detected.py`."""
