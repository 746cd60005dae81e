"""Undo restores any sequence of changes byte for byte, and redo restores the result."""

import asyncio
import json
import os
import shutil
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st
from support.script import call, calls, say
from support.trees import tree_of

from reins import Agent, tool

# Few names, so that the changes run into each other. The last is not UTF-8, which macOS refuses.
NAMES = ["a", "b", "é \n", "x.log", ".gitignore", *(["\udcff"] if sys.platform == "linux" else [])]
paths = st.lists(st.sampled_from(NAMES), min_size=1, max_size=3).map("/".join)
contents = st.sampled_from([b"", b"1", b"2", b"a\r\n", b"*.log\n", b"*\n"]) | st.binary(
    max_size=600
)
changes = st.lists(
    st.one_of(
        st.tuples(st.just("write"), paths, contents),
        st.tuples(st.sampled_from(["remove", "mkdir"]), paths, st.none()),
        st.tuples(st.sampled_from(["move", "symlink"]), paths, paths),
        st.tuples(st.just("chmod"), paths, st.sampled_from([0o700, 0o755, 0o775, 0o1777])),
    ),
    min_size=1,
    max_size=6,
)


def remove(path):
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    elif os.path.lexists(path):
        path.unlink()


def make(root, wanted):
    for kind, name, value in wanted:
        path = root / name
        for folder in reversed(Path(name).parents[:-1]):
            if (root / folder).is_symlink() or not (root / folder).is_dir():
                remove(root / folder)
                (root / folder).mkdir()
        if kind in ("remove", "symlink", "mkdir") or (kind == "write" and path.is_symlink()):
            remove(path)
        with suppress(OSError):  # such as moving a folder into itself
            match kind:
                case "write":
                    path.write_bytes(value)
                case "mkdir":
                    path.mkdir()
                case "symlink":
                    path.symlink_to(value)
                case "move":
                    (root / value).rename(path)
                case "chmod":
                    path.chmod(value)


async def undo_and_redo(scratch, first, tasks):
    root = scratch / "project"
    root.mkdir()
    make(root, first)
    steps = iter(step for steps in tasks for step in steps)

    @tool
    def change() -> str:
        """Make the next changes."""
        make(root, next(steps))
        return "ok"

    script = []
    for number, task in enumerate(tasks):
        # The marker makes sure that every task changes something, and so is one step of undo.
        task[0] = [*task[0], ("write", f"task{number}", b"")]
        script += [calls(*[call("change")] * len(task)), say("Done.")]
    (scratch / "script.json").write_text(json.dumps(script))
    options = {"permission_mode": "bypassPermissions", "no_check": True, "cwd": root}
    async with Agent(
        model=f"script/{scratch}/script.json", tools=["Write", change], **options
    ) as agent:
        states = [tree_of(root)]
        for _ in tasks:
            assert (await agent.arun("Change things.")).stop == "answered"
            states.append(tree_of(root))
        for redo, expected in [(False, s) for s in states[-2::-1]] + [
            (True, s) for s in states[1:]
        ]:
            preview = await agent.undo(redo=redo, dry_run=True)
            done = await agent.undo(redo=redo)
            assert tree_of(root) == expected
            assert (done.files, done.conflicts, done.failed) == (preview.files, (), ())


@settings(max_examples=int(os.environ.get("ROUNDS", 40)))
@given(changes, st.lists(st.lists(changes, min_size=1, max_size=3), min_size=1, max_size=3))
def test_undo_restores_any_sequence_of_changes(in_process, first, tasks):
    scratch = Path(tempfile.mkdtemp(dir=in_process.folder))
    asyncio.run(undo_and_redo(scratch, first, tasks))
