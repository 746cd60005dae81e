"""Narrowing for pytest and unittest."""

import posixpath
import re
from collections.abc import Sequence
from pathlib import PurePosixPath

from reins.checks.manifests import text_of
from reins.checks.narrowing.invocation import Invocation, as_argument, is_within

_SETTINGS = ("pytest.toml", "pytest.ini", ".pytest.ini", "pyproject.toml", "tox.ini", "setup.cfg")


def pytest_files(call: Invocation, files: Sequence[str]) -> str | None:
    if any("::" in target for target in call.targets):
        return None
    settings = _settings_in(call, ".")
    places = call.targets or _setting(settings, "testpaths") or ["."]
    ignored = call.step.values_of("--ignore --ignore-glob")
    ignored += re.findall(r"--ignore(?:-glob)?[= ]([^\s\"',]+)", settings)
    chosen = [
        path
        for path in call.local(files, r"(?<!conftest)\.py$")
        if is_within(path, places) and not is_within(path, ignored)
    ]
    return _pytest_line(call, chosen)


def pytest_tests(call: Invocation, failures: Sequence[str]) -> str | None:
    """A test runs with all its parameters, whose ids pytest cannot always read back."""
    tests = [re.sub(r"(::[\w.]+)(\[| \().*", r"\1", name) for name in failures]
    if not all(re.fullmatch(r"[^:]+\.\w+(::[\w.]+)*", test) for test in tests):
        return None
    whole_files = {test for test in tests if "::" not in test}
    tests = [t for t in tests if t in whole_files or t.partition("::")[0] not in whole_files]
    return _pytest_line(call, tests)


def _pytest_line(call: Invocation, targets: list[str]) -> str | None:
    if not targets or call.has_flag("--pyargs --lf --last-failed --sw --stepwise"):
        return None
    if any(re.search(r"^/|^\.\./|\[", target) for target in targets):
        return None
    if _nearest_settings(call, targets) != _nearest_settings(call, call.targets):
        return None  # pytest looks for its settings from its targets upward
    words = list(map(as_argument, targets))
    if re.search(r"--cov\b", " ".join((*call.options, _settings_in(call, ".")))):
        words.insert(0, "--cov-fail-under=0")  # a part cannot reach the whole's coverage
    return call.with_targets(words)


def _nearest_settings(call: Invocation, targets: Sequence[str]) -> str:
    paths = [posixpath.relpath(call.folder / t.partition("::")[0], call.folder) for t in targets]
    common = PurePosixPath(posixpath.commonpath(paths or ["."]))
    return next(filter(None, (_settings_in(call, str(p)) for p in (common, *common.parents))), "")


def _settings_in(call: Invocation, folder: str) -> str:
    for name in _SETTINGS:
        text = text_of(call.folder / folder / name)
        if re.search(r"^\[(tool[.:])?pytest\b", text, re.MULTILINE):
            return text
    return ""


def _setting(settings: str, name: str) -> list[str]:
    """The words of a list, in TOML or INI form."""
    found = re.search(rf"^{name} *= *(\[[^\]]*\]|.*(?:\n[ \t]+\S.*)*)", settings, re.MULTILINE)
    if not found:
        return []
    return re.findall(r"[^\s\"',\[\]]+", re.sub(r"#.*", "", found[1]))


def unittest_files(call: Invocation, files: Sequence[str]) -> str | None:
    """Chooses by `-k`. Naming modules instead would change how they are imported and reported."""
    paths = map(PurePosixPath, call.local(files, r"(^|/)(?!__init__)\w+\.py$"))
    stems = [path.stem for path in paths if _is_loaded(call, path)]
    return _unittest_line(call, [f"{lead}{stem}.*" for stem in stems for lead in ("", "*.")])


def _is_loaded(call: Invocation, path: PurePosixPath) -> bool:
    """Whether the command names this module, or would discover it."""
    is_discovery = "discover" in call.step.words or not call.targets
    if not is_discovery and any(path.stem in re.split(r"[./]", t) for t in call.targets):
        return True
    if not is_discovery and "manage.py" not in call.step.words:
        return False
    start = call.step.values_of("-s --start-directory") or call.targets[:1] or ["."]
    pattern = call.step.values_of("-p --pattern") or call.targets[1:2] or ["test*.py"]
    if not is_discovery:  # Django's labels are packages
        start, pattern = [target.replace(".", "/") for target in call.targets], ["test*.py"]
    return is_within(str(path), start) and path.match(pattern[0] or "*")


def unittest_tests(call: Invocation, failures: Sequence[str]) -> str | None:
    patterns = []
    for failure in failures:
        found = re.match(r"([\w.]+) \(([\w.]+)\)", failure)
        if not found:
            return None
        test, owner = found[1], found[2].removesuffix(f".{found[1]}")  # Python 3.11 repeats it
        if owner == "unittest.loader._FailedTest":
            patterns.append(f"*{test}.*")
        elif re.fullmatch(r"(setUp|tearDown)(Class|Module)", test):
            patterns.append(f"*{owner}.*")
        else:
            patterns.append(f"*{owner}.{test}")
    return _unittest_line(call, patterns)


def _unittest_line(call: Invocation, patterns: list[str]) -> str | None:
    if not patterns or any(option.startswith("-k") for option in call.options):
        return None  # a second -k would add tests
    return call.with_more(word for pattern in dict.fromkeys(patterns) for word in ("-k", pattern))
