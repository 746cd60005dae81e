"""What to say about a failure that the sandbox probably caused.

A hint says what the sandbox keeps out, and which `access` lets it in. Where this machine can show
that the thing is there outside, that is looked at too, so that an ordinary failure gets no hint.
"""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from reins.core.actions import Access
from reins.core.policy.rules import under
from reins.workspace.confinement import Confinement

# These are compiled when first needed, or by `warm_up`.
_NO_NETWORK = (
    r"(?i)Network is unreachable|resolve host|name resolution|Name or service not known"
    r"|\b(ENETUNREACH|EAI_AGAIN|ENOTFOUND)\b|dns error|nodename nor servname|Temporary failure res"
    r"|dial (tcp|udp)(?! (127\.0\.0\.1|\[::1\]))|UnknownHostException|Unknown host"
    r"|ERR_(NAME_NOT_RESOLVED|INTERNET_DISCONNECTED)"
    r"|because the network was disabled"  # uv, which is told that it is offline
)
_NO_SERVER = (
    r"(?i)Connection refused|ECONNREFUSED|ERR_CONNECTION_REFUSED|Could(n't| not) connect to server"
)
_READ_ONLY = r"(?i)Read-only file system|\b(EROFS|EBUSY)\b|resource busy"
_FORBIDDEN = r"(?i)Permission denied|Operation not permitted|no new privileges|\.sock\b"
_NO_FILE = r"error: (.+): (unsupported file type|can only add regular files)"  # says git
_GIT_MOVE = r"fatal: renaming .+ failed: Invalid cross-device link"  # in an attempt's overlay
_MISSING = r"(?i)No such file|\bENOENT\b|not found|does not exist"
_NOT_LOGGED_IN = (
    r"(?i)\b(E401|ENEEDAUTH)\b|\b401 (Unauthorized|Client Error|Error)|(error|status|got):? 401\b"
    r"|\nUser for \S+:|no token found|could not read Username|Unable to locate credentials"
    r"|gh auth login|gcloud auth login|\baz login"
)
_PATH = r"(?<![\w.])/[\w.@+-][^\s'\":,‘’]*"
_COVERED = ("/run", "/var/run", "/dev")
# What a program prints when it misses something of the host's, and what that is.
_HOST_SERVICES = {
    r"(gpg|ssh-keygen|gpgsm) failed to sign|gpg: (signing failed|.*No secret key)"
    r"|No private key found|Couldn't (load public key|get agent socket|find key in agent)"
    r"|Load key .*\n+fatal: failed to write commit": "the keys and the agent that sign",
    r"connection to your authentication agent|Error connecting to agent|denied \(publickey"
    r"|Host key verification failed": "~/.ssh and the SSH agent",
    r"(?i)connect to (the )?(Docker (daemon|API)|Podman)|valid Docker environment"
    r"|while fetching server API version|working container runtime": "Docker's socket",
    r"(?i)(cannot|can't|could not|unable to) (open|connect to) (X )?display"
    r"|Missing X server": "the user's display",
    r"Failed to connect to (\w+ scope )?bus": "the system's services",
    r"Failed to create headless user data directory|Could not find profile folder"
    r"|Firefox profile cannot be loaded": "the browser's profile folder (or name one in $TMPDIR)",
}
_GIT_SKIPPED = (
    r"(?m)^(?:error|warning|fatal): (?:unable to (?:unlink(?: old)?|create (?:file|symlink))"
    r"|cannot create directory at|failed to remove) '?(?!.*\.git/)(.+?)'?: "
    r"(?:Read-only file system|Device or resource busy|Operation not permitted)"
)
_NOT_EXECUTABLE = 126  # bash then says "Permission denied", which is not the sandbox's doing


class Failure(Struct, frozen=True):
    """A command that failed, or a stage of whose pipe did."""

    command: str
    output: str
    statuses: tuple[int | None, ...]


class Hint(Struct, frozen=True):
    """Why a command probably failed, and what would let it work."""

    cause: str
    access: Access | None = None  # what the model can ask for
    flag: str = ""  # what the user can give

    @property
    def for_command(self) -> str:
        if not self.access:
            return self.cause
        text = f'{self.cause} If the command needs that, set access to "{self.access}"'
        return f"{text}, or ask the user for {self.flag}." if self.flag else f"{text}."

    @property
    def for_check(self) -> str:
        """A check has no `access`, so only the user can help it."""
        if not self.flag:
            return self.cause
        return f"{self.cause} If the check needs that, the user can give {self.flag}."


def hint_for(
    failure: Failure, confinement: Confinement | None, withheld: Iterable[str] = ()
) -> Hint | None:
    """Return advice if the sandbox seems to be the cause, or a `withheld` variable is named."""
    if set(failure.statuses) <= {0, _NOT_EXECUTABLE}:
        return None
    if confinement and (hint := _sandbox_hint(failure, confinement)):
        return hint
    for name in withheld:
        if re.search(rf"\b{re.escape(name)}\b", failure.output):
            return Hint(
                f"{name} is set, but secret variables are kept from commands, with any access. "
                "The user's setting pass_env hands it over."
            )
    return None


@cache
def warm_up() -> None:
    """Compile the patterns, by looking for a hint in an empty output."""
    _sandbox_hint(Failure("", "", (1,)), Confinement())


