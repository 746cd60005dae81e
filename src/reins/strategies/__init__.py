"""Other ways to drive the loop."""
