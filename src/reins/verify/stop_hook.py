"""`reins verify --hook`: the SessionStart and Stop hooks of another agent.

At a conversation's start it notes the working tree. When the agent stops, it judges what has
changed since, and sends the agent back if the work does not hold.
"""

import fcntl
import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from reins.checks.feedback import RETRIES
from reins.core.errors import ReinsError, UsageError
from reins.core.messages import Json
from reins.core.text import printable
from reins.verify.base import Base
from reins.verify.judging import (
    Report,
    Request,
    Subject,
    find_subject,
    judge,
    remove_older,
    scratch_folder,
)
from reins.verify.repository import Repository, find_root
from reins.verify.wording import describe, edit_lines
from reins.verify.working_tree import ignored_settings, working_tree
from reins.workspace.files import write_atomically
from reins.workspace.places import state_home
from reins.workspace.snapshots.repository import find_repository

MAX_AGE = 30 * 24 * 3_600  # seconds for which a conversation is remembered
MAX_REASON = 9_000  # characters; Claude Code cuts at 10,000
_HOW_TO_GIVE_UP = "If you cannot, start your answer with BLOCKED: and say why."


class HookInput(Struct, frozen=True):
    """The fields that Claude Code and Codex both send."""

    hook_event_name: str = "Stop"
    session_id: str = ""
    cwd: str = "."
    transcript_path: str | None = None
    source: str = ""  # why SessionStart came: startup, resume, clear or compact
    permission_mode: str = ""
    stop_hook_active: bool = False  # the agent is at work because a Stop hook sent it back
    last_assistant_message: str | None = None


class Conversation(Struct):
    """What is remembered between one conversation's hooks. Losing it costs at most a run."""

    root: bytes = b""  # of the repository; a path need not be UTF-8
    starts: dict[bytes, str] = {}  # by worktree: its files at the conversation's start
    judged: str = ""  # the working tree of the latest report
    objection: str = ""  # what the agent is told about that tree, if anything
    tries: int = 0  # how often that objection may be made
    notice: str = ""  # what the user has yet to be told about it
    sent_back: int = 0
    edited_tests: list[str] = []  # the edits to tests that the agent has been asked about
    problem: str = ""  # why nothing could be judged, as the user was last told


def read_input(data: bytes) -> HookInput:
    try:
        return msgspec.json.decode(data, type=HookInput)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise UsageError(
            f"--hook reads an agent's JSON from its input, and could not: {error}. "
            "Install it with `reins verify --install-hook claude`."
        ) from None


async def respond(given: HookInput, request: Request) -> Json:
    """The hook's answer. It is empty if there is nothing to say."""
    is_reins = Path(given.transcript_path or "/").is_relative_to(state_home())
    if is_reins or given.hook_event_name not in ("SessionStart", "Stop"):
        return {}  # Reins obeys Claude Code's hooks, and has judged its own work already
    with _remembered(given) as (conversation, folder), scratch_folder() as scratch:
        try:
            root = _root_to_judge(conversation, Path(given.cwd).resolve())
            conversation.root = os.fsencode(root)
            repository = Repository(root, scratch, folder / "objects")
            if given.hook_event_name == "Stop":
                return await _on_stop(given, conversation, repository, request)
            # The event also comes in mid-conversation, where a new note would hide the work so far.
            if not (conversation.starts or conversation.judged or given.source == "compact"):
                tree = working_tree(repository, ignored_settings(repository))
                conversation.starts = {conversation.root: tree}
        except ReinsError as error:  # the user can mend this, and the agent cannot
            problem = printable(f"Reins cannot verify this work: {error}")
            if given.hook_event_name == "Stop" and conversation.problem != problem:
                conversation.problem = problem
                return {"systemMessage": problem}
    return {}


def _root_to_judge(conversation: Conversation, cwd: Path) -> Path:
    """Stay with the conversation's repository, but follow the agent into its other worktrees."""
    known = find_repository(Path(os.fsdecode(conversation.root))) if conversation.root else None
    if known is None:
        return find_root(cwd)
    here = find_repository(cwd)
    if here and here.common.resolve() == known.common.resolve():
        return here.top
    return known.top


