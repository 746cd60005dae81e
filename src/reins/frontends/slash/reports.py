"""The commands about the session's state: its spend, its context and its servers."""

from typing import TYPE_CHECKING

from reins.agent import run_of
from reins.context.briefing import load_tools
from reins.context.instructions import INIT_PROMPT
from reins.core.events import Began, every, this_task
from reins.core.lazy import LazyModule
from reins.core.options import Options
from reins.core.spend import format_cost, spent
from reins.core.text import count
from reins.core.version import VERSION
from reins.frontends.slash.command import Frontend, Terminal
from reins.models.named import describe_model
from reins.sessions.store import project_root
from reins.settings import load_settings
from reins.tools.mcp import list_menus
from reins.tools.mcp.sources import PROJECT_FILE

if TYPE_CHECKING:
    from reins.frontends.commands import context
    from reins.permissions import overview
else:
    context = LazyModule("reins.frontends.commands.context")
    overview = LazyModule("reins.permissions.overview")


async def status(frontend: Frontend, _: str) -> None:
    agent, run = frontend.agent, run_of(frontend.agent)
    options, root = run.options, project_root(agent.cwd)
    settings, spend = run.settings, spent(agent.events)
    used, room = run.context_use
    facts = {
        "version": f"Reins {VERSION}",
        "session": f"{agent.session_id} · {count(len(every(Began, agent.events)), 'task')}",
        "folder": str(root),
        "added": ", ".join(dict.fromkeys(map(str, options.add_dir))),
        "model": describe_model(run.model),
        "effort": options.effort or "default",
        "mode": f"{agent.mode}: {overview.MODES[agent.mode]}",
        "check": _which_check(options),
        "verdict": agent.verdict.replace("_", " "),
        "context": f"{used:,} of {room:,} tokens, where Reins makes room",
        "spend": f"{format_cost(spend)} · {count(spend.turns, 'request')}",
        "settings": ", ".join(settings.files) or "none",
    }
    frontend.show("\n".join(f"{name:<9}{fact}" for name, fact in facts.items() if fact))


def _which_check(options: Options) -> str:
    if options.no_check:
        return "off"
    return str(options.check or "inferred, once code has changed")


async def mcp(frontend: Frontend, _: str) -> None:
    agent, run = frontend.agent, run_of(frontend.agent)
    await load_tools(run)  # the servers start, if no task has begun
    await list_menus(run)
    lines = [f"{server.name}\n  {server.state}" for server in run.servers]
    if not lines:
        lines.append("This session has no MCP server. Add one: reins mcp add NAME -- COMMAND")
    root = project_root(agent.cwd)
    if (root / PROJECT_FILE).exists() and not load_settings(root, agent.trust).trusted:
        lines.append(f"Those in {PROJECT_FILE} wait for `reins trust`.")
    frontend.show("\n".join([*lines, "A new session reads the list again."]))


async def cost(frontend: Frontend, _: str) -> None:
    session, lines = frontend.agent.events, []
    for name, events in (("Last task", this_task(session)), ("Session", session)):
        spend = spent(events)
        usage = spend.usage
        about = "about " if usage.estimated else ""
        lines += [
            f"{name}: {format_cost(spend)} · {count(spend.turns, 'request')}",
            f"  {about}{count(usage.input, 'token')} read ({usage.cache_read:,} from the cache), "
            f"{usage.output:,} written",
        ]
    frontend.show("\n".join(lines))


async def context_chart(terminal: Terminal, _: str) -> None:
    run = run_of(terminal.agent)
    terminal.show(context.render(run.events, run.info, terminal.width))


async def compact(frontend: Frontend, focus: str) -> None:
    await frontend.agent.compact(focus)  # its event says what was kept
    if frontend.is_editor:
        frontend.note("The history is now a summary.")


async def memory(frontend: Frontend, _: str) -> None:
    frontend.show(frontend.agent.describe_memory())


async def init(terminal: Terminal, _: str) -> None:
    await terminal.run_task(INIT_PROMPT)
