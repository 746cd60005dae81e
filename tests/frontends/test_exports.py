"""Markdown and ATIF. The secrets here are made up."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest
from markdown_it import MarkdownIt
from support.command import Reins
from support.provider import MockProvider
from support.script import BILL, BUGGY, FIXED, RUN_TESTS, bash, call, calls, edit, read, say

from reins.core.events import Began, Ended, Rewound, Said, Undone, latest
from reins.core.evidence import Conclusion
from reins.core.messages import UserText
from reins.core.snapshots import Reversal
from reins.frontends.commands.export import FORMATS
from reins.frontends.exports.diffs import parse
from reins.frontends.exports.record import load
from reins.frontends.exports.steps import steps_of
from reins.sessions.log import read_log

HARBOR = Path(__file__).parents[2] / ".tools/harbor/bin/python"
VALIDATE = """
import sys
from harbor.models.trajectories import Trajectory
for line in sys.stdin:
    try:
        print("valid", len(Trajectory.model_validate_json(line).steps))
    except ValueError as error:
        print("invalid", repr(str(error)))
"""
RANDOM = "q7Zp2Lx9Rt4Vb8Nc1Kd6Hs3Wm5Yf0Gj7Ae2Uo9"
PASSWORD, IN_URL = "k7#Fp!2x$Qw9", "Tr0ub4dor&3"
CONFIG = f"STRIPE_KEY_LIVE={RANDOM}\nDB_PASSWORD={PASSWORD}\nURL=postgres://app:{IN_URL}@db/app\n"
MARKUP = "```\n<script>x</script>\n# Heading\n![](x) `a` ``"


@pytest.fixture(scope="module")
def session(tmp_path_factory):
    """A subagent, a refusal, a key that is read and repeated, a shell's change, a compaction."""
    reins = Reins(tmp_path_factory.mktemp("exports").resolve())
    reins.write(BILL | {"config.txt": CONFIG})
    replies = [
        calls(call("Agent", prompt="Read the config.", subagent_type="Explore"), read("split.py")),
        read("config.txt") | {"purpose": "subagent"},
        say(f"It holds {RANDOM}, {PASSWORD} and {IN_URL}.") | {"purpose": "subagent"},
        calls(bash("rm split.py"), edit("split.py", BUGGY, FIXED)) | {"thinking": "The tip."},
        bash("cp config.txt copy.txt"),
        say(MARKUP),
        {"purpose": "summary", "text": "NEXT: nothing"},
    ]
    flags = ["--check", RUN_TESTS, "--deny", "Bash(rm *)", "--permission-mode=bypassPermissions"]
    with MockProvider("anthropic", replies) as mock:
        done = reins.task(mock, *flags, prompt=MARKUP)
        reins("compact", *mock.flags, env=mock.env)
    return reins, done, mock


def test_atif_passes_harbors_own_models_and_adds_up(session):
    reins, done, mock = session
    document = json.loads(reins("export", "--format", "atif").stdout)
    lines = Path(done.json["session_file"]).read_text().splitlines(keepends=True)
    cut = reins.folder / "cut.jsonl"  # killed between a call and its result
    cut.write_text("".join(lines[: next(n for n, x in enumerate(lines) if '"delegated"' in x)]))
    killed = json.loads(reins("export", "--format", "atif", "--session", cut).stdout)
    given = "\n".join(map(json.dumps, [document, killed, document | {"unknown": 1}]))
    checked = subprocess.run([HARBOR, "-c", VALIDATE], input=given, capture_output=True, text=True)
    verdicts = [line.split()[0] for line in checked.stdout.splitlines()]
    assert verdicts == ["valid", "valid", "invalid"], checked.stdout + checked.stderr

    totals = document["final_metrics"]
    assert totals["total_prompt_tokens"] == sum(r.usage["input"] for r in mock.requests)
    assert totals["total_cached_tokens"] == sum(r.usage["cache_read"] for r in mock.requests) > 0
    first, second, *_ = [step for step in document["steps"] if step["source"] == "agent"]
    [child], [delegated, _] = document["subagent_trajectories"], first["observation"]["results"]
    assert delegated["subagent_trajectory_ref"] == [{"trajectory_id": child["trajectory_id"]}]
    assert second["reasoning_content"] == "The tip."
    refused = second["observation"]["results"][0]
    assert refused["content"].startswith("Refused") and refused["extra"]["decision"] == "deny"
    assert document["extra"]["tasks"][0]["verdict"] == "verified"


