"""Write: create a file, or replace one whole while keeping the way it was saved."""

from codecs import BOM_UTF8

from reins.core.actions import Action, Outcome
from reins.core.errors import Refusal
from reins.core.registry import action_of
from reins.core.text import count
from reins.run import Permit, Run
from reins.tools.file_change import Change, apply, current_content, diff_of, is_utf8, with_line_ends
from reins.tools.paths import display, locate
from reins.tools.read_guard import require_seen
from reins.tools.tool import Arguments, define


class Write(Arguments, frozen=True):
    file_path: str
    content: str


def _plan(call: Write, run: Run) -> Change:
    """Work out the change, without writing anything."""
    if call.file_path.endswith("/"):
        raise Refusal(f"{call.file_path} names a folder. Writing a file creates its folders.")
    path = locate(run, call.file_path)
    old, new = current_content(run, path), call.content.encode()
    if old:
        require_seen(run, path, old)
    if old and not is_utf8(old):
        name = display(run.root, path)
        raise Refusal(f"{name} is not UTF-8, and rewriting it would damage it. Use Edit.")
    if old:
        new = _keep_format(old, new)
    return Change(path, old, new)


def _keep_format(old: bytes, new: bytes) -> bytes:
    """Give `new` the line ends, BOM and missing last newline of `old`, which Read never shows."""
    new = with_line_ends(new, like=old)
    if old.startswith(BOM_UTF8):
        new = BOM_UTF8 + new.removeprefix(BOM_UTF8)
    bare = new.removesuffix(b"\n").removesuffix(b"\r")
    adds_only_the_newline = bare == old
    if old.endswith(b"\n") or adds_only_the_newline:
        return new
    return bare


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
