"""The model's one step: what it is shown, the form that it must answer in, and what that means."""

import posixpath
import re
from collections.abc import Sequence
from typing import NamedTuple

from reins.core.gbnf import literal
from reins.core.messages import Prompt, UserText
from reins.strategies.guided.leads import indent_of
from reins.strategies.guided.search import Snippet

SYSTEM = "You are an expert programmer who fixes bugs. The tests are right; never change them."
FORM = "Give the corrected file. Then say in one sentence what the bug was."
FORM_FOR_LINES = " Where only some lines are shown, give just those."
# For a model whose replies cannot be constrained by a grammar.
EXAMPLE = "Reply in exactly this form:\nCorrected FILE:\n```\nTHE NEW TEXT\n```\nONE SENTENCE"

_REPLY = re.compile(
    r"^[*# ]*Corrected [* `]*(?P<label>[^\n`*]+?)[*`: ]*\n+"
    r"(?P<fence>`{3,})[^\n]*\n(?P<code>.*?)\n?^(?P=fence) *$(?P<why>.*)",
    re.DOTALL | re.MULTILINE,
)


class Fix(NamedTuple):
    """The model's new text for one snippet, and its diagnosis."""

    why: str
    snippet: Snippet
    text: str


def prompt_for(
    snippets: Sequence[Snippet], command: str, failure: str, task: str, lessons: Sequence[str]
) -> Prompt:
    """Build the request for a fix. `lessons` say what went wrong in earlier rounds.

    What changes least comes first, so that a later round can reuse the start of this one.
    """
    parts = []
    for snippet in sorted(snippets, key=lambda snippet: snippet.editable):
        title = snippet.label if snippet.editable else f"{snippet.path} (read only)"
        parts.append(f"{title}\n{_code_block(snippet)}")
    parts += [f"`{command}` fails:\n{failure}", f"Task: {task}", *lessons]
    parts.append(FORM)
    if any(snippet.editable and snippet.lines for snippet in snippets):
        parts[-1] += FORM_FOR_LINES
    return Prompt(SYSTEM, (UserText("\n\n".join(parts)),))


def grammar_for(snippets: Sequence[Snippet]) -> str:
    """Build the GBNF grammar of a reply, in which only an editable snippet can be named.

    The code comes before the diagnosis, because a small model is better at code than at prose. Made
    to explain first, it invents a reason, and then makes the change that fits the reason.
    """
    files = []
    for snippet in snippets:
        if not snippet.editable:
            continue
        fence = _fence(snippet.text)
        line = rf'("`"{{0,{len(fence) - 1}}} [^`\n] [^\n]*)? "\n"'
        opening = literal(f"Corrected {snippet.label}:\n{fence}{_language(snippet)}\n")
        files.append(f"{opening} ({line})+ {literal(fence)}")
    # Newlines are often part of the token before them, so they are allowed wherever one may come.
    diagnosis = r'"\n"{1,2} "The bug was" [^\n]{1,400} "\n"{0,2}'
    return f"root ::= ({' | '.join(files)}) {diagnosis}"


def fix_in(reply: str, snippets: Sequence[Snippet]) -> Fix | str:
    """The change that a reply asks for, or else what to tell the model."""
    found = _REPLY.search(reply)
    if found is None:
        return EXAMPLE
    label = found["label"].strip()
    editable = [snippet for snippet in snippets if snippet.editable]
    named = [snippet for snippet in editable if label in (snippet.label, snippet.path)]
    if len(named) != 1:
        return f"Change only one of: {', '.join(snippet.label for snippet in editable)}."
    text = _reindent(named[0].text, found["code"])
    return Fix(found["why"].strip(), named[0], text)


def _reindent(old: str, new: str) -> str:
    """Indent `new` as deep as `old`. A model that is shown a method tends to unindent it."""
    missing = indent_of(old).removeprefix(indent_of(new))
    if len(indent_of(old)) <= len(indent_of(new)) or "\n" in missing:
        return new
    return "\n".join(missing + line if line else line for line in new.split("\n"))


def _code_block(snippet: Snippet) -> str:
    fence = _fence(snippet.text)
    return f"{fence}{_language(snippet)}\n{snippet.text}\n{fence}"


def _fence(text: str) -> str:
    """Return a code fence that is longer than any run of backticks in the text."""
    return "`" * max(3, *(len(ticks) + 1 for ticks in re.findall("`*", text)))


def _language(snippet: Snippet) -> str:
    suffix = posixpath.splitext(snippet.path)[1][1:]
    return {"py": "python", "js": "javascript", "txt": "text"}.get(suffix, suffix)
