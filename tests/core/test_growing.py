"""The two shortcuts that keep a turn's work from growing give what the long way gives."""

from hypothesis import given
from hypothesis import strategies as st

from reins.core.events import Began, Noted, Record, Warned, every, latest, since
from reins.core.growing import resuming

KINDS = (Began, Warned, Noted)


def words(letters, start, mark):
    return [word + mark for word in "".join(letters[start:]).split()]


@given(st.lists(st.tuples(st.integers(0, 30), st.text("ab ", max_size=6), st.sampled_from("!!!?"))))
def test_resuming_gives_the_same_after_any_growth_cut_or_other_argument(changes):
    resumed, letters = resuming(lambda before, _: before == " ")(words), []
    for keep, more, mark in changes:
        letters = [*letters[:keep], *more]
        assert resumed(letters, mark) == words(letters, 0, mark)


def test_what_has_not_changed_is_not_converted_again():
    converted = []

    @resuming(lambda *_: True)
    def copy(items, start):
        converted.extend(items[start:])
        return items[start:]

    items = [object() for _ in range(100)]
    assert all(copy(items[:n]) == items[:n] for n in range(101))
    assert len(converted) < 2 * len(items)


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
