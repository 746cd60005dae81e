"""A question of the model's as a form, for editors that have the protocol's elicitation."""

from typing import Any

from reins.core.actions import Query
from reins.core.messages import Json
from reins.core.text import printable


def can_show_forms(initialize: Any) -> bool:
    """Return whether the editor said so in the parameters of `initialize`."""
    match initialize:
        case {"clientCapabilities": {"elicitation": {"form": dict()}}}:
            return True
    return False


def form(query: Query) -> Json:
    """The parameters of `elicitation/create`: a field for the choices, and one for other words."""
    options = [
        {"const": c.label, "title": printable(c.label), "description": printable(c.description)}
        for c in query.choices
    ]
    choice: Json = {"type": "string", "oneOf": options}
    if query.multiple:
        choice = {"type": "array", "items": {"anyOf": options}}
    fields = {
        "choice": choice | {"title": printable(query.header) or "Answer"},
        "other": {"type": "string", "title": "Something else"},
    }
    schema = {"type": "object", "properties": fields}
    return {"mode": "form", "message": printable(query.text), "requestedSchema": schema}


def answer_in(response: Any) -> str:
    """Return what was chosen and written in the form; "" if it was dismissed."""
    match response:
        case {"action": "accept", "content": dict(content)}:
            chosen = content.get("choice")
            if not isinstance(chosen, list):
                chosen = [chosen]
            return ", ".join(str(part) for part in (*chosen, content.get("other")) if part)
    return ""
