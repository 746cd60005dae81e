"""Narrowing for Go, Cargo, CTest, RSpec and PHPUnit."""

import posixpath
import re
from collections.abc import Sequence

from reins.checks.manifests import text_of
from reins.checks.narrowing.invocation import Invocation, as_argument, is_within, split_place

_CARGO_TARGETS = "--lib --doc --bins --bin --test --tests --all-targets -p --package --workspace"


def go_files(call: Invocation, files: Sequence[str]) -> str | None:
    """Go tests whole packages."""
    if call.has_flag("-args -C") or not all(re.match(r"\.(/|$)", t) for t in call.targets):
        return None
    paths = call.local(files, r"_test\.go$")
    places = [re.sub(r"/\.\.\.$", "/**", t) for t in call.targets if t.endswith("/...")]
    places += [f"{target}/*" for target in call.targets or ["."] if not target.endswith("/...")]
    folders = [posixpath.dirname(path) for path in paths if is_within(path, places)]
    folders = [folder for folder in folders if not _is_outside_module(call, folder)]
    if not folders:
        return None
    return call.with_targets(f"./{folder}" for folder in folders)


def _is_outside_module(call: Invocation, folder: str) -> bool:
    """Whether `./...` passes over this folder."""
    parts = list(filter(None, folder.split("/")))
    if any(part == "testdata" or part.startswith(("_", ".")) for part in parts):
        return True
    return any(call.folder.joinpath(*parts[: n + 1], "go.mod").exists() for n in range(len(parts)))


def go_tests(call: Invocation, failures: Sequence[str]) -> str | None:
    pairs = list(map(split_place, failures))
    if call.has_flag("-args -run") or not all(re.fullmatch(r"\w[\w./~-]*", p) for _, p in pairs):
        return None
    packages = [package for _, package in pairs]
    if "command-line-arguments" in packages:  # it was given files
        return None
    tests = dict.fromkeys(test.partition("/")[0] for test, _ in pairs)
    if not all(re.fullmatch(r"\w+", test) for test in tests):
        return call.with_targets(packages)
    return call.with_targets([f"-run=^({'|'.join(tests)})$", *packages])


def cargo_files(call: Invocation, files: Sequence[str]) -> str | None:
    """Only an integration test is a file that Cargo can run by itself."""
    manifest = text_of(call.folder / "Cargo.toml")
    if call.has_flag(f"{_CARGO_TARGETS} --all --manifest-path --") or call.targets:
        return None
    paths = call.local(files, r"\.rs$")
    if not paths or re.search(r"\[\[test\]\]|autotests|\[workspace\]", manifest):
        return None
    if not all(re.fullmatch(r"tests/\w[\w-]*\.rs", path) for path in paths):
        return None
    return call.with_more(f"--test={path[len('tests/') : -len('.rs')]}" for path in paths)


def cargo_tests(call: Invocation, failures: Sequence[str]) -> str | None:
    tests = [split_place(name)[0] or name for name in failures]  # -q names no place
    if call.targets or not all(re.fullmatch(r"\w[\w:]*", test) for test in tests):
        return None
    words = ["--exact", *dict.fromkeys(tests)]
    if not call.has_flag("--"):
        words.insert(0, "--")
    return call.with_more(words)


def ctest_tests(call: Invocation, failures: Sequence[str]) -> str | None:
    if call.has_flag("-R --tests-regex -I -U --union --rerun-failed"):
        return None
    names = (re.sub(r"[^\w /-]", r"\\\g<0>", name) for name in failures)
    return call.with_more(["-R", f"^({'|'.join(names)})$"])


def rspec_files(call: Invocation, files: Sequence[str]) -> str | None:
    paths = [p for p in call.local(files, r"_spec\.rb$") if is_within(p, call.targets or ["spec"])]
    return _rspec_line(call, paths)


def rspec_tests(call: Invocation, failures: Sequence[str]) -> str | None:
    """Runs their files, since an example's line differs between versions of a file."""
    return _rspec_line(call, [split_place(name)[1] for name in failures])


def _rspec_line(call: Invocation, paths: list[str]) -> str | None:
    if not paths or not all(re.fullmatch(r"[^:\[]+\.rb", path) for path in paths):
        return None
    if call.has_flag("-P --pattern --exclude-pattern") or any(":" in t for t in call.targets):
        return None
    return call.with_targets(map(as_argument, paths))


def phpunit_files(call: Invocation, files: Sequence[str]) -> str | None:
    """Chooses by class, since PHPUnit before version 10 takes only one path."""
    paths = call.local(files, r"(^|/)\w+Test\.php$")
    return _phpunit_line(call, [rf"{posixpath.basename(p).removesuffix('.php')}::" for p in paths])


def phpunit_tests(call: Invocation, failures: Sequence[str]) -> str | None:
    found = [re.match(r"[\w\\]*?(\w+::\w+)", name) for name in failures]
    if not all(found):
        return None
    return _phpunit_line(call, [rf"{match[1]}\b" for match in found if match])


def _phpunit_line(call: Invocation, patterns: list[str]) -> str | None:
    if not patterns or call.has_flag("--filter"):
        return None
    choice = rf"/\b({'|'.join(dict.fromkeys(patterns))})/"
    return call.with_targets(["--filter", choice, *call.targets])
