"""Lists the simple commands of a line in the order typed, each with the operator that follows it.

The checks use this to find test commands. It grants no rights, so unlike `parse.py` it does not
look inside `$(...)`, assumes that every `cd` works, and takes keywords such as `if` for words. It
also reads what it can of text that is not valid shell, such as a Makefile's recipe.
"""

import posixpath
import re
import shlex
from collections.abc import Iterator
from typing import TYPE_CHECKING, Literal

from msgspec import Struct

from reins.core.shell import ambiguity
from reins.core.shell.syntax import syntax_tree

if TYPE_CHECKING:
    from tree_sitter import Node

_MAX_PIPES = 500  # the grammar takes quadratic time over a pipeline with an error in it
_Kind = Literal["word", "redirect", "operator"]

# Types of node in the syntax tree.
_OPERATORS = ("&&", "||", "|", "|&", ";", ";;", "&", "(", ")", "((", "))")
_REDIRECTS = ("<", ">", ">>", ">|", "&>", "&>>", "<&", ">&", "<&-", ">&-", "<<", "<<-", "<<<")
_SKIPPED = ("comment", "heredoc_body", "heredoc_content", "heredoc_end")
_UNSPLIT = ("string", "expansion", "command_substitution", "arithmetic_expansion", "heredoc_body")


class Command(Struct, frozen=True):
    """One simple command."""

    raw: tuple[str, ...]  # its variables and words as typed, without redirects
    words: tuple[str, ...]  # the same, unquoted
    redirects: tuple[str, ...]  # such as `>out.txt`. `2>&1` is left out: it loses no output.
    folder: str  # where it runs
    operator: str  # what follows it; a newline at the end of the line
    parsed: bool  # if not, bash may read the line differently


def simple_commands(line: str, folder: str) -> list[Command]:
    """The commands of a line that starts in `folder`. A bracket ends one, even an empty one."""
    source = line.strip().encode(errors="replace") + b"\n"
    leaves, parsed = _parse(source)
    commands: list[Command] = []
    raw: list[str] = []
    redirects: list[str] = []
    outer_folders: list[str] = []  # where each open subshell began
    for kind, token in _tokens(source, leaves):
        text = token.decode(errors="replace")
        if kind == "word":
            raw.append(text)
        elif kind == "redirect":
            if text != "2>&1":
                redirects.append(text)
        elif raw or redirects or text != "\n":
            words = tuple(map(_unquote, raw))
            commands.append(Command(tuple(raw), words, tuple(redirects), folder, text, parsed))
            if raw[:1] in (["cd"], ["pushd"], ["popd"]):
                folder = posixpath.normpath(posixpath.join(folder, (*words, "~")[1]))
            if text == "(":
                outer_folders.append(folder)
            elif text == ")" and outer_folders:
                folder = outer_folders.pop()
            raw, redirects = [], []
    return commands


def _parse(source: bytes) -> tuple[list["Node"], bool]:
    """The leaves of the syntax tree, and whether bash would surely read the text that way."""
    if source.count(b"|") > _MAX_PIPES:  # `;` ends a command at the same place
        return list(_leaves(syntax_tree(source.replace(b"|", b";")))), False
    root = syntax_tree(source)
    leaves = list(_leaves(root))
    return leaves, not root.has_error and not ambiguity.may_hide_operator(source, leaves)


def _leaves(root: "Node") -> Iterator["Node"]:
    """The tree's smallest pieces, left to right. A long chain is too deep for recursion."""
    stack = root.children[::-1]
    while stack:
        node = stack.pop()
        if node.child_count and node.type not in _UNSPLIT:
            stack += reversed(node.children)
        elif node.end_byte > node.start_byte:
            yield node


def _tokens(source: bytes, leaves: list["Node"]) -> list[tuple[_Kind, bytearray]]:
    """Join the leaves that touch into words, and each redirect with its target."""
    tokens: list[tuple[_Kind, bytearray]] = []
    position, previous = 0, ""
    for leaf in leaves:
        text = source[leaf.start_byte : leaf.end_byte].lstrip()  # a leaf may begin with a newline
        gap = source[position : leaf.end_byte - len(text)]
        skipped = gap.replace(b"\\\n", b"")
        if b"\n" in skipped:  # the tree has no node for a newline
            tokens.append(("operator", bytearray(b"\n")))
        else:  # nor for some words, such as the `-` of `python - <<EOF`
            tokens += [("word", bytearray(word)) for word in skipped.split()]
        node_type = leaf.type
        if node_type == "file_descriptor" and not text.isdigit():
            node_type = "word"  # the grammar takes the `-n4` of `-n4>file` for one
        can_extend = bool(tokens) and tokens[-1][0] != "operator"
        is_target = previous in _REDIRECTS and previous not in ("<&-", ">&-")
        if node_type in _OPERATORS:
            tokens.append(("operator", bytearray(text)))
        elif node_type in ("<(", ">("):
            tokens += [("redirect", bytearray(text[:1])), ("operator", bytearray(b"("))]
        elif node_type in ("file_descriptor", *_REDIRECTS) and previous != "file_descriptor":
            tokens.append(("redirect", bytearray(text)))
        elif text and node_type not in _SKIPPED:
            if can_extend and (is_target or not gap):
                tokens[-1][1].extend(text)
            else:
                tokens.append(("word", bytearray(text)))
        position, previous = leaf.end_byte, node_type
    return [*tokens, ("operator", bytearray(b"\n"))]


def _unquote(word: str) -> str:
    """Take off the quotes. Unlike `read_word`, also around a variable, as in `"$VENV/bin/tox"`."""
    if not re.search(r"['\"\\]", word):
        return word
    try:
        return " ".join(shlex.split(word))
    except ValueError:
        return word
