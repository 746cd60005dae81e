"""Reads command lines: their steps, the scripts that they start, and their tests and gates."""
