"""Running a real test command, and reading its report."""

import subprocess

from reins.checks.commands.scripts import expand_steps
from reins.checks.reports.reading import read
from support.projects import NO_PLUGINS


def report(reins, files, command):
    reins.write(files)
    done = subprocess.run(
        command,
        shell=True,
        cwd=reins.project,
        env=reins.env | NO_PLUGINS,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    return read(reins.project, expand_steps(reins.project, command), done.returncode, done.stdout)
