"""The commands that set how the agent works: its model, effort, mode and folders."""

from typing import TYPE_CHECKING, get_args

from reins.agent import run_of
from reins.assembly.adjusting import add_folder, remember_model
from reins.core.actions import Mode
from reins.core.errors import UsageError
from reins.core.events import Requested, every
from reins.core.lazy import LazyModule
from reins.frontends.slash.command import Frontend, Terminal, path_in
from reins.models.catalogue import known_models
from reins.models.named import describe_model
from reins.models.names import SIZES, full_name
from reins.sessions.store import project_root
from reins.settings import load_settings, remembered

if TYPE_CHECKING:
    from reins.permissions import overview
else:
    overview = LazyModule("reins.permissions.overview")

EFFORTS = ("default", "none", "minimal", "low", "medium", "high", "xhigh", "max")


async def model(terminal: Terminal, name: str) -> None:
    agent = terminal.agent
    if name == "default":
        remembered.forget()
        terminal.note("Later starts go by the settings again.")
        return
    if not name:
        used = [event.model for event in reversed(every(Requested, agent.events))]
        sizes = [full_name(size, beside=agent.model_name) for size in SIZES]  # also on a cloud
        names = list(dict.fromkeys([agent.model_name, *used, *sizes, *known_models(), "local"]))
        title = "Which model? For any other, type /model PROVIDER/NAME."
        if (index := await terminal.choose(title, names)) is None:
            return
        name = names[index]
    if await terminal.ensure_model(name):
        agent.set_model(name)
        remember_model(run_of(agent), agent.base_url)
        later = "Later starts use it too, until /model default."
        if not load_settings(project_root(agent.cwd), agent.trust).pick:
            later = "Later starts use it too, but not here: this project names its own."
        terminal.note(f"The model is now {describe_model(run_of(agent).model)}. {later}")


async def effort(frontend: Frontend, level: str) -> None:
    if not level:
        now = run_of(frontend.agent).options.effort or "default"
        title = f"How hard should the model think? Now: {now}."
        if (index := await frontend.choose(title, EFFORTS)) is None:
            return
        level = EFFORTS[index]
    level = level.lower()
    if level not in EFFORTS:
        raise UsageError(f"There is no effort {level!r}. Choose from: {', '.join(EFFORTS)}.")
    frontend.agent.set_effort(None if level == "default" else level)
    frontend.note(f"The effort is now {level}.")


async def mode(terminal: Terminal, name: str) -> None:
    modes: list[Mode] = list(get_args(Mode))
    if not name:
        options = [f"{mode}: {overview.MODES[mode]}" for mode in modes]
        if (index := await terminal.choose("Which mode?", options)) is None:
            return
        name = modes[index]
    for mode in modes:
        if mode.lower() == name.lower():
            terminal.agent.set_mode(mode)
            terminal.note(f"The mode is now {mode}: {overview.MODES[mode]}.")
            return
    raise UsageError(f"There is no mode {name!r}. Choose from: {', '.join(modes)}.")


async def plan(terminal: Terminal, task: str) -> None:
    await mode(terminal, "plan")
    if task:
        await terminal.run_task(task)


async def add_dir(frontend: Frontend, typed: str) -> None:
    if not typed:
        raise UsageError("Name the folder, as in /add-dir ../library.")
    folder = add_folder(run_of(frontend.agent), path_in(typed))
    frontend.note(f"The agent may now change {folder}. Undo misses what commands do there.")


async def permissions(frontend: Frontend, _: str) -> None:
    frontend.show(frontend.agent.describe_permissions())
