"""Finds the tests that a source file declares, by the names that their runner gives them."""

import ast
import posixpath
import re
import warnings
from collections.abc import Iterator

from reins.checks.sorting.pieces import C_LITERAL, SCRIPT_LITERAL, blank_literals, end_of_item
from reins.core.lazy import lazy_pattern

SCRIPT = lazy_pattern(r"\.[cm]?[jt]sx?$")
Function = ast.FunctionDef | ast.AsyncFunctionDef

_SCRIPT_TEST = (
    r"(?m)(?:^|[;{])[ \t]*(?:await )?(?:t\.)?(?:test|it|specify)(?:\.\w+)*(?P<open>\()\s*"
    r"(?P<quote>['\"`])(?P<name>(?:\\.|[^\\\n])*?)(?P=quote)\s*,"
)
_ANNOTATED = r"\s(?:[^{;]*?\s)??(?<!@)(?P<name>\w+|`[^`]+`)\s*\([^{;]*\{"
# For each language, a pattern for the start of a test.
_HEADS = {
    r"_test\.go$": r"(?m)^func (?P<name>(?!TestMain\b)(?:Test|Example|Fuzz)\w*)\(",
    r"\.rs$": r"#\[(?:\w+::)*(?:rs)?test\b[^{;]*?\bfn (?P<name>\w+)",
    r"\.(java|kt)$": rf"@(?:Parameterized|Repeated)?Test\b(?:\([^)]*\))?{_ANNOTATED}",
    r"\.cs$": rf"\[(?:Fact|Theory|Test|TestMethod)\]{_ANNOTATED}",
    r"\.(c|cc|cpp|cxx)$": r"(?m)^(?:TEST(?:_[FP])?|START_TEST)\((?P<name>[\w, ]+)\)",
    r"Test\.php$": r"function (?P<name>test\w+)\(",
}
_FRAMEWORKS = (
    r"(?m)^\s*(?:use Test2?::|@test ['\"]|RSpec\.describe\b"
    r"|class .*(?:Minitest::Test|Unit::TestCase)"
    r"|class \w+ extends \S*TestCase\b|TEST_CASE\(\"|RUN_TEST\(\w+\);)"
)


def parse_python(text: str) -> ast.Module:
    """The file's syntax tree, or an empty one if it has none."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(text.removeprefix("\ufeff"))
    except (SyntaxError, ValueError, RecursionError):
        return ast.Module([], [])


def declares_tests(path: str, text: str, *, collected: bool) -> bool:
    """Whether the file has tests. Only if a runner collects it is a `test_connection` a test."""
    if path.endswith(".py"):
        if not re.search(r"def test", text) or not (collected or "TestCase" in text):
            return False
        nodes = parse_python(text).body
        return any(is_python_test(node) and (collected or _is_case(node)) for node in nodes)
    return bool(tests_in(path, text) or re.search(_FRAMEWORKS, text))


def is_python_test(node: ast.stmt) -> bool:
    """Whether this is a test function, or a class of them."""
    if isinstance(node, ast.ClassDef):
        is_named = bool(re.search(r"^Test|Tests?$", node.name)) or _is_case(node)
        return is_named and any(map(is_python_test, node.body))
    return isinstance(node, Function) and node.name.startswith("test")


def _is_case(node: ast.stmt) -> bool:
    return isinstance(node, ast.ClassDef) and any("Test" in ast.unparse(b) for b in node.bases)


def tests_in(path: str, text: str, *, unittest: bool = False) -> list[tuple[str, str]]:
    """Each test's name, with its source in a form that a change of layout leaves alone."""
    if path.endswith(".py"):
        return list(_python_tests(path, parse_python(text).body, (), unittest))
    found = _script_tests(text) if SCRIPT.search(path) else _braced_tests(path, text)
    return [(name, "".join(source.split())) for name, source in found]


def _python_tests(
    path: str, body: list[ast.stmt], classes: tuple[str, ...], unittest: bool
) -> Iterator[tuple[str, str]]:
    for node in body:
        if isinstance(node, ast.ClassDef) and (node.bases or node.name.startswith("Test")):
            yield from _python_tests(path, node.body, (*classes, node.name), unittest)
        elif isinstance(node, Function) and node.name.startswith("test"):
            if not unittest:
                yield "::".join((path, *classes, node.name)), ast.dump(node)
            elif classes:
                module = path.removesuffix(".py").replace("/", ".")
                yield f"{node.name} ({'.'.join((module, *classes, node.name))})", ast.dump(node)


def _script_tests(text: str) -> Iterator[tuple[str, str]]:
    heads = list(re.finditer(_SCRIPT_TEST, text))
    bare = blank_literals(text, SCRIPT_LITERAL) if heads else ""
    for head in heads:
        if bare[head.start("open")] == "(":
            end = end_of_item(bare, head.start("open"), ")")
            yield re.sub(r"\\(.)", r"\1", head["name"]), text[head.start() : end]


def _braced_tests(path: str, text: str) -> Iterator[tuple[str, str]]:
    pattern = next((head for suffix, head in _HEADS.items() if re.search(suffix, path)), None)
    if pattern is None or not re.search(r"[Tt]est|TEST|Example|Fuzz|Fact|Theory", text):
        return
    literal = C_LITERAL
    if path.endswith(".go"):
        literal += r"|`[^`]*`"
    bare = blank_literals(text, literal)
    modules = [
        (found[1], found.end(), end_of_item(bare, found.start()))
        for found in re.finditer(r"\bmod (\w+)\s*\{", bare)
    ]
    for head in re.finditer(pattern, bare):
        name = re.sub(r", *", ".", head["name"].strip("`"))
        if path.endswith(".rs"):
            inside = [module for module, start, end in modules if start <= head.start() < end]
            name = "::".join((*_rust_module(path), *inside, name))
        elif path.endswith((".java", ".kt", ".cs")):
            name = f"{posixpath.basename(path).partition('.')[0]}.{name}"
        yield name, text[head.start() : end_of_item(bare, head.start())]


def _rust_module(path: str) -> list[str]:
    """The path of a file's module within its crate."""
    _, is_inside, rest = f"/{path}".rpartition("/src/")
    if not is_inside or rest.startswith("bin/"):
        return []
    return [name for name in rest[:-3].split("/") if name not in ("lib", "main", "mod")]
