"""Settings files: reading them, merging them, and ignoring what an untrusted folder may not set.

Start with `merge.py`, which has `load_settings`. `schema.py` lists the keys, `files.py` reads one
file, `trust.py` decides whether a folder is trusted, and `stored.py` keeps what the user agreed to.
"""

from reins.settings.merge import Settings, load_settings

__all__ = ["Settings", "load_settings"]
