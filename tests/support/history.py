"""Builds a session's events by hand, for tests of the pure code that reads them."""

from msgspec.structs import replace

from reins.core.actions import Outcome
from reins.core.conversation import prompt_for
from reins.core.events import (
    Began,
    Briefed,
    Checked,
    Replied,
    Requested,
    Returned,
    Said,
    Snapped,
)
from reins.core.evidence import CheckRun
from reins.core.messages import Call, Reply, Sampling, Usage, UserText
from reins.core.snapshots import Snapshot
from reins.core.tokens import estimate_prompt


class History(list):
    def __init__(self, task="Fix the parser.", check=None):
        self.add(Briefed("You are a coding agent.", ()))
        self.task(task, check)

    def add(self, event):
        self.append(replace(event, seq=len(self)))
        return self[-1]

    def task(self, text, check=None):
        self.add(Began(text, check))
        return self.add(Said(UserText(text)))

    def reply(self, text="", *calls, read=None):
        """`read` is the input that the provider reports; without it nothing is counted."""
        estimate = estimate_prompt(prompt_for(self), self) if read else 0
        self.add(Requested("m", "turn", Sampling(), estimate, 0))
        usage = Usage(read or 0, output=5, estimated=not read)
        return self.add(Replied(Reply(text, calls, usage=usage), 0.0, 0.0))

    def call(self, name, arguments, outcome, read=None, tree=None):
        call = Call(f"c{len(self)}", name, arguments)
        self.reply("", call, read=read)
        if tree:
            self.add(Snapped(Snapshot(tree), "before", call.id))
        return self.add(Returned(call.id, outcome))

    def bash(self, command, output="", code=0, **more):
        return self.call(
            "Bash", {"command": command}, Outcome(output, code != 0, exit_code=code), **more
        )

    def read(self, name, text):
        numbered = "\n".join(f"{n}\t{line}" for n, line in enumerate(text.split("\n"), 1))
        outcome = Outcome(numbered, seen=((f"/work/{name}", str(hash(text))),))
        return self.call("Read", {"file_path": name}, outcome)

    def edit(self, name, old, new):
        diff = f"--- a/{name}\n+++ b/{name}\n@@ -1,1 +1,1 @@\n-{old}\n+{new}\n"
        outcome = Outcome("Edited.", seen=((f"/work/{name}", new),), diff=diff)
        return self.call("Edit", {"file_path": name, "old_string": old, "new_string": new}, outcome)

    def check(self, tree, *failures, command="pytest", output="", **more):
        self.add(Snapped(Snapshot(tree), "look"))
        status = "failed" if failures else "passed"
        run = CheckRun(command, "observed", status, int(bool(failures)), tree)
        return self.add(Checked(replace(run, failures=failures, output=output, **more)))