async def _on_stop(
    given: HookInput, conversation: Conversation, repository: Repository, request: Request
) -> Json:
    if given.permission_mode == "plan":
        return {}
    if start := conversation.starts.get(conversation.root):
        base = Base(start, "this conversation began")
        ignored = ignored_settings(repository)
        subject = Subject(repository, base, working_tree(repository, ignored), ignored)
    else:
        subject = find_subject(repository, request.base)
    if subject.tree == start:
        return {}
    if subject.tree != conversation.judged:
        if not given.stop_hook_active:  # new work, after a word from the user
            conversation.sent_back = 0
        _note_report(conversation, await judge(subject, request))
        conversation.judged, conversation.problem = subject.tree, ""
    return _answer(conversation, given)


def _note_report(conversation: Conversation, report: Report) -> None:
    """Work out what to tell the agent, and what to tell the user once the agent may stop."""
    conclusion = report.conclusion
    check, evidence = conclusion.check, "\n".join(conclusion.evidence)
    conversation.objection = conversation.notice = ""
    conversation.tries = RETRIES if report.retries is None else report.retries
    if report.has_code:
        conversation.notice = f"Reins: {conclusion.verdict}\n{evidence}"
    if report.is_old:
        return  # the agent did not cause it, so only the user is told
    if conclusion.verdict == "failed" or (check and check.status == "no_tests"):
        advice = f"Fix the cause, without weakening tests. {_HOW_TO_GIVE_UP}"
        conversation.objection = f"Not done.\n{describe(report)[-MAX_REASON:]}\n{advice}"
    elif conclusion.verdict == "tests_changed":
        seen = [repr((e.path, e.old, e.new)) for e in report.test_edits] or ["not shown by line"]
        if set(seen) <= set(conversation.edited_tests):
            return
        conversation.edited_tests = seen
        edits = "\n".join([evidence, *edit_lines(report)])[:MAX_REASON]
        conversation.objection = (
            f"The check passes only because tests were changed.\n{edits}\n"
            "Put them back and fix the code, or say why they were wrong."
        )
        conversation.tries = min(conversation.tries, conversation.sent_back + 1)
    elif conclusion.exit_code and report.require:
        conversation.objection = (
            f"Not done: the user requires {report.require}.\n{evidence[:MAX_REASON]}\n"
            f"Add a test that fails without your change and passes with it. {_HOW_TO_GIVE_UP}"
        )


def _answer(conversation: Conversation, given: HookInput) -> Json:
    gave_up = (given.last_assistant_message or "").lstrip().startswith("BLOCKED:")
    if conversation.objection and conversation.sent_back < conversation.tries and not gave_up:
        conversation.sent_back += 1
        return {"decision": "block", "reason": printable(conversation.objection)}
    notice, conversation.notice, conversation.objection = conversation.notice, "", ""
    if notice:
        return {"systemMessage": notice[:MAX_REASON]}
    return {}


@contextmanager
def _remembered(given: HookInput) -> Iterator[tuple[Conversation, Path]]:
    """This conversation's record and its folder, locked. The record is saved afterwards."""
    home = state_home() / "conversations"
    name = given.session_id or os.path.abspath(given.cwd)
    folder = home / hashlib.sha256(os.fsencode(name)).hexdigest()[:16]
    state_home().mkdir(mode=0o700, parents=True, exist_ok=True)
    folder.mkdir(parents=True, exist_ok=True)
    file, conversation = folder / "state.json", Conversation()
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # the hook may be installed in two places
        with suppress(OSError, msgspec.DecodeError):
            conversation = msgspec.json.decode(file.read_bytes(), type=Conversation)
        yield conversation, folder
        write_atomically(file, msgspec.json.encode(conversation))
    remove_older(home, MAX_AGE)
