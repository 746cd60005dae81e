"""Classifies a file as prose, source or test by its path (relative, with forward slashes)."""

import re

_TEST_FOLDER = re.compile(
    r"(^|/)(tests?|specs?|__tests__|__snapshots__|__mocks__|testdata)/", re.IGNORECASE
)
_TEST_NAME = re.compile(
    r"(^|/)(test(?!ing|er|client|case|imon)[^/]*\.py"  # a library may ship a testing.py
    r"|tests?\.\w+|test[-_][^/]+|[^/]+[-_.](test|spec)\.\w+|[^/]+\.snap)$"
)
_DOCUMENT = re.compile(r"\.(md|markdown|rst|adoc)$", re.IGNORECASE)
_PLAIN_TEXT = re.compile(
    r"(^|/)(readme|licen[cs]e|copying|notice|authors|changelog|changes|news|todo|notes)$|\.txt$",
    re.IGNORECASE,
)
_BUILD_TEXT = re.compile(r"requirements|constraints|CMakeLists")
_SOURCE = re.compile(
    r"\.(pyi?|[cm]?[jt]sx?|vue|svelte|go|rs|c|h|cc|cpp|hpp|java|kt|swift|cs|rb|php|sh|bash|snap)$"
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


def is_test_file(path: str) -> bool:
    """A test, or a helper, fixture or expected output that lives with the tests."""
    return is_named_as_test(path) or bool(_TEST_FOLDER.search(path))