def test_markdown_tells_the_run_and_keeps_text_as_text(session):
    text = session[0]("export").stdout
    for words in ("answered, verified", "+DB_PASSWORD=[masked]", "> ### Request 2", "denied"):
        assert words in text
    html = MarkdownIt("commonmark").render(text)
    assert "&lt;script&gt;" in html
    assert not [tag for tag in ("<script", "<img", "<h1>Heading") if tag in html]


@pytest.mark.parametrize("format", ["html", "markdown", "atif"])
def test_every_export_masks_a_key_wherever_it_went_and_says_so(session, format):
    done = session[0]("export", "--format", format)
    assert not [secret for secret in (RANDOM, PASSWORD, IN_URL) if secret[:6] in done.stdout]
    assert "It holds [masked], [masked] and [masked]." in done.stdout
    for text in (done.stdout, done.stderr):
        assert "3 values here" in text and "best effort" in text


def test_a_log_from_elsewhere_shows_its_edits_and_reads_no_other_file(session, reins):
    log = Path(session[1].json["session_file"])
    [child] = log.parent.glob("subagents/*/log.jsonl")
    shutil.copy(child, reins.folder / "private.jsonl")
    text = log.read_text().replace(str(child.relative_to(log.parent)), "../private.jsonl")
    reins.write({"report.jsonl": "\ufeff" + text.replace("\n", "\r\n")})
    exported = reins("export", "--session", "report.jsonl").stdout
    assert "snapshots are not here" in exported and f"+    return ({FIXED})" in exported
    assert "> ###" not in exported


def test_no_line_of_a_file_passes_for_a_header():
    hunk = "@@ -1,2 +1,2 @@\n--- a/x\n+++ b/x\n # kept\n\\ No newline at end of file\n"
    binary = "diff --git a/p q b/p q\nnew file mode 100644\n"
    binary += "Binary files /dev/null and b/p q differ\n"
    diff = parse(f"--- a/one\n+++ b/one\n{hunk}{binary}# A note.\n")
    one, picture = diff.files
    assert (one.path, one.patches, one.added, one.removed) == ("one", [hunk], 1, 1)
    assert (picture.path, picture.status, picture.notes) == ("p q", "new", ["It is not text."])
    assert diff.notes == ["A note."]
    cut, whole = parse(
        "--- a/cut\n+++ b/cut\n@@ -1,9 +1,9 @@\n-on", f"--- a/2\n+++ b/2\n{hunk}"
    ).files
    assert "only the start" in cut.notes[0] and (whole.patches, whole.notes) == ([hunk], [])


def test_going_back_for_a_new_attempt_is_the_harnesss_doing():
    start = [Began("Fix.", seq=1), Said(UserText("Fix."), seq=2)]
    attempt = [Undone(Reversal(2), seq=3), Rewound(3, seq=4)]
    ending = Ended("answered", "", Conclusion("not_run", 0), seq=5)
    afterwards = [Undone(Reversal(1), seq=6), Rewound(1, seq=7)]
    for events in ([*start, *attempt, ending, *afterwards], [*start, *attempt, *afterwards]):
        actors = [step.actor for step in steps_of(events) if step.phase in ("undo", "rewind")]
        assert actors == ["harness", "harness", "user", "user"]


@pytest.mark.parametrize("format", ["html", "markdown", "atif"])
@pytest.mark.parametrize("name", ["format-1", "format-1-move"])
def test_a_released_log_is_exported(name, format):
    log = Path(__file__).parents[1] / "fixtures" / name / "log.jsonl"
    events, _ = read_log(log)
    assert latest(Began, events).prompt in FORMATS[format](load(log, events))
