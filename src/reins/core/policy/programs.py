"""What well-known programs do, so that reading needs no approval and its look-alikes do."""

import re
from typing import Literal

from reins.core.lazy import lazy_pattern
from reins.core.policy import git
from reins.core.shell.words import Words, has_option, operands, texts

# inert: opens no file. reads: only its operands. searches: also what lies below them, and some
# operands are not files. writes: changes just its operands. unknown: may do anything.
Kind = Literal["inert", "reads", "searches", "writes", "unknown"]

_INERT = """: true false echo pwd cd whoami id uname which type basename dirname seq sleep tr nproc
    exit wait stop_job df free uptime realpath readlink getconf"""
_READS = """cat head tail nl tac rev cut paste comm cmp od hexdump fold column expand stat wc
    md5sum sha1sum sha256sum sha512sum shasum cksum"""
_SEARCHES = ("ls", "grep", "egrep", "fgrep", "diff", "du")
# Programs that only read, unless they get one of these letters or long options.
_READS_UNLESS: dict[str, tuple[Kind, tuple[str, ...]]] = {
    "sort": ("reads", ("oT", "output", "compress-program", "temporary-directory", "files0-from")),
    "file": ("reads", ("CfzZ", "compile", "files-from", "uncompress")),
    "base64": ("reads", ("o", "output")),
    "rg": ("searches", ("z", "pre", "hostname-bin", "search-zip")),
    "fd": ("searches", ("xXl", "exec", "exec-batch", "list-details")),
    "tree": ("searches", ("oR",)),
    "jq": ("searches", ("L", "library-path")),
}
_WRITERS = {"mkdir": "pv", "touch": "c", "tee": "a", "rm": "fv", "rmdir": "v"}  # and their options
_FIND_WRITES = lazy_pattern(r"-(delete|fprint.*|fls|files0-from)")
_ADDRESS = r"(\d+|\$|/[^/\\\[\n]*/)"
_SED_PRINTS = lazy_pattern(
    rf"(({_ADDRESS}(,({_ADDRESS}|\+\d+))?)?([pdq=]|s/[^/\\\[\n]*/[^/\\\n]*/[gip]*)(; ?|\Z))+"
)
# It picks lines by number and prints fields. Inside the braces, `>` would write a file.
_AWK_PRINTS = lazy_pattern(r"(NR|NF|&&|[\d<>=, ])*(\{ ?print([ ,]*+(\$\d|\$?NF|NR))*+ ?\})?")
_VERSIONED = r"python3?|pip3?|node|npm|uv|cargo|rustc|java|gcc|clang|make|ruby|bash|pytest|ruff"
# Variables that change how a program prints or logs, never what it loads or runs.
_SAFE_VARIABLE = lazy_pattern(
    r"(LANG|LANGUAGE|LC_[A-Z]+|TZ|TERM|COLUMNS|LINES|NO_COLOR|FORCE_COLOR|CI|DEBUG|NODE_ENV"
    r"|PYTHON(UNBUFFERED|DONTWRITEBYTECODE|HASHSEED)|RUST_(BACKTRACE|LOG)|GOOS|GOARCH|CGO_ENABLED"
    r"|GIT_(AUTHOR|COMMITTER)_(NAME|EMAIL|DATE)"
    r"|(?!\w*(proxy|config))[a-z][a-z0-9_]*)\+?="
)
# How a command starts whose arguments are names or text, though one may be spelled as a program.
_RUNS_NO_ARGUMENT = (
    r"(man|cp|mv|ln|rm|chmod|sed|awk|tar|pytest|gh|apt|apt-get|brew|pip3?|python[\d.]* -m pytest) "
    r"|(docker|podman|npm|pnpm|yarn|cargo|go|kubectl) (?!(\S+ )*(run|exec|x|dlx|watch) )"
    r"|git (?!(\S+ )*(foreach|bisect|rebase) )"
)
MAX_WRAPPER_WORDS = 40


def possible_commands(words: Words) -> list[Words]:
    """What a program that Reins does not know would run as a wrapper: each tail of its words."""
    if not words or classify(words) != "unknown":
        return []
    if re.match(_RUNS_NO_ARGUMENT, " ".join([*texts(words[:MAX_WRAPPER_WORDS]), ""])):
        return []
    return [words[start:] for start in range(1, min(len(words), MAX_WRAPPER_WORDS))]


def has_safe_variables(variables: Words) -> bool:
    """Whether none of these assignments can change what a program loads or runs."""
    return all(_SAFE_VARIABLE.match(variable.raw) for variable in variables)


def classify(words: Words) -> Kind:
    """What a command does to files. Only a bare name is known: `./ls` may be anything."""
    name, arguments = words[0].text, words[1:]
    if name in _INERT.split() or _is_inert_form(name, arguments):
        return "inert"
    if name in _READS.split():
        return "reads"
    if name in _SEARCHES:
        return "searches"
    if name in _READS_UNLESS:
        kind, options = _READS_UNLESS[name]
        if has_option(arguments, *options):
            return "unknown"
        return kind
    if name == "git":
        known: dict[git.Use, Kind] = {"looks": "inert", "shows": "searches"}
        return known.get(git.use(words), "unknown")
    if any(word.may_be_flag for word in arguments):
        return "unknown"
    flags = "".join(word.text[1:] for word in arguments if word.text.startswith("-"))
    files = operands(arguments)
    match name:
        case "find" if not any(map(_FIND_WRITES.fullmatch, texts(arguments))):
            return "searches"
        case "sed" if set(flags) <= set("nEr") and files and files[0].plain:
            if _SED_PRINTS.fullmatch(files[0].text):
                return "reads"
        case "awk" if not flags and files and _AWK_PRINTS.fullmatch(files[0].text):
            if files[0].plain:
                return "reads"
        case "uniq" if len(files) + texts(arguments).count("-") < 2 and all(w.plain for w in files):
            return "reads"  # a second operand is its output
        case _ if name in _WRITERS and set(flags) <= set(_WRITERS[name]):
            if "-" not in texts(arguments):
                return "writes"
    return "unknown"


def _is_inert_form(name: str, arguments: Words) -> bool:
    """Whether, with exactly these arguments, the program opens no file and runs nothing."""
    line = " ".join(word.text if word.plain else "…" for word in arguments)
    match name:
        case "printf":  # `-v` and `%n` assign, which can evaluate an array's index
            return bool(arguments) and not re.search(r"^[-…]|%[^%a-z]*[hjlLtz]*n", line)
        case "test":
            return bool(re.fullmatch(r"(! )?-[defnrswxzL] [^ …]+", line))
        case "set":
            return bool(re.fullmatch(r"([-+][eux]+ ?|-[eux]*o pipefail ?)+", line))
        case "command":
            return line.startswith(("-v ", "-V "))
        case "date":
            return all(w.plain and re.fullmatch(r"\+.*|-[uR]|-I\w*", w.text) for w in arguments)
        case "hostname":
            return not arguments
        case "ps":
            return line in ("", "aux", "ax")
        case _ if f"{name} {line}" in ("node -v", "npm -v", "python -V", "python3 -V"):
            return True
    return line == "--version" and bool(re.fullmatch(_VERSIONED, name))
