"""The command line's side of an eval: its configurations, its progress and its report."""
