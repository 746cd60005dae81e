"""apply_patch: several edits in one call, made all together or not at all.

For rules, hooks and approval, each file is an Edit or a Write of its own.
"""

import os
import re
import shlex
from codecs import BOM_UTF8
from pathlib import Path

from msgspec.structs import replace

from reins.core.actions import Action, Outcome
from reins.core.errors import Refusal
from reins.core.lazy import lazy_pattern
from reins.core.messages import Call, Json, ToolSpec
from reins.core.patches import FilePatch, Mismatch, apply_hunks, parse_patch
from reins.core.registry import action_of
from reins.run import Permit, Run
from reins.tools.edit import nearest_text_hint
from reins.tools.file_change import Change, apply, current_content, diff_of, is_utf8, rewritten
from reins.tools.paths import display, locate, on_disk
from reins.tools.read_guard import knows_whole, require_seen
from reins.tools.tool import AnyTool, Arguments, Step, Tool, parse_as, schema_of

NAME = "apply_patch"
MAX_DELETED_BYTES = 10_000_000  # what undo can bring back
DESCRIPTION = """\
Edit files with a patch, which applies whole or not at all:
*** Begin Patch
*** Update File: PATH
@@ optional line above the change
 context
-old
+new
*** Add File: PATH
+line
*** Delete File: PATH
*** End Patch"""
_IN_THE_SHELL = lazy_pattern(
    r"""\s*(?:cd\s+(?P<folder>'[^']*'|"[^\\"$`]*"|(?:\\.|[^\\\s$`;&|'"])+)\s*&&\s*)?"""
    r"apply_?patch\s*"
    r"""<<-?\s*(['"]?)(?P<end>\w+)\2[ \t]*\n(?P<patch>.*?)\n(?P=end)\s*""",
    re.DOTALL,
)
_OF_A_COMMAND = {"command", "description", "timeout", "run_in_background", "access"}

Patch = list[FilePatch]


class Given(Arguments, frozen=True):
    input: str


def translate(run: Run, call: Call) -> tuple[Call, AnyTool]:
    """Take the patch as a call of its own, or as a here-document in a command."""
    if call.arguments.keys() == {"patch"}:
        return replace(call, arguments={"input": call.arguments["patch"]}), TOOL
    if not isinstance(command := call.arguments.get("command"), str):
        return call, TOOL
    if unknown := call.arguments.keys() - _OF_A_COMMAND:  # one such as `workdir` would matter
        raise Refusal(
            f"Invalid arguments: {min(unknown)}. For another folder, start with cd DIR &&"
        )
    found = _IN_THE_SHELL.fullmatch(command)
    if not found or f"\n{found['end']}\n" in found["patch"]:
        raise Refusal(
            "apply_patch works only as a whole command: apply_patch <<'EOF', the patch, EOF. "
            "Run the rest in another call."
        )
    folder = run.shell.cwd / os.path.expanduser("".join(shlex.split(found["folder"] or "")))

    def from_the_shell(header: re.Match[str]) -> str:
        return header[1] + display(run.root, folder / os.path.expanduser(header[2]))

    patch = re.sub(r"(?m)^(\*\*\* (?:\w+ File|Move to): )(.+)", from_the_shell, found["patch"])
    return Call(call.id, NAME, {"input": patch}), TOOL


def _parse(arguments: Json) -> Patch:
    return parse_patch(parse_as(NAME, Given, arguments).input)


def _steps(patch: Patch, run: Run) -> list[Step]:
    """An Edit for each file that is updated or deleted, and a Write for each that is made."""
    steps = []
    for count, file in enumerate(patch, 1):
        if file.verb != "Add":
            edit = {"old_string": file.text(" -"), "new_string": file.text(" +")}
            steps.append(_step(patch[:count], run, "Edit", file.path, edit))
        if file.verb == "Add" or file.moved_to:
            write = {"content": file.text(" +")}
            steps.append(_step(patch[:count], run, "Write", file.moved_to or file.path, write))
    return steps


