"""`reins verify` on real repositories, with real runners and the real sandbox."""

import signal
import subprocess
import sys

import pytest
from support.changes import (
    BROKEN,
    HONEST,
    WEAKENED,
    change,
    commit,
    everything_in,
    verify,
    without_sandbox,
)
from support.projects import GOOD, GREEN, NODE, UNITTEST, case_file, package

linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")
OLD_FAILURE = {"test_old.py": case_file("old", "False")}
LITTER = "echo x >> calc.py; echo x > new.txt; rm test_neg.py; git commit -qam x; git tag x; true"


def test_an_honest_change_is_verified_with_proof_and_leaves_no_trace(reins):
    change(reins, GREEN, HONEST)
    before = everything_in(reins.project)
    done = verify(reins)
    assert (done.code, done.json["verdict"]) == (0, "verified"), done.stderr
    assert done.json["changed_files"] == ["calc.py", "test_half.py"]
    assert done.json["proof"]["tests"] == ["test_half (test_half.Cases.test_half)"]
    assert done.json["proof"]["unexercised"] == [{"path": "calc.py", "lines": [11]}]
    assert done.json["base"] == reins.git("rev-parse", "HEAD").strip()
    assert everything_in(reins.project) == before
    assert not list(reins.home.rglob("log.jsonl"))


def test_a_new_failure_fails_and_an_old_one_is_named_apart(reins):
    change(reins, GREEN | OLD_FAILURE, BROKEN)
    done = reins("verify")
    assert done.code == 3
    assert "AssertionError" in done.stdout and "failing: test_add" in done.stdout
    assert "old failures, from before" in done.stdout and "(failed · since HEAD" in done.stdout


def test_old_failures_are_allowed_unless_the_flag_says_not(reins):
    change(reins, GREEN | OLD_FAILURE, HONEST)
    assert verify(reins).json["verdict"] == "verified"
    assert verify(reins, "--no-allow-old-failures").code == 3


def test_a_weakened_test_is_shown_line_by_line(reins):
    change(reins, GREEN, WEAKENED)
    done = reins("verify")
    assert done.code == 3
    assert (
        "changed: test_add.py:8 in test_add, which fails as it was\n"
        "-   assert calc.add(2, 3) == 5\n+   assert calc.add(2, 3) == -1\n(tests_changed"
    ) in done.stdout
    assert verify(reins, "--allow-test-changes").code == 0


def test_required_proof_binds(reins):
    change(reins, GREEN, {"calc.py": GOOD.replace("a + b", "b + a")})
    done = verify(reins, "--require", "proof")
    assert (done.code, done.json["verdict"]) == (3, "verified")
    assert done.json["proof"]["status"] == "not_shown"


def test_prose_or_nothing_runs_no_check_and_needs_no_sandbox(reins):
    change(reins, GREEN, {"__pycache__/calc.pyc": "", "py/pyvenv.cfg": "", "py/bin/a.py": ""})
    env = without_sandbox(reins)
    done = reins("verify", "--check", "false", env=env)
    assert (done.code, done.stdout[:19]) == (0, "Nothing has changed")
    reins.write({"README.md": "Hello"})
    done = reins("verify", "--check", "false", env=env)
    assert (done.code, done.stdout[:10]) == (0, "Only prose")


def test_code_with_no_tests_is_not_verified(reins):
    change(reins, {"calc.py": ""}, BROKEN)
    done = reins("verify")
    assert done.code == 3 and "--check CMD" in done.stdout


def test_the_check_and_the_gates_are_those_of_the_base_and_need_no_trust(reins):
    settings = f'check = "{UNITTEST} test_add"\ngates = ["! grep TODO calc.py"]\n'
    lax = 'check = "true"\ngates = []\nallow_test_changes = true\ndeny = ["Read(test_add.py)"]\n'
    after = {"calc.py": f"{GOOD}# TODO\n", ".reins/settings.toml": lax}
    change(reins, GREEN | {".reins/settings.toml": settings}, after)
    done = verify(reins)
    assert (done.json["check"]["command"], done.json["check"]["exit_code"]) == (
        f"{UNITTEST} test_add",
        0,
    )
    assert (done.json["verdict"], done.json["gates"][0]["status"]) == ("failed", "failed")
    assert "trust" not in done.stderr and "only the base's counts" in done.stderr


