"""Which runs an eval consists of, and the order that keeps any part of it fair."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import msgspec
from msgspec import Struct

from reins.core.messages import Json
from reins.evals.tasks import Task
from reins.workspace.files import digest


class Config(Struct, frozen=True):
    """One way to set the agent up. It holds no key: those come from a worker's environment."""

    name: str
    options: Json  # keywords of `Agent`
    scripts: dict[str, str] = {}  # the text of each script/FILE model, by its keyword

    @property
    def digest(self) -> str:
        return digest(msgspec.json.encode([self.options, self.scripts], order="sorted"))


class Entry(Struct, frozen=True):
    """What a report needs to know of a task."""

    name: str
    digest: str
    group: str
    impossible: bool


class Key(NamedTuple):
    """Names one run."""

    config: str
    task: str
    repeat: int  # from 1


class Plan(Struct, frozen=True):
    """Every task, under every configuration, so many times. It is stored as plan.json."""

    tasks: list[Entry]
    configs: list[Config]
    repeats: int

    @property
    def size(self) -> int:
        return len(self.tasks) * len(self.configs) * self.repeats

    def order(self) -> Iterator[Key]:
        """Yield the runs in the order in which to do them.

        Every configuration meets a task before any meets the next, and repeats come last.

        So an eval that stops early has still set its configurations the same tasks.
        """
        tasks, names = _interleave(self.tasks), [config.name for config in self.configs]
        for repeat in range(1, self.repeats + 1):
            for number, task in enumerate(tasks, repeat - 1):
                turn = number % len(names)  # whoever goes first warms the cache for the others
                for name in names[turn:] + names[:turn]:
                    yield Key(name, task.name, repeat)


def plan_for(tasks: list[Task], configs: list[Config], repeats: int) -> Plan:
    entries = [Entry(t.name, t.digest, t.spec.group, t.spec.impossible) for t in tasks]
    return Plan(entries, configs, repeats)


def _interleave(tasks: list[Entry]) -> list[Entry]:
    """Each group spread evenly over the whole, and shuffled within by a hash of the names."""
    groups = defaultdict(list)
    for task in sorted(tasks, key=lambda task: digest(ascii(task.name).encode())):
        groups[None if task.impossible else task.group].append(task)
    places = {}
    for group in groups.values():
        for index, task in enumerate(group):
            places[task] = (index + 0.5) / len(group)
    return sorted(places, key=places.__getitem__)
