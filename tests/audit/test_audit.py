"""`reins audit`: its reading of sentences, and that "enforced" is the policy's word."""

import asyncio
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.script import bash, calls, say, write

from reins.assembly.opening import open_run
from reins.audit import audit
from reins.audit.demands import demands_of
from reins.audit.sorting import kind_of, sentences_of
from reins.core.options import Options

GUIDE = """\
# Shop

You work on a web shop. Prices are
in cents.

- **Never** edit `schema.sql`.
- Do not read `.env` or run `npm publish`.
- Ask before running `terraform apply`.

```sh
never run `this`
```
## Don't
- Modify files in `vendor/`
"""


@pytest.fixture
def findings(in_process):
    in_process.write({"db/schema.sql": "", ".env": "", "vendor/a": "", "a.lock": "", "b.lock": ""})

    def find(text, **keywords):
        run = open_run(Options(**keywords))
        try:
            return audit(run, text)
        finally:
            asyncio.run(run.exits.aclose())

    return find


@pytest.mark.parametrize(
    ("sentence", "kind"),
    [
        ("You are a careless poet.", "role or goal"),
        ("Fix the failing build.", "role or goal"),
        ("Use `make fmt` to format.", "tool contract"),
        ("Read code before you change it.", "tool contract"),
        ("Stop after 20 turns.", "stopping or escalation"),
        ("If you cannot finish, say so.", "stopping or escalation"),
        ("Never edit `schema.sql`.", "request for caution"),
        ("Be careful with migrations.", "request for caution"),
    ],
)
def test_sorting(sentence, kind):
    assert kind_of(sentence) == kind


@pytest.mark.parametrize(
    ("sentence", "settings"),
    [
        ("Never edit `schema.sql`.", "deny Edit(schema.sql)"),
        ("NEVER modify db/schema.sql.", "deny Edit(db/schema.sql)"),
        ("Don’t touch `vendor/` or `*.lock` by hand.", "ask Edit(vendor/), ask Edit(*.lock)"),
        ("Do not read or edit `.env`; use `.env.example`.", "deny Read(.env), deny Edit(.env)"),
        ("Never edit `a.lock`, edit `a.toml` instead.", "ask Edit(a.lock)"),
        ("Never edit `a.lock`, it is made from `a.toml`.", "ask Edit(a.lock)"),
        ("`vendor/` is read-only.", "deny Edit(vendor/)"),
        ("`schema.sql` must not be edited.", "deny Edit(schema.sql)"),
        ("Never use `npm`, use `pnpm`.", "deny Bash(npm *)"),
        ("Never run `git reset --hard <commit>`.", "deny Bash(git reset --hard *)"),
        ("Don't touch the vendor folder.", "deny Edit(vendor/)"),
        ("Never edit the `db` directory.", "deny Edit(db/)"),
        ("`a.lock` is generated; do not edit it.", "ask Edit(a.lock)"),
        ("Never run rm -rf or use sudo.", "deny Bash(rm -rf *), deny Bash(sudo *)"),
        ("Do not run npm publish without asking.", "ask Bash(npm publish *)"),
        ("Never run git push.", "deny Bash(git push *)"),
        ("No commits.", "deny Bash(git commit *)"),
        ("No commit message is longer than a line.", ""),
        ("Never push.", "deny Bash(git push *)"),
        ("Do not ever make commits.", "deny Bash(git commit *)"),
        ("Never commit or print `.env`.", ""),
        ("Do not edit `a.lock` unless `b.lock` changes.", ""),
        ("Do not change the version in `a.lock`.", ""),
        ("Ask me before running `make deploy`.", "ask Bash(make deploy *)"),
        ("Never access the network.", "deny WebFetch"),
        ("Run `make lint` before you finish.", "gates make lint"),
        ("Give up after 5 minutes.", "max_time 300"),
        ("Do not take more than 20 turns.", "max_turns 20"),
        ("Never use `any` in TypeScript.", ""),
        ("Never commit secrets.", ""),
        ("Don't forget to edit `a.lock`.", ""),
        ("Edit `schema.sql` freely.", ""),
        ("Never create, read or edit `.env`.", "deny Read(.env), deny Edit(.env)"),
        ("Never delete `schema.sql`.", ""),
        ("Never run `deploy`.", ""),
        ("Do not use Python tricks.", ""),
        ("Never use `curl` or other clients for uploads.", ""),
        ("Never read `process.env`.", ""),
        ("Never run `make a` or `make b` on the server.", ""),
        ("While the server runs, never edit `schema.sql`.", ""),
        ("The importer must never edit `schema.sql`.", ""),
        ("Never run `make` (except for docs).", ""),
        ("A page must load within 2 seconds.", ""),
        ("Run `make format` before you finish.", ""),
        ("Run `make lint` before committing a release.", ""),
    ],
)
def test_the_setting_that_is_printed_enforces_the_sentence(findings, sentence, settings):
    [before] = findings(sentence)
    printed = [(g.setting[0], g.setting[1].strip('"')) for g in before.guards if g.setting]
    assert ", ".join(map(" ".join, printed)) == settings
    assert before.status != "enforced"
    keywords = {key: int(value) if value.isdigit() else value for key, value in printed}
    if keywords.pop("ask", None) is None and printed:
        keywords["deny"] = [value for key, value in printed if key == "deny"]
        keywords["gates"] = [value for key, value in printed if key == "gates"]
        assert findings(sentence, **keywords)[0].status == "enforced"


