"""Finding the test command in what the model typed."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reins.checks import MIGHT_CHECK
from reins.checks.commands.observed import breadth, find_test_commands, is_partial, named_paths
from reins.checks.commands.scripts import expand_steps
from reins.checks.commands.steps import steps
from reins.checks.runners import RUNNERS, runner_for

WHOLE = [
    "npx ava",
    "python3 -m unittest discover -s tests",
    "python manage.py test",
    "uv run --with rich pytest -x",
    "A=1 poetry run python -m pytest",
    "coverage run -m pytest",
    ".venv/bin/pytest",
    "source .venv/bin/activate && pytest",
    "cd sub && tox -e py311",
    "npm t",
    "pnpm run test:unit",
    "yarn test",
    "yarn jest",
    "node --test",
    "npx tape test/a.js",
    "npx vitest run",
    "./node_modules/.bin/mocha",
    "go test ./...",
    "cargo +nightly test",
    "make -j 4 check",
    "uv run --offline --no-sync pytest",
    "go test -v ./...",
    "pnpm --filter @x/a test",
    "pnpm -r --no-bail run test",
    "npm test -w sub",
    "yarn workspace a test",
    "yarn workspaces foreach --all run test",
    "ctest --test-dir sub --output-on-failure",
    "./mvnw -B -pl core clean test",
    "./gradlew --offline :core:test",
    "bundle exec rspec",
    "vendor/bin/phpunit",
    "php -d memory_limit=1G vendor/bin/phpunit",
    "dotnet test -c Release",
    "prove -lr t",
]


@pytest.fixture
def root(reins):
    reins.write({"sub/a": "", ".venv/pyvenv.cfg": ""})
    return reins.project


def seen(root, line):
    return [
        (observed.command, observed.view) for observed in find_test_commands(line, str(root), root)
    ]


@pytest.mark.parametrize("line", WHOLE)
def test_a_runner_is_found_behind_its_wrappers(root, line):
    assert seen(root, f"{line} 2>&1") == [(line, "whole")]
    assert seen(root, f"{line} 2>&1 | grep -v ok | tail -n 5") == [(line, "filtered")]
    assert seen(root, f"{line} || true") == [(line, "hidden")]
    assert re.search(MIGHT_CHECK, line)


def test_every_row_of_the_table_has_an_example(root):
    found = {runner_for(expand_steps(root, line)[-1].words)[0].name for line in WHOLE}
    assert found == {runner.name for runner in RUNNERS}


@pytest.mark.parametrize(
    ("line", "command", "view"),
    [
        ("timeout 60 pytest", "pytest", "whole"),
        ("cd sub && cd .. && pytest", "pytest", "whole"),
        ("pushd sub && pytest", "cd sub && pytest", "hidden"),
        ("(cd sub; ls); pytest", "pytest", "hidden"),
        ("bash -c 'pytest -q'", "pytest -q", "hidden"),
        ("pytest > out.txt", "pytest", "hidden"),
        ("pytest -n4>out.txt", "pytest -n4", "hidden"),
        ("pytest | cat old.log", "pytest", "hidden"),
        ("pytest &", "pytest", "hidden"),
    ],
)
def test_what_surrounds_it_is_dropped(root, line, command, view):
    assert seen(root, line) == [(command, view)]


@pytest.mark.parametrize(
    "line",
    [
        "echo pytest",
        "cat > run.sh <<'END'\npytest\nEND",
        "git commit -m 'make test pass'",
        "pip install pytest",
        "pytest --collect-only",
        "pytest --version",
        "pytest $(cat chosen)",
        "pytest /elsewhere",
        "cd $TMPDIR && pytest",
        "cd ~ && pytest",
        "sub/bin/pytest",
        "make -n test",
        "npx jest -u",
        "npm run test:watch",
        "pnpm add test",
        "pnpm -C /elsewhere test",
        "ctest --test-dir=../other",
        "ctest -N",
        "mvn package -DskipTests",
        "mvn verify deploy",
        "./gradlew build -x test",
        "dotnet test --no-build",
    ],
)
def test_what_proves_nothing_is_no_check(root, line):
    assert seen(root, line) == []


WORDS = "cd pytest make npm test -C bash -c python3 -m env uv run timeout sub/ A=1"
SIGNS = "&& | ; ( ) ' \" \\ $( ` < > <<E # .. ~"
PIECES = [*WORDS.split(), *SIGNS.split(), "\n", "\0", "\udcff", "x" * 300 + "/y"]


@settings(max_examples=300)
@given(st.lists(st.sampled_from(PIECES), max_size=8).map(" ".join), st.sampled_from(WHOLE))
def test_no_command_line_breaks_the_reading(root, noise, runner):
    for line in (f"{noise} {runner}", f"{runner} {noise}"):
        for command, _ in seen(root, line):
            assert named_paths(command) and expand_steps(root, command)
            assert is_partial(command) <= (breadth(command) < 3)


def test_breadth_goes_from_names_to_the_whole_suite():
    commands = ["pytest a.py::b", "pytest a.py", "pytest -k b", "pytest -n 4 tests/"]
    assert list(map(breadth, commands)) == [0, 1, 2, 3]


@pytest.mark.parametrize("line", ["pytest 'a'#b || true", "pytest == a || true", "pytest\n\\ls"])
def test_a_line_that_the_grammar_may_misread_is_not_trusted(root, line):
    assert [view for _, view in seen(root, line)] == ["hidden"]


@pytest.mark.parametrize(
    "recipe", ["A=$$(dirname a)/b pytest", "pytest $(filter-out a,$^)", "echo (a) && pytest"]
)
def test_a_runner_is_found_in_a_recipe_that_is_not_valid_shell(root, recipe):
    (root / "Makefile").write_text(f"test:\n\t@{recipe}\n")
    assert expand_steps(root, "make test")[-1].words[0] == "pytest"


@pytest.mark.parametrize("joint", ["|", "&&"])
def test_a_very_long_and_broken_line_is_read(joint):
    assert [step.joint for step in steps(f"a {joint} " * 10_000)] == [joint] * 10_000
