"""One file a subcommand, each with `configure(parser)` and `main(args)`.

To add one, write the file and name it in `COMMANDS` in ../cli.py. export.py is a short example.
"""
