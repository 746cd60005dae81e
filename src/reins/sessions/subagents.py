"""Where a session's subagents keep their logs."""

from pathlib import Path

from reins.core.events import Delegated, Events, every


def subagent_logs(log: Path, events: Events) -> dict[int, Path]:
    """The subagents' logs that exist, by the seq of the event that started each.

    A log that was copied without its folder has none. The log may be a stranger's, so it can only
    point into the folders below its own.
    """
    folder = log.resolve().parent
    logs = {event.seq: (folder / event.log).resolve() for event in every(Delegated, events)}
    return {
        seq: path for seq, path in logs.items() if folder in path.parent.parents and path.is_file()
    }