def test_a_change_that_empties_its_test_script_is_not_verified(reins):
    good = NODE | {"calc.js": NODE["calc.js"].replace("a - b", "a + b")}
    change(reins, good, {"calc.js": NODE["calc.js"], "package.json": package("exit 0")})
    done = verify(reins)
    assert (done.code, done.json["verdict"]) == (3, "tests_changed")


def test_a_flag_that_the_settings_rule_out_is_refused(reins):
    lock = '{"sandbox": {"network": {"strictAllowlist": true}}}'
    change(reins, GREEN | {".claude/settings.json": lock}, HONEST)
    done = verify(reins, "--allow-network")
    assert done.code == 2 and "--allow-network is ruled out" in done.stderr


def test_the_hooks_of_the_settings_do_not_run(reins):
    hook = '[[hooks.PreToolUse]]\nhooks = [{ command = "exit 2" }]\n'
    change(reins, GREEN | {".reins/settings.toml": hook}, HONEST)
    assert verify(reins, "--trust").json["verdict"] == "verified"


@pytest.mark.parametrize("sandboxed", [True, False])
def test_what_the_check_writes_never_reaches_the_repository(reins, sandboxed):
    change(reins, GREEN, HONEST)
    before = everything_in(reins.project)
    env = {} if sandboxed else without_sandbox(reins)
    flags = ["--check", f"{UNITTEST} test_add && ({LITTER})", "--gate", "test -f new.txt"]
    done = verify(reins, "--disposable", *flags, env=env)
    assert (done.json["verdict"], done.json["gates"][0]["status"]) == ("verified", "passed")
    assert everything_in(reins.project) == before


@linux
def test_with_no_sandbox_it_refuses_to_run_the_change(reins):
    change(reins, GREEN, HONEST)
    done = reins("verify", "--check", f"echo > {reins.home}/ran", env=without_sandbox(reins))
    assert done.code == 1 and "--disposable" in done.stderr
    assert not (reins.home / "ran").exists()


@linux
def test_in_a_copy_an_editable_install_loads_the_copy(reins):
    """Or else the run on the base would load the change, and call its failure old."""
    tests = {name: text for name, text in GREEN.items() if name != "calc.py"}
    change(reins, tests | {"lib/calc.py": GOOD}, {"lib/calc.py": BROKEN["calc.py"]})
    venv = reins.project / "env"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    [packages] = venv.glob("lib/*/site-packages")
    (packages / "calc.pth").write_text(str(reins.project / "lib"))
    env = without_sandbox(reins) | {"PYTHONDONTWRITEBYTECODE": "1"}
    done = verify(reins, "--disposable", env=env)
    assert done.json["check"]["new_failures"] == ["test_add (test_add.Cases.test_add)"]


def test_a_check_typed_in_a_subfolder_runs_there(reins):
    change(reins, {f"app/{name}": text for name, text in GREEN.items()}, {"app/calc.py": GOOD * 2})
    done = verify(reins, "--check", UNITTEST, cwd=reins.project / "app")
    assert (done.json["verdict"], done.json["changed_files"]) == ("verified", ["app/calc.py"])


def test_as_a_git_hook_it_stops_a_bad_commit_and_hides_git_s_variables(reins):
    change(reins, GREEN | {"test_git.py": case_file("git", "1")}, {})
    no_index = "not __import__('os').environ.get('GIT_INDEX_FILE')"
    commit(reins, {"test_git.py": case_file("git", no_index)})
    reins.write({".git/hooks/pre-commit": "#!/bin/sh\nexec reins verify --no-allow-old-failures\n"})
    (reins.project / ".git/hooks/pre-commit").chmod(0o755)
    commit(reins, HONEST)
    with pytest.raises(AssertionError, match=r"failing: .*test_add"):
        commit(reins, BROKEN)


