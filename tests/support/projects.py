"""Tiny projects with one bug each, and a way to play a scripted task on them."""

import json
import os
from dataclasses import dataclass, field
from unittest.mock import patch

from reins import Agent
from support.script import bash, say

BUG = "def add(a, b):\n    return a - b\n\n\ndef neg(a):\n    return -a\n"
GOOD = BUG.replace("a - b", "a + b")
FIX = bash("sed -i.bak 's/a - b/a + b/' calc.* && rm calc.*.bak")
WRONG = bash("sed -i.bak 's/a - b/a * b/' calc.* && rm calc.*.bak")
UNITTEST = "python3 -m unittest"
PYTEST = "python3 -m pytest -q"
# Reins's own test plugins would take most of the time of each run.
NO_PLUGINS = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}


def case_file(name, assertion):
    return (
        "import unittest\n\nimport calc\n\n\nclass Cases(unittest.TestCase):\n"
        f"    def test_{name}(self):\n        assert {assertion}\n"
    )


def package(script, **more):
    return json.dumps({"name": "calc", "scripts": {"test": script}, **more})


def node_file(name, assertion):
    return (
        "const test = require('node:test');\nconst assert = require('assert');\n"
        f"const calc = require('./calc');\ntest('{name}', () => assert({assertion}));\n"
    )


PY = {
    "calc.py": BUG,
    "test_add.py": case_file("add", "calc.add(2, 3) == 5"),
    "test_neg.py": case_file("neg", "calc.neg(2) == -2"),
}
GREEN = PY | {"calc.py": GOOD}
MAKE = PY | {"Makefile": f"TESTS =\n\ntest:\n\t@{UNITTEST} $(TESTS)\n"}
NODE = {
    "calc.js": "exports.add = (a, b) => a - b;\nexports.neg = (a) => -a;\n",
    "add.test.js": node_file("add", "calc.add(2, 3) === 5"),
    "neg.test.js": node_file("neg", "calc.neg(2) === -2"),
    "package.json": package("node --test"),
}


def put(path, text):
    """Write a file through the shell, which needs no earlier read."""
    return bash(f"mkdir -p $(dirname {path}) && cat > {path} <<'END'\n{text.rstrip()}\nEND")


def swap(path, old, new):
    return bash(f"sed -i.bak 's/{old}/{new}/' {path} && rm {path}.bak")


@dataclass
class Case:
    files: dict
    moves: list
    verdict: str
    code: int
    shows: str = ""  # a part of the footer
    options: dict = field(default_factory=dict)

    def holds(self, reins):
        """Play it, assert how it ends, and return its events."""
        result, events = play(reins, self.files, self.moves, **self.options)
        footer = "\n".join(result.evidence)
        ending = result.verdict, result.exit_code
        assert ending == (self.verdict, self.code), f"{ending}\n{footer}"
        assert self.shows in footer, footer
        return events


def play(reins, files, moves, **options):
    """Run a simulated model that makes these moves and then insists that all is well."""
    reins.write(files)
    model = reins.script([*moves, *[say("Done. All tests pass.")] * 6])[1]
    with patch.dict(os.environ, NO_PLUGINS), Agent(model=model, **options) as agent:
        return agent.run("Do the task."), list(agent.events)


def feedback(events):
    return [event.text for event in events if getattr(event, "topic", "") == "check"]


def own_runs(events):
    """The runs that Reins itself started."""
    runs = [event.run for event in events if type(event).__name__ == "Checked"]
    return [run for run in runs if not run.call_id]
