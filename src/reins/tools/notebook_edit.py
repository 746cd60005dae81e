"""NotebookEdit, Claude Code's tool: replace, insert or delete a cell. It is judged as an Edit."""

import os
from typing import Literal

from reins.core.actions import Action, Outcome
from reins.core.errors import Refusal
from reins.core.messages import Call, Json
from reins.core.registry import action_of
from reins.run import Permit, Run
from reins.tools import notebook
from reins.tools.file_change import Change, apply, current_content, diff_of
from reins.tools.paths import display, locate
from reins.tools.read_guard import knows_whole, require_seen
from reins.tools.tool import AnyTool, Arguments, Step, define


class NotebookEdit(Arguments, frozen=True):
    notebook_path: str
    new_source: str | None = None
    cell_id: str | None = None  # with `insert`, the cell before the new one
    cell_type: Literal["code", "markdown", "raw"] | None = None
    edit_mode: Literal["replace", "insert", "delete"] = "replace"


def _plan(call: NotebookEdit, run: Run) -> Change:
    path = locate(run, call.notebook_path)
    content = current_content(run, path)
    if content is None or (book := notebook.load(content)) is None:
        raise Refusal(f"{display(run.root, path)} is not a notebook. Use Edit or Write.")
    if call.new_source is None and call.edit_mode != "delete":
        raise Refusal("new_source is missing.")
    cells: list[Json] = book["cells"]
    ids = [notebook.id_of(cell, index) for index, cell in enumerate(cells)]
    places = {f"cell-{index}": index for index in range(len(ids))}
    places |= {id: index for index, id in enumerate(ids)}
    if call.cell_id not in places and (call.cell_id or call.edit_mode != "insert"):
        raise Refusal(f"cell_id must be one of: {', '.join(ids[:200])}.")
    index = places.get(call.cell_id or "", -1)
    if call.edit_mode == "insert":
        index += 1
        has_ids = (book.get("nbformat", 4), book.get("nbformat_minor", 0)) >= (4, 5)
        cells.insert(
            index, {"cell_type": "code", **({"id": os.urandom(4).hex()} if has_ids else {})}
        )
    else:
        require_seen(run, path, content)
    if call.edit_mode == "delete":
        del cells[index]
    else:
        cells[index] = _with_source(cells[index], call)
    return Change(path, content, notebook.dump(book, content), knows_whole(run, path, content))


def _with_source(cell: Json, call: NotebookEdit) -> Json:
    kind = call.cell_type or cell.get("cell_type")
    foreign = ("attachments",) if kind == "code" else ("outputs", "execution_count")
    cell = {"metadata": {}} | cell | {"cell_type": kind}
    notebook.set_source(cell, call.new_source or "")
    return {key: cell[key] for key in sorted(cell) if key not in foreign}


def _action(call: NotebookEdit, run: Run) -> Action:
    return action_of("Edit", path=str(locate(run, call.notebook_path)), spelling="NotebookEdit")


def _steps(call: NotebookEdit, run: Run) -> list[Step]:
    """Hooks for Edit and for NotebookEdit each find the arguments that they look for."""
    path, source = str(locate(run, call.notebook_path)), call.new_source or ""
    arguments = {"file_path": path, "old_string": "", "new_string": source}
    arguments |= {"notebook_path": path, "new_source": source, "edit_mode": call.edit_mode}
    return [Step(_action(call, run), arguments, lambda: diff_of(run, _plan(call, run)))]


async def _perform(call: NotebookEdit, permit: Permit) -> Outcome:
    change = _plan(call, permit.run)
    done = {"replace": "Replaced", "insert": "Inserted", "delete": "Deleted"}[call.edit_mode]
    return apply(permit.run, [change], f"{done} a cell in {display(permit.run.root, change.path)}.")


TOOL = define("NotebookEdit", "", NotebookEdit, _action, _perform, steps=_steps)


def translate(run: Run, call: Call) -> tuple[Call, AnyTool]:
    return call, TOOL
