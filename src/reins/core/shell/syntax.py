"""Parsing shell text into a syntax tree. tree-sitter is imported when the first text is parsed."""

from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tree_sitter import Language, Node


def syntax_tree(source: bytes) -> "Node":
    """The root of the tree. Text that is not valid shell has one too, with `has_error` set."""
    from tree_sitter import Parser

    return Parser(_language()).parse(source).root_node


def text_of(node: "Node") -> str:
    return (node.text or b"").decode(errors="replace")


@cache
def _language() -> "Language":
    import tree_sitter
    import tree_sitter_bash

    return tree_sitter.Language(tree_sitter_bash.language())
