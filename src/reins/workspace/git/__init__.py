"""What Reins itself asks of the project's git, outside the sandbox.

`asking.py` runs git so that it starts no other program. The rest serves the rule that a git
command does all of its work or none (see `permissions/git_commands.py`):

    forecast      which files a command may write
    programs      which hooks and filters it would start
    contents      the versions that are on disk
    authorship    which versions of a protected file are the user's, and not the model's
"""
