"""apply_patch, through the real command. The model is simulated."""

import json
import sys
from pathlib import Path

import pytest
from support.provider import MockProvider
from support.script import bash, call, calls, read, say, write
from support.trees import tree_of

from reins import Agent
from reins.core.actions import Outcome
from reins.core.errors import Refusal
from reins.core.messages import Call
from reins.core.patches import apply_hunks, parse_patch
from reins.frontends.acp.calls import result_update

FILES = {"a.py": "x = 1\ny = 2\n", "old.sh": "echo old\n", "gone": "bye\n"}
UPDATE = "*** Update File: a.py\n@@\n x = 1\n-y = 2\n+y = 3\n"
REST = (
    "*** Update File: old.sh\n*** Move to: bin/new.sh\n@@\n-echo old\n+echo new\n"
    "*** Add File: docs/n.md\n+hello\n*** Delete File: gone\n"
)


def whole(body):
    return f"*** Begin Patch\n{body}*** End Patch\n"


def patch(body):
    return calls(call("apply_patch", input=whole(body)))


def run(reins, reply, *flags):
    return reins.task([reply, say("Done.")], "--no-check", *flags)


@pytest.fixture
def project(reins):
    reins.write(FILES)
    (reins.project / "old.sh").chmod(0o755)
    return reins


@pytest.mark.parametrize(
    ("old", "body", "new"),
    [
        ("a\nb\na\nb\n", "@@\n a\n-b\n+1\n@@\n a\n-b\n+2\n", "a\n1\na\n2\n"),
        ("f:\n x\ng:\n x\n", "@@ g:\n- x\n+ y\n", "f:\n x\ng:\n y\n"),
        ("f:\n x\n", "@@ f:\n f:\n- x\n+ y\n", "f:\n y\n"),
        ("a\nb\na\n", "-a\n+z\n*** End of File\n", "a\nb\nz\n"),
        ("a  \r\n“b”\r\nc", '@@ -1,3 +1,3 @@\n a\n-"b"\n+n\n c\n', "a  \r\nn\r\nc"),
        ("a\n\nb\n", "@@\n a\n\n-b\n+c\n", "a\n\nc\n"),
        ("a\n", "@@\n+b\n", "a\nb\n"),
        ("f():\n x\ng():\n", "@@ f():\n+ y\n", "f():\n y\n x\ng():\n"),
        ("fg():\n x\nf():\n x\n", "@@ f @@\n- x\n+ y\n", "fg():\n x\nf():\n y\n"),
        ("C:\n a\n b", "@@ C:\n- a\n@@ C:\n- b\n\\ No newline at end of file\n+ c\n", "C:\n c"),
    ],
)
def test_hunks(old, body, new):
    [file] = parse_patch(whole(f"*** Update File: f\n{body}"))
    assert apply_hunks(old, file.hunks) == new


@pytest.mark.parametrize(
    "text", ["", whole(""), whole("+x\n"), whole(UPDATE)[:-9], whole(UPDATE + "y\n")]
)
def test_what_is_no_patch_is_refused(text):
    with pytest.raises(Refusal):
        parse_patch(text)


def test_a_gpt_model_is_offered_patches_and_undo_takes_one_back(project):
    before = tree_of(project.project)
    replies = [{"calls": [{"name": "apply_patch", "input": whole(UPDATE + REST)}]}, say("Done.")]
    with MockProvider("responses", [*replies, say("Done.")]) as mock:
        done = project.task(mock, "--no-check")
        after = {path.name: path for path in project.project.rglob("*") if path.is_file()}
        assert {name: path.read_text() for name, path in after.items()} == {
            "a.py": "x = 1\ny = 3\n",
            "new.sh": "echo new\n",
            "n.md": "hello\n",
        }
        assert after["new.sh"].stat().st_mode & 0o100 and len(done.json["changed_files"]) == 5
        assert project("undo").code == 0 and tree_of(project.project) == before
        project.task(mock, "--tools", "Edit,Write")
    first, last = ([tool["name"] for tool in mock.requests[n].json["tools"]] for n in (0, -1))
    assert "apply_patch" in first and not {"Edit", "Write"} & {*first} and not mock.rejections
    assert last == ["Edit", "Write"]


