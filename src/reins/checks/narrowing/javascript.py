"""Narrowing for Node's own runner, Jest, Vitest and Mocha."""

import os
import re
from collections.abc import Sequence

from reins.checks.manifests import text_of
from reins.checks.narrowing.invocation import Invocation, as_argument, is_within, split_place

_SOURCE = r"\.[cm]?[jt]sx?$"
_GLOB = r"[*?\[\]{}()]"
# The files that `node --test` picks when it is given none.
_NODE_DEFAULT = r"(^|/)test/|(^|/)(test(-[^/]*)?|[^/]*[._-]test)\.[cm]?[jt]s$"
# A part cannot reach the coverage that is asked of the whole.
_NO_THRESHOLD = {"jest": ["--coverage=false"], "vitest": ["--coverage.enabled=false"]}


def files(call: Invocation, paths: Sequence[str]) -> str | None:
    chosen = call.local(paths, _SOURCE)
    if not all(re.search(r"\*", t) or os.path.exists(call.folder / t) for t in call.targets):
        return None  # a target is a pattern of the runner's own kind
    if any(re.search(r"[{(]", target) for target in call.targets):
        return None
    if call.targets:
        chosen = [path for path in chosen if is_within(path, call.targets)]
    elif call.runner.name == "node":
        chosen = [path for path in chosen if _is_given_to_node(call, path)]
    return _line(call, chosen)


def tests(call: Invocation, failures: Sequence[str]) -> str | None:
    """Runs the files that hold the tests, since those in one file often depend on each other."""
    if call.runner.name == "vitest":
        paths = [re.split(r" [>\[] ", name)[0] for name in failures]
    else:
        paths = [split_place(name)[1] for name in failures]
    if call.runner.name == "node":  # its report may name a file from the root, or a helper
        paths = [path.removeprefix(f"{call.step.folder}/") for path in paths]
        if not all(_is_given_to_node(call, path) for path in paths):
            return None
    if not all(re.search(_SOURCE, path) and (call.folder / path).is_file() for path in paths):
        return None
    return _line(call, paths)


def _line(call: Invocation, paths: list[str]) -> str | None:
    name = call.runner.name
    if not paths or _checks_coverage(call) or "tape" in call.step.words[:1]:
        return None
    if call.has_flag("--shard --test-shard --testPathPattern --testPathPatterns --changed -o"):
        return None
    if name == "jest":  # it takes patterns, and a list-valued flag would swallow bare words
        patterns = [f"/{_escape(path)}$" for path in paths]
        return call.with_targets([*_NO_THRESHOLD[name], *patterns])
    if any(re.search(_GLOB, path) for path in paths):
        return None
    return call.with_targets([*_NO_THRESHOLD.get(name, []), *map(as_argument, paths)])


def mocha_files(call: Invocation, paths: Sequence[str]) -> str | None:
    """Mocha adds the files in its settings to those that it is given, so it may run more."""
    if any(re.search(r"[{(]", target) for target in call.targets):
        return None
    places = []
    for target in call.targets or ["test"]:
        if os.path.isdir(call.folder / target) and not call.has_flag("--recursive"):
            target += "/*"
        places.append(target)
    chosen = call.local(paths, _SOURCE)
    if not all(is_within(path, places) for path in chosen):
        return None  # its settings may add them
    # A file that is not named as a test may set up hooks for the others.
    if any(os.path.isfile(call.folder / t) and not _is_test(t) for t in call.targets):
        return None
    return _line(call, chosen)


def mocha_tests(call: Invocation, failures: Sequence[str]) -> str | None:
    if call.has_flag("-g --grep -f --fgrep -i --invert") or _checks_coverage(call):
        return None
    if any(re.search(r'" hook\b|^Uncaught error', name) for name in failures):
        return None
    titles = (_escape(name).replace(" ", r"\s+") for name in failures)
    return call.with_more(["--grep", rf"^\s*(?:{'|'.join(titles)})\s*$"])


def _is_given_to_node(call: Invocation, path: str) -> bool:
    if call.targets:
        return is_within(path, call.targets)
    return bool(re.search(_NODE_DEFAULT, path))


def _is_test(path: str) -> bool:
    return bool(re.search(r"(test|spec)[^/]*$", path))


def _checks_coverage(call: Invocation) -> bool:
    if not {"c8", "nyc"} & set(call.step.programs):
        return any(option.startswith("--test-coverage-") for option in call.step.words)
    names = ("package.json", ".nycrc", ".nycrc.json", ".c8rc", ".c8rc.json")
    texts = [call.start, *(text_of(call.folder / name) for name in names)]
    return any(re.search(r"check-?[cC]overage|--100", text) for text in texts)


def _escape(text: str) -> str:
    return re.sub(r"[\\^$.*+?()\[\]{}|]", r"\\\g<0>", text)
