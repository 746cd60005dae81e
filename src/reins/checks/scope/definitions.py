"""Finds the functions, classes and constants that a change touched, in Python, JavaScript and Go.

It goes by indentation and parses nothing, so it also reads code that is broken or too new. A
mistake here only changes the order in which tests run.
"""

import re
from collections import defaultdict

from reins.core.lazy import lazy_pattern

_DEFINITION = lazy_pattern(
    r"(?:(?:export|default|async|abstract|declare|static|public|private|protected) +)*"
    r"(?:(?:def|class|function\*?|interface|enum|type|func(?: \([^)]*\))?) +(\w+)"
    r"|(?!(?:if|for|while|switch|catch|with|return|function|func)\b)(\w+)\(.*\).*\{$)"
)
_TOP_LEVEL_VALUE = lazy_pattern(
    r"(?:export )?(?:const |let |var |(?:module\.)?exports\.|\w+\.prototype\.)?"
    r"(?!module\b)(\w+) *(?::[^=]+)?=(?!=)"
)
_MAX_LINE = 300  # characters of a line in which a definition is looked for
# A name counts this much less for each step away from the lines that changed.
_OUTER, _CALLER = 0.6, 0.4

Blocks = dict[tuple[str, ...], list[str]]  # lines, by the names around them, outermost first


def changed_names(old: str, new: str) -> dict[str, float]:
    """The names that a test of this change might mention, each with a weight of at most 1.

    Those are the changed definitions, those around them, and their callers in the same file,
    since a private helper is tested through its callers.
    """
    before, after = _blocks(old), _blocks(new)
    weights: dict[str, float] = {}

    def add(names: tuple[str, ...], weight: float) -> None:
        for name in reversed(names):
            if not name.startswith("__"):  # such as __init__, which tests reach by the class
                weights[name] = max(weights.get(name, 0), weight)
            if not name.startswith("_"):
                weight *= _OUTER

    for names in before.keys() | after.keys():
        if before.get(names) != after.get(names):
            add(names, 1.0)
    words = {names: set(re.findall(r"\w+", "\n".join(lines))) for names, lines in after.items()}
    callees = {name for name, weight in weights.items() if weight == 1.0}
    for weight in (_CALLER, _CALLER**2):
        callers = [names for names in words if names and not callees.isdisjoint(words[names])]
        callees = {names[-1] for names in callers if names[-1] not in weights}
        callees = {name for name in callees if not name.startswith("__")}
        for names in callers:
            add(names, weight)
    return weights


def _blocks(text: str) -> Blocks:
    blocks: Blocks = defaultdict(list)
    around: list[tuple[int, str]] = []  # the indentation and name of each open definition
    decorators: list[str] = []
    for line in text.splitlines():
        code = line.strip()
        if not code or code.startswith(("#", "//")):
            continue
        if code.startswith("@"):
            decorators.append(line)
            continue
        indent = len(line) - len(line.lstrip())
        while around and around[-1][0] >= indent and not code.startswith((")", "]", "}")):
            around.pop()
        found = _DEFINITION.match(code[:_MAX_LINE]) or _TOP_LEVEL_VALUE.match(line[:_MAX_LINE])
        if found:
            around.append((indent, found[found.lastindex or 0]))
        blocks[tuple(name for _, name in around)] += [*decorators, line]
        decorators = []
    return blocks
