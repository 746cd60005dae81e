"""Markdown, ATIF, and the masking of keys. The keys here are made up."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest
from markdown_it import MarkdownIt
from support.command import Reins
from support.history import History
from support.provider import MockProvider
from support.script import BILL, BUGGY, FIXED, RUN_TESTS, bash, call, calls, edit, read, say

from reins.core.events import Replied
from reins.core.messages import Reply, Token
from reins.frontends.exports.masking import Mask, keys_in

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
MARKUP = "```\n<script>x</script>\n# Heading\n![](x) `a` ``"


@pytest.fixture(scope="module")
def session(tmp_path_factory):
    """A subagent, a refusal, a key that is read and repeated, a shell's change, a compaction."""
    reins = Reins(tmp_path_factory.mktemp("exports").resolve())
    reins.write(BILL | {"config.txt": f"SERVICE_TOKEN={RANDOM}\n"})
    replies = [
        calls(call("Agent", prompt="Read the config.", subagent_type="Explore"), read("split.py")),
        read("config.txt") | {"purpose": "subagent"},
        say(f"It holds {RANDOM}.") | {"purpose": "subagent"},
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
    for words in ("answered, verified", "+SERVICE_TOKEN=[masked]", "> ### Request 2", "denied"):
        assert words in text
    html = MarkdownIt("commonmark").render(text)
    assert "&lt;script&gt;" in html
    assert not [tag for tag in ("<script", "<img", "<h1>Heading") if tag in html]


@pytest.mark.parametrize("format", ["html", "markdown", "atif"])
def test_every_export_masks_a_key_wherever_it_went_and_says_so(session, format):
    done = session[0]("export", "--format", format)
    assert RANDOM[:12] not in done.stdout and "It holds [masked]." in done.stdout
    assert "1 value here" in done.stdout and "1 value here" in done.stderr


def test_a_log_from_elsewhere_shows_its_edits_and_reads_no_other_file(session, reins):
    log = Path(session[1].json["session_file"])
    [child] = log.parent.glob("subagents/*/log.jsonl")
    shutil.copy(child, reins.folder / "private.jsonl")
    text = log.read_text().replace(str(child.relative_to(log.parent)), "../private.jsonl")
    reins.write({"report.jsonl": "\ufeff" + text.replace("\n", "\r\n")})
    exported = reins("export", "--session", "report.jsonl").stdout
    assert "snapshots are not here" in exported and f"+    return ({FIXED})" in exported
    assert "> ###" not in exported


@pytest.mark.parametrize(
    ("text", "key"),
    [
        ("one\n{}\ntwo", "sk-proj-" + RANDOM),
        ("\t{}", "ghp_" + RANDOM),
        ("\x1b[32m{}\x1b[0m", "hf_" + RANDOM),
        (r'"{{\"token\": \"{}\"}}"', RANDOM),
        ("id={};", "AKIA" + RANDOM[:16].upper()),
        ("?k={}&", "AIza" + RANDOM[:35]),
        ("{}", f"eyJ{RANDOM}.eyJ{RANDOM}.{RANDOM}"),
        ("aws_secret_access_key = {}", f"{RANDOM[:20]}/{RANDOM[20:]}+"),
        ('{{"apiKey": "{}"}}', "0f" * 16),
        ("DB_PASSWORD='{}'", RANDOM[:14]),
        ("-H 'Authorization: Bearer {}'", RANDOM),
        ("postgres://{}@db/app", "app:hunter2"),
        ("1\t-----BEGIN RSA PRIVATE KEY-----\n2\t{}\n3\t-----END RSA PRIVATE KEY-----", RANDOM),
    ],
)
def test_what_counts_as_a_key(text, key):
    assert keys_in(text.format(key)) == {key}


@pytest.mark.parametrize(
    "text",
    [
        "task-runner-configuration-for-everyone",
        "api_key = settings.oauth2_client_key",
        "token = tokenizer_v2_default.encode(text)",
        "password: ${DATABASE_PASSWORD_2}",
        "commit " + "0f" * 20,
        "http://localhost:8080/users/@me and ssh://git@example.invalid:22/repo",
        "the key src/reins/utf8_codec.py",
    ],
)
def test_ordinary_code_is_left_alone(text):
    assert keys_in(text) == set()


def test_a_key_is_not_left_spelled_out_in_tokens():
    key = "sk-" + RANDOM
    tokens = tuple(Token(key[at : at + 4], -0.1) for at in range(0, len(key), 4))
    event = History().add(Replied(Reply(key, tokens=tokens), 0.0, 0.0))
    assert Mask(keys_in(event)).event(event).reply == Reply("[masked]")
