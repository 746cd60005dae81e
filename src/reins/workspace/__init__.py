"""The machine that the agent works on: files, snapshots, the shell and its sandbox."""
