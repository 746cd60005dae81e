"""The commands that move to another session, or take something out of this one."""

import asyncio
from typing import TYPE_CHECKING

from reins.core.conversation import events_in_effect
from reins.core.errors import MODEL_STOPS, UsageError
from reins.core.events import (
    Began,
    Ended,
    every,
    latest,
)
from reins.core.lazy import LazyModule
from reins.frontends.slash.command import Frontend, Terminal, path_in
from reins.sessions.store import project_root

if TYPE_CHECKING:
    from reins.frontends.commands import export, view
    from reins.frontends.exports import record as exported
else:
    exported = LazyModule("reins.frontends.exports.record")
    export = LazyModule("reins.frontends.commands.export")
    view = LazyModule("reins.frontends.commands.view")

_FORMATS = {".md": "markdown", ".txt": "markdown", ".html": "html", ".json": "atif"}


async def resume(terminal: Terminal, which: str) -> None:
    await terminal.resume_session(which)


async def fork(terminal: Terminal, name: str) -> None:
    if latest(Began, terminal.agent.events) is None:
        raise UsageError("There is nothing to fork yet.")
    original = terminal.agent.session_id
    await terminal.new_session(resume=original, fork=True, session=name or None)
    terminal.note(f"── forked to {name or terminal.agent.session_id} · the original is {original}")


async def clear(terminal: Terminal, _: str) -> None:
    text = "── a new session"
    if latest(Began, terminal.agent.events) is not None:
        text += " · /resume has the old one"
    await terminal.new_session()
    terminal.note(text)


async def handoff(terminal: Terminal, _: str) -> None:
    brief = await terminal.agent.handoff()
    terminal.show_unwrapped(brief.rstrip("\n"))
    if await terminal.choose("Start a new session from this?", ["yes", "no, stay here"], "yn") == 0:
        await clear(terminal, "")
        await terminal.run_task(brief)


async def view_page(terminal: Terminal, _: str) -> None:
    agent = terminal.agent
    path = await asyncio.to_thread(view.open_in_browser, agent.session_file, list(agent.events))
    terminal.show_unwrapped("The page is ", str(path))


async def export_to_file(frontend: Frontend, typed: str) -> None:
    agent = frontend.agent
    if latest(Began, agent.events) is None:
        raise UsageError("There is nothing to export yet.")
    path = project_root(agent.cwd) / path_in(typed)
    if path.is_dir():
        path /= f"reins-{agent.session_id}.md"
    if (form := _FORMATS.get(path.suffix.lower())) is None:
        raise UsageError("End the name in .md, .html or .json, which chooses the format.")
    record = await asyncio.to_thread(exported.load, agent.session_file, list(agent.events))
    text = export.FORMATS[form](record)
    try:
        with path.open("xb") as file:
            file.write(text.encode())
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror}. Name another file.") from None
    frontend.note(f"Wrote {path}. {record.notice}")


async def copy(terminal: Terminal, which: str) -> None:
    tasks = every(Ended, events_in_effect(terminal.agent.events))
    answers = [task.text for task in tasks if task.stop in MODEL_STOPS and task.text.strip()]
    if not answers:
        raise UsageError("There is no answer to copy yet.")
    by_number = {str(number): text for number, text in enumerate(reversed(answers), 1)}
    if (text := by_number.get(which or "1")) is None:
        raise UsageError(f"/copy takes a number: 1 is the last answer, {len(answers)} the first.")
    await terminal.copy(text)
