"""The part of a summary that code builds: all that the record knows.

It is built anew from the whole log each time and never from an earlier summary, which is why the
tenth compaction loses no more than the first.
"""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import PurePath

from reins.core.compaction.sentences import decisions_in, guards_in, rules_in
from reins.core.diffs import parse_diff
from reins.core.events import (
    Began,
    Checked,
    Events,
    Noted,
    Replied,
    Returned,
    Said,
    Snapped,
    every,
    latest,
    this_task,
)
from reins.core.evidence import CheckRun
from reins.core.history import (
    checks,
    error_lines,
    exchanges,
    failing_checks,
    failing_commands,
    label,
    since_last_reply,
    subject,
)
from reins.core.lazy import lazy_pattern
from reins.core.messages import Call
from reins.core.registry import is_edit, kind_of_tool, names_one_file
from reins.core.summary import Kept, Part
from reins.core.text import count, shorten

MAX_QUOTES_PER_FILE = 12
MAX_QUOTES = 40
_MAX_DECISIONS = 20
_MAX_FILES_READ = 30
_PROSE_SUFFIXES = ("", ".md", ".markdown", ".mdx", ".txt", ".rst", ".adoc", ".org")
_LINE_NUMBER = lazy_pattern(r"^ *\d+(?:\t|→|: ?|\| ?)", re.MULTILINE)
_SHOWS_FILE = lazy_pattern(r"(?:^|[;&|]\s*)(?:cat|head|tail|sed -n|nl|less|more)\s([^;&|<>]+)")

Exchanges = list[tuple[Call, Returned]]


def from_record(events: Events, root: str, states: Mapping[str, str]) -> list[Kept]:
    """List the summary items that the log alone gives, with no word from the model.

    `states` says, by real path, what has become of files that no file tool changed last.
    """
    pairs = exchanges(events)
    return [
        *_user_words(events),
        *_quotations(events, pairs, root),
        *_decisions(events),
        *_attempts(events, pairs, root),
        *_failures(events),
        *_files(pairs, root, states),
        *_last_step(events, pairs),
    ]


def _user_words(events: Events) -> Iterator[Kept]:
    """Yield every message of the user, the task's check and its latest result."""
    said = every(Said, events)
    # The first message set the work going, even if the latest task is only "go on".
    tasks = {event.seq for event in said[:1] + every(Said, this_task(events))[:1]}
    for event in said:
        attached = "".join(f"\n[attached: {m.name or m.media_type}]" for m in event.message.media)
        part: Part = "task" if event.seq in tasks else "constraint"
        yield Kept(part, "user", event.message.text + attached, event.seq)
    began, checked = latest(Began, events), checks(events)
    if began and began.check:
        yield Kept("task", "record", f"The check that must pass: `{began.check}`", began.seq)
    if checked:
        last = checked[-1]
        yield Kept("task", "record", f"Latest check: {_describe_check(last.run)}", last.seq)


def _quotations(events: Events, pairs: Exchanges, root: str) -> list[Kept]:
    """Quote the rules, such as "never edit this", in the files that the model has read."""
    pinned = " ".join(" ".join(n.text.split()) for n in every(Noted, events) if n.pinned)
    quotes: dict[str, Kept] = {}
    per_file: Counter[str] = Counter()
    for call, result in pairs:
        if result.outcome.is_error or not (paths := _files_shown(call, root)):
            continue
        where = shorten(" ".join(paths), 80)
        text = _LINE_NUMBER.sub("", result.outcome.text)
        is_prose = any(PurePath(path).suffix.lower() in _PROSE_SUFFIXES for path in paths)
        find_rules = rules_in if is_prose else guards_in
        for rule in find_rules(text):
            if rule not in quotes and rule not in pinned and per_file[where] < MAX_QUOTES_PER_FILE:
                quotes[rule] = Kept("constraint", "file", rule, result.seq, where)
                per_file[where] += 1
    # Past the cap every file keeps its first rules, so that one wordy file crowds out no other.
    per_file.clear()
    ranks = {}
    for quote in quotes.values():
        ranks[quote] = per_file[quote.where]
        per_file[quote.where] += 1
    best = set(sorted(ranks, key=ranks.__getitem__)[:MAX_QUOTES])
    return [quote for quote in quotes.values() if quote in best]


