"""Reads instructions as configuration: which sentences does code enforce, and which only ask?

`sorting` and `demands` guess what a sentence means, by word matching. `enforcement` does not
guess: it puts each demand to the policy and the tools of a real run. Start at `audit`, below.
"""

import re
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from reins.audit.demands import Demand, demands_of
from reins.audit.enforcement import Guard, Status, guards_for
from reins.audit.sorting import NEGATION, Kind, Sentence, kind_of, sentences_of
from reins.context import memory, prompt
from reins.context.sources import display_path
from reins.core.errors import UsageError
from reins.run import Run

MAX_FILE_BYTES = 1_000_000  # bytes
OWN_PROMPT = "Reins's own prompt"


class Finding(Struct, frozen=True):
    """One sentence of the instructions, and what enforces it."""

    sentence: Sentence
    kind: Kind
    guards: tuple[Guard, ...]  # for the demands that were made out
    unread: tuple[str, ...]  # what else it forbids, in its own words

    @property
    def status(self) -> Status:
        """A sentence is enforced only if all that it demands is."""
        statuses = {guard.status for guard in self.guards}
        if self.unread or not statuses:
            statuses.add("only asks")
        if len(statuses) > 1:
            return "partly enforced"
        return statuses.pop()


def audit(run: Run, text: str) -> list[Finding]:
    """Say for each sentence of a text whether this run's settings enforce it."""
    permitting = "\n".join(line for line in text.split("\n") if not re.search(NEGATION, line, re.I))
    return [_finding(run, sentence, permitting) for sentence in sentences_of(text)]


def _finding(run: Run, sentence: Sentence, permitting: str) -> Finding:
    demands = [
        replace(
            demand, exact=demand.exact and sentence.is_general and not _is_shown(demand, permitting)
        )
        for demand in demands_of(sentence.text)
    ]
    guards = dict.fromkeys(guard for demand in demands for guard in guards_for(run, demand))
    unread = tuple(demand.subject for demand in demands if demand.topic == "unknown")
    return Finding(sentence, kind_of(sentence.text), tuple(guards), unread)


def _is_shown(demand: Demand, permitting: str) -> bool:
    """Whether a line that forbids nothing gives a longer command that a deny rule would stop.

    So "never run `npm test`" beside "`npm test -- FILE`" is about the bare command.
    """
    if demand.topic != "run" or not demand.absolute:
        return False
    return bool(re.search(rf"(?:^[ \t$]*|`){re.escape(demand.subject)} \S", permitting, re.M))


def default_texts(run: Run) -> dict[str, str]:
    """What the model is told at the start of a task, and the rule files that may follow."""
    files = memory.starting_files(run) + [rule.source for rule in memory.rules(run)]
    # Each is read again as it is on disk, so that the line numbers are the editor's.
    texts = {
        display_path(run, path): read_instructions(path) for path in memory.read_all(run, files)
    }
    return {OWN_PROMPT: prompt.CODING} | texts


def read_instructions(path: Path) -> str:
    if not path.is_file():
        raise UsageError(
            f"There is no file {path}. Name a file of instructions, such as AGENTS.md."
        )
    if path.stat().st_size > MAX_FILE_BYTES:
        raise UsageError(f"{path} is larger than {MAX_FILE_BYTES:,} bytes. Audit a part of it.")
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    if "\0" in text:
        raise UsageError(f"{path} is not UTF-8 text. Save it as UTF-8.")
    return text