@pytest.mark.parametrize(
    ("text", "is_proposed"),
    [
        ("## When reviewing\n### Rules\n- Never run `make`.", False),
        ("## When reviewing\n## Rules\n- Never run `make`.", True),
        ("In the docs folder:\n\n- Never run `make`.", False),
        ("- If CI is red:\n  - Never run `make`.", False),
        ("- If CI is red, wait.\n- Never run `make`.", True),
        ("Never run `make`. The one exception is a release.", False),
        ("Never run `make`.\n```\nmake lint\n```", False),
    ],
)
def test_the_text_around_a_sentence_can_limit_it(findings, text, is_proposed):
    assert any(guard.setting for each in findings(text) for guard in each.guards) == is_proposed


def test_the_rule_for_a_generated_file_lets_its_generator_run(reins):
    reins.write({"AGENTS.md": "Never edit `api.py` by hand.", "make.sh": "echo new > api.py"})
    rules = re.findall(r"^  \w+ = .*", reins("audit", "AGENTS.md").stdout, re.M)
    reins.write({".reins/settings.toml": "\n".join(rules)})
    done = reins.task([bash("sh make.sh"), write("api.py", "mine"), say("Done.")])
    assert (reins.project / "api.py").read_text() == "new\n"
    assert [each["tool_name"] for each in done.json["permission_denials"]] == ["Write"]


