"""Several runs of a few test files each, as one result."""

from reins.checks.scope.batches import merge, with_artifacts_of
from reins.core.evidence import CheckRun, Lines


def batch(name, status="passed", tree="a", **more):
    return CheckRun("pytest", "detected", status, 0, tree, selection=(name,), seconds=1, **more)


def test_everything_adds_up():
    one = batch("x", passed=2, skipped=1, altered=("x",), stale_copies=("m.py",))
    two = batch("y", "failed", passed=1, failed=1, failures=("y",), unloaded=("y",), output="Oh")
    three = batch("z", "failed", incomplete=True)
    found = merge([one, batch("w", "no_tests"), two, three])
    assert (found.status, found.passed, found.failed, found.skipped) == ("failed", 3, 2, 1)
    assert (found.selection, found.seconds, found.output.strip()) == (tuple("xwyz"), 4, "Oh")
    assert (found.failures, found.unloaded, found.incomplete) == (("y",), ("y",), True)
    assert (found.altered, found.stale_copies) == (("x",), ("m.py",))


def test_a_line_is_unexercised_only_if_every_batch_missed_it():
    one = batch("x", unexercised=(Lines("m.py", (1, 2)), Lines("n.py", (5,))))
    two = batch("y", unexercised=(Lines("m.py", (2, 3)),))
    assert merge([one, two]).unexercised == (Lines("m.py", (2,)),)
    assert merge([one, two, batch("z")]).unexercised is None


def test_a_batch_that_rewrote_code_leaves_the_result_stale():
    runs = [batch("x", left="b"), batch("y", tree="b"), batch("z", tree="c", left="d")]
    found = with_artifacts_of(merge(runs), runs, [])
    assert (found.tree, found.left) == ("a", "b")
