"""Write: create a file, or replace one whole while keeping the way it was saved."""

from reins.core.actions import Action, Outcome
from reins.core.errors import Refusal
from reins.core.registry import action_of
from reins.core.text import count
from reins.run import Permit, Run
from reins.tools.file_change import Change, apply, current_content, diff_of, rewritten
from reins.tools.paths import display, locate
from reins.tools.tool import Arguments, define


class Write(Arguments, frozen=True):
    file_path: str
    content: str


def _plan(call: Write, run: Run) -> Change:
    """Work out the change, without writing anything."""
    if call.file_path.endswith("/"):
        raise Refusal(f"{call.file_path} names a folder. Writing a file creates its folders.")
    path = locate(run, call.file_path)
    old = current_content(run, path)
    return Change(path, old, rewritten(run, path, old, call.content.encode()))


def _action(call: Write, run: Run) -> Action:
    return action_of("Write", path=str(locate(run, call.file_path)))


def _preview(call: Write, run: Run) -> str:
    return diff_of(run, _plan(call, run))


async def _perform(call: Write, permit: Permit) -> Outcome:
    change = _plan(call, permit.run)
    verb = "Created" if change.old is None else "Wrote"
    written = change.new or b""
    size = count(len(written.splitlines()), "line")
    if call.content.endswith("\n") and not written.endswith(b"\n"):
        size += ", with no final newline as before"
    return apply(permit.run, [change], f"{verb} {display(permit.run.root, change.path)}: {size}.")


TOOL = define(
    "Write", "Create a file, or replace one you have read.", Write, _action, _perform, _preview
)
