"""Ordinary work needs no approval and leaves the user's caches as they were."""

import json
import subprocess
import zipfile

from support.sandbox import run, until
from support.script import BILL, BUGGY, FIXED, RUN_TESTS, bash, edit, read
from support.trees import tree_of

SERVER = """require('http').createServer((_, out) => out.end(`${require('./dist/add')(2, 3)}`))
  .listen(3000, '127.0.0.1', () => require('fs').writeFileSync('/tmp/up', ''));
"""
NODE = {
    "add.js": "module.exports = (a, b) => a - b;\n",
    "add.test.js": "require('assert').equal(require('./dist/add')(2, 3), 5);\n",
    "server.js": SERVER,
    ".gitignore": "dist\n",
    "package.json": json.dumps(
        {"scripts": {"build": "mkdir -p dist && cp add.js dist", "test": "node --test"}}
    ),
}


def went_through(done):
    outcomes = [event["outcome"] for event in done.events("returned")]
    assert not [outcome["text"] for outcome in outcomes if outcome.get("is_error")]
    assert done.json["permission_denials"] == []
    [warned] = done.events("warned")
    assert warned["text"].startswith("Job 1 is serving http://localhost:")


def by_the_user(reins, *argv, cwd=None):
    subprocess.run(argv, cwd=cwd or reins.project, env=reins.env, check=True, capture_output=True)


def test_a_python_project_goes_through_edit_build_test_and_a_server(reins):
    reins.write(BILL | {".gitignore": "dist\n"})
    fetch = "import urllib.request as r; print(r.urlopen('http://127.0.0.1:8000/split.zip').status)"
    done = run(
        reins,
        read("split.py"),
        edit("split.py", BUGGY, FIXED),
        "mkdir dist && python3 -m zipfile -c dist/split.zip split.py",
        RUN_TESTS,
        bash("python3 -m http.server -b 127.0.0.1 -d dist 8000", run_in_background=True),
        until(f'python3 -c "{fetch}" 2>/dev/null'),
        flags=("--check", RUN_TESTS),
    )
    went_through(done)
    assert done.results[-1].startswith("200\n[the user reaches port 8000 at http://localhost:")
    assert done.json["verdict"] == "verified"


def test_a_node_project_goes_through_edit_build_test_and_a_server(reins):
    reins.write(NODE)
    fetch = "fetch('http://127.0.0.1:3000').then(reply => reply.text()).then(console.log)"
    done = run(
        reins,
        read("add.js"),
        edit("add.js", "a - b", "a + b"),
        "npm run build",
        bash("node server.js", run_in_background=True),
        until("test -e /tmp/up"),
        f'node --no-warnings -e "{fetch}"',
        flags=("--check", "npm test"),
    )
    went_through(done)
    assert (done.results[-1].split("\n")[0], done.json["verdict"]) == ("5", "verified")


def test_uv_runs_offline_and_the_users_cache_is_unchanged(reins):
    project = '[project]\nname = "app"\nversion = "1"\ndependencies = ["tiny"]\n'
    wheel = reins.project / "tiny-1-py3-none-any.whl"
    reins.write({"pyproject.toml": f'{project}[tool.uv.sources]\ntiny.path = "{wheel.name}"\n'})
    with zipfile.ZipFile(wheel, "w") as archive:
        archive.writestr("tiny.py", "print('tiny')")
        archive.writestr(
            "tiny-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: tiny\nVersion: 1"
        )
        archive.writestr("tiny-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true")
        archive.writestr("tiny-1.dist-info/RECORD", "")
    by_the_user(reins, "uv", "sync", "--offline")
    before = tree_of(reins.home / ".cache")
    done = run(reins, "uv run -q python -m tiny", "rm -r .venv; uv run -q --offline python -m tiny")
    assert done.results == ["tiny", "tiny"]
    assert before == tree_of(reins.home / ".cache") != {}


def test_npm_installs_offline_and_the_users_cache_is_unchanged(reins):
    tiny = {"package.json": '{"name": "tiny", "version": "1.0.0"}', "index.js": "exports.x = 7"}
    reins.write(tiny, under=reins.folder / "package")
    reins.write({"package.json": "{}"})
    by_the_user(reins, "tar", "czf", "project/tiny.tgz", "package", cwd=reins.folder)
    by_the_user(reins, "npm", "install", "--offline", "--no-audit", "./tiny.tgz")
    before = tree_of(reins.home / ".npm")
    done = run(reins, "npm ci --offline --no-audit --silent && node -p \"require('tiny').x\"")
    assert done.results == ["7"]
    assert before == tree_of(reins.home / ".npm") != {}
