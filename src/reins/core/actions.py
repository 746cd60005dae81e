"""The data at each stage of a tool call.

A `Call` from the model becomes an `Action` (what it would do). The policy gives a `Decision` on
that. If it is "ask", the user gets a `Question` and gives an `Answer`. The call ends in an
`Outcome`, whether or not it ran.
"""

from typing import Literal

from reins.core.messages import Call, Media, Value

# The permission mode. `permissions/overview.py` describes each in a line.
Mode = Literal["sandbox", "manual", "acceptEdits", "plan", "dontAsk", "bypassPermissions"]
Access = Literal["network", "git", "full"]  # what a command may ask for beyond the sandbox
# What sort of thing a call does.
Kind = Literal["read", "edit", "shell", "fetch", "agent", "mcp", "function", "question"]
Proposer = Literal["model", "harness", "user"]  # who made a call; the harness is Reins itself
# invalid: a bad call. denied: by a rule, a hook or the user. unapproved: nobody could be asked.
# skipped: an edit before it in the same reply was not made.
WhyRefused = Literal["invalid", "denied", "unapproved", "skipped"]


class Action(Value, frozen=True):
    """What a call with valid arguments would do, in the terms that the policy judges."""

    tool: str  # its real name, also when it is reached through another tool
    kind: Kind
    path: str = ""  # read, edit: absolute, with links not yet resolved
    command: str = ""  # shell
    cwd: str = ""  # shell
    access: Access | None = None  # shell: asked for beyond the sandbox
    background: bool = False  # shell
    subject: str = ""  # fetch: the URL; agent: its type
    overlaps: bool = False  # it changes nothing, so it may run in parallel with other such calls
    spelling: str = ""  # edit: the tool that the model called, if that only stands for `tool`


class Decision(Value, frozen=True):
    """Whether a call may run, and who or what said so."""

    effect: Literal["allow", "ask", "deny"]
    rule: str  # what decided: a rule and its source, a mode, a hook, the user
    reason: str = ""  # a sentence for the user and the model
    read_only: bool = False  # known to change no file, so it needs no snapshot
    access: Access | None = None  # granted, or to be granted, beyond the sandbox
    suggestion: tuple[str, ...] = ()  # narrow rules that would allow it from now on
    binding: bool = False  # an ask that only the user can answer, not a hook
    # The limit that the call meets, for code to branch on: `rule` and `reason` are for people.
    cause: Literal["outside_workspace", "protected_path", "sandbox_access"] | None = None
    advice: tuple[str, ...] = ()  # the sentences of `reason` that name flags; a prompt omits them


class Question(Value, frozen=True):
    """A call that needs approval."""

    call: Call
    action: Action
    decision: Decision
    preview: str  # the exact command, or the diff


class Answer(Value, frozen=True):
    """The user's answer to a `Question`."""

    allow: bool
    always: bool = False  # also save the decision's suggested rules
    reason: str = ""  # for a no: the model gets it as the result


class Choice(Value, frozen=True):
    """One of the answers that a `Query` offers."""

    label: str
    description: str = ""


class Query(Value, frozen=True):
    """Something that the model wants to know from the user, who may also answer in other words."""

    text: str
    choices: tuple[Choice, ...]
    header: str = ""  # its topic, in a word or two
    multiple: bool = False  # several choices may be taken


class Outcome(Value, frozen=True):
    """What came of a call. The model reads `text` and `media`; the rest is for the record."""

    text: str
    is_error: bool = False
    media: tuple[Media, ...] = ()
    refused: WhyRefused | None = None  # set if the call was refused, and so had no effect
    seen: tuple[tuple[str, str], ...] = ()  # (real path, content hash) that the model now knows
    diff: str = ""  # edit: the change, as a unified diff of one file or more
    exit_code: int | None = None  # shell
    stages: tuple[int, ...] = ()  # shell: the status of each stage of the last pipeline
    output_file: str = ""  # the whole output, if `text` is only a part of it
