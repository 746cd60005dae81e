"""Folded pastes, dropped files and loose completion, without a terminal."""

import pytest
from prompt_toolkit.buffer import Buffer

from reins.frontends.terminal import pastes
from reins.frontends.terminal.completion import best_matches

LONG = "line\r" * 9


@pytest.fixture
def draft():
    buffer = Buffer()
    buffer.pastes = pastes.Pastes(buffer)
    return buffer


def test_a_torn_paste_is_one_label(draft, monkeypatch):
    monkeypatch.setattr(pastes, "SAME_PASTE", 60)
    for piece in ("a\r", "\nb\r\n", LONG, "end"):
        draft.pastes.insert(piece)
    assert draft.text == "[Pasted text #1: 12 lines]"
    assert draft.pastes.unfold(draft.text) == "a\nb\n" + "line\n" * 9 + "end"


@pytest.mark.parametrize(
    ("key", "left"),
    [
        (lambda draft: draft.delete_before_cursor(), "see "),
        (lambda draft: draft.delete_before_cursor(len("lines]")), "see "),
        (lambda draft: draft.cursor_left(), "see [Pasted text #1: 9 lines]"),
    ],
)
def test_a_key_takes_a_label_as_a_whole(draft, key, left):
    draft.insert_text("see ")
    draft.pastes.insert(LONG)
    before = draft.document
    key(draft)
    draft.pastes.keep_labels_whole(before)
    assert (draft.text, draft.cursor_position) == (left, len("see "))


def test_the_same_paste_again_unfolds_it(draft, monkeypatch):
    monkeypatch.setattr(pastes, "SAME_PASTE", 0)
    draft.pastes.insert(LONG)
    draft.pastes.insert(LONG)
    assert draft.text == "line\n" * 9


@pytest.mark.parametrize("start", ["!rm x", "/undo"])
def test_a_folded_paste_is_never_a_command(draft, start):
    draft.pastes.insert(start + "\r" + LONG)
    assert draft.pastes.unfold(draft.text).startswith(f" {start}")


@pytest.mark.parametrize(
    ("form", "images"),
    [
        ("{}/a b.png", 1),
        ("'{}/a b.png' ", 1),
        (r"{0}/a\ b.png {0}/a\ b.png", 2),
        ("file://{}/a%20b.png\r\n", 1),
        ("{}/text.png", 0),
        ("{}/a b.png is the one", 0),
        ("'{}/a\0", 0),
    ],
)
def test_a_dropped_image_is_attached_and_any_other_path_stays_text(draft, tmp_path, form, images):
    (tmp_path / "a b.png").write_bytes(b"\x89PNG\r\n\x1a\n")
    (tmp_path / "text.png").write_text("no image")
    draft.pastes.insert(form.format(tmp_path))
    expected = f'@"{tmp_path}/a b.png" ' * images or form.format(tmp_path)
    assert draft.pastes.unfold(draft.text) == expected


def test_paths_match_loosely_and_the_closest_comes_first():
    paths = ["in/voice/to/t.py", "src/invoice_total.py", "src/invtot.py", "README.md", "a[^].md"]
    assert best_matches("InvTot", paths) == [paths[2], paths[1], paths[0]]
    assert best_matches("[^]m", paths) == ["a[^].md"]
