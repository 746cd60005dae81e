"""Sorts the output of a script that ran in several packages of a workspace by package."""

import re
from collections.abc import Sequence

from reins.checks.commands.script_calls import script_call
from reins.checks.commands.steps import Step

# How pnpm, Yarn 2 and later, and Turborepo mark each line, since packages run at the same time.
_PREFIX = r"(?:(\S+) (?:pre|post)?test\S*|\[(\S+)\]|(\S+?):test\S*):(?: |$)"
# How npm and Yarn 1 introduce each package. npm's second `>` line is the script's text.
_HEADER = r"> (@?[\w./-]+)@\S+ \S+(?: /.*)?$|> (@?[\w./-]+)$"


def split_output(started: Sequence[Step], output: str) -> dict[str, str]:
    """Each package's lines as its runner printed them. Those of no package are under ""."""
    calls = filter(None, map(script_call, started))
    has_turbo = any(step.words[:1] == ("turbo",) for step in started)
    if not (has_turbo or any(call.in_members for call in calls)):
        return {"": output}
    prefix, header = re.compile(_PREFIX), re.compile(_HEADER)
    has_headers = not any(step.words[:1] == ("pnpm",) and not step.nested for step in started)
    lines: dict[str, list[str]] = {}
    current = previous = ""
    for line in output.split("\n"):
        if has_headers and not previous.startswith(">") and (found := header.match(line)):
            current = found[1] or found[2]
        if not current and (found := prefix.match(line)):
            lines.setdefault(found[1] or found[2] or found[3], []).append(line[found.end() :])
        else:
            lines.setdefault(current, []).append(line)
        previous = line
    return {package: "\n".join(own) + "\n" for package, own in lines.items()}
