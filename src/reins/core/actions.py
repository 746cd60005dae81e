"""The stages of a call: what it would do, what was decided, and what came of it."""

from typing import Literal

from reins.core.messages import Call, Media, Value

Mode = Literal["sandbox", "manual", "acceptEdits", "plan", "dontAsk", "bypassPermissions"]
Access = Literal["network", "git", "full"]
Kind = Literal["read", "edit", "shell", "fetch", "agent", "mcp", "function"]
Proposer = Literal["model", "harness", "user"]
WhyRefused = Literal["invalid", "denied", "unapproved"]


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
    overlaps: bool = False  # it changes nothing, so it may run beside others of its sort


class Decision(Value, frozen=True):
    effect: Literal["allow", "ask", "deny"]
    rule: str  # what decided: a rule and its source, a mode, a hook, the user
    reason: str = ""  # a sentence for the user and the model
    read_only: bool = False  # known to change no file, so it needs no snapshot
    access: Access | None = None  # granted, or to be granted, beyond the sandbox
    suggestion: tuple[str, ...] = ()  # narrow rules that would allow it from now on
    binding: bool = False  # an ask that only the user can answer, not a hook
    # The limit that the call meets, for code to branch on: `rule` and `reason` are for people.
    cause: Literal["outside_workspace", "protected_path", "sandbox_access"] | None = None


class Question(Value, frozen=True):
    """A call that needs approval."""

    call: Call
    action: Action
    decision: Decision
    preview: str  # the exact command, or the diff


class Answer(Value, frozen=True):
    allow: bool
    always: bool = False  # also save the decision's suggested rules
    reason: str = ""  # for a no: the model gets it as the result


class Outcome(Value, frozen=True):
    """What came of a call. The model reads `text` and `media`; the rest is for the record."""

    text: str
    is_error: bool = False
    media: tuple[Media, ...] = ()
    # Why it had no effect. unapproved: it needed approval, and nobody could be asked.
    refused: WhyRefused | None = None
    seen: tuple[tuple[str, str], ...] = ()  # (real path, content hash) that the model now knows
    diff: str = ""
    exit_code: int | None = None
    stages: tuple[int, ...] = ()  # shell: the status of each stage of the last pipeline
    output_file: str = ""  # the whole output, if `text` is only a part of it