def _files_shown(call: Call, root: str) -> list[str]:
    """Return the files whose text a call showed, by Read or by a command such as `cat`."""
    if kind_of_tool(call.name) == "read" and names_one_file(call.name):
        paths = [subject(call)]
    elif kind_of_tool(call.name) == "shell":
        given = " ".join(_SHOWS_FILE.findall(subject(call))).split()
        paths = [word.strip("'\"") for word in given if not re.match(r"['\"]?[-+\d]", word)]
    else:
        return []
    # What the model reads back from its own history would be quoted under the wrong source.
    return [_relative(path, root) for path in paths if not re.search(r"/history/[^/]+$", path)]


def _decisions(events: Events) -> list[Kept]:
    """Return the latest sentences in which the model says that it chose something."""
    found = {}
    for event in every(Replied, events):
        if not event.aside:
            for sentence in decisions_in(event.reply.text):
                found[sentence] = Kept("constraint", "model", sentence, event.seq, "the model")
    return list(found.values())[-_MAX_DECISIONS:]


def _attempts(events: Events, pairs: Exchanges, root: str) -> list[Kept]:
    """Each change with the check that followed it, and each call that was refused."""
    calls = {result.seq: call for call, result in pairs}
    still_failing = {event.run.command for event in failing_checks(events)}
    last_pass = {e.run.command: e.seq for e in checks(events) if e.run.status == "passed"}
    shell_edits = _calls_that_changed_files(events)
    attempts: list[Kept] = []
    changes: list[tuple[int, str]] = []
    for event in events:
        if type(event) is Returned and (call := calls.get(event.seq)):
            outcome = event.outcome
            if outcome.refused in ("denied", "unapproved"):
                text = f"{label(call)} was refused: {shorten(outcome.text, 300)}"
                attempts.append(Kept("attempt", "record", text, event.seq))
            elif outcome.diff or (is_edit(call.name) and not outcome.is_error):
                path, edit = _relative(subject(call), root), _describe_edit(call, outcome.diff)
                changes.append((event.seq, f"{call.name} {path} {edit}"))
            elif call.id in shell_edits:
                changes.append((event.seq, f"{label(call, 200)} changed files"))
        elif type(event) is Checked and event.run.basis == "current" and changes:
            command = event.run.command
            settled = command not in still_failing or last_pass.get(command, -1) > event.seq
            for seq, what in changes:
                # Only the last change before a check is told with why the check failed.
                then = _describe_check(event.run, lines=2 if seq == changes[-1][0] else 0)
                attempts.append(Kept("attempt", "record", f"{what} → {then}", seq, settled=settled))
            changes = []
    attempts += [Kept("attempt", "record", f"{what} → not checked", seq) for seq, what in changes]
    return sorted(attempts, key=lambda attempt: attempt.source or 0)


def _calls_that_changed_files(events: Events) -> set[str]:
    changed, tree = set(), None
    for event in every(Snapped, events):
        if (
            event.when == "after"
            and not event.snapshot.gap
            and tree not in (None, event.snapshot.tree)
        ):
            changed.add(event.call_id)
        tree = event.snapshot.tree
    # A test run that only leaves caches or reports is no attempt.
    return changed - {event.run.call_id for event in checks(events)}


def _describe_edit(call: Call, diff: str) -> str:
    """Describe an edit in one line: what it removed and what it added."""
    lines = [line for file in parse_diff(diff) for line in file.changes]
    removed = " ".join(line[1:] for line in lines if line.startswith("-"))
    added = " ".join(line[1:] for line in lines if line.startswith("+"))
    added = added or str(call.arguments.get("new_string") or call.arguments.get("content") or "")
    if not removed:
        return f"`{shorten(added, 160)}`"
    return f"`{shorten(removed, 100)}` ⇒ `{shorten(added, 160)}`"


