"""Settings files: reading them, merging them, and ignoring what an untrusted folder may not set.

Start with `merge.py`, which has `load_settings`. `schema.py` lists the keys, `files.py` reads one
file, `trust.py` decides whether a folder is trusted, and `stored.py` keeps what the user agreed to.
`claude_code.py` is the table of Claude Code's names, and `claude_files.py` reads its files.
"""

from reins.settings.merge import Settings, load_settings

__all__ = ["Settings", "load_settings"]
