"""Where the `reins` command and `python -m reins` start."""

import gc


def main() -> int:
    # Most objects here are modules and events, which live to the end. Searching them for garbage,
    # above all on the way out, would take a tenth of a short task's time.
    gc.set_threshold(20_000)
    from reins.frontends import cli

    code = cli.main()
    gc.freeze()
    return code


if __name__ == "__main__":
    raise SystemExit(main())
