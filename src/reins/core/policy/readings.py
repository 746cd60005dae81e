"""What else the author of a deny or ask rule may have meant. Such a rule holds in every reading.

People quote a path, list several, or write one as Windows or a shell does. Taken literally that
matches nothing, and a restriction must not miss in silence.
"""

import re

MAX_READINGS = 64
_PROJECT = r"^\$\{?CLAUDE_PROJECT_DIR\}?(?=/)"
_HOME = r"(?i)^(\$\{?HOME\}?|%USERPROFILE%|[a-z]:/Users/[^/]+)(?=/)"


def of_path(pattern: str) -> list[str]:
    """The other readings of the pattern in a Read or Edit rule."""
    pattern = re.sub(r"^(file_)?path\s*[:=]\s*|:\*$", "", pattern).strip()
    if re.fullmatch(r"\[\s*[\"'].*\]", pattern):
        pattern = pattern[1:-1]
    found = []
    for whole in _without_braces(pattern):
        for piece in re.split(r"[,|;]|\s+(?=[.~/\"']|\*[.*])", whole):
            path = re.sub(r"\\+(?![][?\\ ])", "/", _unquoted(piece))
            path = re.sub(_PROJECT, ".", re.sub(_HOME, "~", path))
            found.append(re.sub(r"^[A-Za-z]:/", "**/", path))
    return [path for path in found if path.strip("*./") and not path.startswith("!")]


def of_command(pattern: str) -> list[str]:
    """The other readings of the pattern in a Bash rule."""
    pieces = [pattern]
    listed = re.split(r", ", pattern)
    if all(re.match(r"[\"']?[a-z][\w-]+( |:|$)", piece) for piece in listed):
        pieces += listed
    found = []
    for piece in pieces:
        command = _unquoted(re.sub(r"^command:\s*(?=\w)", "", piece))
        command = re.sub(r"^([\"'])(.*)\1(?= \*$)", r"\2", command)
        found += [command, re.sub(r"^([\w-]+):(?=\S)", r"\1 ", command)]
    return [re.sub(r":\*$", " *", command) for command in found if command.strip("* ")]


def _unquoted(text: str) -> str:
    return re.sub(r"^([\"'`])(.*)\1$", r"\2", text.strip())


def _without_braces(pattern: str) -> list[str]:
    """`*.{pem,key}` as `*.pem` and `*.key`."""
    done: list[str] = []
    waiting = [pattern]
    while waiting and len(done) + len(waiting) <= MAX_READINGS:
        text = waiting.pop()
        if found := re.search(r"\{([^{}]*,[^{}]*)\}", text):
            before, after = text[: found.start()], text[found.end() :]
            waiting += [before + each.strip() + after for each in found[1].split(",")]
        else:
            done.append(text)
    if waiting:
        raise ValueError(pattern)
    return done
