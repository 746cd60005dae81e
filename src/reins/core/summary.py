"""What a compaction keeps in place of the history."""

from reins.core.messages import Value


class Summary(Value, frozen=True):
    text: str  # as the model reads it
