"""Tools keep their settings without the secrets, and a failure says when the sandbox was why."""

import configparser
import shlex
import shutil
import tomllib

import pytest
from support.browser import FLAGS
from support.sandbox import CANARY, listener, outputs, python, run, until
from support.script import bash, say

from reins.workspace.confinement import Confinement
from reins.workspace.sandbox.hints import Failure, hint_for
from reins.workspace.tool_settings import redacted

FILES = {
    ".npmrc": f"\ufeffregistry=https://npm.invalid/\r\n//npm.invalid/:_authToken={CANARY}\r\n"
    f"; _auth={CANARY}\r\n",
    ".config/pip/pip.conf": f"[global]\nindex-url = https://u:{CANARY}@pip.invalid/simple\n"
    f"extra-index-url =\n  https://{CANARY}@a.invalid\n  https://b.invalid/?token={CANARY}\n",
    ".config/uv/uv.toml": f'[[index]]\nurl = "https://u:{CANARY}@uv.invalid"\ndefault = true\n',
    ".cargo/config.toml": f'[registries.key]\nindex = "sparse+https://c.invalid/"\n'
    f'token = "{CANARY}"\n[env]\nAPI_KEY = {{ value = "{CANARY}" }}\n',
}


def show(name):
    return python(f"import os; print(open(os.path.expanduser('~/{name}')).read())")


def test_tools_keep_their_registries_and_the_model_gets_no_token(reins):
    def change():
        (reins.home / ".npmrc").write_text("registry=https://new.invalid/")
        return show(".npmrc")

    reins.write(FILES, under=reins.home)
    reads = [{"calls": [{"name": "Read", "arguments": {"file_path": f"~/{n}"}}]} for n in FILES]
    texts = outputs(
        reins,
        *map(show, FILES),
        "echo $UV_INDEX_URL",
        change,
        *(read | {"text": ""} for read in reads),
        env={"UV_INDEX_URL": f"https://u:{CANARY}@env.invalid/simple"},
    )
    assert CANARY not in "".join(texts)
    npm, pip, uv, cargo, variable, changed, *refused = texts
    assert npm == "registry=https://npm.invalid/"
    (parser := configparser.RawConfigParser()).read_string(pip)
    assert parser["global"]["index-url"] == "https://pip.invalid/simple"
    assert parser["global"]["extra-index-url"].split() == [
        "https://a.invalid",
        "https://b.invalid/",
    ]
    assert tomllib.loads(uv) == {"index": [{"url": "https://uv.invalid", "default": True}]}
    assert tomllib.loads(cargo)["registries"] == {"key": {"index": "sparse+https://c.invalid/"}}
    assert variable == "https://env.invalid/simple"
    assert changed == "registry=https://new.invalid/"
    assert all("holds credentials" in text for text in refused)


@pytest.mark.parametrize(
    ("tool", "text"),
    [
        ("yarn", f"npmRegistryServer: https://r.invalid\nnpmAuthToken: {CANARY}"),
        ("bun", f'[install]\nregistry = {{ url = "https://r.invalid", token = "{CANARY}" }}'),
        ("bun", f'[install.scopes]\na = "u:{CANARY}@s.invalid"\nb = "https://r.invalid"'),
        ("yarn1", f'registry "https://r.invalid"\n"//r.invalid/:_authToken" "{CANARY}"'),
        ("npm", f"registry=https://r.invalid ; was {CANARY}\nproxy=u:{CANARY}@p.invalid:80"),
        ("pip", f"[global]\nindex-url = https://u:{CANARY}/x@r.invalid # {CANARY}"),
        ("go", f"GOPROXY=https://u:{CANARY}@r.invalid,direct"),
        (
            "maven",
            f"<settings><servers><server><id>{CANARY}</id></server></servers><!-- {CANARY} -->"
            "<mirrors><mirror><url>https://r.invalid</url></mirror></mirrors></settings>",
        ),
    ],
)
def test_other_tools(tool, text):
    assert "https://r.invalid" in redacted(tool, text, {})
    assert CANARY not in redacted(tool, text, {})
    assert CANARY not in redacted(tool, f"[<: {text}", {})


def test_npms_lists_and_bare_names_are_kept():
    text = 'ca[]="A;"\nca[]="B"\nregistry=https://r.invalid:8/@team/\n'
    assert redacted("npm", f"{text}save-exact\r\n", {}) == f"{text}save-exact=true\n"


def test_a_token_may_stay_as_a_variable_that_commands_get():
    line = "//r.invalid/:_authToken=${NPM_TOKEN}\n"
    assert redacted("npm", line, {"NPM_TOKEN": "x"}) == line
    assert redacted("npm", line, {}) == ""


def test_failures_name_the_access_that_helps(reins):
    with listener(reins.home / "engine") as (path, callers), listener() as (port, _):
        socket, server, quiet, variable, _, job = outputs(
            reins,
            f"curl -sS --unix-socket {path} http://engine.invalid/",
            f"curl -s http://127.0.0.1:{port}",
            "curl -s http://a.invalid",
            "echo ${MY_TOKEN:?}",
            bash(
                python("import os; os.mkdir(os.environ['HOME'] + '/new')"), run_in_background=True
            ),
            until(f"grep -rh 'needs tha[t]' {reins.home}/.local --include 'output-*'"),
            env={"MY_TOKEN": CANARY},
        )
    assert not callers
    assert 'set access to "full"' in socket
    assert f"--forward {port}" in server
    assert 'set access to "network"' in quiet
    assert "pass_env" in variable
    assert 'set access to "full"' in job


def test_a_check_that_the_sandbox_fails_names_the_flag_to_the_model_and_the_user(reins):
    with listener() as (port, callers):
        flags = ("--check", f"curl -sS http://127.0.0.1:{port}", "--check-retries", "1")
        done = run(reins, "touch a.py", say("Done."), flags=flags)
    advice = f"the user can give --forward {port}."
    assert not callers
    assert advice in done.events("noted")[-1]["text"]
    assert advice in done.stderr.partition("\nhint: ")[2]


@pytest.mark.parametrize(
    "output",
    [
        "error: gpg failed to sign the data\nfatal: failed to write commit object",
        'error: No private key found for public key "key.pub"?',
        "Could not open a connection to your authentication agent.",
        "Cannot connect to the Docker daemon at unix:///none. Is the docker daemon running?",
        "Failed to create headless user data directory container.",
        "npm error enoent ENOENT: no such file or directory, mkdir '/elsewhere/lib'",
        "npm error code E401",
    ],
)
def test_what_real_tools_print(output):
    failure = Failure("tool", output, (1,))
    assert 'set access to "full"' in hint_for(failure, Confinement(("/project",))).for_command
    assert "set access" not in hint_for(failure, Confinement()).for_command
    assert hint_for(failure, Confinement(("/",), network=True)) is None


def test_an_ordinary_failure_gets_no_hint():
    failure = Failure("make", "cat: /project/a: No such file or directory\nError 1", (2,))
    assert hint_for(failure, Confinement(("/project",))) is None


def test_chromium_renders_with_no_profile_folder(reins):
    reins.write({"page.html": "<script>document.write(6 * 7)</script>"})
    flags = shlex.join(["--headless", "--no-sandbox", "--dump-dom", *FLAGS])
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    [page] = outputs(reins, f"{program} {flags} file://$PWD/page.html 2>/dev/null")
    assert "42" in page
