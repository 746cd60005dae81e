"""The model's one step: what it is shown, the form that it must answer in, and what that means."""

import posixpath
import re
from collections.abc import Sequence
from typing import NamedTuple

from reins.core.gbnf import literal
from reins.core.messages import Prompt, UserText
from reins.strategies.guided.leads import indent_of
from reins.strategies.guided.search import Piece

SYSTEM = "You are an expert programmer who fixes bugs. The tests are right; never change them."
FORM = "Give the corrected file. Then say in one sentence what the bug was."
FORM_FOR_LINES = " Where only some lines are shown, give just those."
# For a model that no grammar can hold.
EXAMPLE = "Reply in exactly this form:\nCorrected FILE:\n```\nTHE NEW TEXT\n```\nONE SENTENCE"

_REPLY = re.compile(
    r"^[*# ]*Corrected [* `]*(?P<label>[^\n`*]+?)[*`: ]*\n+"
    r"(?P<fence>`{3,})[^\n]*\n(?P<code>.*?)\n?^(?P=fence) *$(?P<why>.*)",
    re.DOTALL | re.MULTILINE,
)


class Fix(NamedTuple):
    why: str
    piece: Piece
    text: str


def prompt_for(
    pieces: Sequence[Piece], command: str, failure: str, task: str, lessons: Sequence[str]
) -> Prompt:
    """What changes least comes first, so that a later round can reuse the start of this one."""
    parts = [
        f"{piece.label if piece.editable else piece.path + ' (read only)'}\n{_fenced(piece)}"
        for piece in sorted(pieces, key=lambda piece: piece.editable)
    ]
    parts += [f"`{command}` fails:\n{failure}", f"Task: {task}", *lessons]
    in_part = any(piece.editable and piece.lines for piece in pieces)
    parts.append(FORM + FORM_FOR_LINES * in_part)
    return Prompt(SYSTEM, (UserText("\n\n".join(parts)),))


def grammar_for(pieces: Sequence[Piece]) -> str:
    """The only files that can be named are those that may change.

    The code comes before the diagnosis, because a small model is better at code than at prose.
    Made to explain first, it invents a reason, and then makes the change that fits the reason.
    """
    files = []
    for piece in (piece for piece in pieces if piece.editable):
        fence = _fence(piece.text)
        line = rf'("`"{{0,{len(fence) - 1}}} [^`\n] [^\n]*)? "\n"'
        opening = literal(f"Corrected {piece.label}:\n{fence}{_language(piece)}\n")
        files.append(f"{opening} ({line})+ {literal(fence)}")
    # Newlines are often part of the token before them, so they are allowed wherever one may come.
    diagnosis = r'"\n"{1,2} "The bug was" [^\n]{1,400} "\n"{0,2}'
    return f"root ::= ({' | '.join(files)}) {diagnosis}"


def fix_in(reply: str, pieces: Sequence[Piece]) -> Fix | str:
    """The change that a reply asks for, or else what to tell the model."""
    found = _REPLY.search(reply)
    if found is None:
        return EXAMPLE
    label, editable = found["label"].strip(), [piece for piece in pieces if piece.editable]
    named = [piece for piece in editable if label in (piece.label, piece.path)]
    if len(named) != 1:
        return f"Change only one of: {', '.join(piece.label for piece in editable)}."
    text = _indented_like(named[0].text, found["code"])
    return Fix(found["why"].strip(), named[0], text)


def _indented_like(old: str, new: str) -> str:
    """A model that is shown a method tends to give it back at the margin."""
    missing = indent_of(old).removeprefix(indent_of(new))
    if len(indent_of(old)) <= len(indent_of(new)) or "\n" in missing:
        return new
    return "\n".join(missing + line if line else line for line in new.split("\n"))


def _fenced(piece: Piece) -> str:
    fence = _fence(piece.text)
    return f"{fence}{_language(piece)}\n{piece.text}\n{fence}"


def _fence(text: str) -> str:
    return "`" * max(3, *(len(ticks) + 1 for ticks in re.findall("`*", text)))


def _language(piece: Piece) -> str:
    suffix = posixpath.splitext(piece.path)[1][1:]
    return {"py": "python", "js": "javascript", "txt": "text"}.get(suffix, suffix)
