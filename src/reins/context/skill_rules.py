"""A skill's `allowed-tools` and `disallowed-tools`, which hold until the end of the task.

A file cannot give itself rights. So what it would allow is put to the user, as one question.
"""

from msgspec.structs import replace

from reins.context.skills import Skill, skill_variables
from reins.context.sources import display_path
from reins.core.actions import Action, Decision, Outcome, Question
from reins.core.errors import UsageError
from reins.core.events import Decided, Proposed, Returned
from reins.core.messages import Call
from reins.core.policy.rules import Effect, Rule
from reins.run import Run
from reins.settings.plugin import fill_variables

_NEED_APPROVAL = ("Bash", "Edit", "Write", "WebFetch")  # and the tools of MCP servers


async def apply(run: Run, skill: Skill) -> None:
    """Put the skill's rules in force: the denials at once, the rest if the user agrees."""
    rights = run.permissions.rights
    if skill.name in rights.skills_in_use:
        return
    rights.skills_in_use.add(skill.name)
    rights.add_for_task(_rules(run, skill, "deny", "disallowed-tools"))
    wanted = [rule for rule in _rules(run, skill, "allow", "allowed-tools") if _adds(run, rule)]
    if not wanted or run.mode in ("plan", "bypassPermissions") or run.permissions.read_only:
        return
    texts = tuple(rule.text for rule in wanted)
    if lock := rights.locks.managed_rules:
        run.warn_once(f"The `allowed-tools` of the skill {skill.name} are ruled out by {lock}.")
    elif not run.permissions.can_ask:
        run.warn_once(
            f"The skill {skill.name} asks for {', '.join(texts)} in `allowed-tools`. Nobody can "
            "approve that here, so it is not granted. Give --allow for what it needs."
        )
    elif await _is_approved(run, skill, texts):
        # As with any answer at a prompt, they do not let a command leave the sandbox.
        rights.add_for_task([replace(rule, remembered=True) for rule in wanted])


def _rules(run: Run, skill: Skill, effect: Effect, key: str) -> list[Rule]:
    rules: list[Rule] = []
    for written in skill.document.items(key):
        text = fill_variables(written, skill_variables(run, skill))
        try:
            rules += run.permissions.rights.parse(effect, [text], f"the skill {skill.name}")
        except UsageError as error:
            run.warn_once(f"{error} It is left out of `{key}`.")
    return rules


def _adds(run: Run, rule: Rule) -> bool:
    """Whether the rule could spare a question, and is not in force already."""
    if not (rule.tool.startswith("mcp__") or any(map(rule.covers, _NEED_APPROVAL))):
        return False
    return not any(
        known.effect == "allow" and known.tool == rule.tool and known.specifier == rule.specifier
        for known in run.permissions.rights.rules
    )


async def _is_approved(run: Run, skill: Skill, rules: tuple[str, ...]) -> bool:
    """Ask the user. The question and its answer go on the record, as a call of Reins's own."""
    call = Call(f"harness_{run.events[-1].seq}", "Skill", {"skill": skill.name})
    action = Action("Skill", "question", subject=skill.name)
    reason = (
        f"The skill {skill.name} ({display_path(run, skill.source.path)}) asks that these need no "
        "approval until this task ends. If you say no, it goes on and asks for each call as usual."
    )
    asked = Decision("ask", "allowed-tools", reason, read_only=True, suggestion=rules)
    run.record(Proposed(call))
    decision = await run.permissions.ask_user(Question(call, action, asked, "\n".join(rules)))
    run.record(Decided(call, action, decision))
    approved = decision.effect == "allow"
    said = f"Allowed for this task: {', '.join(rules)}" if approved else "Nothing more is allowed."
    run.record(Returned(call.id, Outcome(said)))
    return approved
