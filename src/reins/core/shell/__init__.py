"""The shell parser."""
