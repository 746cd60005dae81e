"""The state of the inline screen's input: the draft, and any menu or question in its place.

`keys.py` changes it, `layout.py` draws it, and `inline.py` opens menus and questions in it.
"""

import asyncio
import time
from contextlib import suppress
from pathlib import Path

from prompt_toolkit.buffer import Buffer
from prompt_toolkit.document import Document
from prompt_toolkit.filters import Condition
from prompt_toolkit.history import FileHistory

from reins.frontends.terminal.chooser import Chooser
from reins.frontends.terminal.completion import completer
from reins.frontends.terminal.screen import Controls
from reins.workspace.places import project_state


class _History(FileHistory):
    """The input history, in a file that only the user can read."""

    def store_string(self, string: str) -> None:
        with suppress(OSError):  # the message matters more than its place in the history
            Path(self.filename).touch(mode=0o600)  # type: ignore[arg-type]
            super().store_string(string)


class InputArea:
    def __init__(self, controls: Controls, root: Path) -> None:
        self.controls = controls
        self.chooser: Chooser | None = None  # the menu that is open
        self.question = ""  # shown above the input while `reply` is awaited
        self.reply: asyncio.Future[str | None] | None = None
        self.draft = Buffer(
            history=_History(project_state(root) / "history"),
            completer=completer(root, controls.commands),
            complete_while_typing=Condition(lambda: self.reply is None),
            tempfile_suffix=".md",
            on_text_changed=self._note_typing,
        )
        self.typed_at = time.monotonic()
        self._has_begun = False

    def prefill(self, text: str) -> None:
        """Put text in the draft, above whatever is there."""
        self.draft.document = Document("\n".join(filter(None, (text, self.draft.text))))

    def placeholder(self) -> str:
        """Return what the empty input says. It says nothing once the first task has begun."""
        self._has_begun |= self.controls.busy
        if self._has_begun:
            return ""
        return "Describe a task, or type /help"

    def send(self) -> None:
        """Send the draft: as the reply if a question is open, else to the chat."""
        text = self.draft.text
        if self.reply:
            self.reply.set_result(text.strip())
            self.reply = None
        elif text.strip():
            self._has_begun = True
            self.draft.reset(append_to_history=True)
            self.controls.submit(text)

    def _note_typing(self, _: Buffer) -> None:
        self.typed_at = time.monotonic()
