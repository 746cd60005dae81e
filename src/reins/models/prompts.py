"""Building each request's prompt from the log, without redoing the work of the request before."""

from reins.core.conversation import Item, conversation, items_of, prompt_of, starts_turn
from reins.core.events import Events
from reins.core.messages import Prompt, starts_reply
from reins.core.tokens import estimate_prompt, message_sizes
from reins.models.prefix_cache import PrefixCache


class PromptBuilder:
    """Gives the same answers as the pure functions of `core`, sooner. Each run has one."""

    def __init__(self) -> None:
        self._items = PrefixCache(items_of, starts_turn)
        self._sizes = PrefixCache(message_sizes, starts_reply)

    def conversation(self, events: Events) -> list[Item]:
        return conversation(events, self._items)

    def prompt(self, events: Events) -> Prompt:
        """What the model would read if it were asked now."""
        return prompt_of(self.conversation(events), events)

    def estimate(self, prompt: Prompt, events: Events) -> int:
        """The input tokens of a request with this prompt."""
        return estimate_prompt(prompt, events, self._sizes)
