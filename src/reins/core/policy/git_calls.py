"""The git calls of a command line, taken apart, and whether anything else would run beside them."""

import re
from collections.abc import Iterator, Sequence
from posixpath import basename, normpath

from msgspec import Struct

from reins.core.policy import git
from reins.core.policy.programs import classify, has_safe_variables
from reins.core.policy.touched_files import git_folders
from reins.core.shell.parse import Part, Script
from reins.core.shell.words import Words, has_option, texts

# What these write need not come from a commit.
AUTHORING = ("mv", "rm", "am", "apply", "clean", "read-tree", "checkout-index")
# These start no program but hooks and filters, unless they get one of these letters or options.
_SELF_CONTAINED = {
    "add": ("eip", "edit", "interactive", "patch"),
    "bisect": ("",),
    "branch": ("", "edit-description"),
    "checkout": ("p", "patch"),
    "cherry-pick": ("", "strategy"),
    "commit": ("p", "interactive", "patch", "trailer"),
    "merge": ("s", "strategy"),
    "rebase": ("isx", "exec", "interactive", "strategy", "edit-todo"),
    "reset": ("p", "patch"),
    "restore": ("p", "patch"),
    "revert": ("", "strategy"),
    "stash": ("p", "patch"),
    "switch": ("",),
    "tag": ("",),
}
_BISECT_STEPS = ("start", "good", "bad", "old", "new", "skip", "reset")
# The options whose value is the next word.
_TAKES_VALUE = {
    "checkout": r"-[qf]*[bB]|--orphan",
    "switch": r"-[qf]*[cC]|--(create|force-create|orphan)",
    "restore": r"-[qSW]*s|--source",
    "rebase": r"-[Xsx]|--(onto|exec|strategy|strategy-option)",
    "clean": r"-[dfqxX]*e|--exclude",
    "worktree": r"-[bB]|--reason",
}
_USUALLY_TAKES_VALUE = r"-[a-z]*[mXF]|--(message|mainline|strategy|strategy-option|file)"
_RECONFIGURES = (
    r"remote (add|rename|remove|rm|set-url|set-branches)|submodule (add|init|deinit|sync|set-url)"
    r"|submodule update .*--init|sparse-checkout (init|set|disable)"
)


class Call(Struct, frozen=True):
    """One git command, such as `git switch -c fix main`."""

    part: Part
    folder: str  # one in which it may run
    words: Words  # from the subcommand on
    options: Words  # without their values
    operands: Words  # before any `--`
    paths: Words  # after it

    @property
    def name(self) -> str:
        return self.words[0].text

    @property
    def shows(self) -> bool:
        return git.use(self.part.words) == "shows"

    @property
    def writes(self) -> bool:
        """Whether it may do more than read."""
        return git.use(self.part.words) not in ("looks", "shows")

    def has(self, letters: str, *names: str) -> bool:
        return has_option(self.options, letters, *names)

    def value(self, letter: str, name: str) -> str:
        """The value of an option, or nothing."""
        line = "\0".join(texts(self.words))
        found = re.search(rf"\0(?:--{name}[=\0]|-{letter or '(?!)'}\0?)([^\0-][^\0]*)", line)
        return found[1] if found else ""


def calls_of(script: Script, cwd: str) -> Iterator[Call]:
    """Each git command of a line, once for each folder that it may run in; `cwd` if unknown."""
    for part in script.parts:
        if part.suspected or not part.words or basename(part.words[0].text) != "git":
            continue
        if words := git.split(part.words)[1]:
            for folder in git_folders(part):
                yield _take_apart(part, normpath(folder or cwd), words)


def _take_apart(part: Part, folder: str, words: Words) -> Call:
    end = [*texts(words), "--"].index("--")
    takes_value = _TAKES_VALUE.get(words[0].text, _USUALLY_TAKES_VALUE)
    options, operands = [], []
    rest = iter(words[1:end])
    for word in rest:
        if word.text.startswith("-") and word.text != "-":
            options.append(word)
            if re.fullmatch(takes_value, word.text):
                next(rest, None)
        else:
            operands.append(word)
    return Call(part, folder, words, tuple(options), tuple(operands), words[end + 1 :])


def reconfigures(call: Call) -> bool:
    """Whether it changes the configuration as one step among others, and not for a branch."""
    line = " ".join(word for word in texts(call.words) if word not in ("-q", "--quiet"))
    return bool(re.match(_RECONFIGURES, line))


def fetched_remotes(script: Script, calls: Sequence[Call]) -> list[str]:
    """What a line fetches from; "" is the default. Nothing, if its own commits could come back."""
    fetches = [call for call in calls if call.name in ("fetch", "pull")]
    if not fetches or not script.parsed or _redirects_to_file(script):
        return []
    if any(call.name == "push" for call in calls[: calls.index(fetches[-1])]):
        return []
    for part in script.parts:
        if any(call.part is part for call in calls):
            plain = git.without_harmless_options(part.words)[1:] == git.split(part.words)[1]
            is_known = plain and git.use(part.words) != "unknown"
        else:
            is_known = bool(part.words) and classify(part.words) not in ("writes", "unknown")
        if not (is_known and has_safe_variables(part.variables)):
            return []
    if any(call.has("", "multiple", "upload-pack", "append") for call in fetches):
        return []
    return ["".join(texts((*call.operands, *call.paths)[:1])) for call in fetches]


def _redirects_to_file(script: Script) -> bool:
    return any(each.writes and each.target.text != "/dev/null" for each in script.redirects)


def is_git_alone(script: Script, calls: Sequence[Call]) -> bool:
    """Whether the line runs only these calls and commands that read, and writes no file itself."""
    if not script.parsed or _redirects_to_file(script):
        return False
    for part in script.parts:
        if not (part.words and has_safe_variables(part.variables)):
            return False
        own = [call for call in calls if call.part is part]
        if part.words[0].text == "git":
            folders = git_folders(part)
            if None in folders or len(own) < len(folders) or not all(map(_is_self_contained, own)):
                return False
        elif classify(part.words) in ("writes", "unknown"):  # a wrapper is among these
            return False
    return True


def _is_self_contained(call: Call) -> bool:
    words = call.part.words
    if git.use(words) in ("looks", "shows"):
        return True
    if call.name not in _SELF_CONTAINED or git.without_harmless_options(words)[1:] != call.words:
        return False
    if any(word.may_be_flag for word in call.words):
        return False
    if call.name == "bisect":
        return any(word.text in _BISECT_STEPS for word in call.words[1:2])
    if call.name == "stash" and {"list", "show"} & set(texts(call.operands[:1])):
        return False  # with an option that made it more than a look
    # Values count too: what is taken for one here may be an option to git.
    letters, *names = _SELF_CONTAINED[call.name]
    return not has_option(call.words[1:], letters, *names, "recurse-submodules", "help")
