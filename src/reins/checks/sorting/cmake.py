"""Reads a CMake file: which of its commands are about tests, and which programs they run."""

import re
from collections.abc import Iterable, Iterator

from msgspec import Struct

from reins.checks.files import is_named_as_check, is_product_source
from reins.checks.sorting.pieces import Kind, Piece, blank_literals, end_of_item
from reins.core.lazy import lazy_pattern

_LITERAL = r'#\[(=*)\[.*?\]\1\]|#[^\n]*|"(?:\\.|[^"\\])*"'
_ABOUT_TESTS = lazy_pattern(r"(?<![a-z])(c|g|unit)?test(s|ing)?(?![a-z])", re.IGNORECASE)
_DEPENDENCY = lazy_pattern(r"find_package|fetchcontent_|cpmaddpackage|pkg_check_modules")
_OPENERS = ("if", "foreach", "while", "function", "macro")


class Command(Struct, frozen=True):
    name: str
    arguments: list[str]
    start: int
    end: int


def commands(text: str) -> Iterator[Command]:
    bare, at = blank_literals(text, _LITERAL), 0
    while head := re.compile(r"(\w+)[ \t]*\(").search(bare, at):
        at = max(head.end(), end_of_item(bare, head.start(), ")"))
        words = re.findall(r'#[^\n]*|"(?:\\.|[^"\\])*"|[^\s"]+', text[head.end() : at - 1])
        arguments = [word.strip('"') for word in words if not word.startswith("#")]
        yield Command(head[1].lower(), arguments, head.start(), at)


def test_lines(found: list[Command]) -> list[list[str]]:
    """The program and the arguments of each registered test."""
    lines = []
    for command in found:
        words = [re.sub(r"^\$<TARGET_FILE:(.*)>$|^\./", r"\1", w) for w in command.arguments]
        if command.name == "add_test" and "COMMAND" in words:
            lines.append(words[words.index("COMMAND") + 1 :])
        elif command.name == "add_test":
            lines.append(words[1:])
        elif command.name.endswith("_discover_tests"):
            lines.append(words[:1])
    return [line for line in lines if line]


def test_targets(found: list[Command]) -> set[str]:
    """The executables that are tests, unlike a product that a test starts and watches."""
    is_watched = any("PASS_REGULAR_EXPRESSION" in command.arguments for command in found)
    installed = {word for c in found if c.name == "install" for word in c.arguments}
    targets = set()
    for program, *rest in test_lines(found):
        is_plain = rest[:1] in ([], ["WORKING_DIRECTORY"]) and not is_watched
        if is_named_as_check(program) or (is_plain and program not in installed):
            targets.add(program)
    return targets


def sources_of(found: list[Command], targets: set[str]) -> list[str]:
    """The files that these executables are built from, relative to the CMake file."""
    lists = {c.arguments[0]: c.arguments[1:] for c in found if c.name == "set" and c.arguments}
    words = [
        word
        for command in found
        if command.name in ("add_executable", "target_sources")
        if targets.intersection(command.arguments[:1])
        for word in command.arguments[1:]
    ]
    words = [each for word in words for each in lists.get(word.strip("${}"), [word])]
    return [re.sub(r"^\$\{\w+_DIR\}/", "", word) for word in words]


def pieces(text: str, versions: Iterable[str], *, among_tests: bool) -> list[Piece]:
    """The file's commands. What concerns tests in any of its `versions` does so in all.

    `among_tests`: it lies in a folder of tests, so nothing in it is code.
    """
    found, every = list(commands(text)), [list(commands(version)) for version in versions]
    targets = {target for version in every for target in test_targets(version)}
    # A condition around a test decides whether it runs.
    guards = [
        version[frame[0]].arguments
        for version in every
        for frame in _frames(version)
        if any(_kind(c, targets, among_tests) == "test" for c in version[frame[0] : frame[-1]])
    ]
    kinds = [_kind(command, targets, among_tests) for command in found]
    for frame in _frames(found):
        if found[frame[0]].arguments in guards:
            for number in frame:
                kinds[number] = "test"
    result, at = [], 0
    for command, kind in zip(found, kinds, strict=True):
        if gap := text[at : command.start].strip():
            result.append(Piece(gap + "\n", "comment"))
        at = command.end
        result.append(Piece(text[command.start : at] + "\n", kind, _identity(command, kind)))
    return result


def _frames(found: list[Command]) -> Iterator[list[int]]:
    """For each block, the positions of the commands that open, divide and close it."""
    blocks: list[list[int]] = []
    for number, command in enumerate(found):
        if command.name in _OPENERS:
            blocks.append([number])
        elif command.name in ("else", "elseif") and blocks:
            blocks[-1].append(number)
        elif command.name.removeprefix("end") in _OPENERS and blocks:
            yield [*blocks.pop(), number]


def _kind(command: Command, targets: set[str], among_tests: bool) -> Kind:
    name, arguments = command.name, command.arguments
    if _DEPENDENCY.match(name) or (name, arguments) == ("include", ["FetchContent"]):
        return "dependency"
    subject = arguments[:1]
    if name in ("if", "elseif", "set_property", "list"):
        subject = arguments[:2]
    is_test = (
        _ABOUT_TESTS.search(" ".join((name, *subject)))
        or (targets.intersection(subject) and name != "project")
        or any("NDEBUG" in word for word in arguments)  # which turns `assert` off
    )
    return "test" if is_test or among_tests or name == "return" else "code"


def _identity(command: Command, kind: Kind) -> str:
    """A test's command without the product's sources and libraries, which belong to the code."""
    if kind != "test":
        return ""
    words = command.arguments
    if command.name == "target_link_libraries":
        words = words[:1]
    elif command.name in ("add_executable", "target_sources"):
        words = [word for word in words if not is_product_source(word)]
    return " ".join((command.name, *words))
