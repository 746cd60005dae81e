"""The test commands that one folder's manifests and files call for, language by language.

Each is given in a form that goes on after a failure, so that new ones show beside old ones.
"""

import posixpath
import re
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING

from reins.checks.commands import monorepos
from reins.checks.detection.folder import Folder, Suite
from reins.checks.files import is_named_as_test
from reins.checks.manifests import MAKEFILES, text_of
from reins.core.lazy import LazyModule

if TYPE_CHECKING:
    from reins.checks.commands import scripts
    from reins.checks.detection import cmake
else:
    cmake = LazyModule("reins.checks.detection.cmake")
    scripts = LazyModule("reins.checks.commands.scripts")

_MAX_SAMPLED_TESTS = 20  # files that are read to tell which runner they are for
_PYTEST_SETTINGS = ("pytest.ini", "pytest.toml", "pyproject.toml", "setup.cfg", "tox.ini")
_FOR_PYTEST = r"^((async )?def test|(import|from) pytest|class Test\w*:)"
_GRADLE = ("settings.gradle", "settings.gradle.kts", "build.gradle", "build.gradle.kts")
_PHPUNIT = ("phpunit.xml", "phpunit.xml.dist", "phpunit.dist.xml")
_MANIFESTS = {
    *(*MAKEFILES, *_PYTEST_SETTINGS, *_GRADLE, *_PHPUNIT, "setup.py", "manage.py", "tox.toml"),
    *("package.json", "pnpm-workspace.yaml", "Cargo.toml", "go.mod", "go.work", "CMakeLists.txt"),
    *("pom.xml", "Gemfile", ".rspec", "Makefile.PL", "Build.PL", "cpanfile"),
}
_SOLUTIONS, _DOTNET_PROJECTS = (".sln", ".slnx"), (".csproj", ".fsproj", ".vbproj")

# Patterns for the files that a command tests.
ANY, PYTHON = r"", r"\.(pyi?|pyx|pxd)$|pyproject\.toml$"
JS = r"\.([cm]?[jt]sx?|vue|svelte)$|(package|tsconfig)\.json$"
RUST, GO, C = (
    r"\.rs$|Cargo\.",
    r"\.go$|go\.(mod|work)$",
    r"\.([ch](pp|xx)?|cc|hh|cmake)$|CMakeLists",
)
JVM, DOTNET = r"\.(java|kts?|scala|groovy|gradle)$|pom\.xml$", r"\.(cs|fs|vb)(proj)?$"
RUBY, PHP, PERL = r"\.e?rb$", r"\.php$", r"\.(p[lm]|t)$"
# The programs that show which language a recipe tests.
_PROGRAMS = {
    PYTHON: "pytest py.test unittest tox nox manage.py",
    JS: "npm pnpm yarn node jest vitest mocha",
    RUST: "cargo",
    GO: "go gotestsum",
    JVM: "mvn mvnw gradle gradlew",
}
_STARTS_MEMBERS = r"\b(turbo|lerna|nx|wireit|workspaces?)\b|\bpnpm .*(-r|--recursive|--filter|-F)\b"
_ONLY_STARTS_MEMBERS = (
    r"(pnpm|npm)( (-r|--recursive|-ws|--workspaces|--if-present|run|test"
    r"|--(no-)?color|--stream|--silent|--aggregate-output|--reporter=\S+))+"
)


def is_manifest(name: str) -> bool:
    return name in _MANIFESTS or name.endswith((*_SOLUTIONS, *_DOTNET_PROJECTS))


def suites_of(folder: Folder) -> Iterator[Suite]:
    """Yield one folder's test commands, the likeliest first."""
    tests = [path for path in folder.files if is_named_as_test(path)]
    yield from _make(folder)
    yield from _node(folder, [path for path in tests if re.search(JS, path)])
    yield from _cargo(folder)
    yield from _go(folder, tests)
    yield from _python(folder, [path for path in tests if path.endswith(".py")])
    if "CMakeLists.txt" in folder.manifests and (command := cmake.test_command(folder)):
        yield Suite(C, command, (folder.path,))
    yield from _jvm(folder)
    yield from _others(folder)


def in_folder(folder: str, command: str) -> str:
    if folder == ".":
        return command
    return f"cd {shlex.quote(folder)} && {command}"


def all_of(commands: Sequence[str]) -> str:
    """One line that runs every command, and fails if any does."""
    if len(commands) == 1:
        return commands[0]
    *earlier, last = [f"({line})" if re.search(r"[;&]", line) else line for line in commands]
    return "".join(f"{line} || failed=1; " for line in earlier) + f"{last} && exit ${{failed-0}}"


def _make(folder: Folder) -> Iterator[Suite]:
    makefile = "\n".join(folder.manifests.get(name, "") for name in MAKEFILES)
    if not makefile.strip() or "\n# CMAKE generated" in f"\n{makefile}":
        return
    for target in ("test", "tests", "check"):
        if re.search(rf"^([\w-]+ +)*{target}( +[\w-]+)* *:(?!=)", makefile, re.MULTILINE):
            steps = scripts.expand_steps(folder.path, f"make {target}")
            names = {step.words[0] for step in steps if step.words}
            languages = [key for key, programs in _PROGRAMS.items() if names & {*programs.split()}]
            yield Suite("|".join(languages) or ANY, f"make {target}", (folder.path,))
            return


