"""Reads what a check printed. Start with `reading.py`; the formats are in `../runners/`."""
