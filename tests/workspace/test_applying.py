"""Seeded mixes of an attempt's changes in a real layer, the user's saves, and a cut-off applying.

Mounting needs a process with one thread, so the test runs this file as a script.
"""

import os
import random
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from itertools import count
from pathlib import Path
from threading import Event

import pytest
from support.trees import tree_of

from reins.workspace.apart import namespace, planning, steps
from reins.workspace.apart.layers import Layers, Record
from reins.workspace.sandbox.cleanup import remove_tree
from reins.workspace.snapshots.worker import Worker

NAMES = ("a", "b", "node_modules")  # snapshots do not look into the last
_numbers = count()


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")
def test_no_save_is_lost_and_without_one_the_files_end_as_the_layer_was(tmp_path, request):
    seeds = 2_000 if request.config.getoption("--full-soak") else 40
    env = {"PATH": os.environ["PATH"], "HOME": str(tmp_path / "home")}
    env["PYTHONPATH"] = str(Path(__file__).parents[1])
    argv = [sys.executable, "-P", __file__, tmp_path.resolve(), str(seeds)]
    done = subprocess.run(argv, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-20:] + done.stderr


def change(rng, root, who):
    """Make one random change, if it can be made. No link is followed."""
    path, other = (root.joinpath(*rng.choices(NAMES, k=rng.randint(1, 3))) for _ in range(2))
    ups = [up for each in (path, other) for up in each.parents if root in up.parents]
    if any(up.is_symlink() for up in ups):
        return
    kind = rng.choice(["write", "write", "write", "remove", "move", "link", "mode"])
    with suppress(OSError):
        if kind == "write" and not path.is_symlink():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(f"{who} {next(_numbers)}")
        elif kind == "remove" and path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        elif kind == "remove":
            path.unlink()
        elif kind == "move" and not os.path.lexists(other) and path not in other.parents:
            other.parent.mkdir(parents=True, exist_ok=True)
            shutil.move(path, other)
        elif kind == "link":
            path.symlink_to(rng.choice(NAMES))
        elif kind == "mode" and not path.is_symlink():
            path.chmod(rng.choice([0o700, 0o755]))


def contents(tree, who):
    return {held for _, held in tree.values() if type(held) is bytes and held.startswith(who)}


def play(folder, seed):
    rng, root = random.Random(seed), folder / "project"
    root.mkdir(parents=True)
    for _ in range(25):
        change(rng, root, "old")
    time.sleep(0.011)  # a tick of the file system's clock
    layers, worker = Layers(folder / "layers"), Worker(root, folder / "store", Event())
    began = layers.create()
    base = worker.run(lambda store: worker.take(store, None, (), None, 0))
    record = Record([bytes(root)], base, began, 1)
    with layers.mounted(record):
        for _ in range(12):
            change(rng, root, "attempt")
        wanted = tree_of(root)
    for _ in range(seed % 2 * 6):
        change(rng, root, "user")
    saved = tree_of(root)
    plan = worker.run(lambda store: planning.plan(root, layers, record, store, [], []))
    worker.close(prune=False)
    steps.take(plan[: rng.randint(0, len(plan))])  # and then a kill
    left = steps.take(plan)
    now = tree_of(root)
    if seed % 2 == 0:
        assert (now, left) == (wanted, [])
    assert all(now[path][1] == held for path, (_, held) in saved.items() if is_users(held))
    for number, step in enumerate(left):
        steps.set_aside(step.source, folder / "aside" / str(number))
    anywhere = contents(now, b"") | contents(tree_of(folder / "aside"), b"")
    assert contents(wanted, b"attempt") <= anywhere
    assert contents(wanted, b"old") & contents(saved, b"old") <= anywhere


def is_users(held):
    return type(held) is bytes and held.startswith(b"user")


if __name__ == "__main__":
    namespace.enter()
    for seed in (98, *range(int(sys.argv[2]))):  # in 98, a link replaces a folder before the kill
        print("seed", seed)
        play(Path(sys.argv[1], "play"), seed)
        remove_tree(Path(sys.argv[1], "play"))
