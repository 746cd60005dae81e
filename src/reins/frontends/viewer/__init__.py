"""A session as one HTML file that needs no server and no network.

Python works out everything that is a fact about the log, and the scripts in `page/` only draw it.
Start at `page`. readings.py says what filled each request, and bodies.py stores its exact bytes.
"""

import base64
import hashlib
import json
from functools import cache
from importlib.resources import files
from pathlib import Path
from string import Template

import msgspec

from reins.core.breakdown import NAMES
from reins.core.compaction.rendering import HEADINGS
from reins.core.messages import Json
from reins.frontends.exports.masking import masked, notice
from reins.frontends.exports.record import Record
from reins.frontends.exports.steps import steps_of
from reins.frontends.exports.tasks import Task, tasks_of
from reins.frontends.viewer.bodies import Bodies
from reins.frontends.viewer.readings import readings_of

STYLES = ("base", "overview", "changes", "stepper", "context", "chart")
SCRIPTS = (
    *("dom", "run", "overview", "changes", "list", "diagram", "tokens", "summary", "stage"),
    *("context", "chart", "exact", "search", "main"),
)
_HEAD_BYTES = 2_000  # the policy is within them


def page(record: Record) -> str:
    """Build the HTML page of a session."""
    bodies = Bodies()
    return _html(_session_data(record, bodies), record.masked, bodies.pieces)


def page_of_change(change: Task) -> str:
    """Build the page of a change that has evidence and no session."""
    change, secrets = masked(change)
    run = _session_data(Record([], {}), Bodies()) | {"tasks": [change]}
    return _html(run, secrets, [])


def is_current(path: Path) -> bool:
    """Whether there is a page at `path` that has today's styles and scripts."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return _fixed_parts()["policy"].encode() in file.read(_HEAD_BYTES)


def _html(run: Json, secrets: int, pieces: list[str]) -> str:
    data = {
        "run": run,
        "kinds": NAMES,
        "headings": HEADINGS,
        "notice": notice(secrets),
        "masked": secrets,
    }
    return Template(_read("index.html")).substitute(
        _fixed_parts(), data=_embed_json(data), pieces=_embed_json(pieces)
    )


@cache
def _fixed_parts() -> dict[str, str]:
    style = "\n".join(_read(f"{name}.css") for name in STYLES)
    script = "\n".join(['"use strict";', *(_read(f"{name}.js") for name in SCRIPTS)])
    # The browser itself then refuses any other script, and any request.
    policy = f"default-src 'none'; style-src {_hash(style)}; script-src {_hash(script)}"
    return {"style": style, "script": script, "policy": policy}


def _session_data(record: Record, bodies: Bodies) -> Json:
    readings, items = readings_of(record.events)
    opened = record.opened
    return {
        "name": opened.name or opened.id,
        "tasks": tasks_of(record),
        "steps": steps_of(record.events),
        "readings": readings,
        "items": items,
        "edits": bodies.edits(record.events),
        "subagents": {seq: _session_data(child, bodies) for seq, child in record.subagents.items()},
    }


def _embed_json(value: object) -> str:
    """Encode a value as JSON for a script element.

    With no "<", no text can end the element. And a browser reads ASCII twice as fast.
    """
    return json.dumps(msgspec.to_builtins(value), separators=(",", ":")).replace("<", "\\u003c")


def _read(name: str) -> str:
    return (files(__name__) / "page" / name).read_text(encoding="utf-8")


def _hash(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"
