"""Small suites of tasks, for the tests of `reins eval`."""

import json

from support.script import bash, say

CHECK = 'check = "bash check.sh"\n'
FIX = [bash("echo 4 > answer.txt"), say("Done.")]
GIVE_UP = [say("BLOCKED: I cannot.")]


def add_task(reins, name, *, wanted=4, toml=CHECK, suite="suite", **more):
    """Its visible check wants any number in answer.txt, and its hidden one wants `wanted`."""
    files = {
        "task.toml": f'prompt = "Write the answer to {name}."\n{toml}',
        "files/answer.txt": "none\n",
        "files/check.sh": "grep -q '[0-9]' answer.txt\n",
        "hidden/check.sh": f"grep -qx {wanted} answer.txt  # SECRET-TEST\n",
        "solution/answer.txt": f"{wanted}\n",
        "solution/notes.txt": "SECRET-FIX\n",
    } | more.get("files", {})
    folder = reins.project / suite / name
    reins.write({path: text for path, text in files.items() if text is not None}, under=folder)
    return folder


def evaluate(reins, replies, *flags, out="out", suite="suite", **more):
    """`replies` is a script, a running mock provider, or None if the flags name the models."""
    model = reins.script(replies) if isinstance(replies, list) else replies.flags if replies else []
    if hasattr(replies, "env"):
        more["env"] = replies.env
    return reins("eval", suite, "--out", out, "--output-format", "json", *model, *flags, **more)


def lines(reins, out="out"):
    path = reins.project / out / "results.jsonl"
    text = path.read_text() if path.exists() else ""
    return [json.loads(line) for line in text.split("\n")[:-1] if line.endswith("}")]


def statuses(done):
    return {record["task"]: record["status"] for record in done.json["results"]}
