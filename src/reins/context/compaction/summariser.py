"""Asking the model for its part of a summary. Whatever goes wrong, the work goes on without it."""

from reins.ask import ask
from reins.core.compaction import claims
from reins.core.conversation import prompt_for
from reins.core.errors import Halt, ModelError
from reins.core.events import Compacted, Events, Replied, Requested, since
from reins.core.history import label
from reins.core.messages import Message, Prompt, Reply, ToolResult, UserText
from reins.core.summary import Kept
from reins.core.text import shorten
from reins.core.tokens import density, estimate_prompt, estimate_text
from reins.run import Run

MAX_FAILURES = 3
_SYSTEM = "You summarise the work of a coding agent, so that it can carry on from your summary."
_MAX_EXCERPT = 2_000  # characters of each message, when the whole conversation does not fit


async def ask_for_claims(run: Run, limit: int, focus: str) -> tuple[list[Kept], str]:
    """Ask the model to summarise. Return its claims, and the reason if there are none.

    The request stays within `limit` tokens.
    """
    recent = since(Compacted, run.events)
    if not focus and not any(type(event) is Replied and not event.aside for event in recent):
        return [], "the model has said nothing new"
    if (failures := _count_failures(run.events)) >= MAX_FAILURES:
        return [], f"the model is no longer asked, after {MAX_FAILURES} failed summaries"
    request, prompt = claims.request(focus), prompt_for(run.events)
    scale = density(run.events)
    spare = limit - round(estimate_text(request + _SYSTEM) * scale) - 50
    try:
        if estimate_prompt(prompt, run.events) <= spare:
            reply = await ask(run, purpose="summary", suffix=request)  # this reads from the cache
        else:
            text = f"{_tail_as_text(prompt.messages, max(int(spare / scale), 300))}\n\n{request}"
            reply = await ask(run, purpose="summary", prompt=Prompt(_SYSTEM, (UserText(text),)))
    except Halt as halt:
        return [], shorten(str(halt), 200).rstrip(".")  # a task stops at its next request anyway
    except ModelError as error:
        problem = f"the request for a summary failed ({shorten(str(error), 200)})"
    else:
        if found := claims.claims_in(reply):
            return found, ""
        problem = "the model's reply was no summary"
    if failures + 1 == MAX_FAILURES:
        problem += "; it will not be asked again in this session"
    return [], problem


def _count_failures(events: Events) -> int:
    """Count the requests for a summary since the last one that gave any claims."""
    failures = 0
    asked = False
    for event in events:
        if type(event) is Requested:
            asked = event.purpose == "summary"
            if asked:
                failures += 1
        elif asked and type(event) is Replied and claims.claims_in(event.reply):
            failures = 0
    return failures


def _tail_as_text(messages: tuple[Message, ...], tokens: int) -> str:
    """The end of a conversation as plain text, with long messages cut short."""
    lines: list[str] = []
    for message in reversed(messages):
        line = _excerpt(message, min(_MAX_EXCERPT, tokens // 2))
        tokens -= estimate_text(line) + 1
        if tokens < 0:
            break
        lines.append(line)
    return "\n".join(reversed(lines))


def _excerpt(message: Message, width: int) -> str:
    text, half = message.text, width // 2
    if len(text) > width:
        text = f"{text[:half]} […] {text[len(text) - half :]}"
    match message:
        case Reply(calls=calls):
            return "\n".join([f"[agent] {text}", *(f"[call] {label(c, 200)}" for c in calls)])
        case ToolResult():
            return f"[result] {text}"
    return f"[user] {text}"
