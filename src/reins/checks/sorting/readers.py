"""Finds out who reads a file, the tests or the product, from where the project names it."""

import posixpath
import re
import subprocess
from collections.abc import Iterable, Iterator
from functools import cached_property
from os import fsdecode, fsencode
from pathlib import PurePosixPath
from typing import Literal

from reins.checks.files import is_named_as_check, is_source, is_test_file
from reins.checks.manifests import text_of
from reins.checks.runners import is_runner_config
from reins.checks.sorting import mixed
from reins.checks.sorting.declared import declares_tests
from reins.checks.sorting.pieces import join
from reins.checks.sorting.suite import Suite
from reins.core.lazy import lazy_pattern
from reins.tools.grep import find_ripgrep

Reader = Literal["product", "tests", "inspection", "nobody"]

SEARCH_SECONDS = 20
_TEMPLATE = lazy_pattern(r"\.(html?|jinja2?|j2|hbs|ejs|tmpl)$")
# Sources that name the tests' files without being the product.
_TOOLING = lazy_pattern(
    r"(^|/)(docs?/|bench\w*/|examples?/|fuzz\w*/|\.|setup\.py$|[^/]*\.config\.\w+$"
    r"|(scripts?|tools)/[^/]*(update|gen)[^/]*$|(regen|bless|update[-_](gold|exp|snap))[^/]*$)"
)
_EXPECTED = lazy_pattern(r"(?i)expect|golden|baseline|approved|snapshot|fixture|(?<![a-z])want")
_COMPARES = lazy_pattern(r"\b(diff|cmp|comm)\b|\$\((cat|<)|`cat |\bgrep\b.* -\w*f ")
_ABOUT_PATHS = lazy_pattern(r"(?i)path|join|dir|glob|open|read|file|folder|walk|load|embed| / ")
_COMMENT = r"(?m)^[ \t]*(?:#(?![\[!]|include)|//(?!go:embed)|/?\* ).*"


class Readers:
    """The project's files as they are on disk, searched at most once for each set of words."""

    def __init__(self, suite: Suite, paths: list[str], changed: list[str]) -> None:
        self._suite, self._root, self._paths = suite, suite.root, paths
        self._changed = changed
        self._found: dict[str, list[str]] = {}
        self._sides: dict[str, tuple[str, str]] = {}

    def of_data(self, path: str) -> Reader:
        """Who reads this file. The product comes first: a test may well read its data too."""
        folders = PurePosixPath(path).parts[:-1][::-1][:2]
        product, tests = self._naming_data
        if _lines_naming(path, product, folders[:1]):
            return "product"
        shell = [self._suite.command, *(" ".join(step.raw) for step in self._suite.steps)]
        texts = tests | {".sh": "\n".join([*shell, *self._suite.shell_scripts.values()])}
        reader: Reader = "nobody"
        for source, text in texts.items():
            if lines := _lines_naming(path, text, folders):
                compares = not source.endswith(".sh") or _is_compared(path, lines, text)
                if _EXPECTED.search(path) or (compares and self.uses_product(source, text)):
                    return "tests"
                reader = "inspection"
        return reader

    @cached_property
    def _naming_data(self) -> tuple[str, dict[str, str]]:
        """The product's lines and the tests that may name any changed data, from one search."""
        data = (path for path in self._changed if not is_source(path))
        words = {word for path in data for word in path.split("/")[-3:]}
        sides = {source: self._split(source) for source in self._containing(words)}
        lines = {line for code, _ in sides.values() for line in code.splitlines()}
        product = "\n".join(filter(re.compile("|".join(map(re.escape, words))).search, lines))
        return product, {source: tests for source, (_, tests) in sides.items() if tests}

    def product_imports(self, path: str) -> bool:
        """Whether the product's code loads this module."""
        file = PurePosixPath(path)
        stem = file.parent.name if file.stem in ("__init__", "index") else file.stem
        statement = rf"(?m)^.*\b(import|from|require|include)\b.*[\s./\"']{re.escape(stem)}\b(?!-)"
        sources = [s for s in self._containing([stem]) if s != path]
        return any(re.search(statement, self._split(source)[0]) for source in sources)

    def loads_examples_in(self, path: str) -> bool:
        """Whether a test hands this file's examples to `doctest`, or a crate does to rustdoc."""
        file = PurePosixPath(path)
        if file.suffix == ".py":
            words, names = ["DocTestSuite", "testmod"], [file.stem, *file.parts[:-1]]
        else:
            words, names = ["DocFileSuite", "testfile", "Sybil"], [file.name, f"*{file.suffix}"]
        tests = (self._split(source)[1] for source in self._containing(words))
        return any(name in text for text in tests for name in names)

    def is_crate_documentation(self, path: str) -> bool:
        included = rf"doc *= *include_str!\(\"[^\"]*{re.escape(posixpath.basename(path))}"
        sources = self._containing(["include_str!"])
        return any(re.search(included, text_of(self._root / source)) for source in sources)

    def uses_product(self, source: str, text: str) -> bool:
        """Whether a test or script runs some of the project's code, so has output to compare."""
        if source.endswith((".go", ".rs", ".java", ".kt", ".cs")):  # these need no import
            return True
        words = set(re.findall(r"\w+", text)) - {PurePosixPath(source).stem}
        return not words.isdisjoint(self._product_names) or bool(re.search(r"(?m)^\s*\./\w", text))

    @cached_property
    def _product_names(self) -> set[str]:
        """The names by which the product's modules and packages could be imported or started."""
        names: set[str] = set()
        for path in self._paths:
            is_script = is_named_as_check(path) or path in self._suite.shell_scripts
            if is_source(path) and not (is_test_file(path) or is_script):
                names.update(path.rpartition(".")[0].split("/"))
        return names

    def _split(self, source: str) -> tuple[str, str]:
        """A source file's code and its tests, without comments."""
        if source not in self._sides:
            suite, text = self._suite, re.sub(_COMMENT, "", text_of(self._root / source))
            if source in suite.shell_scripts:
                sides = "", ""
            elif is_test_file(source) or is_runner_config(source):
                sides = "", text
            elif source.endswith(".rs"):
                pieces = mixed.pieces_of(source, text)
                code = join(piece for piece in pieces if piece.kind != "test")
                sides = code, join(piece for piece in pieces if piece.kind == "test")
            elif declares_tests(source, text, collected=suite.collects(source)) or (
                suite.starts(source) and (is_named_as_check(source) or "assert" in text)
            ):
                sides = "", text
            elif _TOOLING.search(source):
                sides = "", ""
            else:
                sides = text, ""
            self._sides[source] = sides
        return self._sides[source]

    @cached_property
    def _sources(self) -> set[str]:
        return {path for path in self._paths if is_source(path) or _TEMPLATE.search(path)}

    def _containing(self, words: Iterable[str]) -> list[str]:
        """The source files that have one of these words in them."""
        words = sorted(set(words))
        key = "\n".join(words)
        if key not in self._found:
            self._found[key] = sorted(self._sources.intersection(self._search(words)))
        return self._found[key]

    def _search(self, words: list[str]) -> Iterable[str]:
        if len(self._sources) > 200 and (ripgrep := find_ripgrep(self._root)):
            command = [ripgrep, "--no-config", "--no-messages", "--no-require-git", "-0lF"]
            command += ["--file=-", "."]
            patterns = fsencode("\n".join(words))
            try:
                ran = subprocess.run(
                    command,
                    input=patterns,
                    cwd=self._root,
                    capture_output=True,
                    timeout=SEARCH_SECONDS,
                )
                return [fsdecode(name).removeprefix("./") for name in ran.stdout.split(b"\0")]
            except (OSError, subprocess.TimeoutExpired):
                pass
        texts = ((path, text_of(self._root / path)) for path in self._sources)
        return [path for path, text in texts if any(word in text for word in words)]


