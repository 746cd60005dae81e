"""Which git commands only read, which write to the repository, and which talk to a remote."""

import re
from itertools import pairwise
from typing import Literal

from reins.core.shell.words import Word, Words, has_option, texts

# looks: reads names and state. shows: also prints what files hold. writes: changes .git.
# syncs: talks to a remote. unknown: may do anything.
Use = Literal["looks", "shows", "writes", "syncs", "unknown"]

_LOOKS = "status rev-parse rev-list describe merge-base show-ref for-each-ref name-rev shortlog"
_LOOKS += " check-ignore count-objects cherry version --version"
_SHOWS = "diff log show blame grep ls-files ls-tree cat-file diff-tree range-diff"  # contents too
_WRITES = """add am bisect branch checkout cherry-pick commit commit-tree config filter-branch gc
    hash-object init merge mv notes pack-refs prune read-tree rebase reflog remote repack replace
    reset restore revert rm sparse-checkout stage stash submodule switch symbolic-ref tag
    update-index update-ref worktree write-tree"""
_SYNCS = ("fetch", "pull", "push")
# Subcommands that write, unless their arguments have one of these forms.
_FILTER = r"--(contains|no-contains|merged|no-merged|points-at)( [^- ]\S*)?|--(sort|format)[= ]\S+"
_CONFIG_VIEW = r"( --(global|local|system|show-origin|show-scope|name-only|bool|int|path))*"
_LISTINGS = {
    "branch": rf"(( -[arv]+| --(all|remotes|verbose|show-current|no-color)| ({_FILTER}))*"
    rf"( (-l|--list)( [^- ]\S*| -[arv]+| ({_FILTER}))*)?)",
    "tag": rf"( -n\d*| ({_FILTER}))*( (-l|--list)( [^- ]\S*| ({_FILTER}))*)?",
    "remote": r"( -v| --verbose| get-url( --push| --all)? [\w-]+| show)?",
    "stash": r" (list|show)( .*)?",
    "reflog": r"( show( .*)?|( -n? ?\d+| HEAD| --(all|oneline|date=\S+))*)",
    "notes": r"( list| show( [^- ]\S*)?)?",
    "hash-object": r"( --stdin| [^- ]\S*)+",
    "worktree": r" list( --porcelain| -v)?",
    "submodule": r"( status( --recursive)?)?",
    "symbolic-ref": r"( --short| -q)* HEAD",
    "config": rf"{_CONFIG_VIEW}(( -l| --list| list){_CONFIG_VIEW}| --get-regexp \S+"
    r"|( --get(-all)?| get)? \w+\.[\w./-]+)",
}
# Git's own options that run nothing. `-C` does no more than a `cd` before it.
_HARMLESS = (
    r"( --no-pager| -P| --no-optional-locks| -C \S+"
    r"| -c (user\.(name|email)|color\.\w+|core\.quote[pP]ath)=\S*)*"
)
_WITH_VALUE = ("-C", "-c", "--git-dir", "--work-tree", "--namespace", "--config-env")


def split(words: Words) -> tuple[Words, Words]:
    """Git's own options, and the subcommand with its arguments."""
    index = 1
    while index < len(words) and re.match(r"-(?!-version)", words[index].text):
        if words[index].text in _WITH_VALUE:
            index += 1
        index += 1
    return words[1:index], words[index:]


def use(words: Words) -> Use:
    """What a git command does, as far as its words show."""
    options, command = split(words)
    if not command:
        return "unknown"
    name, arguments = command[0].text, command[1:]
    line = _line(arguments)
    lists = name in _LISTINGS and re.fullmatch(_LISTINGS[name], line)
    if name in _SYNCS:
        return "syncs"
    if name in _WRITES.split() and not lists:
        return "writes"
    if name == "apply" and {"--cached", "--index", "--3way", "-3"} & set(texts(arguments)):
        return "writes"
    if not _are_harmless(options):
        return "unknown"
    before_paths = arguments[: (*texts(arguments), "--").index("--")]
    if has_option(before_paths, "O", "output", "open-files-in-pager", "ext-diff", "help"):
        return "unknown"
    if name in _SHOWS.split() or name in ("stash", "reflog"):
        return "shows"
    if lists or name in _LOOKS.split():
        return "looks"
    return "unknown"


def target_folders(words: Words) -> Words:
    """The folders that `-C` moves to."""
    return tuple(word for flag, word in pairwise(split(words)[0]) if flag.text == "-C")


def without_harmless_options(words: Words) -> Words:
    """The command as an allow rule sees it: `git -C src commit` is a `git commit`."""
    options, command = split(words)
    if _are_harmless(options):
        return (words[0], *command)
    return words


def stored_files(words: Words) -> Words:
    """The paths in arguments such as `HEAD:.env`, which name a file's copy in the repository."""
    if texts(split(words)[1][:1]) not in (["show"], ["cat-file"]):
        return ()
    found = (re.fullmatch(r"[^-:][^:]*:(.+)|:(.+)", word.text) for word in split(words)[1])
    return tuple(Word(each[0], each[1] or each[2]) for each in found if each)


def _are_harmless(options: Words) -> bool:
    return all(word.plain for word in options) and bool(re.fullmatch(_HARMLESS, _line(options)))


def _line(words: Words) -> str:
    """Join words for matching against a pattern: a space before each, and none inside one."""
    return "".join(" " + re.sub(r"\s", "…", word.text) for word in words)
