"""The pure policy, on a made-up machine: the workspace is /w and the home folder /h."""

from posixpath import normpath

from msgspec.structs import replace

from reins.core.actions import Action
from reins.core.policy import decide
from reins.core.policy.facts import Facts, Places
from reins.core.policy.rules import Bases, parse_rule

LINKS = {"/w/out": "/elsewhere", "/w/alias": "/w/.env", "/w/keys": "/h/.ssh", "/w/g": "/w/.git"}
PLACES = Places(
    root="/w",
    home="/h",
    writable=("/w", "/added"),
    protected=("/h/.bashrc", "/w/hook.sh"),
    credentials=("/h/.ssh",),
    state="/h/state",
    session="/h/state/mine",
)


def resolve(path):
    path = normpath(path)
    for link, target in LINKS.items():
        if f"{path}/".startswith(f"{link}/"):
            return target + path[len(link) :]
    return path


def rule(effect, text, source="a test"):
    return parse_rule(effect, text, source, Bases("/w", "/w", "/h", resolve))


def judge(
    action,
    mode="manual",
    *,
    sandboxed=True,
    read_only=False,
    denied=(),
    source="a test",
    remembered=False,
    **rules,
):
    """`action` may be a command. `rules` are lists under allow, ask and deny."""
    if isinstance(action, str):
        action = shell(action)
    parsed = tuple(rule(effect, text, source) for effect, texts in rules.items() for text in texts)
    parsed = tuple(replace(each, remembered=remembered) for each in parsed)
    return decide(
        action, Facts(mode, parsed, PLACES, sandboxed, read_only, resolve, lambda: denied)
    )


def shell(command, access=None):
    return Action("Bash", "shell", command=command, cwd="/w", access=access)


def reading(path, tool="Read"):
    return Action(tool, "read", path=path)


def writing(path, tool="Edit"):
    return Action(tool, "edit", path=path)


def fetching(url):
    return Action("WebFetch", "fetch", subject=url)


def mcp(tool):
    return Action(tool, "mcp")
