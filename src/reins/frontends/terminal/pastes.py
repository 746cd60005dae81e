"""Long pastes and images, which stand in the draft as short labels until it is sent."""

import os
import re
import shlex
import time
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import unquote

from prompt_toolkit.buffer import Buffer
from prompt_toolkit.document import Document

from reins.core.lazy import LazyModule
from reins.core.text import count
from reins.frontends.terminal.keyboard import SAME_PASTE

if TYPE_CHECKING:
    from reins.tools import media
else:
    media = LazyModule("reins.tools.media")

LABEL = re.compile(r"\[(?:Pasted text|Image) #\d+[^\[\]\n]*\]")
_MAX_LINES, _MAX_CHARACTERS = 5, 800  # a longer paste is folded
_MAX_DROP_LENGTH = 10_000  # characters; a longer paste is no list of files


class Pastes:
    """Puts pastes into a draft, and knows what each label there stands for."""

    def __init__(self, draft: Buffer) -> None:
        self._draft = draft
        self._texts: dict[str, str] = {}  # by label
        self._last = ("", "")  # the latest paste, and what stands for it in the draft
        self._last_at = 0.0

    def insert(self, text: str) -> None:
        """Add a paste. A piece that follows at once joins it, and the same again unfolds it."""
        earlier, shown = self._last
        is_there = bool(shown) and self._draft.document.text_before_cursor.endswith(shown)
        if is_there and time.monotonic() - self._last_at < SAME_PASTE:
            text = earlier + text
            self._draft.delete_before_cursor(len(shown))
            self._texts.pop(shown, None)
            shown = self._fold(with_newlines(text))
        elif is_there and text == earlier and shown in self._texts:
            self._draft.delete_before_cursor(len(shown))
            shown = with_newlines(text)
        else:
            shown = self._fold(with_newlines(text))
        self._draft.insert_text(shown)
        self._last, self._last_at = (text, shown), time.monotonic()

    def insert_image(self, path: Path) -> None:
        self._draft.insert_text(self._image_label(str(path)) + " ")

    def keep_labels_whole(self, before: Document) -> None:
        """After a key: erase the rest of a label that it cut, and move the cursor out of one.

        What a damaged label stood for would be lost without a word.
        """
        old, new, cursor = before.text, self._draft.text, self._draft.cursor_position
        start, end = cursor, cursor + len(old) - len(new)
        if end < start or old[:start] + old[end:] != new:
            return  # the key neither erased nor moved
        for label in LABEL.finditer(old):
            first, last = label.span()
            if label[0] not in self._texts or not (first < start < last or first < end < last):
                continue
            if start < end:
                start, end = min(start, first), max(end, last)
            else:
                start = end = first if cursor < before.cursor_position else last
        if (start, end) != (cursor, cursor + len(old) - len(new)):
            self._draft.document = Document(old[:start] + old[end:], start)

    def unfold(self, draft: str) -> str:
        """Return a draft with each label replaced by what it stands for."""

        def replace(label: re.Match[str]) -> str:
            text = self._texts.get(label[0], label[0])
            if label[0].startswith("[Image") and draft[: label.start()][-1:].strip():
                return " " + text  # an @path counts only at the start of a word
            return text

        text = LABEL.sub(replace, draft)
        if text.startswith(("!", "/")) and LABEL.match(draft):
            return " " + text  # what the user cannot see must not run as a command
        return text

    def _fold(self, text: str) -> str:
        """Return what stands for a paste in the draft."""
        document = self._draft.document
        starts_word = not document.text_before_cursor[-1:].strip()
        if starts_word and not document.text.startswith("!") and (paths := _dropped_images(text)):
            return "".join(self._image_label(path) + " " for path in paths)
        lines = text.rstrip("\n").count("\n") + 1
        if lines <= _MAX_LINES and len(text) <= _MAX_CHARACTERS:
            return text
        size = count(lines, "line") if lines > 1 else count(len(text), "character")
        label = f"[Pasted text #{len(self._texts) + 1}: {size}]"
        self._texts[label] = text
        return label

    def _image_label(self, path: str) -> str:
        label = f"[Image #{len(self._texts) + 1}]"
        self._texts[label] = f'@"{path}"'
        return label


def with_newlines(pasted: str) -> str:
    """Terminals send a paste's line breaks as carriage returns."""
    return pasted.replace("\r\n", "\n").replace("\r", "\n")


def _dropped_images(text: str) -> list[str]:
    """Return the images that a paste names, if it holds nothing else.

    A terminal pastes a dropped file's path: bare, in a shell's quotes or escapes, or as a URL.
    """
    text = text.strip()
    if len(text) > _MAX_DROP_LENGTH or not text.startswith(("/", "~/", "'", '"', "file://")):
        return []
    try:
        readings = [text.split("\n"), shlex.split(text)]
    except ValueError:
        readings = [text.split("\n")]
    for words in readings:
        paths = [_path_of(word) for word in words]
        if all(map(_is_image, paths)):
            return paths
    return []


def _path_of(word: str) -> str:
    if word.startswith("file://"):
        return unquote("/" + word.removeprefix("file://").partition("/")[2])
    return os.path.expanduser(word)


def _is_image(path: str) -> bool:
    if not (os.path.isabs(path) and os.path.isfile(path)) or re.search('["\n]', path):
        return False
    try:
        return (media.media_type_of(Path(path)) or "").startswith("image/")
    except OSError:
        return False
