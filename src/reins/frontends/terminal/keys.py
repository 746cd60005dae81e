"""What the keys do. The usual Emacs keys and the history's come from prompt_toolkit."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from prompt_toolkit.filters import Condition, has_completions, is_searching
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.keys import Keys
from prompt_toolkit.search import stop_search

from reins.frontends.terminal.chooser import Chooser
from reins.frontends.terminal.keyboard import ESC

if TYPE_CHECKING:
    from reins.frontends.terminal.inline import InlineScreen

KEYS = {
    "Enter": "send; while the agent works, queue",
    "Alt-Enter": "new line (also Ctrl-J, or \\ then Enter)",
    "Esc": "interrupt",
    "Shift-Tab": "next permission mode",
    "Up, Ctrl-R": "history, and search in it",
    "Ctrl-G": "write in $EDITOR",
    "Ctrl-O": "show the last result in full",
    "Ctrl-C": "clear the line, then exit",
}


def bindings(screen: "InlineScreen") -> KeyBindings:
    keys = KeyBindings()
    _for_writing(keys, screen)
    _for_control(keys, screen)
    _for_menus(keys, screen)
    return keys


def _for_writing(keys: KeyBindings, screen: "InlineScreen") -> None:
    draft, controls = screen.draft, screen.controls
    writing = Condition(lambda: screen.chooser is None) & ~is_searching

    @keys.add("enter", filter=writing)
    def send(_: KeyPressEvent) -> None:
        state = draft.complete_state
        if state and state.current_completion and not draft.text.startswith("/"):
            draft.complete_state = None
            draft.insert_text("" if draft.document.char_before_cursor == "/" else " ")
        elif draft.document.text_before_cursor.endswith("\\"):
            draft.delete_before_cursor()
            draft.insert_text("\n")
        else:
            screen.send()

    @keys.add("c-j", filter=writing)
    @keys.add("escape", "enter", filter=writing)
    def new_line(_: KeyPressEvent) -> None:
        draft.insert_text("\n")

    @keys.add("tab", filter=writing)
    def complete(_: KeyPressEvent) -> None:
        state = draft.complete_state
        if state is None:
            draft.start_completion(select_first=True)
        elif len(state.completions) == 1:
            draft.apply_completion(state.completions[0])
            draft.insert_text("" if draft.document.char_before_cursor == "/" else " ")
        else:
            draft.complete_next()

    @keys.add("up", filter=writing & Condition(lambda: controls.busy and not draft.text))
    def take_back(_: KeyPressEvent) -> None:
        if queued := controls.unqueue():
            screen.offer(queued)
        else:
            draft.auto_up()

    @keys.add("c-g", filter=writing)
    @keys.add("c-x", "c-e", filter=writing)
    def edit(_: KeyPressEvent) -> None:
        draft.open_in_editor()

    keys.add("s-tab", filter=writing & ~has_completions)(lambda _: controls.next_mode())


def _for_control(keys: KeyBindings, screen: "InlineScreen") -> None:
    draft, controls = screen.draft, screen.controls

    def back_out() -> bool:
        """Close whatever is open."""
        if is_searching():
            stop_search()
        elif screen.chooser:
            screen.chooser.close()
        elif screen.reply:
            screen.reply.set_result(None)
            screen.reply = None
        else:
            return False
        return True

    @keys.add(ESC)
    def escape(_: KeyPressEvent) -> None:
        if not back_out():
            draft.cancel_completion()
            controls.interrupt()

    @keys.add("c-c", eager=True)
    @keys.add(Keys.SIGINT)
    def clear_or_exit(_: KeyPressEvent) -> None:
        if back_out():
            return
        if draft.text:
            draft.reset()
        elif controls.busy:
            controls.interrupt()
        else:
            controls.leave()

    keys.add("c-d", filter=Condition(lambda: not draft.text))(lambda _: controls.leave())
    keys.add("c-o")(lambda _: controls.expand())
    keys.add("c-z")(lambda event: event.app.suspend_to_background())


def _for_menus(keys: KeyBindings, screen: "InlineScreen") -> None:
    def add(key: str, act: Callable[[Chooser, str], None]) -> None:
        def handle(event: KeyPressEvent) -> None:
            if screen.chooser:
                act(screen.chooser, event.data)

        keys.add(key, filter=Condition(lambda: screen.chooser is not None))(handle)

    add(Keys.Any, lambda menu, text: menu.type(text) if text.isprintable() and text else None)
    add(Keys.BracketedPaste, Chooser.type)
    add("backspace", lambda menu, _: menu.erase())
    add("enter", lambda menu, _: menu.accept())
    for key in ("up", "c-p", "s-tab"):
        add(key, lambda menu, _: menu.move(-1))
    for key in ("down", "c-n", "tab"):
        add(key, lambda menu, _: menu.move(1))
