"""Tells a change's tests from its code, by what the check collects and reads.

Start with `roles.py`. `suite.py` works out what the check collects, and `readers.py` who reads a
file. `mixed.py` takes apart the files that hold both, with one module for each kind of them.
"""
