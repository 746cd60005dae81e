"""Putting a call to the user."""

import inspect

from msgspec.structs import replace

from reins import permissions
from reins.core.actions import Answer, Decision, Question
from reins.core.errors import UsageError
from reins.run import Run


async def seek_approval(run: Run, question: Question) -> Decision:
    approve = run.top.options.approve
    assert approve is not None
    async with run.top.asking:  # calls that run side by side still ask one at a time
        reply = approve(question)
        given = await reply if inspect.isawaitable(reply) else reply
    if not isinstance(given, Answer | bool | None):  # to Python, "no" is true
        raise UsageError(f"approve must return a bool or an Answer, not {given!r}.")
    answer = given if isinstance(given, Answer) else Answer(bool(given))
    if not answer.allow:
        reason = f"The user said no: {answer.reason}" if answer.reason else "The user said no."
        return replace(question.decision, effect="deny", rule="the user", reason=reason)
    if answer.always:
        permissions.remember(run, question.decision.suggestion)
    return replace(question.decision, effect="allow", rule="the user", reason="")