def _test_script(package: str) -> str:
    script = scripts.package_scripts(package).get("test", "") if package else ""
    return "" if "no test specified" in script else script


def _node(folder: Folder, tests: list[str]) -> Iterator[Suite]:
    package = folder.manifests.get("package.json", "")
    script = _test_script(package)
    members = monorepos.node_members(folder.path)
    if any(_test_script(text_of(member / "package.json")) for member in members):
        command = _node_workspace(folder, script, members)
        if re.fullmatch(_ONLY_STARTS_MEMBERS, script) and "pretest" in scripts.package_scripts(
            package
        ):
            command = f"{monorepos.package_manager(folder.path)} run pretest && {command}"
        yield Suite(JS, command, tuple(members))
    elif script:
        yield Suite(JS, f"{monorepos.package_manager(folder.path)} test", tuple(members))
    elif tests := [path for path in tests if not _is_tested_below(folder.path, path)]:
        if "node:test" in _read_sample(folder.path, tests):
            yield Suite(JS, "node --test")
        for name, command in (("vitest", "vitest run"), ("jest", "jest"), ("mocha", "mocha")):
            if f'"{name}"' in package:
                yield Suite(JS, f"npx --no-install {command}")


def _node_workspace(folder: Folder, script: str, members: list[Path]) -> str:
    """The command that runs the root's `script`, if there is one, and every member's tests."""
    manager = monorepos.package_manager(folder.path)
    if re.fullmatch(_ONLY_STARTS_MEMBERS, script):  # it would stop at the first member that fails
        script = ""
    elif re.search(_STARTS_MEMBERS, script):
        return f"{manager} test"
    root = " --include-workspace-root" if script else ""
    # `npm init` leaves a test script that only fails.
    unfit = [m for m in members if "no test specified" in text_of(m / "package.json")]
    if manager == "pnpm":
        filters = [shlex.quote(f"!./{member.relative_to(folder.path)}") for member in unfit]
        return f"pnpm -r --no-bail{root}{''.join(f' --filter {each}' for each in filters)} test"
    if manager == "yarn" and folder.has(".yarnrc.yml"):
        return "yarn workspaces foreach --all run test"
    # Yarn 1 stops at a member that has no tests, and npm can run the same scripts.
    chosen = " --workspaces"
    if unfit:
        fit = [str(member.relative_to(folder.path)) for member in members if member not in unfit]
        chosen = "".join(f" --workspace={shlex.quote(name)}" for name in fit)
    return f"npm test{chosen} --if-present{root}"


def _cargo(folder: Folder) -> Iterator[Suite]:
    if "Cargo.toml" not in folder.manifests:
        return
    sources = (text_of(folder.path / path) for path in folder.files if path.endswith(".rs"))
    if not (folder.is_above or any(re.search(r"test\]|//[/!] ```", text) for text in sources)):
        return
    command = "cargo test"
    if re.search(r"^\[workspace[].]", folder.manifests["Cargo.toml"], re.MULTILINE):
        command += " --workspace"
    command += f" --no-fail-fast{folder.offline('--offline')}"
    if folder.is_above and folder.limits().confined:
        command += f" --target-dir={folder.limits().scratch}/cargo-target"
    yield Suite(RUST, command, tuple(monorepos.cargo_members(folder.path)))


def _go(folder: Folder, tests: list[str]) -> Iterator[Suite]:
    if not (folder.is_above or any(path.endswith("_test.go") for path in tests)):
        return
    command = "go test -v" if folder.limits().counts_tests else "go test"
    if members := monorepos.go_members(folder.path):
        patterns = [f"./{member.relative_to(folder.path) / '...'}" for member in members]
        yield Suite(GO, f"{command} {shlex.join(patterns)}", tuple(members))
    elif "go.mod" in folder.manifests:
        yield Suite(GO, f"{command} ./...")


def _python(folder: Folder, all_tests: list[str]) -> Iterator[Suite]:
    tests = [path for path in all_tests if not _is_nested(folder.path, path)]
    own = list(_python_commands(folder, tests)) if tests else []
    members = monorepos.uv_members(folder.path)
    # Each on its own: their test modules often have the same names.
    tested = [str(m.relative_to(folder.path)) for m in members if _has_python_tests(m)]
    if tested:
        commands = [in_folder(name, "python3 -m pytest") for name in tested]
        if own or (folder.is_above and _has_python_tests(folder.path)):
            ignored = shlex.join(f"--ignore={name}" for name in tested)
            commands.insert(0, f"python3 -m pytest {ignored}")
        yield Suite(PYTHON, all_of(commands), tuple(members))
    for command in own:
        yield Suite(PYTHON, command)
    if "[testenv" in folder.manifests.get("tox.ini", "") or "tox.toml" in folder.manifests:
        yield Suite(PYTHON, "tox")


