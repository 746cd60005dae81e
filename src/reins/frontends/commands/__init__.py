"""One file a subcommand, each with `configure(parser)` and `main(args)`."""
