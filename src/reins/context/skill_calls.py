"""Skill, Claude Code's tool for loading a skill. It is a Read of the skill's file."""

from reins.context.skills import custom_skills
from reins.core.errors import Refusal
from reins.core.messages import Call
from reins.run import Run
from reins.tools.tool import AnyTool, Arguments, parse_as


class Load(Arguments, frozen=True):
    skill: str
    args: str | None = None  # the model has these already


def translate(run: Run, call: Call) -> tuple[Call, AnyTool]:
    name = parse_as("Skill", Load, call.arguments).skill.removeprefix("/")
    skills = {name: skill for name, skill in custom_skills(run).items() if skill.is_listed}
    alike = [full for full in skills if full.endswith(f":{name}")]
    if name not in skills and len(alike) == 1:  # a plugin's, without its prefix
        [name] = alike
    if name not in skills:
        raise Refusal(f"There is no skill {name!r}. The skills are: {', '.join(skills) or 'none'}.")
    return Call(call.id, "Read", {"file_path": str(skills[name].source.path)}), run.tools["Read"]
