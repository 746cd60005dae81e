"""Decides for each changed file whether it is code, a test, a setting for tests, or mixed."""

import posixpath
import re
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Literal

from msgspec import Struct

from reins.checks import files
from reins.checks.commands.scripts import script_name
from reins.checks.manifests import MAKEFILES, text_of
from reins.checks.runners import is_runner_config
from reins.checks.sorting import examples, mixed, packages
from reins.checks.sorting.declared import SCRIPT, declares_tests, parse_python
from reins.checks.sorting.folders import Folders
from reins.checks.sorting.mixed import Parts
from reins.checks.sorting.readers import Readers
from reins.checks.sorting.suite import Suite, is_check_script
from reins.core.lazy import lazy_pattern

# A `helper` is a source file for tests that has none itself, and `data` is what they read.
Role = Literal["code", "prose", "test", "helper", "data", "settings", "mixed"]

_SHADOWS_RUNNER = lazy_pattern(r"(^|/)(_?pytest|unittest)(\.py|/(?!conftest)\w+\.py)$")
_ALWAYS_TEST = lazy_pattern(r"_test\.go$|\.(test|spec)\.\w+$|\.(snap|t|bats)$")
_FOR_TESTS = lazy_pattern(
    r"(?i)(^|/)(checks?|qa|e2e|it|unit|acceptance|functional|regress\w*|test[\w-]*|\w+[-_]tests?)$"
)
_HELPER = lazy_pattern(r"/(helpers?|fixtures|cases|support)\.\w+$")
_ANSWERS = lazy_pattern(r"(^|/)(expected|golden)(_(values|outputs?|results))?\.(py|[cm]?[jt]s)$")
_COMPILED = lazy_pattern(r"\.(c|cc|cpp|cxx)$")
_HAS_ENTRY = r"\bmain\s*\(|\b(assert|CHECK|REQUIRE|EXPECT_\w+|ASSERT\w*)\s*\("
_ABOUT_THE_PROJECT = lazy_pattern(
    r"(?i)(^|/)(docs?|\.\w+|changelog\.d|news)/"
    r"|(^|/)(\.[^/]*|(readme|licen[cs]e|change(s|log)|history|news|authors|contrib)[^/]*)$"
)


class File(Struct, frozen=True):
    """A changed file. Its content is None where there is none, or none was stored."""

    path: str
    existed: bool
    old: bytes | None
    new: bytes | None

    @property
    def texts(self) -> tuple[str, str]:
        old, new = ((c or b"").decode("utf-8", "surrogateescape") for c in (self.old, self.new))
        return old, new


class Sorted(Struct, frozen=True):
    file: File
    role: Role
    parts: Parts | None = None  # of a mixed file

    @property
    def has_code(self) -> bool:
        return self.parts.code_changed if self.parts else self.role == "code"

    @property
    def has_tests(self) -> bool:
        return self.parts.tests_changed if self.parts else self.role not in ("code", "prose")


