"""Tells a plan from the answer to a question. In plan mode the model may give either."""

import re

# "Plan: ...", "## Implementation plan", "Here is my plan:"
_NAMES_ITSELF = re.compile(
    r"^[#*_ ]*plan\b(?! mode)|^(#+ |\*\*).{0,40}\bplan\b(?! mode)|\bplan\b(?! mode).{0,60}:\**$",
    re.IGNORECASE | re.MULTILINE,
)
_STEPS = re.compile(r"^ *(\d+[.)]|[-*]) ", re.MULTILINE)
_TO_EXPLAIN = r"(please )?(explain|describe|summari[sz]e|(tell|show) me)\b"
_QUESTION = re.compile(rf"(what|why|how|which|does|where (is|are|do|does))\b|{_TO_EXPLAIN}")
_POLITE_REQUEST = re.compile(rf"(can|could|would|will) (you|we) (?!{_TO_EXPLAIN})")


def is_plan(prompt: str, answer: str) -> bool:
    """Return whether an answer proposes work, which the user may then have carried out.

    It does if it calls itself a plan, or if the user asked for work and it is no question back.
    """
    if _NAMES_ITSELF.search(answer):
        return True
    asks_back = _ends_in_question(answer) and not _STEPS.search(answer)
    return not (asks_back or _only_asks(prompt))


def _only_asks(prompt: str) -> bool:
    words = prompt.strip().lower()
    if _POLITE_REQUEST.match(words):
        return False
    return bool(_QUESTION.match(words)) or _ends_in_question(words)


def _ends_in_question(text: str) -> bool:
    return text.rstrip().endswith(("?", "\N{FULLWIDTH QUESTION MARK}"))
