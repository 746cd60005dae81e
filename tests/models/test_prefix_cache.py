"""The cache that keeps a turn's work from growing gives what the long way gives."""

from hypothesis import given
from hypothesis import strategies as st

from reins.models.prefix_cache import PrefixCache


def words(letters, mark, start=0):
    return [word + mark for word in "".join(letters[start:]).split()]


@given(st.lists(st.tuples(st.integers(0, 30), st.text("ab ", max_size=6), st.sampled_from("!!!?"))))
def test_the_cache_gives_the_same_after_any_growth_cut_or_other_argument(changes):
    resumed, letters = PrefixCache(words, lambda before, _: before == " "), []
    for keep, more, mark in changes:
        letters = [*letters[:keep], *more]
        assert resumed(letters, mark) == words(letters, mark)


def test_what_has_not_changed_is_not_converted_again():
    converted = []

    def convert(items, start):
        converted.extend(items[start:])
        return items[start:]

    copy = PrefixCache(convert, lambda *_: True)
    items = [object() for _ in range(100)]
    assert all(copy(items[:n]) == items[:n] for n in range(101))
    assert len(converted) < 2 * len(items)
