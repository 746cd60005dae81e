"""The docs' examples run, their commands parse, and their links lead somewhere."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from support.provider import MockProvider
from support.script import BILL, say

from reins.frontends import cli
from reins.settings import load_settings

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]
FENCE = re.compile(r"^```(\w*)([^\n]*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def blocks(language):
    return [
        pytest.param(text, id=f"{page.name}-{number}")
        for page in sorted(PAGES)
        for number, (kind, title, text) in enumerate(FENCE.findall(page.read_text()))
        if kind == language and not title  # a title marks a file that is no settings.toml
    ]


@pytest.mark.parametrize("code", blocks("python"))
def test_python_runs(reins, code):
    reins.write(BILL)

    def answer(request):
        return say('{"risky": true, "reason": "A test fails."}')

    with MockProvider("anthropic", answer) as mock:
        env = reins.env | mock.env | {"ANTHROPIC_BASE_URL": mock.base_url}
        done = subprocess.run(
            [sys.executable, "-c", code], cwd=reins.project, env=env, capture_output=True, text=True
        )
    assert (done.returncode, done.stderr, mock.rejections) == (0, "", [])


@pytest.mark.parametrize("text", blocks("console"))
def test_commands_parse(text):
    for line in text.replace("\\\n", " ").splitlines():
        words = shlex.split(line, comments=True)
        if "reins" in words:
            words = words[words.index("reins") + 1 :]
            end = next((n for n, word in enumerate(words) if word in ("|", ">", "&&")), None)
            assert callable(cli.parse(words[:end]).main)


@pytest.mark.parametrize("text", blocks("toml"))
def test_settings_load(in_process, text):
    in_process.write({".reins/settings.toml": text})
    assert not load_settings(in_process.project, True).warnings


def anchors(page):
    headings = re.findall(r"^#+ (.*)", FENCE.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", sorted(PAGES), ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", FENCE.sub("", page.read_text())):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists() and (not anchor or anchor in anchors(target)), link


def test_every_page_flag_and_subcommand_is_named(reins):
    readme, reference = (
        (ROOT / "README.md").read_text(),
        (ROOT / "docs/command-line.md").read_text(),
    )
    assert [page.name for page in ROOT.glob("docs/*.md") if page.name not in readme] == []
    flags = set(re.findall(r"--[a-z][a-z-]+", reins("--help").stdout))
    assert {flag for flag in flags if flag not in reference} == {
        "--help",
        "--version",
        "--print",
        "--quiet",
    }
    assert [name for name in cli.COMMANDS if f"`{name}`" not in reference] == []
