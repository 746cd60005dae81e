"""The state of the inline screen's input: the draft, and any menu or question in its place.

`keys.py` changes it, `layout.py` draws it, and `inline.py` opens menus and questions in it.
"""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from prompt_toolkit.buffer import Buffer
from prompt_toolkit.document import Document
from prompt_toolkit.filters import Condition
from prompt_toolkit.history import FileHistory
from prompt_toolkit.key_binding.key_processor import KeyProcessor

from reins.core.lazy import LazyModule
from reins.frontends.terminal.chooser import Chooser
from reins.frontends.terminal.completion import completer
from reins.frontends.terminal.pastes import Pastes
from reins.frontends.terminal.picker import Picker
from reins.frontends.terminal.screen import Controls
from reins.workspace.files import digest, write_atomically
from reins.workspace.places import project_state

if TYPE_CHECKING:
    from reins.frontends.terminal import clipboard
else:
    clipboard = LazyModule("reins.frontends.terminal.clipboard")

_LATE_ENTER = 1.0  # seconds
_NO_IMAGE = (
    "No image was found on the clipboard. On Linux that needs wl-paste or xclip. "
    "You can also drag the file here, or name it with @."
)


class _History(FileHistory):
    """The input history, in a file that only the user can read. Labels are stored unfolded."""

    def __init__(self, file: Path, unfold: Callable[[str], str]) -> None:
        super().__init__(file)
        self._file, self._unfold = file, unfold

    def store_string(self, string: str) -> None:
        with suppress(OSError):  # the message matters more than its place in the history
            self._file.touch(mode=0o600)
            super().store_string(self._unfold(string))


class InputArea:
    def __init__(self, controls: Controls, root: Path) -> None:
        self.controls = controls
        self.chooser: Chooser | Picker | None = None  # the menu that is open
        self.question = ""  # shown above the input while `reply` is awaited
        self.reply: asyncio.Future[str | None] | None = None
        self.draft = Buffer(
            history=_History(
                project_state(root) / "history", lambda text: self.pastes.unfold(text)
            ),
            completer=completer(root, controls.commands, controls.resources),
            complete_while_typing=Condition(lambda: self.reply is None),
            tempfile_suffix=".md",
            on_text_changed=self._note_typing,
        )
        self.pastes = Pastes(self.draft)
        self.typed_at = time.monotonic()
        self.enter_is_spent_until = 0.0  # see `spend_enter`
        self.hint = ("", 0.0)  # shown in place of the status line, until this time
        self._root = root
        self._has_begun = False

    def follow_keys(self, keys: KeyProcessor) -> None:
        """Treat each label in the draft as one character, whichever key meets it."""
        before = self.draft.document

        def note(_: KeyProcessor) -> None:
            nonlocal before
            before = self.draft.document

        keys.before_key_press += note
        keys.after_key_press += lambda _: self.pastes.keep_labels_whole(before)

    def spend_enter(self) -> None:
        """A single key has answered a menu. An Enter that follows it belongs to that answer."""
        self.enter_is_spent_until = time.monotonic() + _LATE_ENTER

    def takes_enter(self) -> bool:
        """Return whether this Enter is one of its own."""
        until, self.enter_is_spent_until = self.enter_is_spent_until, 0.0
        return time.monotonic() > until

    async def paste_image(self) -> None:
        """Put the clipboard's image in the draft."""
        image = await asyncio.to_thread(clipboard.read_image, self._root)
        if image is None or (folder := self.controls.session_folder()) is None:
            self.controls.note(_NO_IMAGE)
            return
        path = folder / "images" / f"{digest(image)[:8]}.png"
        try:
            write_atomically(path, image)
        except OSError as error:
            self.controls.note(f"Cannot save the image in {folder}: {error.strerror}.")
        else:
            self.pastes.insert_image(path)

    def prefill(self, text: str) -> None:
        """Put text in the draft, above whatever is there."""
        spent_until = self.enter_is_spent_until
        self.draft.document = Document("\n".join(filter(None, (text, self.draft.text))))
        self.enter_is_spent_until = spent_until

    def placeholder(self) -> str:
        """Return what the empty input says. It says nothing once the first task has begun."""
        self._has_begun |= self.controls.busy
        if self._has_begun:
            return ""
        return "Describe a task, or type /help"

    def send(self) -> None:
        """Send the draft: as the reply if a question is open, else to the chat."""
        text = self.pastes.unfold(self.draft.text)
        if self.reply:
            self.reply.set_result(text.strip())
            self.reply = None
        elif text.strip() and self.takes_enter():
            self._has_begun = True
            self.draft.reset(append_to_history=True)
            self.controls.submit(text)

    def _note_typing(self, _: Buffer) -> None:
        self.typed_at, self.enter_is_spent_until = time.monotonic(), 0.0