def _has_python_tests(member: Path) -> bool:
    patterns = ("test_*.py", "test*/**/test_*.py", "test*/**/*_test.py", "src/**/test_*.py")
    return any(next(member.glob(pattern), None) for pattern in patterns)


def _python_commands(folder: Folder, tests: list[str]) -> Iterator[str]:
    """The shell puts the project's environment on PATH, so `python3` is the project's own."""
    sample = _read_sample(folder.path, tests)
    settings = "\n".join(folder.manifests.get(name, "") for name in _PYTEST_SETTINGS)
    gone = not any(map(folder.has, tests))
    if (
        re.search(r"^\[(tool[.:])?pytest", settings, re.MULTILINE)
        or any(posixpath.basename(path) == "conftest.py" for path in folder.files)
        or re.search(_FOR_PYTEST, sample, re.MULTILINE)
    ):
        yield from ("python3 -m pytest", "pytest")
        if "doctest" not in settings and _needs_only_unittest(folder, tests):
            yield _unittest_command(folder, tests)  # for an environment that lacks pytest
    elif "manage.py" in folder.manifests:
        yield "python3 manage.py test"
    elif gone or "unittest" in sample or "TestCase" in sample:
        yield from (_unittest_command(folder, tests), "python3 -m pytest")


def _unittest_command(folder: Folder, tests: list[str]) -> str:
    home = posixpath.commonpath([posixpath.dirname(path) for path in tests])
    if not home or f"{home.partition('/')[0]}/__init__.py" in folder.files:
        return "python3 -m unittest"
    return f"python3 -m unittest discover -s {shlex.quote(home)}"  # it looks only inside packages


def _needs_only_unittest(folder: Folder, tests: list[str]) -> bool:
    """Whether unittest would find and run all of these tests, just as pytest would."""
    if any(posixpath.basename(path) == "conftest.py" for path in folder.files):
        return False
    homes = {posixpath.dirname(path) for path in tests}
    if len(homes) > 1 and not all(folder.has(f"{home}/__init__.py") for home in homes if home):
        return False
    return all(
        posixpath.basename(path).startswith("test")
        and not re.search(_FOR_PYTEST, text_of(folder.path / path), re.MULTILINE)
        for path in tests
    )


def _jvm(folder: Folder) -> Iterator[Suite]:
    """A wrapper comes first, but it has to fetch its tool, so the installed one is tried next."""
    if not any(re.search(r"(^|/)(src/\w*[tT]est|tests?)/", path) for path in folder.files):
        return
    if "pom.xml" in folder.manifests:
        for program in ["./mvnw"] * folder.has("mvnw") + ["mvn"]:
            command = f"{program} test -B --fail-at-end{folder.offline('--offline')}"
            yield Suite(JVM, command, (folder.path,))
    if any(name in folder.manifests for name in _GRADLE):
        for program in ["./gradlew"] * folder.has("gradlew") + ["gradle"]:
            command = f"{program} test --continue{folder.offline('--offline')}"
            yield Suite(JVM, command, (folder.path,))


def _others(folder: Folder) -> Iterator[Suite]:
    if any(re.fullmatch(r"spec/.*_spec\.rb", path) for path in folder.files):
        if "Gemfile" in folder.manifests:
            yield Suite(RUBY, "bundle exec rspec")
        yield Suite(RUBY, "rspec")
    if any(name in folder.manifests for name in _PHPUNIT):
        yield Suite(PHP, "vendor/bin/phpunit" if folder.has("vendor/bin/phpunit") else "phpunit")
    if any(re.fullmatch(r"t/.*\.t", path) for path in folder.files):
        yield Suite(PERL, "prove -lr t")

    projects = [path for path in folder.files if path.endswith(_DOTNET_PROJECTS)]
    tested = [
        p for p in projects if re.search(r"Test\.?Sdk|MSTest|xunit", text_of(folder.path / p))
    ]
    solutions = [name for name in folder.manifests if name.endswith(_SOLUTIONS)]
    if tested:
        flag = ""
        if all(folder.has(f"{PurePosixPath(p).parent}/obj/project.assets.json") for p in tested):
            flag = folder.offline("--no-restore")
        commands = [f"dotnet test {shlex.quote(name)}{flag}" for name in solutions[:1] or tested]
        yield Suite(DOTNET, all_of(commands), (folder.path,))


def _is_nested(folder: Path, path: str) -> bool:
    """Whether a file belongs to another Python project below `folder`."""
    parents = [folder / parent for parent in PurePosixPath(path).parents[:-1]]
    return any((parent / n).exists() for parent in parents for n in ("pyproject.toml", "setup.py"))


def _is_tested_below(folder: Path, path: str) -> bool:
    """Whether a file belongs to a package below `folder` that has a test script."""
    parents = PurePosixPath(path).parents[:-1]
    return any(_test_script(text_of(folder / parent / "package.json")) for parent in parents)


def _read_sample(folder: Path, tests: list[str]) -> str:
    return "\n".join(text_of(folder / path) for path in tests[:_MAX_SAMPLED_TESTS])
