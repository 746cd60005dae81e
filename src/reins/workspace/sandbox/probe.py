"""Tests that the sandbox works here, before any command relies on it."""

import socket
import subprocess
from pathlib import Path

from reins.workspace.confinement import Confinement
from reins.workspace.launcher import LaunchError
from reins.workspace.sandbox.backend import Backend

# Prints a line for each rule that the sandbox failed to enforce.
_SCRIPT = """
exec 2>/dev/null
echo >"$1/open/new" || echo "refused a write to the workspace"
echo >"$1/new" && echo "allowed a write outside the workspace"
echo >>"$1/open/fixed" && echo "allowed a write to a read-only file"
read -r _ <"$1/open/hidden" && echo "showed a hidden file"
[[ $2 ]] && : <>"/dev/tcp/127.0.0.1/$2" && echo "reached the host's network"
while read -r name bits; do
    [[ $name = CapEff: && $bits = *[!0]* ]] && echo "kept root's capabilities"
done </proc/self/status
echo done
"""


def probe(backend: Backend, folder: Path, bash: str) -> None:
    """Run a test script in the sandbox. Raise `LaunchError` unless every rule was enforced."""
    workspace = folder / "open"
    workspace.mkdir(parents=True, exist_ok=True)
    for name in ("fixed", "hidden"):
        (workspace / name).write_text("probe\n")
    confinement = Confinement(
        writable=(str(workspace),),
        read_only=(str(workspace / "fixed"),),
        hidden=(str(workspace / "hidden"),),
        visible=(str(folder),),
    )
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = str(listener.getsockname()[1]) if backend.own_loopback else ""
        result = subprocess.run(
            [*backend.wrapper(confinement)[0], bash, "-c", _SCRIPT, "probe", str(folder), port],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            env={},
            start_new_session=True,
            timeout=30,
        )
    *faults, last = result.stdout.splitlines() or [""]
    if last != "done":
        raise LaunchError(backend.explain(result.stderr))
    if faults:
        raise LaunchError(f"in a test it {', '.join(faults)}. Reinstall it, or report this.")