def _describe_check(check: CheckRun, lines: int = 0) -> str:
    """Describe a check's result in one line, with up to `lines` reasons if it failed."""
    status = {"no_tests": "ran no test", "unfinished": "did not finish"}.get(check.status)
    text = f"`{shorten(check.command, 200)}` {status or check.status}"
    if check.status != "failed" or not lines:
        return text
    names = shorten(", ".join(check.failures[: lines * 2]), 600)
    if (extra := len(check.failures) - lines * 2) > 0:
        names += f" and {extra} more"
    reasons = " | ".join(error_lines(check.output, lines))
    return f"{text}: " + " | ".join(part for part in (names, reasons) if part)


def _failures(events: Events) -> Iterator[Kept]:
    """Yield the checks and commands that still fail."""
    snapshots = every(Snapped, events)
    now = snapshots[-1].snapshot.tree if snapshots else None
    for event in failing_checks(events):
        version = _describe_version(event.run.left or event.run.tree, now)
        text = version + _describe_check(event.run, lines=5)
        yield Kept("failure", "record", text, event.seq)
    for call, result in failing_commands(events):
        tree = next((e.snapshot.tree for e in reversed(snapshots) if e.seq < result.seq), None)
        reasons = " | ".join(error_lines(result.outcome.text, 3))
        text = f"`{shorten(subject(call), 200)}` exited {result.outcome.exit_code}: {reasons}"
        yield Kept("failure", "record", _describe_version(tree, now) + text, result.seq)


def _describe_version(tree: str | None, now: str | None) -> str:
    """Say which snapshot of the files a failure was on, and whether that is the current one."""
    if not tree:
        return ""
    if tree == now:
        return f"On files {tree[:10]} (as they are now), "
    return f"On files {tree[:10]} (changed since), "


def _files(pairs: Exchanges, root: str, states: Mapping[str, str]) -> list[Kept]:
    """List each changed file, and the latest of those that were only read."""
    edits: Counter[str] = Counter()
    touched: dict[str, int | None] = dict.fromkeys(states)
    for call, result in pairs:
        for path, _ in result.outcome.seen:
            touched.pop(path, None)
            touched[path] = result.seq
            if result.outcome.diff or is_edit(call.name):
                edits[path] += 1
    files = []
    for path, seq in touched.items():
        known = ""
        if edits[path]:
            known = f"edited {count(edits[path], 'time')}"
        elif seq:
            known = "read"
        text = f"{_relative(path, root)}: {', '.join(filter(None, (known, states.get(path))))}"
        files.append(Kept("file", "record", text, seq, settled=not edits[path] and bool(seq)))
    old = set([file for file in files if file.settled][:-_MAX_FILES_READ])
    return [file for file in files if file not in old]


def _last_step(events: Events, pairs: Exchanges) -> Iterator[Kept]:
    """Where the work stood, so that it can go on with no word from the model."""
    replies = [event for event in every(Replied, events) if not event.aside]
    if spoke := next((event for event in reversed(replies) if event.reply.text.strip()), None):
        text = f"Last said: {shorten(spoke.reply.text, 600)}"
        yield Kept("next", "model", text, spoke.seq, "the model")
    # Without these the model would have to make its last calls again, with all their effects.
    for call, result in pairs:
        if replies and result.seq > replies[-1].seq:
            yield Kept("next", "file", result.outcome.text, result.seq, label(call, 160))
    for note in every(Noted, since_last_reply(events)):
        if not note.pinned and note.topic != "stale":
            yield Kept("next", "record", f"Notice: {shorten(note.text, 600)}", note.seq)


def _relative(path: str, root: str) -> str:
    return path.removeprefix(root.rstrip("/") + "/")
