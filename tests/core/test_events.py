"""The index that keeps a turn's work from growing gives what a scan gives."""

from hypothesis import given
from hypothesis import strategies as st

from reins.core.events import Began, Noted, Record, Warned, every, latest, since

KINDS = (Began, Warned, Noted)


@given(st.lists(st.sampled_from(KINDS)), st.lists(st.sampled_from(KINDS), max_size=3))
def test_a_record_answers_as_a_plain_list_does(kinds, narrowings):
    plain = [kind(*["x"] * (2 if kind is Noted else 1), seq=seq) for seq, kind in enumerate(kinds)]
    whole = record = Record(plain)
    for kind in narrowings:
        record, plain = since(kind, record), since(kind, plain)
    if record is not whole:
        whole.append(Warned("later"))  # no part of a stretch that was taken before
    assert record == plain
    for kind in KINDS:
        assert (every(kind, record), latest(kind, record)) == (
            every(kind, plain),
            latest(kind, plain),
        )
