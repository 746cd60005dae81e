"""Takes apart a source or build file that holds both code and tests."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from functools import cache

from msgspec import Struct

from reins.checks.files import is_product_source, is_test_file
from reins.checks.manifests import MAKEFILES
from reins.checks.sorting import cmake, examples
from reins.checks.sorting.declared import SCRIPT, is_python_test, parse_python
from reins.checks.sorting.pieces import (
    C_LITERAL,
    SCRIPT_LITERAL,
    Kind,
    Piece,
    blank_literals,
    combine,
    cut,
    end_of_item,
    significant,
)
from reins.core.lazy import lazy_pattern

Span = tuple[int, int, Kind]

_BUILD_FILE = lazy_pattern(
    r"(^|/)(CMakeLists\.txt|pom\.xml|meson\.build|gradle\.properties|Makefile\.am)$"
    r"|\.(cmake|gradle|gradle\.kts|[cf]sproj)$"
)
_RUST_TEST = (
    r"(?:#\[[^\]\n]*\]\s*)*#\[(?:cfg\((?:all\()?test\b|(?:\w+::)*test\b)"  # with those before it
    r"(?=[^\]]*\]\s*(?:#\[[^\]]*\]\s*)*(?:pub(?:\(\w+\))? )?"
    r"(?:mod|fn|async|use|impl|const|static|struct|enum|extern|macro_rules)\b)"
)
_POM_TEST = (
    r"<plugin>(?:(?!</plugin>).)*?maven-(?:surefire|failsafe)-plugin.*?</plugin>"
    r"|<(skip(?:Tests|ITs)|maven\.test\.[\w.]+|test\w*|(?:surefire|failsafe)\.[\w.]+"
    r"|(?:excludedG|g)roups|IsTestProject|VSTest\w+)>.*?</\1>|<Compile Remove=[^>]*>"
)
_GRADLE_TEST = (
    r"(?m)^[ \t]*(?!test(?:Impl|Compile|Runtime|Annot|Fixtures))"
    r"(?:(?:tasks\.)?(?:test|check)|tasks\b.*\b[tT]est|.*excludedTaskNames)\w*\b.*"
)
_BUILD_VARIABLE = r"(?:(?:C|CPP|CXX|LD)FLAGS|(?:LD)?LIBS|\w*VERSION) *[:?+]?="
_COMPILES = r"\t@?(?:\$[({](?:CC|CXX)[)}]|cc|gcc|clang|[cg]\+\+) "
_COMPILER_FLAG = r"-(?:[lLIO]|D(?!NDEBUG)|std=|pthread)"
_MAKE_OBJECT_RULE = r"[\w/%.$()-]+\.o *:(?!=)"


class Parts(Struct, frozen=True):
    """What has changed in a mixed file, and the file with either part as it was."""

    code_changed: bool
    tests_changed: bool
    with_old_tests: bytes | None  # None if there is nothing to put back
    with_old_code: bytes | None  # None: the file is not there


def is_build_file(path: str) -> bool:
    return bool(_BUILD_FILE.search(path)) or posixpath.basename(path) in MAKEFILES


def take_apart(path: str, old: str, new: str, *, inline: bool, documented: bool) -> Parts:
    """Compare two versions of a file.

    Its tests are those among its code if `inline`, and its examples if `documented`.
    """

    @cache
    def pieces(text: str) -> list[Piece]:
        return pieces_of(path, text, (old, new)) if inline else cut(text, ())

    def merge(code: str, tests: str, *kinds: Kind) -> str:
        merged = combine(pieces(code), pieces(tests), kinds)
        return examples.with_examples(path, merged, tests) if documented else merged

    def tests_of(text: str) -> list[object]:
        found: list[object] = [piece.key for piece in pieces(text) if piece.kind == "test"]
        if documented:
            found += examples.examples_in(path, text).items()
        return found

    def code_of(text: str) -> list[str]:
        return significant(pieces(examples.without_docs(path, text) if documented else text))

    had = tests_of(old)
    if had == tests_of(new) and not is_build_file(path):
        return Parts(True, False, None, _encode(old))
    code_changed = code_of(combine(pieces(new), pieces(old), ["test"])) != code_of(old)
    tests_changed = had != tests_of(new)
    with_old_tests = None
    # The first tests in a source file weaken none, but a build file's first setting may.
    if tests_changed and (had or is_build_file(path)):
        with_old_tests = _encode(merge(new, old, "test") if code_changed else old)
    with_old_code = _encode(merge(old, new, "test", "dependency"))
    return Parts(code_changed, tests_changed, with_old_tests, with_old_code)


def _encode(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def pieces_of(path: str, text: str, versions: Sequence[str] = ()) -> list[Piece]:
    """The pieces of `text`, cut so that they can be compared with those of these versions."""
    name = posixpath.basename(path)
    if name == "CMakeLists.txt" or name.endswith(".cmake"):
        return cmake.pieces(text, (text, *versions), among_tests=is_test_file(path))
    if name in MAKEFILES:
        return list(_make_pieces(text))
    if not text.endswith("\n"):
        text += "\n"
    if name.endswith(".py"):
        return cut(text, _python_spans(text))
    if name.endswith(".rs"):
        return cut(text, _blocks(text, _RUST_TEST, C_LITERAL))
    if SCRIPT.search(name):
        return cut(text, _blocks(text, r"if \(import\.meta\.vitest\)", SCRIPT_LITERAL))
    if name.endswith((".xml", "proj")):
        return cut(text, _xml_spans(text))
    if ".gradle" in name:
        return cut(text, _gradle_spans(text))
    if is_test_file(path):
        return cut(text, [(0, len(text), "test")])
    return cut(text, _statement_spans(text))


def _blocks(text: str, head: str, literal: str) -> Iterator[Span]:
    if "test" in text:
        bare = blank_literals(text, literal)
        for found in re.finditer(head, bare):
            end = end_of_item(bare, found.start())
            yield found.start(), end + bare.startswith(";", end), "test"


def _python_spans(text: str) -> Iterator[Span]:
    starts = [0, *(found.end() for found in re.finditer("\n", text))]
    for node in parse_python(text).body:
        if is_python_test(node):
            first = min(each.lineno for each in (node, *getattr(node, "decorator_list", ())))
            yield starts[first - 1], starts[node.end_lineno or first] - 1, "test"
        elif re.match(r"(import|from) (unittest|pytest)\b", text[starts[node.lineno - 1] :][:20]):
            yield starts[node.lineno - 1], starts[node.end_lineno or 1] - 1, "dependency"


def _xml_spans(text: str) -> Iterator[Span]:
    bare = blank_literals(text, r"<!--.*?-->")
    for found in re.finditer(_POM_TEST, bare, re.DOTALL):
        yield found.start(), found.end(), "test"
    dependencies = r"<dependencies>.*?</dependencies>|<PackageReference [^>]*/>"
    for found in re.finditer(dependencies, bare, re.DOTALL):
        yield found.start(), found.end(), "dependency"


def _gradle_spans(text: str) -> Iterator[Span]:
    bare = blank_literals(text, SCRIPT_LITERAL)
    heads: dict[str, Kind] = {_GRADLE_TEST: "test", r"(?m)^[ \t]*dependencies *\{": "dependency"}
    for head, kind in heads.items():
        for found in re.finditer(head, text):
            line, end = bare[found.start() : found.end()], found.end()
            if line.count("{") > line.count("}"):
                end = end_of_item(bare, found.start(), "}")
            if line.strip():
                yield found.start(), end, kind


def _statement_spans(text: str) -> Iterator[Span]:
    """In a file of settings, the statements that speak of tests."""
    statement = r"(?m)^[ \t]*(?!#|if |elif |foreach )\S(?:\\\n|\([^()]*\)|.)*"
    for found in re.finditer(statement, text):
        if re.search(r"(?i)(?<![a-z])tests?(?![a-z])|^check_", found[0]):
            yield found.start(), found.end(), "test"


def _builds_product(block: str) -> bool:
    if re.match(_BUILD_VARIABLE, block):
        return "NDEBUG" not in block  # which turns `assert` off
    return bool(re.match(_MAKE_OBJECT_RULE, block)) and is_product_source(block.partition(":")[0])


def _make_pieces(text: str) -> Iterator[Piece]:
    """Nearly all of a Makefile can decide what a target runs, but not the product's sources."""
    for found in re.finditer(r"(?:\\\n|.)+\n?(?:\t(?:\\\n|.)*\n?)*", text):
        block = found[0].removesuffix("\n") + "\n"
        words = block.replace("\\\n", " ").split()
        rest = [word for word in words if not is_product_source(word)]
        if re.search(_COMPILES, block):
            rest = [word for word in rest if not re.match(_COMPILER_FLAG, word)]
        is_list = len(rest) == 2 < len(words) and rest[1].endswith("=")
        if block.startswith("#") and "\n\t" not in block:
            yield Piece(block, "comment")
        elif is_list or _builds_product(block):
            yield Piece(block, "code")
        else:
            yield Piece(block, "test", " ".join(rest))