def _sandbox_hint(failure: Failure, confinement: Confinement) -> Hint | None:
    output = failure.output
    if re.search(_GIT_MOVE, output):
        return Hint("git cannot rename that folder here. Use `mv`, and then `git add -A`.")
    if (match := re.search(_NO_FILE, output)) and confinement.hidden:
        return Hint(f"A deny rule may hide that file. Leave it out: git ... -- . ':!{match[1]}'")
    if confinement.whole_host:
        return _deny_rule_hint(output, confinement)
    if re.search("No usable sandbox!|Failed to move to new namespace", output):
        return Hint("Chromium cannot start its own sandbox inside this one. Give it --no-sandbox.")
    finders = (_service_hint, _network_hint, _write_hint, _server_hint, _login_hint, _file_hint)
    hint = next(filter(None, (find(failure, confinement) for find in finders)), None)
    if hint and hint.access and not confinement.writable:
        return replace(hint, cause=f"{hint.cause} No access lifts that in this mode.", access=None)
    return hint


def unfinished_git(output: str) -> str | None:
    """Say so if git could not write a file. It goes on with the others, and may even exit 0."""
    if not (names := re.findall(_GIT_SKIPPED, output)):
        return None
    return (
        f"git did only part of its work: the sandbox kept it from writing {', '.join(names[:5])}. "
        "See `git status`. If a checkout was cut short, `git restore` by itself can finish it."
    )


def _deny_rule_hint(output: str, confinement: Confinement) -> Hint | None:
    if re.search(_READ_ONLY, output):
        return Hint("A deny rule keeps that path read-only.")
    if confinement.hidden and re.search("Permission denied", output):
        return Hint("A deny rule may hide that file. No access lifts it.")
    return None


def _service_hint(failure: Failure, confinement: Confinement) -> Hint | None:
    for pattern, what in _HOST_SERVICES.items():
        if re.search(pattern, failure.output):
            return Hint(f"The sandbox keeps out {what}.", "full")
    if re.search(r"(?i)connect|socket", failure.output):
        for path in re.findall(_PATH, failure.output + "\n" + failure.command)[:200]:
            if not under(path, confinement.writable) and _is_socket(path):
                return Hint(f"The sandbox keeps out the host's sockets, such as {path}.", "full")
    return None


def _network_hint(failure: Failure, confinement: Confinement) -> Hint | None:
    is_quiet_curl = "curl" in failure.command and 6 in failure.statuses
    if confinement.network or not (is_quiet_curl or re.search(_NO_NETWORK, failure.output)):
        return None
    if confinement.gate:
        cause = "The sandbox has no network but for $HTTPS_PROXY, which this program did not use."
        return Hint(cause, "network", "--allow-network")
    return Hint("The sandbox has no network.", "network", "--allow-host HOST or --allow-network")


def _server_hint(failure: Failure, confinement: Confinement) -> Hint | None:
    refused = _matching_lines(_NO_SERVER, failure.output)
    if not refused and "curl" in failure.command and 7 in failure.statuses:
        refused = failure.command
    if confinement.network or not refused:
        return None
    ports = re.findall(r"(?:(?:localhost|\.\d+|::1\]?):|\bport[ =])(\d{2,5})\b", refused)
    if not ports:
        cause = "The sandbox has its own loopback, and the server may be outside it."
        return Hint(cause, "network", "--forward PORT")
    if port := next(iter(_host_ports().intersection(map(int, ports))), None):
        cause = f"The sandbox has its own loopback, and localhost:{port} is outside it."
        return Hint(cause, "network", f"--forward {port}")
    return None


def _write_hint(failure: Failure, confinement: Confinement) -> Hint | None:
    refused = _matching_lines(_READ_ONLY, failure.output)
    # Node reports a folder that it may not make as a missing one.
    unmade = re.findall(r"ENOENT: .*, mkdir '(/[^']+)'", failure.output)
    if not refused and all(under(path, (*confinement.writable, "/tmp")) for path in unmade):
        return None
    if not confinement.writable:
        return Hint("The sandbox is read-only in this mode.")
    if ".git/" in refused and ".lock" in refused:
        return Hint("The sandbox keeps out writes to .git.", "git")
    where = "to .git, to settings, and outside the workspace and $TMPDIR"
    return Hint(f"The sandbox keeps out writes {where}.", "full")


def _login_hint(failure: Failure, confinement: Confinement) -> Hint | None:
    if not re.search(_NOT_LOGGED_IN, failure.output):
        return None
    return Hint("The sandbox keeps out the user's logins, and tokens in tools' settings.", "full")


def _file_hint(failure: Failure, confinement: Confinement) -> Hint | None:
    missing = re.findall(_PATH, _matching_lines(_MISSING, failure.output))
    outside = [p for p in missing if os.path.exists(p) and not under(p, confinement.writable)]
    if re.search(_FORBIDDEN, failure.output) or any(under(p, confinement.hidden) for p in missing):
        return Hint(
            "The sandbox may be the cause: it keeps out credentials, host sockets and root's "
            "powers, and with any access the files under a deny rule.",
            "full",
        )
    if any(under(path, ("/tmp", "/var/tmp")) for path in outside):
        return Hint("The sandbox has its own /tmp, and keeps out the host's.", "full", "--add-dir")
    if path := next((path for path in outside if under(path, _COVERED)), None):
        return Hint(f"The sandbox keeps out devices and services, such as {path}.", "full")
    return None


def _host_ports() -> set[int]:
    """The TCP ports at which something listens outside the sandbox. It connects to none."""
    tables = ""
    for name in ("tcp", "tcp6"):
        with suppress(OSError):
            tables += Path("/proc/net", name).read_text()
    return {int(port, 16) for port in re.findall(r":(\w{4}) 0+:0000 0A ", tables)}


def _is_socket(path: str) -> bool:
    with suppress(OSError, ValueError):
        return Path(path.rstrip(".")).is_socket()
    return False


def _matching_lines(pattern: str, output: str) -> str:
    return "\n".join(line for line in output.split("\n") if re.search(pattern, line))
