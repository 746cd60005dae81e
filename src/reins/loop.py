"""The agent loop: ask the model, run what it proposes, repeat until it answers.

Limits need no code here. `ask` and `dispatch` raise `Halt` when one is reached, and task.py turns
that into the task's ending.
"""

from reins import checks, hooks
from reins.context.expansion import expand
from reins.context.window import ask_within_window
from reins.core import stuck
from reins.core.errors import Halt, ModelError, Stop, UsageError
from reins.core.events import Said, this_task
from reins.core.messages import Reply
from reins.core.typed_output import type_objection
from reins.dispatch import dispatch
from reins.run import Run

MAX_CUT_REPLIES = 3
CUT_NOTE = "Your reply was cut off at the output limit. Give it again, shorter or in smaller steps."
EMPTY_NOTE = "Your reply was empty. Go on with the task, or give your answer."


async def work(run: Run) -> tuple[Stop, str]:
    """Run the loop. Returns how the model stopped, and its last words."""
    cuts = blanks = 0
    while True:
        await _read_inbox(run)
        reply = await ask_within_window(run)
        cuts = cuts + 1 if reply.finish == "cut" else 0
        blanks = 0 if reply.calls or reply.text.strip() or cuts else blanks + 1

        if reply.finish == "declined":
            return "declined", reply.text
        if cuts > MAX_CUT_REPLIES:
            problem = f"The output limit cut {cuts} replies in a row. Split the task."
            raise ModelError(problem, model_fault=True)
        if reply.calls:
            await dispatch(run, reply.calls)
            _stop_if_stuck(run)
        elif reply.finish == "cut":
            run.note("cut", CUT_NOTE)
        elif blanks == 1:
            run.note("empty", EMPTY_NOTE)
        elif reply.text.lstrip(" \n*#").startswith("BLOCKED:"):
            return "blocked", reply.text
        elif not run.inbox and await _accept(run, reply) and not run.inbox:
            if blanks:
                await _require_evidence(run)
            return "answered", reply.text


async def _accept(run: Run, answer: Reply) -> bool:
    """Run the checks and stop hooks on an answer. If one objects, tell the model and say no."""
    objection = None
    if run.parent is None:
        objection = type_objection(run.options.output, answer.text, this_task(run.events))
        objection = objection or await checks.review(run)
    objection = objection or await hooks.before_stop(run, answer.text)
    if objection:
        run.record(objection)
    return objection is None


async def _require_evidence(run: Run) -> None:
    """A model that falls silent has answered only if the check says that the work is done."""
    if run.parent or (await checks.conclude(run, "answered")).verdict != "verified":
        raise ModelError("The model's reply was empty, and so was the next.", model_fault=True)
    run.warn("The model gave no answer, so the task ends on its check alone.")


async def _read_inbox(run: Run) -> None:
    """Add to the conversation what the user typed while the agent was working."""
    while run.inbox:
        typed = run.inbox.popleft()
        await hooks.prompt_submitted(run, typed)
        try:
            run.record(Said(await expand(run, typed)))
        except UsageError as error:  # a slip in one message is no reason to end the task
            run.warn(str(error))


def _stop_if_stuck(run: Run) -> None:
    """Warn a model that repeats itself, and halt the task if it goes on."""
    match stuck.detect_loop(this_task(run.events), run.shell.jobs_running):
        case "warn":
            run.note("stuck", stuck.WARNING)
        case "stop":
            raise Halt("stuck", "Stopped: the same calls kept giving the same results.")