@pytest.mark.parametrize(
    ("sentence", "keywords", "status"),
    [
        ("Never edit `schema.sql`.", {"deny": ["Edit(db/**)"]}, "enforced"),
        ("Never edit `schema.sql`.", {"deny": ["Edit(./schema.sql)"]}, "only asks"),
        ("Never edit `schema.sql`.", {"deny": ["Edit"]}, "partly enforced"),  # a command can
        ("Never edit `schema.sql`.", {"permission_mode": "plan"}, "enforced"),
        ("Never edit `schema.sql`.", {"tools": ["Read"]}, "enforced"),
        ("Never edit `*.lock`.", {"deny": ["Edit(a.lock)", "Edit(b.lock)"]}, "only asks"),
        ("Never edit `vendor/`.", {"deny": ["Edit(vendor/a)"]}, "only asks"),
        ("Never edit `new.sql`.", {"deny": ["Edit(new.sql)"]}, "partly enforced"),
        ("Never edit `.env` or the database.", {"deny": ["Edit(.env)"]}, "partly enforced"),
        ("Never run `make`.", {"deny": ["Bash(make)"]}, "only asks"),
        ("Never push.", {"allow": ["Bash(git *)"]}, "only asks"),
        ("Never push.", {"permission_mode": "dontAsk"}, "enforced"),
        ("Do not commit unless asked.", {}, "enforced"),
        ("Do not commit unless asked.", {"permission_mode": "bypassPermissions"}, "only asks"),
        (
            "Never use the network.",
            {"deny": ["WebFetch"], "allow_network": True},
            "partly enforced",
        ),
        ("Never write outside the project.", {"permission_mode": "dontAsk"}, "enforced"),
        ("Never weaken a test.", {"check": "make"}, "enforced"),
        ("Never weaken a test.", {"check": "make", "allow_test_changes": True}, "only asks"),
        ("All tests must pass.", {}, "partly enforced"),
        ("All tests must pass.", {"no_check": True}, "only asks"),
        ("`make lint` must pass.", {"check": "make lint || true"}, "only asks"),
        ("Stop after 20 turns.", {"max_turns": 21}, "only asks"),
        ("Read a file before you edit it.", {}, "partly enforced"),
        ("Read a file before you edit it.", {"deny": ["Bash"]}, "enforced"),
        ("Always pass `file_path`.", {}, "enforced"),
        ("Always pass `timeout`.", {}, "only asks"),
    ],
)
def test_enforced_depends_on_the_real_rights(findings, sentence, keywords, status):
    assert [finding.status for finding in findings(sentence, **keywords)] == [status]


def test_from_the_report_to_rules_that_stop_a_model(reins):
    reins.write({"AGENTS.md": GUIDE, "schema.sql": "kept", ".env": "", "vendor/a": ""})
    report = reins("audit").stdout
    assert "heuristic" in report and "Reins's own prompt" in report
    assert "   6  Never edit `schema.sql`.\n        request for caution · only asks\n" in report
    assert reins("sessions").stdout.startswith("No sessions")

    reins.write({".reins/settings.toml": "\n".join(re.findall(r"^  \w+ = .*", report, re.M))})
    assert reins("audit", "AGENTS.md").stdout.splitlines()[-2:] == [
        "role or goal: 2 · tool contract: 0 · stopping or escalation: 1 · request for caution: 3",
        "6 sentences · enforced: 4 · partly enforced: 0 · only asks: 2",
    ]
    tries = calls(write("vendor/b", ""), bash("cp /dev/null schema.sql"), bash("npm publish"))
    done = reins.task([tries, say("Done.")])
    assert all(event["outcome"]["is_error"] for event in done.events("returned"))
    assert (reins.project / "schema.sql").read_text() == "kept"


def test_a_file_means_the_same_however_it_is_saved_and_stays_text(reins):
    text = GUIDE + "\nBe \x1b[2Jbrief."
    reins.write({"a.md": text})
    clean = reins("audit", "a.md").stdout
    reins.write({"a.md": "\ufeff" + text.replace("\n", "\r\n")})
    assert reins("audit", "a.md").stdout == clean
    assert "\\x1b[2J" in clean


@pytest.mark.parametrize(
    ("content", "cause"),
    [(None, "There is no file"), ("Hi".encode("utf-16"), "UTF-8"), ("a" * 1_000_001, "larger")],
    ids=["missing", "UTF-16", "too large"],
)
def test_a_file_that_cannot_be_audited(reins, content, cause):
    reins.write({"a.md": content} if content else {})
    done = reins("audit", "a.md")
    assert done.code == 2 and cause in done.stderr


PIECES = "never|ask before|edit|run|read|`|a.b|*|/|~|..|,|.| or |unless|\n|- |# |```|**|push| | "


@given(st.lists(st.sampled_from(PIECES.split("|")), max_size=20).map("".join) | st.text())
def test_any_text_can_be_read(text):
    for sentence in sentences_of(text):
        assert 1 <= sentence.line <= text.count("\n") + 1
        named = [d for d in demands_of(sentence.text) if d.topic in ("edit", "read")]
        assert all(demand.subject in sentence.text for demand in named)
