"""Classifies a file as prose, source or test by its path (relative, with forward slashes).

A name is only a first guess. The verdict goes by `sorting/`, which also looks at the check.
"""

import re

from reins.core.lazy import lazy_pattern

_TEST_FOLDER = lazy_pattern(
    r"(^|/)(tests?|specs?|__tests__|__snapshots__|__mocks__|testdata|test-d)/", re.IGNORECASE
)
_TEST_NAME = lazy_pattern(
    r"(^|/)(test(?!ing|er|client|case|imon)[^/]*\.py"  # a library may ship a testing.py
    r"|tests?\.\w+|test[-_][^/]+|[^/]+[-_.](test|spec)(-d)?\.\w+|[^/]+\.(snap|t|bats)"
    r"|[^/]+_unittest\.\w+|[^/]*[a-z0-9]Tests?\.(java|kt|cs|php|swift))$"
)
_CHECK_LIKE = lazy_pattern(r"(^|[\W_])(run_?)?(tests?|checks?|verify|validate|ci|spec)([\W_]|$)")
_COMPILED = lazy_pattern(r"\.(c|cc|cpp|cxx|h|hpp|o)$")
_DOCUMENT = lazy_pattern(r"\.(md|markdown|rst|adoc)$", re.IGNORECASE)
_PLAIN_TEXT = lazy_pattern(
    r"(^|/)(readme|licen[cs]e|copying|notice|authors|changelog|changes|news|todo|notes)$|\.txt$",
    re.IGNORECASE,
)
_BUILD_TEXT = lazy_pattern(r"requirements|constraints|CMakeLists")
_SOURCE = lazy_pattern(
    r"\.(pyi?|[cm]?[jt]sx?|vue|svelte|go|rs|c|h|cc|cpp|hpp|java|kt|swift|cs|rb|php|sh|bash|snap"
    r"|cxx|hh|scala|exs?|lua|pl|pm|t|bats)$"
)


def is_prose(path: str) -> bool:
    """Whether the file is documentation. Changing only such files calls for no check."""
    if _DOCUMENT.search(path):
        return True
    return bool(_PLAIN_TEXT.search(path)) and not (_BUILD_TEXT.search(path) or is_test_file(path))


def is_source(path: str) -> bool:
    return bool(_SOURCE.search(path))


def is_named_as_test(path: str) -> bool:
    return is_source(path) and bool(_TEST_NAME.search(path))


def is_named_as_check(path: str) -> bool:
    """Whether the name suits a test or a check's script, if a check turns out to run it."""
    return bool(_CHECK_LIKE.search(path))


def is_product_source(word: str) -> bool:
    """Whether a word in a build file names a C source or object that is not a test's."""
    return bool(_COMPILED.search(word)) and not (is_named_as_check(word) or is_test_file(word))


def folder_of_tests(path: str) -> str:
    """The outermost folder above this file that is named for tests, or nothing."""
    if found := _TEST_FOLDER.search(path):
        return path[: found.end() - 1]
    return ""


def is_test_file(path: str) -> bool:
    """A test, or a helper, fixture or expected output that lives with the tests."""
    return is_named_as_test(path) or bool(_TEST_FOLDER.search(path))
