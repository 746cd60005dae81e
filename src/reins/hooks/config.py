"""The `hooks` tables of the settings, in Claude Code's format."""

import re
from collections.abc import Iterator, Sequence
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct, field

from reins.settings import Settings

EVENTS = (
    "SessionStart",
    "UserPromptSubmit",
    "PreToolUse",
    "PostToolUse",
    "PostToolUseFailure",
    "PreCompact",
    "Stop",
    "SubagentStop",
    "SessionEnd",
)


class Handler(Struct, frozen=True):
    """The command of one hook, and how to run it."""

    command: str
    args: tuple[str, ...] | None = None  # with these, `command` is a program and no shell is used
    timeout: Annotated[float, Meta(gt=0)] | None = None  # seconds
    condition: str = field(default="", name="if")  # a permission rule that the call must match
    background: bool = field(default=False, name="async")


class _Group(Struct, frozen=True):
    hooks: list[dict[str, Any]]
    matcher: str | None = None


class Hook(Struct, frozen=True):
    """A handler, with the event and the subjects (such as tool names) that it runs for."""

    event: str
    matcher: re.Pattern[str]
    handler: Handler


def handlers(settings: Settings, event: str, subjects: Sequence[str]) -> list[Handler]:
    """The event's handlers that match any of the subjects, or all if there are none. Each once."""
    hooks = [hook for hook in _read(settings) if isinstance(hook, Hook) and hook.event == event]
    if subjects:
        hooks = [hook for hook in hooks if any(map(hook.matcher.search, subjects))]
    return list(dict.fromkeys(hook.handler for hook in hooks))


def problems(settings: Settings) -> list[str]:
    """A sentence for each hook that will not run, saying why."""
    return list(dict.fromkeys(entry for entry in _read(settings) if isinstance(entry, str)))


def _read(settings: Settings) -> Iterator[Hook | str]:
    """Each hook, or the sentence that says why it will not run."""
    for file, table in settings.hooks:
        for event, groups in table.items():
            for group in groups if isinstance(groups, list) else [groups]:
                for entry in _read_group(event, group):
                    if isinstance(entry, Hook):
                        yield entry
                    else:
                        yield f"{file}: a {event} hook will not run: {entry}."


def _read_group(event: str, written: object) -> Iterator[Hook | str]:
    if event not in EVENTS:
        meant = next((known for known in EVENTS if known.lower() == event.lower()), None)
        yield f"the event is spelled {meant}" if meant else "Reins does not have this event"
        return
    try:
        group = msgspec.convert(written, _Group)
        matcher = _pattern((group.matcher or "").strip())
    except msgspec.ValidationError as error:
        yield str(error)
        return
    except re.error as error:
        yield f"its matcher is not a regular expression ({error})"
        return
    for handler in group.hooks:
        if (kind := handler.get("type", "command")) != "command":
            yield f'its type is "{kind}", and only "command" is supported'
            continue
        try:
            yield Hook(event, matcher, msgspec.convert(handler, Handler, strict=False))
        except msgspec.ValidationError as error:
            yield str(error)


def _pattern(matcher: str) -> re.Pattern[str]:
    """Compile a matcher: empty or `*` for anything, a list of names, or a regular expression."""
    if matcher in ("", "*"):
        return re.compile("")
    if re.fullmatch(r"[\w\s|,-]+", matcher):
        names = re.split(r"[\s|,]+", matcher)
        return re.compile(f"^({'|'.join(names)})$", re.IGNORECASE)
    return re.compile(matcher)