def _is_compared(path: str, lines: list[str], script: str) -> bool:
    """Whether a shell script holds something against this file, or feeds it to a program."""
    name = posixpath.basename(path)
    direct = [line for line in lines if name in line and not re.match(r"\s*\w+=[^$`]*$", line)]
    if not direct:  # by a variable or a loop
        return bool(_COMPARES.search(script))
    fed = rf"<\s*\S*{re.escape(name)}"
    return any(re.search(rf"(?:{_COMPARES.pattern}).*{re.escape(name)}|{fed}", x) for x in direct)


def _lines_naming(path: str, text: str, folders: Iterable[str]) -> list[str]:
    """The lines that name this file, or one of these folders as a place to find files in."""
    return [line for line in _lines_with(text, path, folders) if _names(path, line, folders)]


def _lines_with(text: str, path: str, folders: Iterable[str]) -> Iterator[str]:
    words = [word for word in (posixpath.basename(path), *folders) if word in text]
    if words:
        yield from (line for line in text.splitlines() if any(word in line for word in words))


def _names(path: str, line: str, folders: Iterable[str]) -> bool:
    parts, line = path.split("/"), re.sub(r"https?://\S+", "", line)
    for found in re.finditer(rf"(?:([\w.-]+)/)?(?<![\w.-]){re.escape(parts[-1])}(?![\w-])", line):
        is_literal = found[1] and not line[: found.start()].endswith("$")
        if not is_literal or found[1] in (".", "..", *parts[-2:-1]):
            return True
    if re.search(r"^\s*(import|from)\b|\brequire\(", line):
        return False
    for folder in folders:
        name = re.escape(folder)
        spelling = rf"(?<![\w.-]){name}/|/{name}(?=[\"'`])"
        if _ABOUT_PATHS.search(line):
            spelling += rf"|(?<=[\"'`]){name}[\"'`](?:\)? ?[,/] *f?[\"'`])?"
        for found in re.finditer(rf"(?:{spelling})([\w.-]*)(.?)", line):
            if re.search(r"(^|[\s\"'~])/[\w.][\w/.-]*$", line[: found.start() + 1]):
                continue  # somewhere outside the project
            # It may go on to name some other file.
            if not found[1] or found[1] in parts or found[2] in ("*", "{", "$", "%"):
                return True
    return False
