"""Where the `reins` command and `python -m reins` start.

Most objects here are modules and events, which live to the end. Searching them for garbage, and
freeing them one by one on the way out, would take a tenth of a short task's time.
"""

import atexit
import gc
import os
import sys


def main() -> int:
    code = 1

    @atexit.register  # the first to register is the last to run
    def leave() -> None:
        os._exit(code)  # `cli.main` has flushed the output

    gc.set_threshold(200_000)  # which a short task never reaches; a long one then searches sooner
    gc.callbacks.append(lambda *_: gc.set_threshold(20_000))
    sys.setswitchinterval(0.0005)  # threads that only start processes should not wait for imports
    from reins.frontends import cli

    code = cli.main()
    return code


if __name__ == "__main__":
    raise SystemExit(main())
