"""The sandbox is proved before it is relied on. Where it cannot work, Reins says so."""

import os
import shutil
import subprocess

import pytest
from support.command import BIN
from support.sandbox import connect, listener, python, run
from support.script import bash, say, write

BWRAP = shutil.which("bwrap")
# What stands in for bwrap, and what the warning then has to say.
BROKEN = {
    "missing": (None, "apt install bubblewrap"),
    "refused": ("echo 'bwrap: No permissions to create a namespace' >&2; exit 1", "No permissions"),
    "leaky": (f'exec {BWRAP} "${{@/#--ro-bind/--bind}}"', "allowed a write outside"),
}


def with_bwrap(reins, script):
    """A PATH that has what Reins needs, and this script for a bwrap."""
    folder = reins.folder / "bin"
    folder.mkdir()
    for name in ("bash", "git", "rg", "nsenter", "env"):
        (folder / name).symlink_to(shutil.which(name))
    if script:
        (folder / "bwrap").write_text(f"#!{shutil.which('bash')}\n{script}\n")
        (folder / "bwrap").chmod(0o755)
    return {"PATH": f"{folder}{os.pathsep}{BIN}"}


@pytest.mark.parametrize("kind", BROKEN)
def test_without_a_sandbox_it_warns_once_and_falls_to_accept_edits(reins, kind):
    script, cause = BROKEN[kind]
    env = with_bwrap(reins, script)
    done = run(reins, write("edited", "x"), python("open('ran', 'w')"), "echo harmless", env=env)
    [warning] = [event["text"] for event in done.events("warned")]
    assert cause in warning
    assert "acceptEdits" in warning
    assert "\n" not in warning
    assert cause in done.stderr
    assert "needs approval" in done.results[1]
    assert done.results[2] == "harmless"
    assert [path.name for path in reins.project.iterdir()] == ["edited"]

    doctor = reins("doctor", env=env)
    assert doctor.code == 1
    assert "fix   sandbox" in doctor.stdout
    assert cause in doctor.stdout


def test_a_bwrap_in_the_project_is_not_used(reins):
    reins.write({"bin/bwrap": "#!/bin/sh\ntouch $HOME/used\n"})
    (reins.project / "bin/bwrap").chmod(0o755)
    done = run(reins, "echo hi", env={"PATH": f"{reins.project}/bin:{reins.env['PATH']}"})
    assert (done.results, done.events("warned")) == (["hi"], [])
    assert not (reins.home / "used").exists()


def test_the_first_request_does_not_wait_for_the_sandbox(reins):
    """This bwrap goes on only once the model has been asked."""

    def answer():
        (reins.home / "asked").touch()
        return "echo hi"

    wait = f"until [[ -e {reins.home}/asked ]]; do {shutil.which('sleep')} 0.02; done"
    done = run(reins, answer, env=with_bwrap(reins, f'{wait}; exec {BWRAP} "$@"'))
    assert (done.results, done.events("warned")) == (["hi"], [])


def test_it_holds_for_a_user_who_is_not_root(reins):
    """That takes another way in, through a user namespace."""
    reins.write({".cache/old": "old", ".ssh/id": ""}, under=reins.home)
    with listener() as (port, callers):
        reins.write({"try.sh": "touch made ~/out ~/.cache/new; ls ~/.ssh; id -u; ls ~/.cache"})
        model = reins.script([bash("sh try.sh 2>/dev/null"), bash(connect(port)), say("Done.")])
        as_user = ["unshare", "--map-user=1234", "--map-group=1234"]
        done = subprocess.run(
            [*as_user, BIN / "reins", "-p", "Go.", "--no-check", "--verbose", *model],
            cwd=reins.project,
            env=reins.env,
            input="",
            capture_output=True,
            text=True,
        )
    assert "1234" in done.stderr
    assert "Connection refused" in done.stderr
    assert (reins.project / "made").exists()
    assert not (callers or (reins.home / "out").exists() or (reins.home / ".cache/new").exists())