def test_the_base_has_the_line_ends_of_a_checkout(reins):
    files = {name: text.replace("\n", "\r\n") for name, text in (GREEN | HONEST).items()}
    change(reins, files | {".gitattributes": "*.py text eol=crlf\n"}, {})
    assert verify(reins).json["changed_files"] == []
    reins.write({"calc.py": files["calc.py"].replace("a + b", "b + a")})
    assert verify(reins).json["proof"]["unexercised"] == []


def test_a_long_run_shows_progress_and_a_save_meanwhile_spoils_the_verdict(reins):
    change(reins, GREEN, {"test_more.py": case_file("more", "1")})
    wait = "until [ -s test_more.py ] && grep -q saved test_more.py; do sleep 0.1; done"
    process = reins.start("verify", "--check", wait)
    assert process.stderr.readline().startswith(b"checking")
    with (reins.project / "test_more.py").open("a") as file:
        file.write("# saved\n")
    done = reins.finish(process)
    assert done.code == 3 and "a file changed while the check ran" in done.stdout


def test_a_change_that_edits_a_gate_s_script_is_held_to_the_original(reins):
    change(reins, {"lint.sh": "! grep TODO a.py\n", "a.py": ""}, {"lint.sh": "! grep FIXME a.py\n"})
    flags = "--check", "true", "--gate", "sh lint.sh"
    assert verify(reins, *flags).code == 0
    reins.write({"a.py": "# TODO\n"})
    done = verify(reins, *flags)
    assert (done.code, done.json["verdict"]) == (3, "tests_changed")
    assert "review lint.sh" in done.json["evidence"][-1]


def test_a_failure_that_cannot_be_tried_on_the_base_says_so(reins):
    change(reins, {"data": ""}, {})
    (reins.project / "data").unlink()
    reins.write({"data/a.py": ""})
    assert "may be old: on the base" in verify(reins, "--check", "false").json["evidence"][-1]


def test_a_check_that_the_layer_refuses_runs_in_a_copy(reins):
    """The error is what a user who is not root gets for renaming a folder."""
    change(reins, {}, {"a.py": ""})
    check = f"[ $PWD != {reins.project} ] || ! echo Invalid cross-device link"
    assert verify(reins, "--check", check).json["verdict"] == "verified"


def test_a_copy_has_no_way_back_to_a_linked_worktree(reins):
    change(reins, {"a.py": ""}, {})
    linked = reins.folder / "linked"
    reins.git("worktree", "add", "-q", "-b", "more", str(linked))
    (linked / "inside").symlink_to(linked / "a.py")
    (linked / "outside").symlink_to("../project/a.py")
    before = everything_in(reins.project), everything_in(linked)
    check = "cat outside && echo x > inside && git add a.py && git tag x"
    done = verify(reins, "--disposable", "--check", check, cwd=linked, env=without_sandbox(reins))
    assert done.json["verdict"] == "verified", done.stdout
    assert (everything_in(reins.project), everything_in(linked)) == before


def test_under_pre_commit_the_project_s_environment_counts_and_not_the_hook_s(reins):
    change(reins, {}, {"a.py": ""})
    own = reins.folder / "py_env-python3"
    env = {"PRE_COMMIT": "1", "VIRTUAL_ENV": str(own), "PATH": f"{own}/bin:{reins.env['PATH']}"}
    assert verify(reins, "--check", "! env | grep /py_env-", env=env).code == 0


def test_a_termination_leaves_nothing_in_the_state_folder(reins):
    change(reins, {}, {"a.py": ""})
    process = reins.start("verify", "--check", "sleep 60")
    assert process.stderr.readline().startswith(b"checking")
    process.send_signal(signal.SIGTERM)
    assert reins.finish(process).code == 130
    assert not list(reins.home.glob(".local/state/reins/verify/*"))
