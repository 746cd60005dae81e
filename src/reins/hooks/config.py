"""The `hooks` tables of the settings, in Claude Code's format."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct, field

from reins.settings import Settings, claude_code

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
STOPS = ("Stop", "SubagentStop")


class Handler(Struct, frozen=True):
    """The command of one hook, and how to run it."""

    command: str
    args: tuple[str, ...] | None = None  # with these, `command` is a program and no shell is used
    timeout: Annotated[float, Meta(gt=0)] | None = None  # seconds
    condition: str = field(default="", name="if")  # a permission rule that the call must match
    background: bool = field(default=False, name="async")
    on_failure: str = field(default="", name="onFailure")  # "block": a failure is as exit code 2


class _Group(Struct, frozen=True):
    hooks: list[dict[str, Any]]
    matcher: str | None = None


class Hook(Struct, frozen=True):
    """A handler, with the event and the subjects (such as tool names) that it runs for."""

    event: str
    matcher: re.Pattern[str]
    handler: Handler
    folder: Path | None = None  # where it runs, if not in the workspace
    variables: tuple[tuple[str, str], ...] = ()  # of the plugin that it comes from
    fields: tuple[str, ...] = ()  # the fields that it was written with


def matching(settings: Settings, event: str, subjects: Sequence[str]) -> list[Hook]:
    """The event's hooks that match any of the subjects, or all if there are none. Each once."""
    hooks = [hook for _, hook in _read(settings) if isinstance(hook, Hook) and hook.event == event]
    if subjects:
        hooks = [hook for hook in hooks if any(map(hook.matcher.search, subjects))]
    return list({(hook.handler, hook.folder, hook.variables): hook for hook in hooks}.values())


def problems(settings: Settings) -> list[str]:
    """Sentences that name each hook that will not run, and each field that takes no effect."""
    idle: dict[tuple[str, str], dict[str, None]] = {}  # the events, by file and reason
    fields: dict[str, list[str]] = {}
    for file, entry in _read(settings):
        if isinstance(entry, Hook):
            fields.setdefault(file, []).extend(entry.fields)
        else:
            idle.setdefault((file, entry[1]), {})[entry[0]] = None
    found = []
    for (file, reason), events in idle.items():
        which = f"a {next(iter(events))} hook"
        if len(events) > 1:
            which = f"hooks on {', '.join(events)}"
        found.append(f"{file}: {which} will not run: {reason}.")
    for file, names in fields.items():
        found += claude_code.notice(f"{file}, in hooks", "hook", names)
    return found


def _read(settings: Settings) -> Iterator[tuple[str, Hook | tuple[str, str]]]:
    """Each hook with its file. For one that will not run: its event, and the reason."""
    for file, table in settings.hooks:
        folder = settings.top if file in settings.top_files else None
        owners = (plugin for plugin in settings.plugins if (file, table) in plugin.hooks)
        variables = next((tuple(plugin.environment.items()) for plugin in owners), ())
        for event, groups in table.items():
            for group in groups if isinstance(groups, list) else [groups]:
                for entry in _read_group(event, group):
                    if isinstance(entry, Hook):
                        yield (
                            file,
                            msgspec.structs.replace(entry, folder=folder, variables=variables),
                        )
                    else:
                        yield file, (event, entry)


def _read_group(event: str, written: Any) -> Iterator[Hook | str]:
    if event not in EVENTS:
        meant = next((known for known in EVENTS if known.lower() == event.lower()), None)
        yield f"the event is spelled {meant}" if meant else "Reins has no such event"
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
            yield _hook(event, matcher, handler, [*written, *handler])
        except msgspec.ValidationError as error:
            yield str(error)


def _hook(event: str, matcher: re.Pattern[str], written: dict[str, Any], names: list[str]) -> Hook:
    if written.get("asyncRewake"):
        written = written | {"async": True}
    handler = msgspec.convert(written, Handler, strict=False)
    if written.get("shell") == "bash":
        names.remove("shell")
    if handler.on_failure not in ("", "block", "continue"):
        names.append(f"onFailure: {handler.on_failure}")
    elif handler.on_failure == "block" and (event in STOPS or handler.background):
        names.append("onFailure on a Stop or async hook")
        handler = msgspec.structs.replace(handler, on_failure="")
    return Hook(event, matcher, handler, fields=tuple(names))


def _pattern(matcher: str) -> re.Pattern[str]:
    """Compile a matcher: empty or `*` for anything, a list of names, or a regular expression."""
    if matcher in ("", "*"):
        return re.compile("")
    if re.fullmatch(r"[\w\s|,-]+", matcher):
        names = re.split(r"[\s|,]+", matcher)
        return re.compile(f"^({'|'.join(names)})$", re.IGNORECASE)
    return re.compile(matcher)
