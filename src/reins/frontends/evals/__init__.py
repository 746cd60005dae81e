"""The command line's side of an eval. ../commands/eval.py calls these; start there.

configs.py reads the flags, progress.py shows each run as it ends, and table.py and page.py
show the report as text and as HTML.
"""
