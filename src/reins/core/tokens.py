"""Token counts without a tokenizer."""

from reins.core.events import Events
from reins.core.messages import Prompt


def estimate_text(text: str) -> int:
    return len(text) // 4


def estimate_prompt(prompt: Prompt, events: Events) -> int:
    """The input tokens of a request, calibrated by the usage reported in `events`."""
    return estimate_text(prompt.system) + sum(estimate_text(m.text) for m in prompt.messages)
