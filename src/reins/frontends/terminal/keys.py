"""What the keys do. The usual Emacs keys and the history's come from prompt_toolkit."""

from collections.abc import Callable

from prompt_toolkit.filters import Condition, has_completions, is_searching
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.keys import Keys
from prompt_toolkit.search import stop_search

from reins.frontends.terminal.chooser import Chooser
from reins.frontends.terminal.input_area import InputArea
from reins.frontends.terminal.keyboard import ESC
from reins.frontends.terminal.pastes import with_newlines
from reins.frontends.terminal.picker import Picker

KEYS = {  # as /help lists them
    "Enter": "send; while the agent works, queue",
    "Alt-Enter": "new line (also Ctrl-J, or \\ then Enter)",
    "Esc": "interrupt",
    "Shift-Tab": "next permission mode",
    "Tab": "take the first completion; Down picks another",
    "Up, Ctrl-R": "history, and search in it",
    "Ctrl-G": "write in $EDITOR",
    "Ctrl-O": "show the last result in full",
    "Ctrl-V": "paste an image; or drag one here",
    "Ctrl-C": "clear the line, or interrupt; twice, leave",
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
        elif state.completions:
            draft.apply_completion(state.current_completion or state.completions[0])
            end_completion()

    @keys.add("up", filter=writing & Condition(lambda: controls.busy and not draft.text))
    def take_back(_: KeyPressEvent) -> None:
        if queued := controls.unqueue():
            area.prefill(queued)
        else:
            draft.auto_up()

    @keys.add("c-g", filter=writing)
    @keys.add("c-x", "c-e", filter=writing)
    def edit(_: KeyPressEvent) -> None:
        draft.text = area.pastes.unfold(draft.text)
        draft.open_in_editor()

    @keys.add("c-v", filter=writing)
    def paste_image(event: KeyPressEvent) -> None:
        event.app.create_background_task(area.paste_image())

    @keys.add(Keys.BracketedPaste, filter=writing)
    def paste(event: KeyPressEvent) -> None:
        if event.data:
            area.pastes.insert(event.data)
        else:  # what some terminals send when the clipboard holds an image
            paste_image(event)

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
        if not controls.busy:
            controls.leave_if_repeated()
        elif not draft.text:
            controls.interrupt()
        draft.reset()

    keys.add("c-d", filter=Condition(lambda: not draft.text))(lambda _: controls.leave())
    keys.add("c-o")(lambda _: controls.expand())
    keys.add("c-z")(lambda event: event.app.suspend_to_background())


def _bind_menu_keys(keys: KeyBindings, area: InputArea) -> None:
    def add(key: str, act: Callable[[Chooser | Picker, str], None]) -> None:
        def handle(event: KeyPressEvent) -> None:
            if area.chooser:
                act(area.chooser, event.data)

        keys.add(key, filter=Condition(lambda: area.chooser is not None))(handle)

    def type_printable(menu: Chooser | Picker, text: str) -> None:
        if text and text.isprintable():
            area.enter_is_spent_until = 0.0
            menu.type(text)

    def accept(menu: Chooser | Picker, _: str) -> None:
        if area.takes_enter() or isinstance(menu, Chooser):
            menu.accept()

    def move(menu: Chooser | Picker, step: int) -> None:
        area.enter_is_spent_until = 0.0
        menu.move(step)

    add(Keys.Any, type_printable)
    add(Keys.BracketedPaste, lambda menu, text: menu.type(with_newlines(text)))
    add("backspace", lambda menu, _: menu.erase())
    add("enter", accept)
    for key in ("up", "c-p", "s-tab"):
        add(key, lambda menu, _: move(menu, -1))
    for key in ("down", "c-n", "tab"):
        add(key, lambda menu, _: move(menu, 1))
