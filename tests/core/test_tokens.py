import pytest
from support.history import History

from reins.core.conversation import prompt_for
from reins.core.events import Cleared
from reins.core.tokens import (
    WORKING_SIZE,
    estimate_from_text,
    estimate_prompt,
    estimate_text,
    size_limits,
    upper_bound,
)


def estimate(history):
    return estimate_prompt(prompt_for(history), history)


def test_other_scripts_count_for_more_than_their_length_suggests():
    assert estimate_text("word" * 100) == 100
    assert 100 <= estimate_text("語" * 100) <= 150
    assert estimate_text("\udcff" * 8) == 2


def test_the_providers_count_anchors_the_estimate_and_scales_what_is_new():
    history = History("x" * 4000)
    history.bash("ls", "y" * 4000, read=2 * estimate_from_text(prompt_for(history)))
    assert estimate(history) == pytest.approx(2 * estimate_from_text(prompt_for(history)), rel=0.01)
    assert estimate(history) <= upper_bound(history)


def test_the_scale_outlives_a_rewrite_but_the_count_does_not():
    history = History("x" * 4000)
    result = history.bash("ls", "y" * 40_000)
    history.bash("pwd", read=2 * estimate_from_text(prompt_for(history)))
    history.add(Cleared(((result.seq, "stub"),)))
    assert estimate(history) == pytest.approx(2 * estimate_from_text(prompt_for(history)), rel=0.01)
    assert upper_bound(history) is None


def test_a_truncating_servers_count_is_not_believed():
    history = History("x" * 80_000)
    history.bash("ls", read=4096)
    assert estimate(history) > 20_000
    assert upper_bound(history) > 20_000


@pytest.mark.parametrize("window", [8_000, 32_768, 200_000, 1_000_000])
def test_every_window_leaves_room_for_a_reply(window):
    room = size_limits(window, 64_000)
    assert window * 0.75 <= room.ceiling <= window - 2_000
    assert room.working < room.ceiling and room.working <= WORKING_SIZE
