"""One file a tool. Every call reaches them through `reins.dispatch`."""