class Sorter:
    """Sorts files for one check. What is cheap to know comes first, and a search comes last."""

    def __init__(self, suite: Suite, paths: list[str], changed: list[str]) -> None:
        self._suite = suite
        self._readers = Readers(suite, paths, changed)
        self._folders = Folders(suite.root, paths)

    def sort(self, file: File) -> Sorted:
        path = file.path
        if mixed.is_build_file(path) or packages.is_manifest(path):
            return self._sort_build_file(file)
        # A project's own module of a runner's name is its code. Only a new one takes its place.
        if is_runner_config(path) and not (file.existed and _SHADOWS_RUNNER.search(path)):
            return Sorted(file, "settings")
        if self._suite.sets_up_with(path):
            return Sorted(file, "settings")
        is_script = is_check_script(self._suite.root, path, self._suite.steps, file.existed)
        if files.is_source(path) or (is_script and not posixpath.splitext(path)[1]):
            return self._sort_source(file, is_script)
        return Sorted(file, self._role_of_data(file))

    def _sort_build_file(self, file: File) -> Sorted:
        path = file.path
        if file.old is None and posixpath.basename(path) in MAKEFILES:
            return Sorted(file, "settings")
        if packages.is_manifest(path) and self._folders.lies_among_tests(path):
            return Sorted(file, "data")
        if file.new is None:  # deleted, and whatever it said about tests went with it
            return Sorted(file, "mixed", Parts(True, True, file.old, file.old))
        if packages.is_manifest(path):
            scripts = [name for step in self._suite.steps if (name := script_name(step))]
            return Sorted(file, "mixed", packages.take_apart(path, file.old, file.new, scripts))
        if file.old is None and files.is_test_file(path):
            return Sorted(file, "helper")
        return self._take_apart(file, inline=True, documented=False)

    def _sort_source(self, file: File, is_script: bool) -> Sorted:
        path, texts, suite = file.path, file.texts, self._suite
        is_named = files.is_named_as_test(path)
        collected = is_named or is_script or suite.collects(path)
        has_tests = any(declares_tests(path, text, collected=collected) for text in texts)
        if self._folders.lies_among_tests(path) and not self._is_shipped(path, has_tests):
            return Sorted(file, "test" if is_named or has_tests else "helper")
        if is_named and (has_tests or not self._is_product_named_as_test(file)):
            return Sorted(file, "test")
        if path.endswith(".rs") and self._is_rust_test_module(path):
            return Sorted(file, "test")
        inline = path.endswith(".rs") or any("import.meta.vitest" in text for text in texts)
        if has_tests and not inline:
            inline = self._has_code_beside_tests(file)
            if not inline:
                return Sorted(file, "test")
        documented = self._has_running_examples(file)
        if inline or documented or (is_script and "testmod(" in texts[0]):
            return self._take_apart(file, inline=inline, documented=documented)
        if is_script:
            return Sorted(file, "settings")
        if self._is_test_program(file):
            return Sorted(file, "test")
        return Sorted(file, "helper" if self._serves_only_tests(path) else "code")

    def _serves_only_tests(self, path: str) -> bool:
        """Whether a module holds the tests' answers, or lies in a folder that is theirs alone.

        A runner is often pointed at the product's own folder, so that by itself says nothing.
        """
        folder = self._suite.searched_folder_of(path)
        is_theirs = _FOR_TESTS.search(folder) and self._folders.has_tests(folder)
        may_serve = is_theirs or (folder and _HELPER.search(path)) or _ANSWERS.search(path)
        return bool(may_serve) and not self._readers.product_imports(path)

    def _take_apart(self, file: File, *, inline: bool, documented: bool) -> Sorted:
        if file.existed and file.old is None:
            return Sorted(file, "code")
        parts = mixed.take_apart(file.path, *file.texts, inline=inline, documented=documented)
        if file.new is None and parts.with_old_tests is not None:
            parts = Parts(True, True, file.old, file.old)
        elif not file.existed and parts.code_changed:
            parts = Parts(True, parts.tests_changed, None, None)
        return Sorted(file, "mixed", parts)

    def _is_rust_test_module(self, path: str) -> bool:
        """Whether the module above declares this one for tests only."""
        module = self._suite.root / path.removesuffix(".rs").removesuffix("/mod")
        owners = [module.with_name(name) for name in ("lib.rs", "main.rs", "mod.rs")]
        declared = rf"#\[cfg\(test\)\]\s*(pub\S* )?mod {re.escape(module.name)};"
        return any(re.search(declared, text_of(p)) for p in (*owners, Path(f"{module.parent}.rs")))

    def _has_running_examples(self, file: File) -> bool:
        """Whether the file's examples have changed, and the check runs them."""
        path, (old, new) = file.path, file.texts
        if path.endswith(".rs"):
            return True
        if not path.endswith(".py") or examples.prompted(old) == examples.prompted(new):
            return False
        if self._suite.runs_examples_in(path) or ("testmod(" in old and self._suite.starts(path)):
            return True
        return self._readers.loads_examples_in(path)

    def _has_code_beside_tests(self, file: File) -> bool:
        """Whether a Python file with tests in it is also the module that they test."""
        path, text = file.path, file.texts[0] or file.texts[1]
        if not path.endswith(".py") or files.is_named_as_check(path):
            return False
        imports = "\n".join(re.findall(r"(?m)^\s*(?:import|from) .*", text))
        if not self._readers.uses_product(path, imports):
            code = [p.text for p in mixed.pieces_of(path, text) if p.kind == "code"]
            return any(line.startswith(("def ", "class ", "async def ")) for line in code)
        return self._readers.product_imports(path)

    def _is_test_program(self, file: File) -> bool:
        """Whether it is a test without a framework: a program that passes by its exit status."""
        path, text, suite = file.path, file.texts[0] or file.texts[1], self._suite
        if _COMPILED.search(path):
            has_main = bool(re.search(r"\bmain\s*\(", text))
            is_checking = files.is_named_as_check(path) and re.search(_HAS_ENTRY, text)
            is_started = suite.starts_program_of(path) and (is_checking or "assert(" in text)
            return bool(has_main or is_checking) and bool(
                is_started or suite.registered_with_cmake(path)
            )
        if SCRIPT.search(path) and suite.collects(path) and re.search(r"assert|expect\(", text):
            return True
        if files.is_named_as_check(path):
            return suite.starts(path) or suite.registered_with_cmake(path)
        return bool(re.search(r"(?m)^assert\b", text)) and suite.starts(path)

    def _is_product_named_as_test(self, file: File) -> bool:
        """Whether a file that declares no test, such as a library's `test.py`, is a module."""
        path = file.path
        if _ALWAYS_TEST.search(path) or self._suite.starts(path):
            return False
        if not (path.endswith(".py") or SCRIPT.search(path)):
            return False
        if re.search(r"(?m)^(assert\b|class \w*Tests?\b|from .* import \*)", file.texts[0]):
            return False
        if self._folders.is_package(posixpath.dirname(path)) and re.search(
            r"(/test|_spec)\.py$", path
        ):
            return bool(parse_python(file.texts[0]).body)
        return self._readers.product_imports(path)

    def _is_shipped(self, path: str, has_tests: bool) -> bool:
        """Whether a source file's folder is named for tests but is a part of the product."""
        folder = files.folder_of_tests(path)
        if has_tests or not folder or not self._folders.is_without_tests(folder):
            return False
        if self._folders.is_package(folder) and self._folders.is_package(posixpath.dirname(folder)):
            return not folder.endswith("/tests") or self._readers.product_imports(path)
        return self._readers.product_imports(path) and not self._suite.starts(path)

    def _role_of_data(self, file: File) -> Role:
        path, (old, new) = file.path, file.texts
        is_prose = files.is_prose(path)
        if examples.prompted(old) != examples.prompted(new):
            if self._suite.runs_examples_in(path) or self._readers.loads_examples_in(path):
                return "test"
        elif not is_prose and self._suite.collects(path) and not path.endswith((".json", ".toml")):
            return "test"
        may_be_rust = is_prose and self._has_crates and examples.fenced(old) != examples.fenced(new)
        if may_be_rust and self._readers.is_crate_documentation(path):
            return "test"
        if self._folders.lies_among_tests(path):
            if PurePosixPath(path).stem.upper() == "README" and path.count("/") < 2:
                return "prose"
            folder = files.folder_of_tests(path)
            if folder and self._folders.is_without_tests(folder):
                if self._readers.of_data(path) == "product":
                    return "code"
                if is_prose and self._readers.of_data(path) == "nobody":
                    return "prose"
            return "data"
        if packages.lists_dependencies(path) or _ABOUT_THE_PROJECT.search(path):
            return "prose" if is_prose and path not in self._suite.command else "code"
        reader = self._readers.of_data(path)
        if reader == "tests":
            return "data"
        return "prose" if is_prose and reader == "nobody" else "code"

    @cached_property
    def _has_crates(self) -> bool:
        return (self._suite.root / "Cargo.toml").exists()
