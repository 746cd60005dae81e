"""Ollama and llama-server on loopback, with SmolLM2-135M-Instruct as the product converts it.

The model's own chat template has no tools. So each server has it as `plain`, and as `smol`
with a template from this folder, with which the server parses calls and sends them natively.
A model this small makes a call only after examples, so those templates hold some.
`small` has a window of 1,024 tokens, since filling one of 4,096 takes minutes on one core.
"""

import json
import os
import subprocess
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import pytest
import urllib3
from support.command import wait_until
from support.sandbox import free_port, listener

from reins.models.embedded import prepare

HERE = Path(__file__).parent
TOOLS = HERE.parents[1] / ".tools"
EXAMPLES = "".join(
    f"<|im_start|>user\n<reins>Folder: /tmp/{len(value)}/project\nOS: Linux</reins>\n\n"
    f'Call the tool {tool} with the {key} "{value}".<|im_end|>\n'
    f"<|im_start|>assistant\n<tool_call>{json.dumps({'name': tool, 'arguments': {key: value}})}"
    "</tool_call><|im_end|>\n"
    for tool, key, value in [
        ("echo", "word", "one"),
        ("Read", "file_path", "a.txt"),
        ("echo", "word", "two"),
        ("Read", "file_path", "b.txt"),
    ]
)


def template(name):
    return (HERE / name).read_text().replace("EXAMPLES", EXAMPLES)


@dataclass
class Server:
    name: str
    urls: dict  # for each model
    log: Path


@contextmanager
def running(command, env, log, url):
    def is_up():
        assert process.poll() is None, log.read_text()
        with suppress(urllib3.exceptions.HTTPError):
            return urllib3.request("GET", f"{url}/v1/models", retries=False).status == 200

    with log.open("ab") as output:
        process = subprocess.Popen(command, env=env, stdout=output, stderr=output)
    try:
        wait_until(is_up)
        yield
    finally:
        process.terminate()  # Ollama then ends the runners that it has started
        process.wait()


@pytest.fixture(scope="session")
def gguf():
    return prepare("local/HuggingFaceTB/SmolLM2-135M-Instruct")


@pytest.fixture(scope="session")
def offline(tmp_path_factory):
    """A clean environment whose proxy leads nowhere, and notes any attempt to reach outside."""
    with listener() as (port, callers):
        proxies = dict.fromkeys(("http_proxy", "https_proxy"), f"http://127.0.0.1:{port}")
        home = tmp_path_factory.mktemp("home")
        yield {
            "PATH": os.defpath,
            "HOME": str(home),
            "no_proxy": "127.0.0.1",
            "REINS_MANAGED_SETTINGS": os.devnull,
            **proxies,
        }
    assert not callers, "a server tried to reach another host"


@pytest.fixture(scope="session")
def ollama(gguf, offline, tmp_path_factory):
    folder, url = tmp_path_factory.mktemp("ollama"), f"http://127.0.0.1:{free_port()}"
    program = TOOLS / "ollama/bin/ollama"
    env = offline | {"OLLAMA_HOST": url, "OLLAMA_NO_CLOUD": "1"}
    # On a busy machine, more threads are far slower.
    plain = f"FROM {gguf}\nPARAMETER num_thread 1\nPARAMETER temperature 0\n"
    smol = f'{plain}TEMPLATE """{template("tools.gotmpl")}"""\n'
    models = {"plain": plain, "smol": smol, "small": f"{plain}PARAMETER num_ctx 1024\n"}
    with running([program, "serve"], env, folder / "log", url):
        for name, text in models.items():
            (folder / name).write_text(text)
            create = [program, "create", name, "--file", folder / name]
            subprocess.run(create, env=env, check=True, capture_output=True)
        yield Server("Ollama", dict.fromkeys(models, url), folder / "log")


@pytest.fixture(scope="session")
def llama_server(gguf, offline, tmp_path_factory):
    log, urls = tmp_path_factory.mktemp("llama") / "log", {}
    program = TOOLS / "llama.cpp/bin/llama-server"
    usual = ["--model", gguf, "--offline", "--parallel", "1", "--threads", "1", "--temp", "0"]
    models = {
        "plain": ["--ctx-size", "4096"],
        "smol": ["--ctx-size", "4096", "--jinja", "--chat-template", template("tools.jinja")],
        "small": ["--ctx-size", "1024"],
    }
    with ExitStack() as stack:
        for name, flags in models.items():
            port = str(free_port())
            urls[name] = f"http://127.0.0.1:{port}"
            command = [program, *usual, *flags, "--port", port]
            stack.enter_context(running(command, offline, log, urls[name]))
        yield Server("llama-server", urls, log)


@pytest.fixture(params=["ollama", "llama_server"])
def server(request):
    return request.getfixturevalue(request.param)
