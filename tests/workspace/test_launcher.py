"""The launcher starts commands alike, whether or not Python's `posix_spawn` has `setsid`."""

import os
import sys

import pytest

from reins.workspace.launcher import NOT_STARTED, Launcher

WITHOUT_SETSID = """
import os
def posix_spawn(*_, **__):
    raise NotImplementedError("posix_spawn: setsid unavailable on this platform")
os.posix_spawn = posix_spawn
"""
# A wrapper that puts lines before the text that the launcher's Python is told to run.
PREPEND = ["/bin/sh", "-c", 'exec "$1" "$2" "$0$3" "$4"']


@pytest.fixture(params=["", WITHOUT_SETSID], ids=["spawn", "fork"])
def run(request, tmp_path):
    launcher = Launcher({"PATH": os.defpath}, [*PREPEND, request.param])

    def run(*argv):
        command = launcher.start(argv, tmp_path, {"WORD": "hello"})
        with command.channel, open(command.output) as output, open(command.report) as report:
            return output.read(), report.read(), command.status()

    yield run
    launcher.close()


def test_a_command_has_its_streams_and_a_session_of_its_own(run):
    program = (
        "import os; os.write(1, os.environb[b'WORD']); os.write(2, b'!');"
        "os.write(99, b'%d' % (os.getsid(0) == os.getpid())); os._exit(7)"
    )
    assert run(sys.executable, "-c", program) == ("hello!", "1", 7)


def test_a_closed_pipe_ends_its_writer_silently(run):
    assert run("/bin/sh", "-c", "yes | head -n 1") == ("y\n", "", 0)


def test_a_missing_program_does_not_start(run):
    output, _, status = run("/no/such/program")
    assert status == NOT_STARTED and "No such file or directory" in output
