"""Plays a task that rewrites some files, and returns what was measured in the check's run."""

from support.projects import own_runs, play, put


def check_run(reins, before, after, check, **options):
    """The first run of `check` on a project that began as `before` and was given `after`."""
    moves = [put(path, text) for path, text in after.items()]
    _, events = play(reins, before, moves, check=check, **options)
    return next(run for run in own_runs(events) if run.basis == "current")


def missed(run):
    """The unexercised lines by file, of a run that must have passed."""
    assert run.status == "passed", run.output
    if run.unexercised is None:
        return None
    return {file.path: list(file.lines) for file in run.unexercised}


def marked(text):
    """The numbers of the lines that end in the comment `missed`."""
    return [n for n, line in enumerate(text.split("\n"), 1) if line.rstrip().endswith(" missed")]
