"""Programs that run another command, and how to find that command among their arguments."""

import re
from posixpath import basename

from reins.core.shell.words import UNKNOWN, Word, Words, texts

# Each wrapper's options, as a pattern for its leading arguments with a space after each.
# With any other option it is not seen through, and needs a rule of its own.
_TRANSPARENT = {
    "timeout": r"(?:(?:-[ks] ?\w+|--(?:signal|kill-after)[= ]\w+|--foreground|--preserve-status"
    r"|-v|--) )*[\d.]+[smhd]? ",
    "time": r"(?:-p )?",
    "nice": r"(?:(?:-n ?-?\d+|-\d+|--adjustment=-?\d+) )?(?:-- )?",
    "nohup": r"(?:-- )?",
    "stdbuf": r"(?:-[ioe] ?\w+ )+",
    "command": r"(?:-p )?(?:-- )?",
    "builtin": r"",
    "exec": r"",
    "env": r"(?:(?:-i|-u \w+|--) )*",
    "xargs": r"(?:(?:-[0rtx]+|-[nPL] ?\d+|-I ?\{\}|-d ?\\n|--null|--no-run-if-empty) )*",
}
_SHELLS = ("bash", "sh", "dash", "zsh", "ksh")
_FIND_RUNS = ("-exec", "-execdir", "-ok", "-okdir")
# These change too much to be seen through, but deny and ask rules still look inside them.
_OPAQUE = (
    *_TRANSPARENT,
    *("sudo", "doas", "su", "watch", "setsid", "ionice", "flock", "chroot", "strace", "parallel"),
    *("uv", "uvx", "poetry", "pipenv", "pdm", "npx", "bunx", "bundle", "direnv", "mise", "busybox"),
    "coproc",
)


def unwrap(words: Words) -> Words | None:
    """The command that a transparent wrapper runs; None if this is not one."""
    name, arguments = words[0].text, words[1:]
    if name not in _TRANSPARENT:
        return None
    line = "".join(f"{w.text if w.plain and ' ' not in w.text else '…'} " for w in arguments)
    options = re.match(_TRANSPARENT[name], line)
    if not options:
        return None
    inner = arguments[options[0].count(" ") :]
    if not inner or inner[0].text.startswith("-"):
        return None
    if name == "xargs":
        return (*_mark_placeholders(inner), UNKNOWN)
    return inner


def inner_script(words: Words) -> tuple[Word, bool] | None:
    """The script that `bash -c` or `eval` runs, and whether running it is all that they do."""
    name, arguments = words[0].text, words[1:]
    if name == "eval" and arguments:
        text = " ".join(texts(arguments))
        return Word(text, text), False
    if basename(name) in _SHELLS:
        for index, word in enumerate(arguments[:-1]):
            if re.fullmatch(r"-[a-zA-Z]*c[a-zA-Z]*", word.text):
                options = " ".join(texts(arguments[: index + 1]))
                known = re.fullmatch(r"(-[euxc]*o pipefail |-[euxl]+ )*-[euxlc]+", options)
                body = arguments[index + 1]
                is_all = name in ("bash", "sh") and body.plain and body.text[:1] not in ("-", "+")
                return body, is_all and bool(known)
    return None


def split_find(words: Words) -> tuple[Words, list[Words]]:
    """`find` without the commands that it runs, and those commands."""
    own: list[Word] = []
    commands: list[list[Word]] = []
    current = own
    for word in words:
        if current is own and word.text in _FIND_RUNS:
            current = []
            commands.append(current)
        elif current is not own and (
            word.text == ";" or (word.text == "+" and current and current[-1].text == "{}")
        ):
            current = own
        else:
            current.append(word)
    return tuple(own), [_mark_placeholders(tuple(command)) for command in commands if command]


def possible_commands(words: Words) -> list[Words]:
    """Guesses at the command that a program such as `sudo` starts: each tail of its words."""
    if basename(words[0].text) not in _OPAQUE:
        return []
    return [words[start:] for start in range(1, min(len(words), 12))]


def _mark_placeholders(words: Words) -> Words:
    """Make the words with `{}` dynamic: `find` or `xargs` will put a name there."""
    return tuple(Word(w.raw, w.text, "dynamic") if "{}" in w.text else w for w in words)
