"""Splits a shell command into everything that it would run and every file that it redirects.

The grammar is not bash's own. Wherever the two may disagree, or the effect depends on a value that
is only known at run time, the result has a part with no words, which no pattern can allow.
"""

import re
from collections.abc import Sequence
from functools import lru_cache
from posixpath import basename, join, normpath
from typing import TYPE_CHECKING

from msgspec import Struct

from reins.core.lazy import lazy_pattern
from reins.core.shell import ambiguity, wrappers
from reins.core.shell.ambiguity import GAP, REDIRECTS, WORD_GAP
from reins.core.shell.syntax import syntax_tree, text_of
from reins.core.shell.words import Word, Words, read_word, texts

if TYPE_CHECKING:
    from tree_sitter import Node

MAX_LENGTH = 1_000_000  # characters
MAX_DEPTH = 8  # of wrappers and of scripts inside scripts
MAX_FOLDERS = 16  # that are told apart; each `cd` may double their number
Folders = frozenset[str | None]  # where a part may run; None stands for an unknown folder

_COMMANDS = ("command", "declaration_command", "unset_command")
_CHAINS = ("list", "pipeline", "negated_command")
_CD = lazy_pattern(rb"""c[\\'"\n]*d\b""")  # `cd`, however it is quoted


class Part(Struct, frozen=True):
    """One simple command, with its wrappers taken off."""

    text: str
    words: Words = ()  # none: what it does cannot be seen
    variables: Words = ()  # the assignments that it is run with
    folders: Folders = frozenset()
    suspected: bool = False  # a wrapper, or a guess: only deny and ask rules apply to it


class Redirect(Struct, frozen=True):
    """A file that the shell opens for a command, as in `> out.txt`."""

    target: Word
    writes: bool
    folders: Folders


class Script(Struct, frozen=True):
    """Everything that one command line would run and redirect."""

    parts: tuple[Part, ...]
    redirects: tuple[Redirect, ...]
    parsed: bool  # if not, the parts are only those that could be made out


@lru_cache(maxsize=4)
def parse(command: str, cwd: str, home: str) -> Script:
    """Find the parts and redirects of a command that starts in `cwd`. `home` stands for `~`."""
    reader = _Reader(cwd, home)
    try:
        reader.script(command, 0)
    except RecursionError:
        reader.parsed = False
    return Script(tuple(reader.parts), tuple(reader.redirects), reader.parsed)


