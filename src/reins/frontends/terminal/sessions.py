"""Resuming a session at the terminal: picking one from a list, and showing how it ended."""

from pathlib import Path

from reins.agent import Agent
from reins.core.conversation import events_in_effect
from reins.core.events import Began, every
from reins.core.text import count
from reins.frontends.commands.sessions import age, describe
from reins.frontends.terminal.paint import DIM
from reins.frontends.terminal.screen import Menu, Screen
from reins.frontends.terminal.transcript import Transcript
from reins.sessions.store import list_sessions

_MAX_REPLAYED_EVENTS = 150


async def pick_session(screen: Screen, root: Path, current_id: str | None = None) -> str | None:
    """Let the user pick one of this folder's other sessions. Return its id, or None."""
    listings = [listing for listing in list_sessions(root) if listing.id != current_id]
    if not listings:
        screen.page.say("There is no earlier session in this folder.", DIM)
        return None
    options = list(map(describe, listings))
    if screen.page.width < 60:
        options = [" ".join(option.split()) for option in options]
    if (index := await screen.choose(Menu("Resume which session?", options))) is None:
        return None
    return listings[index].id


def replay(agent: Agent, transcript: Transcript) -> None:
    """Show the session's last few tasks, as they were shown then."""
    events = events_in_effect(agent.events)
    if not (tasks := every(Began, events)):
        return
    cutoff = events[-1].seq - _MAX_REPLAYED_EVENTS
    recent = [task for task in tasks[-3:] if task.seq > cutoff] or tasks[-1:]
    heading = f"── session {agent.session_id} · {age(tasks[-1].at)}"
    if earlier := len(tasks) - len(recent):
        heading += f" · {count(earlier, 'earlier task')} in /view"
    transcript.page.say(heading, DIM)
    shown = [event for event in events if event.seq >= recent[0].seq]
    transcript.replay(shown, _MAX_REPLAYED_EVENTS)
