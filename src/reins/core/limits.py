"""The budget of one task. Subagents and summaries draw on it too. (Time is kept in task.py.)"""

from reins.core.errors import Halt
from reins.core.events import Events
from reins.core.options import Options
from reins.core.spend import spent, turns_taken
from reins.core.text import count, dollars


def require_turn(options: Options, task: Events) -> None:
    if options.max_turns is not None and turns_taken(task) >= options.max_turns:
        limit = count(options.max_turns, "turn")
        raise Halt("max_turns", f"Stopped at the limit of {limit} (--max-turns).")


def require_money(options: Options, task: Events, needed: float = 0.0) -> float | None:
    """Halt unless more than `needed` dollars are left. Returns the rest; None with no cap."""
    if options.max_budget_usd is None:
        return None
    left = options.max_budget_usd - (spent(task).cost or 0.0) - needed
    if left <= 0:
        raise out_of_money(options.max_budget_usd)
    return left


def out_of_money(cap: float) -> Halt:
    return Halt("max_budget", f"Stopped at the limit of {dollars(cap)} (--max-budget-usd).")
