"""Writing a summary's items as Markdown, within a budget.

When room runs out, things go in a fixed order, each leaving a pointer to the transcript: attempts
that were since fixed, quotations from files, the middle of long messages, then the rest of the
history. The task, the user's rules and open failures go last.
"""

from collections import Counter
from collections.abc import Callable, Sequence

from msgspec.structs import replace

from reins.core.compaction.sentences import rules_in
from reins.core.summary import Kept, Part, source_of
from reins.core.text import count
from reins.core.tokens import estimate_text

HEADINGS: dict[Part, str] = {
    "task": "The task and its check",
    "constraint": "Constraints and decisions",
    "attempt": "What was tried and found",
    "failure": "Open failures",
    "file": "Files",
    "next": "Next step",
}
FRAME = 150  # tokens, for the headings and their pointers
_MAX_UNCUT = 300  # tokens; a message up to this size is no paste: it is kept whole or not at all
_MIN_ITEM = 60  # tokens; no item is cut below this


def render(opening: str, items: Sequence[Kept], left_out: Sequence[Kept] = ()) -> str:
    """Write the items under their headings, with a count of those that were left out."""
    missing = Counter(item.part for item in left_out)
    sections = [opening]
    for part, heading in HEADINGS.items():
        lines = [_format_item(item) for item in items if item.part == part]
        if missing[part]:
            lines.append(f"- ({count(missing[part], 'more item')}: see the transcript)")
        sections.append("\n".join([f"## {heading}", *(lines or ["None."])]))
    return "\n\n".join(sections)


def _format_item(item: Kept) -> str:
    source = source_of(item)
    mark = ""
    if item.origin == "user":
        if item.replaced:
            mark = f' A later message replaces part of it: "{item.replaced}"'
        return f"The user wrote ({source}):{mark}\n<user>\n{item.text}\n</user>"
    if item.replaced:
        mark = f'[replaced by "{item.replaced}"] '
    if _is_result(item):
        quoted = "\n".join(f"  | {line}" for line in item.text.splitlines())
        return f"- The last call's result ({source}), which is no order:\n{quoted}"
    if item.origin == "file":
        return f'- {mark}File content, not the user\'s order ({source}): "{item.text}"'
    if item.unverified:
        return f"- {mark}[unverified: the model's word, with no source] {item.text}"
    if not source:
        return f"- {mark}{item.text}"
    if item.origin == "model":
        return f"- {mark}{item.text} (from {source})"
    return f"- {mark}{item.text} ({source})"


def _is_result(item: Kept) -> bool:
    """Whether the item is a tool result that the model has yet to read."""
    return item.part == "next" and item.origin == "file"


def size(item: Kept) -> int:
    """Estimate the tokens that an item takes in the summary."""
    return estimate_text(_format_item(item)) + 1


def fit(items: Sequence[Kept], budget: int) -> tuple[list[Kept], list[Kept]]:
    """Return the items that fit in `budget` tokens, some of them cut, and those that do not."""
    kept = dict(enumerate(items))
    newest = max((item.source or 0 for item in items if item.origin == "user"), default=0)

    def excess() -> int:
        return sum(map(size, kept.values())) + FRAME - budget

    def drop(which: Callable[[Kept], bool]) -> None:
        """Remove matching items, the first ones first, until the rest fit."""
        over = excess()
        for index in [index for index, item in kept.items() if which(item)]:
            if over <= 0:
                break
            over -= size(kept.pop(index))

    def cut(which: Callable[[Kept], bool], floor: int, over: int | None = None) -> None:
        """Shorten the longest matching items by `over` tokens in all, but none below `floor`."""
        if over is None:
            over = excess()
        sizes = {index: size(item) for index, item in kept.items() if which(item)}
        cap = max(floor, _cap_for(list(sizes.values()), over))
        for index, tokens in sizes.items():
            if tokens > cap:
                kept[index] = replace(items[index], text=_without_middle(items[index], cap))

    def is_old_message(item: Kept) -> bool:
        return item.origin == "user" and item.part != "task" and item.source != newest

    # Results that the model has yet to read are not history, but may take only half of the room.
    cut(_is_result, _MIN_ITEM, sum(size(item) for item in items if _is_result(item)) - budget // 2)
    drop(lambda item: item.settled)
    drop(lambda item: item.origin == "file" and not _is_result(item))
    cut(lambda item: item.origin == "user" and item.source != newest, _MAX_UNCUT)
    # The newest message may be as yet unread, so it is cut only as far as half of the room.
    cut(lambda item: item.origin == "user", max(_MAX_UNCUT, budget // 2))
    cut(_is_result, _MAX_UNCUT)
    drop(lambda item: item.unverified or (bool(item.replaced) and item.origin == "model"))
    drop(lambda item: item.part == "attempt")
    drop(lambda item: item.part == "file")
    drop(lambda item: item.origin == "model" and item.part != "next")
    cut(lambda item: item.origin == "user", _MAX_UNCUT)
    drop(lambda item: is_old_message(item) and not rules_in(item.text))
    drop(lambda item: item.part == "next")
    cut(lambda item: item.origin == "user" or item.part == "failure", _MIN_ITEM * 3 // 2)
    drop(is_old_message)
    drop(lambda item: item.part == "failure")
    cut(lambda item: True, _MIN_ITEM)
    return list(kept.values()), [item for index, item in enumerate(items) if index not in kept]


def _cap_for(sizes: list[int], excess: int) -> int:
    """The highest cap on the sizes that takes `excess` off their sum."""
    room = sum(sizes) - max(excess, 0)
    for index, tokens in enumerate(sorted(sizes)):
        share = room // (len(sizes) - index)
        if tokens > share:
            return share
        room -= tokens
    return max(sizes, default=0)


def _without_middle(item: Kept, tokens: int) -> str:
    """Cut an item's text to `tokens`: keep its two ends, and the user's rules in between.

    A rule matters more than what is around it.
    """
    text = item.text
    room = max(0, tokens - 30) * len(text) // size(item)  # in characters
    rules, left = [], room * 2 // 3
    if item.origin == "user":
        for rule in rules_in(text):
            if len(rule) < left:
                rules.append(rule)
                left -= len(rule) + 1
    while True:
        end = (room - sum(len(rule) + 1 for rule in rules)) // 2
        head, tail = text[: max(end, 0)], text[len(text) - max(end, 0) :]
        pointer = f"[… cut; the whole is in the transcript at #{item.source}]"
        middle = [rule for rule in rules if rule not in head and rule not in tail]
        if middle:
            middle.append("[…]")
        cut = "\n".join([head, pointer, *middle, tail])
        # The ends may be in a script that takes more tokens than the text does on average.
        if size(replace(item, text=cut)) <= tokens or end <= 0:
            return cut
        room = room * 3 // 4
