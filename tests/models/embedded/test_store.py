"""Fetching and converting, in real processes, from a hub on loopback. No runtime is needed."""

import signal
import subprocess
import sys

import gguf
import pytest
from support.command import wait_until
from support.hub import REPOSITORY, MockHub, tiny_model

from reins.core.errors import ReinsError
from reins.models.embedded.convert import convert
from reins.models.embedded.store import choose_files, source_of

PREPARE = """
from reins.core.errors import ReinsError
from reins.models.embedded import prepare
try:
    print(prepare({name!r}))
except ReinsError as error:
    raise SystemExit(str(error))
"""
DIE_WHILE_CONVERTING = """
import os, gguf
gguf.GGUFWriter.write_tensor_data = lambda *_: os.kill(os.getpid(), 9)
"""


def start(reins, hub, name=f"local/{REPOSITORY}", first=""):
    command = [sys.executable, "-c", first + PREPARE.format(name=name)]
    return subprocess.Popen(command, env=reins.env | hub.env, stdout=-1, stderr=-1)


def prepare(reins, hub, **how):
    return reins.finish(start(reins, hub, **how))


def cached(reins, pattern):
    return list((reins.home / ".cache").rglob(pattern))


def test_a_killed_download_then_a_killed_conversion_break_nothing(reins):
    with MockHub(tiny_model()) as hub:
        hub.stall = "model.safetensors"
        process = start(reins, hub)
        wait_until(lambda: hub.stall in hub.fetched and cached(reins, "*.incomplete"))
        process.kill()
        reins.finish(process)
        assert not cached(reins, "*.gguf")

        hub.stall = None
        assert prepare(reins, hub, first=DIE_WHILE_CONVERTING).code == -signal.SIGKILL
        assert cached(reins, "*.partial") and not cached(reins, "*.gguf")

        done = prepare(reins, hub)
    assert len(gguf.GGUFReader(done.stdout.strip()).tensors) == 5
    assert not cached(reins, "*.partial") and not cached(reins, "*.incomplete")
    assert (hub.fetched.count("config.json"), hub.fetched.count("model.safetensors")) == (1, 2)
    assert prepare(reins, hub).stdout == done.stdout  # with the hub gone


def test_two_at_once_fetch_once(reins):
    with MockHub({"tiny-Q4_0.gguf": b"four", "tiny-Q8_0.gguf": b"eight"}) as hub:
        both = [start(reins, hub, f"local/{REPOSITORY}:q8_0") for _ in range(2)]
        (path,) = {reins.finish(process).stdout.strip() for process in both}
    assert hub.fetched == ["tiny-Q8_0.gguf"]
    assert (reins.home / path).read_bytes() == b"eight"


@pytest.mark.parametrize(
    ("config", "sizes", "name", "message"),
    [
        ({"model_type": "mamba"}, {}, REPOSITORY, "its architecture is mamba"),
        ({}, {"model.safetensors": 10**16}, REPOSITORY, "GB free"),
        ({}, {}, "maker/typo", "Could not get maker/typo"),
    ],
)
def test_what_cannot_work_is_refused_before_the_weights_are_fetched(
    reins, config, sizes, name, message
):
    with MockHub(tiny_model(**config)) as hub:
        hub.sizes = sizes
        done = prepare(reins, hub, name=f"local/{name}")
    assert done.code == 1 and message in done.stderr
    assert "model.safetensors" not in hub.fetched


def test_a_runtime_that_cannot_load_is_explained_before_any_download(reins):
    reins.write({"site/xllamacpp.py": "raise ImportError('libgomp.so.1: no such file')"})
    with MockHub(tiny_model()) as hub:
        reins.env |= hub.env | {"PYTHONPATH": str(reins.project / "site")}
        done = reins("demo", "--model", f"local/{REPOSITORY}")
    assert done.code == 2 and "libgomp.so.1: no such file" in done.stderr
    assert "apt install libgomp1" in done.stderr and not hub.fetched


def test_conversion_interleaves_each_query_and_key_head_and_nothing_else(reins):
    reins.write(tiny_model())
    convert(reins.project, reins.home / "tiny.gguf")
    file = gguf.GGUFReader(reins.home / "tiny.gguf")
    values = {t.name: gguf.dequantize(t.data, t.tensor_type) for t in file.tensors}

    def rows(name):
        return values[f"blk.0.{name}.weight"][:, 0].round().tolist()

    head = [0, 4, 1, 5, 2, 6, 3, 7]
    assert rows("attn_q") == [8 * n + row for n in range(4) for row in head]
    assert rows("attn_k") == [8 * n + row for n in range(2) for row in head]
    assert rows("attn_v") == list(range(16))
    assert set(values["output_norm.weight"]) == {1.5}
    assert file.fields["tokenizer.ggml.merges"].contents() == ["a b", "Ġ ab"]
    assert file.fields["tokenizer.ggml.token_type"].contents()[8:] == [1, 3, 5, 5]
    assert file.fields["tokenizer.chat_template"].contents() == "TEMPLATE"


PARTS = [f"big/m-Q6_K-0000{n}-of-00002.gguf" for n in (1, 2)]
BUILDS = ["m-F16.gguf", "m-Q4_K_M.gguf", "m-Q4_K_M_XL.gguf", "mmproj-Q4_K_M.gguf", *PARTS]


@pytest.mark.parametrize(
    ("files", "variant", "chosen"),
    [
        (BUILDS, "", ["m-Q4_K_M.gguf"]),
        (BUILDS, "f16", ["m-F16.gguf"]),
        (BUILDS, "Q6_K", PARTS),
        (["model.safetensors", "onnx/model.safetensors", "README.md"], "", ["model.safetensors"]),
    ],
)
def test_which_files_are_fetched(files, variant, chosen):
    assert choose_files(dict.fromkeys(files, 1), variant) == chosen


def test_an_unknown_variant_lists_the_known_ones():
    with pytest.raises(ReinsError, match=r"m-F16\.gguf"):
        choose_files(dict.fromkeys(BUILDS, 1), "Q2")


@pytest.mark.parametrize("name", ["local/x", "local/../x", "local/a/b/c", "local/missing.gguf"])
def test_a_bad_name_says_how_to_write_one(name):
    with pytest.raises(ReinsError, match="local/"):
        source_of(name)
