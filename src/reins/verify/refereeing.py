"""`reins verify --referee`: the one part of the command that asks a model."""

import asyncio

from msgspec.structs import replace

from reins import checks
from reins.core.errors import Halt, ReinsError, UsageError
from reins.core.evidence import Conclusion
from reins.core.spend import spent
from reins.core.text import count, dollars, printable, shorten
from reins.run import Run
from reins.strategies import referee


async def conclude_with_referee(run: Run, request: str) -> Conclusion:
    """Call the referee, and conclude. If it fails or meets a limit, the verdict still stands."""
    code, problem = 0, ""
    try:
        async with asyncio.timeout(run.options.max_time):
            await referee.judge(run, request)
    except TimeoutError:
        code, problem = 4, f"Stopped at the limit of {run.options.max_time:g} s (--max-time)."
    except Halt as halt:
        code, problem = 4, str(halt)
    except UsageError:
        raise
    except ReinsError as error:
        code, problem = 1, str(error)
    conclusion, spend = await checks.conclude(run, "answered"), spent(run.events)
    model = referee.model_of(run).name
    if model.startswith("script/"):
        model = "a script (simulated)"
    cost = "cost unknown" if spend.cost is None else dollars(spend.cost)
    lines = [f"referee's model: {model} · {count(spend.turns, 'request')} · {cost}"]
    if problem:
        lines.append(f"referee: no result. {printable(shorten(problem, 400))}")
    evidence = (*conclusion.evidence, *lines)
    return replace(conclusion, exit_code=code or conclusion.exit_code, evidence=evidence)
