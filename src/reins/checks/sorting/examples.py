"""The examples in documentation that run as tests: Python's doctests, and Rust's."""

import ast
import re
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache

from msgspec import Struct

from reins.checks.sorting.declared import Function, parse_python

_PROMPTED = r"(?m)^[ \t]*>>> .*(?:\n(?![ \t]*(?:```|\"\"\"|''')?[ \t\r]*$).*)*"
_FENCED = r"(?ms)^[ \t]*```([^\n]*)\n(.*?)^[ \t]*```"
_RUST_FENCE = r"(?:rust|should_panic|no_run|compile_fail|edition\d+|[ ,\r])*"
_RUST_DOC = r"(?m)(?:^[ \t]*//[/!].*\n)+"
_RUST_ITEM = r"\b(?:fn|struct|enum|trait|type|mod|static|macro_rules!|const(?! fn)) +(\w+)|$"


class Doc(Struct, frozen=True):
    """The documentation of one item, or the empty place where it would stand."""

    start: int
    end: int
    text: str  # as written
    value: str  # without quotes or comment marks


def prompted(text: str) -> list[str]:
    """The lines of the `>>>` examples in a text, with their expected output."""
    return [line.strip() for found in re.findall(_PROMPTED, text) for line in found.splitlines()]


def fenced(text: str) -> list[str]:
    """The blocks in a text that rustdoc would run."""
    blocks = re.findall(_FENCED, text)
    return [tags + code for tags, code in blocks if re.fullmatch(_RUST_FENCE, tags)]


def examples_in(path: str, text: str) -> dict[str, list[str]]:
    """The examples of a Python or Rust file, by the item that they document."""
    extract = fenced if path.endswith(".rs") else prompted
    if ">>>" not in text and "```" not in text:
        return {}
    return {name: found for name, doc in _docs(path, text).items() if (found := extract(doc.value))}


def with_examples(path: str, code: str, tests: str) -> str:
    """`code` with the examples of `tests`. Those of an item that it lacks go at its end."""
    ours, theirs = examples_in(path, code), examples_in(path, tests)
    if ours == theirs:
        return code
    places, wanted = _docs(path, code), _docs(path, tests)
    differing = [name for name in ours | theirs if ours.get(name) != theirs.get(name)]
    is_rust = path.endswith(".rs")
    for name in sorted(places.keys() & differing, key=lambda name: -places[name].start):
        place = places[name]
        if name in wanted and wanted[name].text:
            text = wanted[name].text
        elif is_rust:
            text = place.text.lstrip()[:3] + " .\n"  # a crate may deny missing documentation
        else:
            text = '""'
        if not place.text:
            text += "\n" + code[code.rfind("\n", 0, place.start) + 1 : place.start]
        code = code[: place.start] + text + code[place.end :]
    homeless = {name: wanted[name].value for name in differing if name not in places}
    if homeless and not is_rust:
        return f"{code}\n__test__ = {homeless!r}\n"
    for number, (name, value) in enumerate(homeless.items()):
        comment = "".join(f"///{line}\n" for line in value.splitlines())
        item = re.sub(r"\W", "", f"{name}_example{number}")
        code += f"\n{comment}#[cfg(doctest)]\npub fn {item}() {{}}\n"
    return code


def without_docs(path: str, text: str) -> str:
    for doc in sorted(_docs(path, text).values(), key=lambda doc: -doc.start):
        text = text[: doc.start] + text[doc.end :]
    return text


@lru_cache(maxsize=4)  # a large file is slow to parse
def _docs(path: str, text: str) -> dict[str, Doc]:
    found = _rust_docs(text) if path.endswith(".rs") else _python_docs(text)
    seen: Counter[str] = Counter()
    docs = {}
    for name, doc in found:
        docs[name + "'" * seen[name]] = doc  # overloads, and methods of different types
        seen[name] += 1
    return docs


def _rust_docs(text: str) -> Iterator[tuple[str, Doc]]:
    for block in re.finditer(_RUST_DOC, text):
        name = "//!"
        if not block[0].lstrip().startswith(name):
            name = re.findall(_RUST_ITEM, text[block.end() : block.end() + 300])[0]
        value = re.sub(r"(?m)^[ \t]*//[/!]", "", block[0])
        yield name, Doc(block.start(), block.end(), block[0], value)


def _python_docs(text: str) -> Iterator[tuple[str, Doc]]:
    lines = re.findall(r"[^\n]*\n?", text)
    starts = [0]
    for line in lines:
        starts.append(starts[-1] + len(line))

    def offset(number: int | None, column: int | None) -> int:
        index = (number or 1) - 1
        return starts[index] + len(lines[index].encode()[:column].decode(errors="ignore"))

    for name, node in _documentable(parse_python(text), ""):
        first, value = node.body[0], ast.get_docstring(node)
        start = offset(first.lineno, first.col_offset)
        if value is not None:
            end = offset(first.end_lineno, first.end_col_offset)
            yield name, Doc(start, end, text[start:end], value)
        elif not (
            text[starts[first.lineno - 1] : start].strip() or getattr(first, "decorator_list", None)
        ):
            yield name, Doc(start, start, "", "")


def _documentable(
    node: ast.AST, name: str
) -> Iterator[tuple[str, ast.Module | ast.ClassDef | Function]]:
    if isinstance(node, ast.ClassDef | Function):
        name = f"{name}.{node.name}".lstrip(".")
    if isinstance(node, ast.Module | ast.ClassDef | Function) and node.body:
        yield name, node
    if not isinstance(node, Function):
        for child in ast.iter_child_nodes(node):
            if isinstance(child, ast.stmt | ast.ExceptHandler):
                yield from _documentable(child, name)
