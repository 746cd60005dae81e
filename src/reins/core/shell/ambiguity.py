"""Finds the places where a syntax tree cannot be trusted to say what bash would do.

Either the grammar and bash may disagree, or the effect depends on a value known only at run time.
"""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import TYPE_CHECKING

from reins.core.lazy import lazy_pattern
from reins.core.shell.syntax import text_of

if TYPE_CHECKING:
    from tree_sitter import Node

REDIRECTS = ("file_redirect", "heredoc_redirect", "herestring_redirect")
# These evaluate the contents of variables, or give names a new meaning.
_EVALUATING = ("function_definition", "c_style_for_statement", "subscript", "array")
# Such as ${name} and ${name:-word}; then [ -f path ] and $((1 + 2)).
_SAFE_EXPANSION = lazy_pattern(r"\$\{#?\w+\}|\$\{\w+(:?[-+]|[#%/^,]+)[\w ./*:,-]*\}")
_SAFE_TEST = lazy_pattern(
    r"""\[\[?( +(!|-[defhnrswxzL]|[!=]?=|"?[\w./~-]+"?|"\$\w+"))+ +\]\]?|\$\(\([\d\s+*/%()-]*\)\)"""
)
_BEFORE_COMMENT = lazy_pattern(rb"\A\Z|(?<!\\)[ \t\n;]\Z")
_ONE_WORD = lazy_pattern(rb"(?:\\.|[^\n;&|])*+", re.DOTALL)
# What may stand between two nodes, and between two words of one command.
GAP = lazy_pattern(rb"(?:[ \t\n]|\\\n)*+")
WORD_GAP = lazy_pattern(rb"(?:\\\n)*+[ \t](?:[ \t]|\\\n)*+")
_UNESCAPED_SUBSTITUTION = lazy_pattern(rb"(?:[^\\`$]|\\.|\$(?![(\[{]))*+[`$]", re.DOTALL)


def is_opaque(source: bytes, node: "Node") -> bool:
    """Whether this node may do something that its children do not show."""
    match node.type:
        case "expansion":
            return not _SAFE_EXPANSION.fullmatch(text_of(node))
        case "simple_expansion":  # the grammar takes `$ make` for a variable
            return not re.fullmatch(r"\s*\$\S+", text_of(node))
        case "variable_assignment" | "concatenation":  # one word, so its pieces must touch
            return any(a.end_byte != b.start_byte for a, b in pairwise(node.children))
        case "test_command" | "arithmetic_expansion":
            return not _SAFE_TEST.fullmatch(text_of(node))
        case "compound_statement":
            return not re.match(rb"\{[ \t\n]", node.text or b"")  # `((`, or `{}` as a command
        case "command_substitution":  # `$(< file)` reads, and backquotes unescape their text
            return bool(re.match(r"\$\(\s*[<(]|[$\s]*`.*\\", text_of(node), re.DOTALL))
        case "comment":
            return not _BEFORE_COMMENT.search(source[max(0, node.start_byte - 2) : node.start_byte])
        case "word" if not _ONE_WORD.fullmatch(node.text or b""):
            return True  # the grammar joins a line that starts with a backslash to the one before
        case "word" | "string_content" | "regex" | "extglob_pattern":
            return bool(_UNESCAPED_SUBSTITUTION.match(node.text or b""))
    return node.type in _EVALUATING or node.type in REDIRECTS


def skips_text(source: bytes, pieces: Sequence["Node"], gap: re.Pattern[bytes]) -> bool:
    """Whether more than `gap` lies between the pieces: bash would take it as part of a word."""
    for left, right in pairwise(pieces):
        between = source[left.end_byte : right.start_byte]
        touching = not between and (right.type in REDIRECTS or gap is GAP)
        if not (touching or gap.fullmatch(between) or has_lost_dash(source, left, right)):
            return True
    return False


def may_hide_operator(source: bytes, leaves: Sequence["Node"]) -> bool:
    """Whether bash may see an operator or a word in text that the grammar skips or swallows."""
    return skips_text(source, leaves, GAP) or any(
        leaf.type in ("regex", "extglob_pattern")
        or (leaf.type in ("word", "comment") and is_opaque(source, leaf))
        for leaf in leaves
    )


def has_lost_dash(source: bytes, left: "Node", right: "Node") -> bool:
    """Whether the grammar dropped a `-` between these nodes, as in `python - <<EOF`."""
    between = source[left.end_byte : right.start_byte]
    return right.type == "heredoc_redirect" and bool(re.fullmatch(rb" +- +", between))


def is_plain_heredoc(source: bytes, node: "Node", marker: str) -> bool:
    """Whether a here-document runs nothing, and ends where bash would end it."""
    end = re.fullmatch(r"""(['"]?)(?P<word>[\w-]+)\1|\\(?P<escaped>\w+)""", marker)
    if not end:
        return False
    body = text_of(node).partition("\n")[2]
    lines = body.split("\n")
    if any(child.type == "<<-" for child in node.children):
        lines = [line.lstrip("\t") for line in lines]
    is_unquoted = end["word"] == marker
    if is_unquoted and (_UNESCAPED_SUBSTITUTION.match(body.encode()) or "\\\n" in body):
        return False
    ends_there = source[node.end_byte : node.end_byte + 1] in (b"", b"\n")
    last = end["word"] or end["escaped"]
    return ends_there and lines[-1] == last and last not in lines[:-1]
