"""Enforces a task's limits on turns and money. Its time limit is in `task.py`.

Subagents and summaries count towards the same limits.
"""

from reins.core.errors import Halt
from reins.core.events import Events
from reins.core.options import Options
from reins.core.spend import spent, turns_taken
from reins.core.text import count, dollars


def require_turn(options: Options, task_events: Events) -> None:
    """Raise `Halt` if the task has used all its turns."""
    if options.max_turns is not None and turns_taken(task_events) >= options.max_turns:
        limit = count(options.max_turns, "turn")
        raise Halt("max_turns", f"Stopped at the limit of {limit} (--max-turns).")


def require_money(options: Options, task_events: Events, needed: float = 0.0) -> float | None:
    """Return the dollars left after `needed`, or raise `Halt` if none are. None means no cap."""
    if options.max_budget_usd is None:
        return None
    left = options.max_budget_usd - (spent(task_events).cost or 0.0) - needed
    if left <= 0:
        raise out_of_money(options.max_budget_usd)
    return left


def out_of_money(cap: float) -> Halt:
    """The `Halt` to raise when the spend cap is reached."""
    return Halt("max_budget", f"Stopped at the limit of {dollars(cap)} (--max-budget-usd).")
