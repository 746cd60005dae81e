"""What is remembered of a suite's running time."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from reins.checks.scope import durations
from reins.checks.scope.durations import FORMAT, Durations
from reins.core.evidence import CheckRun


@pytest.fixture(autouse=True)
def state(tmp_path, monkeypatch):
    monkeypatch.setenv("REINS_HOME", str(tmp_path / "state"))


def took(seconds, status="passed", **more):
    return CheckRun("pytest", "detected", status, 0, None, seconds=seconds, **more)


@pytest.mark.parametrize(
    ("runs", "suite", "at_least"),
    [
        ([took(3)], 3, 0),
        ([took(3, "failed", passed=1)], 3, 0),
        ([took(3, "failed")], 0, 3),
        ([took(3, "failed", passed=1, incomplete=True)], 0, 3),
        ([took(3, selection=("test_a.py",))], 0, 0),
        ([took(120, "unfinished")], 0, 120),
        ([took(100), took(120, "unfinished")], 0, 120),
        ([took(3), took(120, "unfinished")], 3, 0),  # a hang, which the model may have mended
        ([took(120, "unfinished"), took(3)], 3, 0),
    ],
)
def test_what_the_record_shows(runs, suite, at_least):
    known = Durations()
    known.learn_from_record(runs)
    assert (known.suite, known.at_least) == (suite, at_least)


@pytest.mark.parametrize(
    "text",
    [b"", b"\xff", b"[]", b'{"format": 2, "suite": 5}', b'{"format": 1, "suite": -5}'],
)
def test_a_damaged_file_is_ignored(tmp_path, text):
    durations.remember(tmp_path, took(3))
    assert durations.load(tmp_path, "pytest").suite == 3
    [path] = tmp_path.rglob("*.json")
    path.write_bytes(text)
    assert durations.load(tmp_path, "pytest") == Durations(FORMAT)


def test_a_suite_that_overran_long_ago_gets_another_chance(tmp_path):
    durations.save(tmp_path, "pytest", Durations(FORMAT, at_least=120, measured_at=1))
    assert durations.load(tmp_path, "pytest").at_least == 0


def test_sessions_may_save_at_once(tmp_path):
    def save_and_load(seconds):
        durations.remember(tmp_path, took(seconds))
        return durations.load(tmp_path, "pytest").suite

    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(save_and_load, range(1, 100)))
    assert sum(path.is_file() for path in tmp_path.rglob("*")) == 1