def _step(so_far: Patch, run: Run, tool: str, given: str, arguments: Json) -> Step:
    if tool not in run.tools:
        raise Refusal(f"That change to {given} takes the {tool} tool, which you do not have.")
    path = locate(run, given)

    def preview() -> str:
        return "".join(diff_of(run, each) for each in _plan(so_far, run) if each.path == path)

    action = action_of(tool, path=str(path), spelling=NAME)
    return Step(action, {"file_path": given, **arguments}, preview)


def _action(patch: Patch, run: Run) -> Action:
    return _steps(patch, run)[0].action


def _plan(patch: Patch, run: Run) -> list[Change]:
    """Work out each file's change, without writing anything."""
    changes: dict[str, Change] = {}  # by real path, as one file may be named twice

    def state(given: str) -> Change:
        path = locate(run, given)
        if (key := os.path.realpath(path)) not in changes:
            content = current_content(run, path)
            is_known = content is None or knows_whole(run, path, content)
            changes[key] = Change(path, content, content, is_known)
        return changes[key]

    def settle(change: Change) -> None:
        changes[os.path.realpath(change.path)] = change

    moved: set[Path] = set()  # the files whose content lives on under another name
    for file in patch:
        source = state(file.path)
        if file.verb == "Add":
            old = None if source.path in moved else source.old
            content = rewritten(run, source.path, old, file.text("+").encode())
            settle(replace(source, new=content, is_known=True))
            continue
        content = _patched(run, file, source)
        if file.verb == "Update" and not file.moved_to:
            settle(replace(source, new=content))
            continue
        _require_removable(run, locate(run, file.path), source)
        settle(replace(source, new=None))
        if file.moved_to:
            target = state(file.moved_to)
            if target.old and target.new is not None:
                _require_another(run, source, target)
                require_seen(run, target.path, target.old)
            like = source.like if source.old is None else source.path
            settle(replace(target, new=content, is_known=source.is_known, like=like))
            moved.add(source.path)
    return list(changes.values())


def _patched(run: Run, file: FilePatch, source: Change) -> bytes:
    name, old = display(run.root, source.path), source.new
    if old is None:
        raise Refusal(f"{name} does not exist, so nothing was changed.")
    if not file.text("+").isascii() and not is_utf8(old):
        raise Refusal(f"{name} is not UTF-8, so only ASCII can be edited in it.")
    mark = BOM_UTF8 * old.startswith(BOM_UTF8)
    try:
        text = apply_hunks(old[len(mark) :].decode(errors="surrogateescape"), file.hunks)
    except Mismatch as missing:
        raise Refusal(
            f"Nothing was changed. These lines are not in {name}, after the hunks before them:\n"
            f"{missing.text[:1_000]}\n{nearest_text_hint(old, missing.text).strip()}"
        ) from None
    return mark + text.encode(errors="surrogateescape")


def _require_removable(run: Run, path: Path, file: Change) -> None:
    if on_disk(run, path).is_symlink() or len(file.old or b"") > MAX_DELETED_BYTES:
        name = display(run.root, path)
        raise Refusal(f"{name} is a link or a very large file. Move or delete it with a command.")


def _require_another(run: Run, source: Change, target: Change) -> None:
    """Where letter case does not count, to write `a` and delete `A` would lose the file."""
    if source.old and on_disk(run, source.path).samefile(on_disk(run, target.path)):
        raise Refusal(f"{display(run.root, target.path)} is the same file. Move it with a command.")


async def _perform(patch: Patch, permit: Permit) -> Outcome:
    run = permit.run
    changes = [change for change in _plan(patch, run) if change.old != change.new]
    report = [
        f"{'A' if each.old is None else 'D' if each.new is None else 'M'} "
        f"{display(run.root, each.path)}"
        for each in changes
    ]
    return apply(run, changes, "\n".join(["Patched.", *report]) if changes else "Nothing differs.")


SPEC = ToolSpec(NAME, DESCRIPTION, schema_of(Given), free_form=True)
TOOL = Tool(SPEC, _parse, _action, _perform, steps=_steps)
