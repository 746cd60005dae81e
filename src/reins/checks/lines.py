"""Splitting a command line into steps, to find the runner behind its wrappers.

This grants no rights, so it need not know all of the shell. What it cannot follow only makes a
step less than plain, and then Reins runs the check itself.
"""

import posixpath
import re
import shlex

from msgspec import Struct

_HEREDOC = re.compile(r"(<<-?\s*['\"]?(\w+)['\"]?[^\n]*)\n.*?(?:^\s*\2$|\Z)", re.DOTALL | re.M)
_TOKEN = re.compile(
    r"""(?P<skip>[ \t]+|\\\n|\#[^\n]*|2>&1)
    |(?P<redirect>(?:&>>?|\d?>[>&|]?|<<?<?-?)[ \t]*[^\s;&|()]*)
    |(?P<joint>&&|\|\||\|&?|[;&\n()])
    |(?P<word>(?:\$\([^()]*\)|[^\s;&|<>()'"\\]|\\.|'[^']*'|"(?:[^"\\]|\\.)*+")++)
    |(?P<stray>.)""",
    re.VERBOSE,
)
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
_PYTHON = re.compile(r"(python|pypy)[\d.]*")
# Programs that start the rest of their line, and their flags that take the next word.
_WRAPPERS = {
    ("env",): "-u",
    ("time",): "",
    ("nice",): "-n",
    ("timeout",): "-s -k",
    ("uv", "run"): "--with --python -p --extra --group --package --with-requirements",
    ("uvx",): "--with --python --from",
    ("poetry", "run"): "",
    ("pdm", "run"): "",
    ("pipenv", "run"): "",
    ("hatch", "run"): "",
    ("coverage", "run"): "--source --rcfile --include --omit",
    ("npx",): "",
    ("npm", "exec"): "",
    ("pnpm", "exec"): "",
    ("yarn", "exec"): "",
    ("cross-env",): "",
    ("c8",): "",
    ("nyc",): "",
}


class Step(Struct, frozen=True):
    """One simple command."""

    raw: tuple[str, ...]  # its words as typed, without redirections
    words: tuple[str, ...]  # unquoted, without variables and wrappers; a program by its name
    programs: tuple[str, ...]  # each program on the way, as it was named
    variables: tuple[str, ...]
    folder: str  # where it runs, from where the line began
    joint: str  # what follows it
    redirected: bool = False
    silenced: bool = False  # some of its output goes to a file
    nested: bool = False  # started by a package script or a recipe


def steps(line: str, folder: str = ".") -> list[Step]:
    found: list[Step] = []
    raw: list[str] = []
    redirects: list[str] = []
    outer: list[str] = []
    for token in _TOKEN.finditer(_HEREDOC.sub(r"\1", line.strip()) + "\n\n"):  # a \ takes one
        if token.lastgroup == "word":
            raw.append(token[0])
        elif token.lastgroup in ("redirect", "stray"):
            redirects.append(token[0])
        elif token.lastgroup == "joint":
            if raw or redirects or token[0] != "\n":
                found += _step(raw, redirects, folder, token[0])
                if raw[:1] in (["cd"], ["pushd"], ["popd"]):
                    folder = posixpath.normpath(posixpath.join(folder, (*found[-1].words, "~")[1]))
            if token[0] == "(":
                outer.append(folder)
            elif token[0] == ")" and outer:
                folder = outer.pop()
            raw, redirects = [], []
    return found


def _step(raw: list[str], redirects: list[str], folder: str, joint: str) -> list[Step]:
    words, programs, variables = _unwrap([_unquote(word) for word in raw])
    silenced = any(">" in redirect for redirect in redirects)
    step = Step(tuple(raw), words, programs, variables, folder, joint, bool(redirects), silenced)
    if len(words) == 3 and words[0] in ("sh", "bash") and re.fullmatch(r"-\w*c", words[1]):
        return [*steps(words[2], folder), step]
    return [step]


def _unquote(word: str) -> str:
    try:
        return " ".join(shlex.split(word)) if re.search(r"['\"\\]", word) else word
    except ValueError:
        return word


def _unwrap(words: list[str]) -> tuple[tuple[str, ...], tuple[str, ...], tuple[str, ...]]:
    programs, variables = [], []
    while words:
        if _ASSIGNMENT.match(words[0]):
            variables.append(words.pop(0))
            continue
        programs.append(words[0])
        words[0] = posixpath.basename(words[0])
        wrapper = next((w for w in _WRAPPERS if tuple(words[: len(w)]) == w), None)
        if wrapper:
            words = _after_flags(words[len(wrapper) :], _WRAPPERS[wrapper])
            words = words[1:] if wrapper == ("timeout",) else words
        elif _PYTHON.fullmatch(words[0]) and "-c" not in words[1:3]:
            words = _after_flags(words[1:], "-W -X")  # leaves the module, or the script
        elif words[0] in ("yarn", "pnpm") and words[1:2] in (["jest"], ["vitest"], ["mocha"]):
            words = words[1:]
        else:
            break
    return tuple(words), tuple(programs), tuple(variables)


def _after_flags(words: list[str], valued: str) -> list[str]:
    at = 0
    while at < len(words) and words[at].startswith("-"):
        at += 2 if words[at] in valued.split() else 1
    return words[at:]