class _Reader:
    """Walks the syntax tree in the order of execution, and keeps track of `cd`."""

    def __init__(self, cwd: str, home: str) -> None:
        self.home = home
        self.parts: list[Part] = []
        self.redirects: list[Redirect] = []
        self.parsed = True
        self.folders: Folders = frozenset({cwd})
        # Every folder so far. After anything but `&&` it may be any: a `cd` may have failed.
        self.all_folders: Folders = self.folders
        self.source, self.depth = b"", 0

    def script(self, text: str, depth: int) -> None:
        """Read a whole command line, or the script of a `bash -c` or an `eval` inside one."""
        if len(text) > MAX_LENGTH or depth > MAX_DEPTH or "\0" in text:
            self.parsed = False
            return
        outer = self.source, self.depth
        self.source, self.depth = text.encode(errors="replace"), depth
        root = syntax_tree(self.source)
        around = self.source  # what lies before the first statement and after the last
        if statements := root.children:
            around = around[: statements[0].start_byte] + around[statements[-1].end_byte :]
        self.parsed &= not root.has_error and bool(GAP.fullmatch(around))
        self.visit(root)
        self.source, self.depth = outer

    def visit(self, node: "Node", redirects: Sequence["Node"] = ()) -> None:
        """Read a node, and the `redirects` that follow it.

        The grammar hangs them on a whole list or pipeline, but they belong to its last command.
        """
        children = node.children
        if node.type == "redirected_statement":
            own = [child for child in children if child.type in REDIRECTS]
            self.check_gaps(node, children, GAP)
            if (body := node.child_by_field_name("body")) is not None:
                self.visit(body, [*own, *redirects])
            else:
                self.command(node, [*children, *redirects])
        elif node.type in _COMMANDS:
            self.command(node, [*children, *redirects])
        else:
            self.compound(node, redirects)

    def compound(self, node: "Node", redirects: Sequence["Node"]) -> None:
        """Read anything but a simple command: a list, a pipeline, a loop, a substitution."""
        children = node.children
        if redirects and node.type not in _CHAINS:
            self.command(node, redirects)
            redirects = ()
        if ambiguity.is_opaque(self.source, node):
            self.parts.append(Part(text_of(node)))
        elif node.type == "variable_assignment" or node.type == "for_statement":
            name = text_of(node.named_children[0]) + "="
            self.parts.append(Part(name + "…", (Word(":", ":"),), (Word(name, name),)))
        if children and node.type not in ("string", "heredoc_body"):
            self.check_gaps(node, children, GAP)
        if node.type in ("for_statement", "while_statement") and _CD.search(node.text or b""):
            self.move(frozenset({None}))  # a later round starts where the last one ended
        for index, child in enumerate(children):
            if index and "&&" not in (child.type, children[index - 1].type):
                self.folders = self.all_folders
            self.visit(child, redirects if index == len(children) - 1 else ())
        if children and not (node.type == "list" and any(c.type == "&&" for c in children)):
            self.folders = self.all_folders

    def check_gaps(self, node: "Node", pieces: Sequence["Node"], gap: re.Pattern[bytes]) -> None:
        """Add a part that no pattern can allow, if the grammar skipped text between the pieces."""
        if ambiguity.skips_text(self.source, pieces, gap):
            self.parts.append(Part(text_of(node)))

    def command(self, node: "Node", pieces: Sequence["Node"]) -> None:
        """Read a simple command from its words and redirects."""
        self.check_gaps(node, pieces, WORD_GAP)
        words: list[Word] = []
        later: list[Node] = []
        for index, piece in enumerate(pieces):
            if index and ambiguity.has_lost_dash(self.source, pieces[index - 1], piece):
                words.append(Word("-", "-"))
            if piece.type in REDIRECTS:
                words += self.redirect(piece, later)
            else:
                words.append(self.word(piece))
        if words:
            self.run(tuple(words), (), self.depth)
        for statement in later:
            self.folders = self.all_folders
            self.visit(statement)
            self.folders = self.all_folders

    def word(self, node: "Node") -> Word:
        """Read one word, and record the commands that are substituted into it."""
        word, folders = read_word(text_of(node), self.home), self.folders
        if word.kind == "dynamic":
            if node.type == "variable_assignment" and not ambiguity.is_opaque(self.source, node):
                for child in node.children:
                    self.visit(child)
            else:
                self.visit(node)
            self.folders = folders
        return word

    def redirect(self, node: "Node", later: list["Node"]) -> list[Word]:
        """Record a redirect, and return the arguments after it, such as `b` in `a > file b`."""
        if node.type == "heredoc_redirect":
            return self.heredoc(node, later)
        operator = "".join(child.type for child in node.children if not child.is_named)
        nodes = [child for child in node.named_children if child.type != "file_descriptor"]
        self.check_gaps(node, node.children, GAP)
        self.check_gaps(node, nodes, WORD_GAP)
        words = [self.word(child) for child in nodes]
        if operator.endswith("-") or not words:
            return words
        copies = operator.endswith("&") and re.fullmatch(r"[0-9]+-?|-", words[0].text)
        if operator != "<<<" and not copies and nodes[0].type != "process_substitution":
            self.redirects.append(Redirect(words[0], ">" in operator, self.folders))
        return words[1:]

    def heredoc(self, node: "Node", later: list["Node"]) -> list[Word]:
        """Return the arguments after `<<END`, and add the statements that follow to `later`."""
        words: list[Word] = []
        marker = ""
        for index, child in enumerate(node.children):
            if child.type == "heredoc_start":
                marker = text_of(child)
            elif child.type in REDIRECTS:
                words += self.redirect(child, later)
            elif node.field_name_for_child(index) == "argument":
                words.append(self.word(child))
            elif child.is_named and child.type not in ("heredoc_end", "file_descriptor"):
                later.append(child)  # the body, and the rest of the first line
        if not ambiguity.is_plain_heredoc(self.source, node, marker):
            self.parts.append(Part(f"<<{marker}"))
        return words

    def run(self, words: Words, variables: Words, depth: int, suspected: bool = False) -> None:
        """Record a simple command, and whatever it runs in turn."""
        count = next(
            (i for i, w in enumerate(words) if not re.match(r"\w+\+?=", w.raw)), len(words)
        )
        variables, words = variables + words[:count], words[count:] or (Word(":", ":"),)
        text = " ".join(word.raw for word in variables + words)
        name = words[0]

        def record(own: Words, suspected: bool) -> None:
            self.parts.append(Part(text, own, variables, self.folders, suspected))

        if depth > MAX_DEPTH:
            self.parsed = False
        elif not name.plain or re.search(r"\s", name.text):
            record((), suspected)
        elif inner := wrappers.unwrap(words):
            record(words, True)
            self.run(inner, variables, depth + 1, suspected)
            self.folders = self.all_folders
        elif found := wrappers.inner_script(words):
            script, does_nothing_else = found
            record(words, suspected or (does_nothing_else and not variables))
            self.script(script.text, depth + 1)
        elif basename(name.text) == "find":
            own, commands = wrappers.split_find(words)
            record(own, suspected)
            if {"-execdir", "-okdir"} & set(texts(words)):
                self.move(frozenset({None}))
            for command in commands:
                self.run(command, variables, depth + 1, suspected)
            self.folders = self.all_folders
        else:
            record(words, suspected)
            if suspected:
                return
            for inner in wrappers.possible_commands(words):
                self.run(inner, (), depth + 1, suspected=True)
            if name.text in ("cd", "pushd", "popd"):
                self.change_folder(words)

    def change_folder(self, words: Words) -> None:
        """Follow a `cd`. After `pushd`, `popd` or a computed target, the folder is unknown."""
        target = words[1] if len(words) > 1 else Word("~", self.home)
        known = words[0].text == "cd" and len(words) < 3 and target.plain and target.text[:1] != "-"
        if known and len(self.all_folders) < MAX_FOLDERS:
            moved = (normpath(join(old, target.text)) if old else None for old in self.folders)
            self.move(frozenset(moved))
        else:
            self.move(frozenset({None}))

    def move(self, folders: Folders) -> None:
        self.folders, self.all_folders = folders, self.all_folders | folders
