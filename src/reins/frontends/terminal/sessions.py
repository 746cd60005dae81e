"""The commands that move between sessions, or back within one."""

from typing import TYPE_CHECKING

from reins.changes.report import render
from reins.core.conversation import standing
from reins.core.errors import UsageError
from reins.core.events import Began, Events, Said, every
from reins.core.text import count, shorten
from reins.frontends.commands.sessions import age, describe
from reins.frontends.terminal import blocks
from reins.frontends.terminal.paint import line
from reins.frontends.terminal.questions import agrees
from reins.frontends.terminal.screen import Menu
from reins.sessions.store import list_sessions

if TYPE_CHECKING:
    from reins.frontends.terminal.chat import Chat

_REPLAYED = 150  # events, at most


async def pick_session(chat: "Chat") -> str | None:
    current = chat.seat.agent.session_id if chat.seat.is_taken else None
    listings = [listing for listing in list_sessions(chat.root) if listing.id != current]
    if not listings:
        chat.note("There is no earlier session in this folder.")
        return None
    options = [describe(listing).removeprefix(f"{listing.id}  ") for listing in listings]
    if chat.page.width < 60:
        options = [" ".join(option.split()) for option in options]
    index = await chat.screen.choose(Menu("Resume which session?", options))
    return None if index is None else listings[index].id


async def resume(chat: "Chat", which: str) -> None:
    if chosen := which or await pick_session(chat):
        await chat.seat.open(session=None, resume=chosen, fork=False)
        replay(chat)


def replay(chat: "Chat") -> None:
    """Show how the session ended, as it was shown then."""
    events = standing(chat.seat.agent.events)
    if not (tasks := every(Began, events)):
        return
    recent = [task for task in tasks[-3:] if task.seq > events[-1].seq - _REPLAYED] or tasks[-1:]
    earlier = len(tasks) - len(recent)
    more = f" · {count(earlier, 'earlier task')} in /view" if earlier else ""
    chat.note(f"── session {chat.seat.agent.session_id} · {age(tasks[-1].at)}{more}")
    chat.transcript.replay([event for event in events if event.seq >= recent[0].seq], _REPLAYED)


async def clear(chat: "Chat", _: str) -> None:
    had_history = chat.seat.has_history
    await chat.seat.branch()
    chat.note("── a new session" + " · /resume has the old one" * had_history)


async def fork(chat: "Chat", name: str) -> None:
    if not chat.seat.has_history:
        raise UsageError("There is nothing to fork yet.")
    original = chat.seat.agent.session_id
    await chat.seat.branch(resume=original, fork=True, session=name or None)
    chat.note(f"── forked to {name or chat.seat.agent.session_id} · the original is {original}")


async def handoff(chat: "Chat", _: str) -> None:
    brief = await chat.seat.agent.handoff()
    chat.page.block([line(text) for text in brief.rstrip("\n").split("\n")])  # whole, to be copied
    if await agrees(chat.screen, "Start a new session from this?", "yes", "no, stay here"):
        await clear(chat, "")
        chat.transcript.unspoken = brief
        await chat.work_on(brief)


async def rewind(chat: "Chat", _: str) -> None:
    agent = chat.seat.agent
    if not (messages := _messages(agent.events)[::-1]):
        raise UsageError("There is no message to go back to.")
    options = [shorten(text, 200) for _, text in messages]
    if (index := await chat.screen.choose(Menu("Go back to before which?", options))) is None:
        return
    seq, text = messages[index]
    ways = ["both", "the conversation only", "the files only"]
    title = f'Take back what, from "{shorten(text, 40)}" on?'
    if (way := await chat.screen.choose(Menu(title, ways, "bcf"))) is None:
        return
    conversation, files = way != 2, way != 1
    reversal = await agent.rewind(seq, conversation=conversation, files=files)
    if reversal:
        chat.page.say(render(reversal, "/undo") if reversal.task else "No file had changed.")
    if conversation:
        chat.note(f'── rewound to before "{shorten(text, 60)}"')
        chat.screen.offer(text)


def _messages(events: Events) -> list[tuple[int, str]]:
    """Each task's prompt, and what was typed while it ran."""
    found, prompt_is_next = [], False
    for event in standing(events):
        if isinstance(event, Began):
            found.append((event.seq, event.prompt))
            prompt_is_next = True
        elif isinstance(event, Said):
            found += [] if prompt_is_next else [(event.seq, blocks.as_typed(event.message))]
            prompt_is_next = False
    return found
