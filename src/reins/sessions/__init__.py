"""The log on disk: append, lock, recover, list, export."""
