"""All the files with front matter that a task can draw on, read once."""

from collections.abc import Container

from msgspec import Struct

from reins.context import memory
from reins.context.agent_types import AgentType, agent_types
from reins.context.skills import Skill, custom_commands, custom_skills
from reins.run import Run


class Library(Struct, frozen=True):
    rules: list[memory.Rule]
    skills: dict[str, Skill]
    commands: dict[str, Skill]
    agents: list[AgentType]  # without the built-in ones

    @property
    def is_empty(self) -> bool:
        return not (self.rules or self.skills or self.commands or self.agents)


def read_library(run: Run, tools: Container[str]) -> Library:
    """Read the files. With no tool to start agents, only the one of `--agent` counts."""
    agents = []
    if "Agent" in tools or run.options.agent:
        kinds = (kind for kind in agent_types(run).values() if kind.source)
        agents = [kind for kind in kinds if "Agent" in tools or kind.leads(run)]
    return Library(memory.rules(run), custom_skills(run), custom_commands(run), agents)