@pytest.mark.parametrize(
    ("more", "flags", "said"),
    [
        ("*** Update File: gone\n-missing\n+x\n", (), "These lines are not in gone"),
        ("*** Add File: gone\n+x\n", (), "Read gone before"),
        ("*** Delete File: gone\n*** Add File: gone\n+x\n", (), "Read gone before"),
        ("*** Add File: new/a\n+x\n*** Add File: new/a/b\n+x\n", (), "Error"),
        (REST, ("--deny", "Edit(gone)"), "deny"),
        (REST, ("--deny", "Edit(bin/**)"), "deny"),
        (REST, ("--deny", "apply_patch"), "ruled out"),
        (REST, ("--tools", "Edit"), "takes the Write tool"),
        (REST, ("--permission-mode", "plan"), "plan"),
        ("*** Add File: ../outside\n+x\n", (), "outside"),
    ],
)
def test_it_applies_whole_or_not_at_all(project, more, flags, said):
    before = tree_of(project.project)
    [text] = run(project, patch(UPDATE + more), *flags).results
    assert said in text and tree_of(project.project) == before


def test_a_file_keeps_its_form_its_guard_and_its_links(project):
    project.write({"crlf": "a\r\n"})
    (project.project / "link").symlink_to("a.py")
    moves = [
        calls(read("crlf"), patch("*** Add File: crlf\n+b\n")),
        calls(patch("*** Update File: gone\n*** Move to: kept\n"), write("kept", "lost")),
        patch(f"{UPDATE}*** Delete File: link\n"),
    ]
    texts = project.task([*moves, say("Done.")], "--no-check").results
    assert (project.project / "crlf").read_bytes() == b"b\r\n"
    assert "Read kept before" in texts[3] and "link is a link" in texts[4]


def test_each_file_of_a_patch_is_shown_under_its_own_name(project):
    done = run(project, patch(f"{UPDATE}*** Add File: n\n+new\n"))
    assert "    a.py:\n    -y = 2\n    +y = 3\n    n:\n    +new\n" in done.stderr
    outcome = Outcome("", diff=done.events("returned")[0]["outcome"]["diff"])
    shown = result_update(Call("", "apply_patch", {}), outcome, Path("/p"))["content"]
    assert [(each["path"], each["oldText"], each["newText"]) for each in shown] == [
        ("/p/a.py", FILES["a.py"], "x = 1\ny = 3\n"),
        ("/p/n", None, "new\n"),
    ]


def test_hooks_get_an_event_for_each_file(project):
    log = project.folder / "events"
    code = f"import sys; print(sys.stdin.read().strip(), file=open('{log}', 'a'))"
    group = {
        "matcher": "Edit|Write",
        "hooks": [{"type": "command", "command": f'{sys.executable} -ISc "{code}"'}],
    }
    hooks = {"PreToolUse": [group], "PostToolUse": [group]}
    project.write({".claude/settings.json": json.dumps({"hooks": hooks})})
    run(project, patch(UPDATE + REST), "--trust")
    events = [json.loads(line) for line in log.read_text().splitlines()]
    files = [("Edit", "a.py"), ("Edit", "old.sh"), ("Write", "bin/new.sh")]
    files += [("Write", "docs/n.md"), ("Edit", "gone")]
    seen = [(event["tool_name"], event["tool_input"]["file_path"]) for event in events]
    assert seen == [(name, f"{project.project}/{path}") for name, path in files] * 2


def test_the_user_sees_each_files_diff_and_one_no_stops_all(in_process):
    in_process.write(FILES)
    before, previews = tree_of(in_process.project), []

    def approve(question):
        previews.append(question.preview)
        return "gone" not in question.preview

    [_, model] = in_process.script([write("a.py/b", ""), patch(UPDATE + REST), say("Done.")])
    Agent(model=model, permission_mode="manual", approve=approve).run("Go.")
    assert "-y = 2\n+y = 3" in previews[0] and "+echo new" in previews[2] and len(previews) == 5
    assert tree_of(in_process.project) == before


def test_a_here_document_is_a_patch_too(project):
    project.write({"sub/a.py": FILES["a.py"]})
    command = f"cd sub && apply_patch <<'EOF'\n{whole(UPDATE)}EOF"
    assert "deny" in run(project, bash(command), "--deny", "Edit(sub/**)").results[0]
    wrong = [bash(f"{command}\ntouch b"), bash(command.replace("sub", "sub\\"))]
    texts = project.task([*wrong, bash(command, workdir="x"), say("Done.")], "--no-check").results
    assert "only as a whole command" in texts[0] and texts[1].startswith("Refused")
    assert "workdir" in texts[2]
    assert run(project, bash(command)).results == ["Patched.\nM sub/a.py"]
    assert run(project, bash(f"cat > note <<'END'\n{command}\nEND")).results == ["[no output]"]
