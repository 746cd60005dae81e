"""One task through the Python API, in this process: for tests where a start would cost most."""

from dataclasses import dataclass

from reins import Agent
from reins.core.events import Briefed, Noted, Returned, Warned, every, latest, this_task
from support.script import say


@dataclass
class Seen:
    """What one task left in the log."""

    result: object
    session: list

    def all(self, kind):
        return every(kind, this_task(self.session))

    @property
    def results(self):
        return [event.outcome.text for event in self.all(Returned)]

    @property
    def warnings(self):
        return [event.text for event in self.all(Warned)]

    @property
    def tools(self):
        return [spec.name for spec in latest(Briefed, self.session).tools]

    def notes(self, topic):
        return [note.text for note in self.all(Noted) if note.topic == topic]


def agent_with(reins, replies, **options):
    """Needs the `in_process` fixture. The model is a script."""
    return Agent(model=reins.script(replies)[1], **{"no_check": True} | options)


def attempt(reins, *replies, prompt="Do the task.", **options):
    """The script ends with an answer of its own."""
    with agent_with(reins, [*replies, say("Done.")], **options) as agent:
        return Seen(agent.run(prompt), list(agent.events))


def child(reply):
    return reply | {"purpose": "subagent"}
