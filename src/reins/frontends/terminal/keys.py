"""What the keys do. The usual Emacs keys and the history's come from prompt_toolkit."""

from collections.abc import Callable

from prompt_toolkit.filters import Condition, has_completions, is_searching
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.keys import Keys
from prompt_toolkit.search import stop_search

from reins.frontends.terminal.chooser import Chooser
from reins.frontends.terminal.input_area import InputArea
from reins.frontends.terminal.keyboard import ESC

KEYS = {  # as /help lists them
    "Enter": "send; while the agent works, queue",
    "Alt-Enter": "new line (also Ctrl-J, or \\ then Enter)",
    "Esc": "interrupt",
    "Shift-Tab": "next permission mode",
    "Up, Ctrl-R": "history, and search in it",
    "Ctrl-G": "write in $EDITOR",
    "Ctrl-O": "show the last result in full",
    "Ctrl-C": "clear the line, then exit",
}


def bindings(area: InputArea) -> KeyBindings:
    keys = KeyBindings()
    _bind_writing_keys(keys, area)
    _bind_control_keys(keys, area)
    _bind_menu_keys(keys, area)
    return keys


def _bind_writing_keys(keys: KeyBindings, area: InputArea) -> None:
    draft, controls = area.draft, area.controls
    writing = Condition(lambda: area.chooser is None) & ~is_searching

    def end_completion() -> None:
        if draft.document.char_before_cursor != "/":  # after a folder, the path may go on
            draft.insert_text(" ")

    @keys.add("enter", filter=writing)
    def send(_: KeyPressEvent) -> None:
        state = draft.complete_state
        if state and state.current_completion and not draft.text.startswith("/"):
            draft.complete_state = None
            end_completion()
        elif draft.document.text_before_cursor.endswith("\\"):
            draft.delete_before_cursor()
            draft.insert_text("\n")
        else:
            area.send()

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
            end_completion()
        else:
            draft.complete_next()

    @keys.add("up", filter=writing & Condition(lambda: controls.busy and not draft.text))
    def take_back(_: KeyPressEvent) -> None:
        if queued := controls.unqueue():
            area.prefill(queued)
        else:
            draft.auto_up()

    @keys.add("c-g", filter=writing)
    @keys.add("c-x", "c-e", filter=writing)
    def edit(_: KeyPressEvent) -> None:
        draft.open_in_editor()

    keys.add("s-tab", filter=writing & ~has_completions)(lambda _: controls.next_mode())


def _bind_control_keys(keys: KeyBindings, area: InputArea) -> None:
    draft, controls = area.draft, area.controls

    def back_out() -> bool:
        """Close the open search, menu or question. Return whether there was one."""
        if is_searching():
            stop_search()
        elif area.chooser:
            area.chooser.close()
        elif area.reply:
            area.reply.set_result(None)
            area.reply = None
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


def _bind_menu_keys(keys: KeyBindings, area: InputArea) -> None:
    def add(key: str, act: Callable[[Chooser, str], None]) -> None:
        def handle(event: KeyPressEvent) -> None:
            if area.chooser:
                act(area.chooser, event.data)

        keys.add(key, filter=Condition(lambda: area.chooser is not None))(handle)

    def type_printable(menu: Chooser, text: str) -> None:
        if text and text.isprintable():
            menu.type(text)

    add(Keys.Any, type_printable)
    add(Keys.BracketedPaste, Chooser.type)
    add("backspace", lambda menu, _: menu.erase())
    add("enter", lambda menu, _: menu.accept())
    for key in ("up", "c-p", "s-tab"):
        add(key, lambda menu, _: menu.move(-1))
    for key in ("down", "c-n", "tab"):
        add(key, lambda menu, _: menu.move(1))
