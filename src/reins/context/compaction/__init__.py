"""Making room in the window."""
