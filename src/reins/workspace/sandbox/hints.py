"""What to tell the model about a failure that the sandbox probably caused."""

import os
import re

from reins.core.policy.rules import under
from reins.workspace.confinement import Confinement

# These are compiled when first needed, which in most sessions is never.
_NO_NETWORK = (
    r"(?i)Network is unreachable|resolve host|name resolution|Name or service not known"
    r"|\b(ENETUNREACH|EAI_AGAIN|ENOTFOUND)\b|dns error|dial (tcp|udp)|nodename nor servname"
    r"|because the network was disabled"  # uv, which is told that it is offline
)
_NO_SERVER = r"(?i)Connection refused|ECONNREFUSED|(Couldn't|Could not) connect to server"
_READ_ONLY = r"(?i)Read-only file system|\b(EROFS|EBUSY)\b|resource busy"
_FORBIDDEN = r"(?i)Permission denied|Operation not permitted|no new privileges|\.sock\b"
_NO_FILE = r"error: (.+): (unsupported file type|can only add regular files)"  # says git
_GIT_MOVE = r"fatal: renaming .+ failed: Invalid cross-device link"  # in an attempt's overlay
_MISSING = r"(?i)No such file|\bENOENT\b"
_GIT_SKIPPED = (
    r"(?m)^(?:error|warning|fatal): (?:unable to (?:unlink(?: old)?|create (?:file|symlink))"
    r"|cannot create directory at|failed to remove) '?(?!.*\.git/)(.+?)'?: "
    r"(?:Read-only file system|Device or resource busy|Operation not permitted)"
)


def hint_for(output: str, confinement: Confinement) -> str | None:
    """Return advice if a failed command's output suggests that the sandbox caused the failure."""
    if not confinement.network and re.search(_NO_NETWORK, output):
        return 'The sandbox has no network. If the command needs it, set access to "network".'
    if re.search(_GIT_MOVE, output):
        return "git cannot rename that folder here. Use `mv`, and then `git add -A`."
    if refused := _matching_lines(_READ_ONLY, output):
        return _write_hint(refused, confinement)
    if not confinement.network and re.search(_NO_SERVER, output):
        return (
            "The sandbox has its own loopback. A server outside it needs access "
            '"network", or the user\'s --forward PORT.'
        )
    if (match := re.search(_NO_FILE, output)) and confinement.hidden:
        return f"A deny rule may hide that file. Leave it out: git ... -- . ':!{match[1]}'"
    missing = re.findall(r"(?<![\w.])/[^\s'\":,]+", _matching_lines(_MISSING, output))
    if re.search(_FORBIDDEN, output) or any(under(path, confinement.hidden) for path in missing):
        return "The sandbox may be the cause: it hides denied files, credentials and host sockets."
    if any(path.startswith(("/tmp/", "/var/tmp/")) and os.path.exists(path) for path in missing):
        return "The sandbox has its own /tmp. The user's --add-dir shows a folder of the host's."
    return None


def unfinished_git(output: str) -> str | None:
    """Say so if git could not write a file. It goes on with the others, and may even exit 0."""
    if not (names := re.findall(_GIT_SKIPPED, output)):
        return None
    return (
        f"git did only part of its work: the sandbox kept it from writing {', '.join(names[:5])}. "
        "See `git status`. If a checkout was cut short, `git restore` by itself can finish it."
    )


def _write_hint(refused: str, confinement: Confinement) -> str:
    if not confinement.writable:
        return "The sandbox is read-only in this mode."
    if confinement.whole_host:
        return "A deny rule keeps that path read-only."
    access = "full"
    if ".git/" in refused and ".lock" in refused:
        access = "git"
    return (
        "The sandbox lets commands write only in the workspace and $TMPDIR, and not to .git "
        f'or settings. If the command needs more, set access to "{access}".'
    )


def _matching_lines(pattern: str, output: str) -> str:
    return "\n".join(line for line in output.split("\n") if re.search(pattern, line))
