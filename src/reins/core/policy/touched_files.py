"""Which files a command opens, as far as its words show, and whether it may."""

import re
from posixpath import dirname, join

from msgspec.structs import replace

from reins.core.actions import Access, Decision
from reins.core.lazy import lazy_pattern
from reins.core.policy import git, paths
from reins.core.policy.decisions import quoted, unchangeable
from reins.core.policy.facts import Facts
from reins.core.policy.programs import Kind
from reins.core.policy.rules import inside
from reins.core.shell.parse import Folders, Part
from reins.core.shell.words import Word, Words, has_option, operands

_DEVICES = lazy_pattern(r"/dev/(null|zero|u?random|std(in|out|err)|fd/\d)")
_SOCKETS = ("/dev/tcp/", "/dev/udp/")  # bash opens a connection for these
_HERE = Word(".", ".")


def locate(word: Word, folders: Folders) -> list[str | None]:
    """Each path that the word may name; None where that cannot be known."""
    if not word.plain or word.text.startswith(_SOCKETS):
        return [None]
    if word.text.startswith("/"):
        return [word.text]
    return [join(folder, word.text) if folder else None for folder in sorted(folders, key=str)]


def git_folders(part: Part) -> list[str | None]:
    """Where a git command may look for its repository."""
    targets = git.target_folders(part.words) or (_HERE,)
    if len(targets) > 1:
        return [None]
    return locate(targets[0], part.folders)


def decide_file(path: str | None, writes: bool, facts: Facts, access: Access | None) -> Decision:
    """Decide on a file that a command opens. The result is `read_only` if it stays as it is."""
    confined = facts.limits_files(access)
    if path is None:
        return _decide_unknown_file(writes, facts, access)
    if _DEVICES.fullmatch(path) or (confined and not writes and path.startswith("/proc/")):
        return Decision("allow", "reading", read_only=True)
    if not writes:
        return replace(paths.decide_read(path, facts), read_only=True)
    decision = paths.decide_write(path, facts)
    if confined and decision.cause == "outside_workspace" and facts.mode == "sandbox":
        # It is a private temp folder or cache, or else the sandbox refuses the write.
        return Decision("allow", facts.by_mode)
    if confined and decision.cause == "protected_path":
        reason = f"The sandbox keeps {quoted(facts.places.show(path))} read-only."
        return Decision("deny", decision.rule, reason, cause=decision.cause)
    return decision


def _decide_unknown_file(writes: bool, facts: Facts, access: Access | None) -> Decision:
    what = "Opening a file whose name is only known at run time"
    if writes and facts.frozen:
        return unchangeable(facts, what)
    confined = facts.confined and not access
    if facts.mode == "bypassPermissions" or (confined and (facts.mode == "sandbox" or not writes)):
        return Decision("allow", facts.by_mode, read_only=not writes)
    return Decision("ask", facts.by_mode, f"{what} needs approval.", read_only=not writes)


def may_expose(part: Part, kind: Kind, facts: Facts) -> bool:
    """Whether a reading command might show a hidden file, when there is no sandbox to hide it."""
    name, arguments = part.words[0].text, part.words[1:]
    if name == "git" and not all(_in_workspace(folder, facts) for folder in git_folders(part)):
        return True  # the configuration of a stranger's repository can run anything
    if kind == "inert":
        return any(_exposes(w, part, facts, deep=False) for w in arguments if w.kind == "glob")
    if kind == "searches" and _follows_links(name, arguments):
        return True
    deep = kind == "searches" and (
        name not in ("ls", "grep") or has_option(arguments, "rRd", "recursive", "directories")
    )
    if (deep or name == "ls") and not _names_its_start(part):
        arguments += (_HERE,)
    return any(_exposes(word, part, facts, deep) for word in arguments)


def _follows_links(name: str, arguments: Words) -> bool:
    if name == "git":
        return False
    letter = "L"
    if name.endswith("grep"):
        letter = "R"
    elif name == "diff":
        letter = "r"
    return has_option(arguments, letter, "follow", "dereference")


def _exposes(word: Word, part: Part, facts: Facts, deep: bool) -> bool:
    """Whether the word may name a hidden file or, if `deep`, a folder with one below it."""
    # A path may follow an option, or a revision as in `HEAD:.env`.
    text = re.sub(r"^(--[\w-]+=|-[a-zA-Z]+(?=[./])|[\w~^]*:)", "", word.text)
    if word.kind == "dynamic" or (word.kind == "glob" and ".." in text):
        return True
    if word.kind == "glob":
        text, deep = dirname(re.split(r"[*?\[]", text)[0]), True
    for path in locate(Word(text, text), part.folders):
        if path is None or paths.decide_read(path, facts).effect != "allow":
            return True
        if deep:
            hidden = (*facts.denied(), *facts.places.credentials, facts.places.state, "/proc")
            real = facts.resolve(path)
            if any(inside(place, real) for place in hidden):
                return True
    return False


def _names_its_start(part: Part) -> bool:
    """Whether a search surely starts from its operands, and not from the current folder."""
    name, arguments = part.words[0].text, part.words[1:]
    if name == "find":
        return bool(arguments) and arguments[0].text[:1] not in "-!("
    simple = all(re.fullmatch(r"-[rRnilawFE]+|[^-].*", word.text) for word in arguments)
    needed = {"grep": 2, "rg": 2, "ls": 1, "diff": 2}.get(name)
    return simple and needed is not None and len(operands(arguments)) >= needed


def _in_workspace(folder: str | None, facts: Facts) -> bool:
    return folder is not None and facts.places.folder_of(facts.resolve(folder)) is not None
