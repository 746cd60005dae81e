"""Building each request's prompt from the log, without redoing the work of the request before."""

from reins.core.actions import Outcome
from reins.core.conversation import Item, conversation, items_of, prompt_of, starts_turn
from reins.core.events import Events, Returned
from reins.core.messages import Prompt, starts_reply
from reins.core.tokens import estimate_prompt, message_sizes
from reins.models.prefix_cache import PrefixCache


class PromptBuilder:
    """Gives the same answers as the pure functions of `core`, sooner. Each run has one."""

    def __init__(self) -> None:
        self._items = PrefixCache(items_of, starts_turn)
        self._sizes = PrefixCache(message_sizes, starts_reply)
        self._results: set[Outcome] = set()  # those of the first `_indexed` events
        self._indexed = 0

    def had_result(self, outcome: Outcome, events: Events) -> bool:
        """Whether any result so far was this one. It takes no longer as the log grows."""
        self._results.update(e.outcome for e in events[self._indexed :] if type(e) is Returned)
        self._indexed = len(events)
        return outcome in self._results

    def conversation(self, events: Events) -> list[Item]:
        return conversation(events, self._items)

    def prompt(self, events: Events) -> Prompt:
        """What the model would read if it were asked now."""
        return prompt_of(self.conversation(events), events)

    def estimate(self, prompt: Prompt, events: Events) -> int:
        """The input tokens of a request with this prompt."""
        return estimate_prompt(prompt, events, self._sizes)
