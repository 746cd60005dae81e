"""Finding the tool for a call, however the model's training has taught it to write the call.

Another maker's tool, such as Glob, becomes a call of the tool that it stands for. So it exists only
where that one does, and meets that one's rules and hooks.
"""

import re
from importlib import import_module

from msgspec.structs import replace

from reins.core.errors import Refusal
from reins.core.history import subject
from reins.core.messages import Call
from reins.core.registry import BUILT_IN, SPELLINGS, Spelling
from reins.run import Run
from reins.tools.tool import AnyTool

_BY_LOWER_CASE = {name.lower(): name for name in (*BUILT_IN, *SPELLINGS)}
_STARTS_PATCH = r"(?:[^<]*[\n&;])?\s*apply_?patch\s*(?:<<|['\"]\*\*\* Begin)"


def name_for(run: Run, call: Call) -> str:
    """The name of the tool that a call means, which for a patch in a command is not Bash."""
    name = call.name
    if name not in run.tools:
        name = _BY_LOWER_CASE.get(name.removeprefix("functions.").lower(), name)
    command = str(call.arguments.get("command")) if name == "Bash" else ""
    if "*** Begin Patch" in command and re.match(_STARTS_PATCH, command):
        return "apply_patch"
    return name


def resolve(run: Run, call: Call) -> tuple[Call, AnyTool]:
    """The call in the form that Reins judges, and its tool. Raises `Refusal`."""
    name = name_for(run, call)
    spelling = None if name in run.tools else SPELLINGS.get(name)
    if run.tools.keys().isdisjoint(spelling.stands_for if spelling else [name]):
        known = f"The tools are: {', '.join(run.tools)}." if run.tools else "There are no tools."
        raise Refusal(f"There is no tool named {name!r}. {known}")
    if call.malformed is not None:
        raise Refusal(
            "The arguments were cut off or are not a JSON object, so nothing ran. If they reached "
            "the output limit, do the work in smaller calls."
        )
    call = replace(call, name=name)
    call, tool = _translate(run, call, spelling) if spelling else (call, run.tools[name])
    if tool.mend:
        call = replace(call, arguments=tool.mend(call.arguments))
    return call, tool


def _translate(run: Run, call: Call, spelling: Spelling) -> tuple[Call, AnyTool]:
    about = subject(call).removeprefix("/")  # as a skill may be named
    for rule in run.permissions.rights.rules:
        if rule.effect != "allow" and rule.tool == spelling.name and rule.matches(about):
            raise Refusal(f"{spelling.name} is ruled out by {rule}.")
    if not spelling.module:
        [name] = spelling.stands_for
        return replace(call, name=name), run.tools[name]
    call, tool = import_module(f"reins.{spelling.module}").translate(run, call)
    return call, tool
