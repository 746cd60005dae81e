"""`--agent`: a kind of subagent lends the whole session its prompt, skills, tools and model."""

from reins.context.agent_types import agent_types
from reins.context.skills import filled_body, skills_named
from reins.core.errors import Refusal, UsageError
from reins.core.options import Options
from reins.run import Run
from reins.strategies.subagents import choose_model


def act_as(run: Run, name: str, given: Options) -> None:
    """Make the run that kind of agent. A flag that was `given` beats the agent's file."""
    kinds = agent_types(run)
    if not (kind := kinds.get(name.lower())):
        known = ", ".join(each.name for each in kinds.values())
        raise UsageError(f"There is no agent {name!r} in .claude/agents. Choose from: {known}.")
    options = run.options
    options.system = given.system or kind.prompt or None
    skills = skills_named(run, kind.skills, kind.source)
    texts = [options.append_system, *(one.with_heading(filled_body(run, one)) for one in skills)]
    options.append_system = "\n\n".join(filter(None, texts)) or None
    options.max_turns = given.max_turns or kind.max_turns or options.max_turns
    options.effort = given.effort or kind.effort or options.effort
    if kind.read_only and not given.permission_mode:
        options.permission_mode = "plan"
    if kind.tools is not None or kind.disallowed:
        run.may_use = kind.lists
    if not given.model:
        try:
            run.use_model(choose_model(run, kind))
        except Refusal as error:
            raise UsageError(str(error)) from None
