"""Front ends show events and answer approvals. They hold no agent logic. Start with cli.py.

cli.py, flags.py        the `reins` command and its flags
headless.py, trace.py   `reins -p`, and the lines that it prints as it works
commands/, evals/       the subcommands, and the output of `reins eval`
terminal/, acp/         the interactive session, and editors; slash/ serves both
exports/, viewer/       a session as Markdown, a page, or a trajectory (ATIF)
harbor.py               Reins as an agent of Harbor's benchmarks
"""
