"""Keeps Python's bytecode fresh in the commands that Reins runs. It is found by PYTHONPATH.

Python trusts a cached file whose source has the same size and the same whole second, so two
quick edits can leave it running old code. Commands therefore get PYTHONDONTWRITEBYTECODE, which
is safe even where this file is not loaded, but would have a large project compiled on every run.
This file turns caching back on for sources that have not changed for two seconds.
In a test run that is measured, it also starts reins_lines.py. In a copy or a worktree of a
project, it makes an editable install load that copy.

It runs in the project's interpreter, which may be old: keep the syntax plain.
"""

import os
import sys
import time

MIN_AGE = 2  # seconds
MIN_SIZE = 2048  # bytes; a smaller file compiles in about a millisecond
OLDEST_MEASURED = (3, 9)


def _install():  # type: ignore[no-untyped-def]
    machinery = sys.modules.get("_frozen_importlib_external")
    if machinery is None:
        return
    original_get_code = machinery.SourceFileLoader.get_code

    def get_code(loader, name):  # type: ignore[no-untyped-def]
        path = loader.get_filename(name)
        try:
            source = os.stat(path)
        except OSError:
            return original_get_code(loader, name)
        try:
            cached = os.stat(machinery.cache_from_source(path)).st_mtime
        except OSError:
            cached = 0
        if int(source.st_mtime) <= cached < source.st_mtime:  # cached, then edited, in one second
            return loader.source_to_code(loader.get_data(path), path)
        old_enough = time.time() - source.st_mtime > MIN_AGE
        if not (old_enough and source.st_size >= MIN_SIZE and sys.dont_write_bytecode):
            return original_get_code(loader, name)
        sys.dont_write_bytecode = False
        try:
            return original_get_code(loader, name)
        finally:
            sys.dont_write_bytecode = True

    machinery.SourceFileLoader.get_code = get_code


def _prefer_copy(real, copy):  # type: ignore[no-untyped-def]
    """Point what an editable install has set up at the same places in the copy."""

    def moved(path):  # type: ignore[no-untyped-def]
        below = path[len(real) :]
        if not (path + "/").startswith(real + "/") or "/site-packages" in below:
            return path
        # A build may have no copy. But if source has none, it was deleted, and must not be found.
        if "/build/" in below and not os.path.exists(copy + below):
            return path
        return copy + below

    places = zip(sys.path, map(moved, sys.path))  # noqa: B905
    sys.path[:] = [there if os.path.exists(there) else here for here, there in places]
    for name, module in list(sys.modules.items()):
        if name.startswith("__editable__"):  # setuptools maps each package to its folder
            packages = getattr(module, "MAPPING", {})
            packages.update(zip(packages, map(moved, packages.values())))  # noqa: B905
            for folders in getattr(module, "NAMESPACES", {}).values():
                folders[:] = map(moved, folders)
    for finder in sys.meta_path:  # Hatch and PDM can map each to its file
        files = getattr(finder, "_redirections", {})
        files.update(zip(files, map(moved, files.values())))  # noqa: B905


def _load_original():  # type: ignore[no-untyped-def]
    """Leave the path as it would have been, and load the sitecustomize that this one hid."""
    sys.path[:] = [folder for folder in sys.path if folder != os.path.dirname(__file__)]
    this = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError:
        sys.modules[__name__] = this


if __name__ == "sitecustomize":
    if not os.environ.get("REINS_NO_BYTECODE"):  # the user turned caching off
        _install()  # type: ignore[no-untyped-call]
    if os.environ.get("REINS_COPY"):
        _prefer_copy(*os.environ["REINS_COPY"].split("\n")[:2])  # type: ignore[no-untyped-call]
    if os.environ.get("REINS_LINES") and sys.version_info[:2] >= OLDEST_MEASURED:
        __import__("reins_lines").start(os.environ["REINS_LINES"])
    _load_original()  # type: ignore[no-untyped-call]
