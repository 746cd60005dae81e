"""Sessions in a git worktree of their own: `--worktree NAME`.

`lifetime.py` finds, makes and removes one. `lending.py` gives it the main checkout's environment,
and `work.py` says what is new in it. `workspace/worktree.py` knows where they are.
"""
