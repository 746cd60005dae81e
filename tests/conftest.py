import os
import signal

import pytest
from hypothesis import HealthCheck, settings
from support.command import Reins

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

# A run in the background inherits an ignored SIGINT, and would pass that on to what it interrupts.
signal.signal(signal.SIGINT, signal.default_int_handler)

# No test obeys the managed settings of the machine that it runs on.
os.environ["REINS_MANAGED_SETTINGS"] = os.devnull

# The only reasons for which a test may be skipped.
GOOD_REASONS = ("needs ../shared", "needs macOS", "needs Linux")


def pytest_addoption(parser):
    parser.addoption("--full-soak", action="store_true", help="the long form of test_soak.py")


@pytest.fixture
def reins(tmp_path):
    """The real command: `reins("sessions")`, `reins.task([bash("ls"), say("Done.")])`."""
    return Reins(tmp_path.resolve())


@pytest.fixture
def in_process(reins, monkeypatch):
    """As `reins`, and this process takes on its environment and folder, for the Python API."""
    for name in list(os.environ):
        if not name.startswith("PYTEST"):
            monkeypatch.delenv(name)
    for name, value in reins.env.items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(reins.project)
    # An earlier test may have run the command in this process, which then took it for its own.
    monkeypatch.setattr("reins.settings.variables._claimed", False)
    monkeypatch.setattr("reins.settings.variables._exported", {})
    return reins


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and not any(reason in str(report.longrepr) for reason in GOOD_REASONS):
        report.outcome = "failed"
        report.longrepr = f"Skipped with no good reason: {report.longrepr}"
    return report
