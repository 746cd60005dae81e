"""A stand-in for Hugging Face on loopback, and a model small enough to serve from it."""

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import numpy as np

REPOSITORY = "maker/tiny"
COMMIT = "c" * 40
WIDTH = 32
CONFIG = {
    "model_type": "llama",
    "num_hidden_layers": 1,
    "hidden_size": WIDTH,
    "intermediate_size": WIDTH,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 64,
    "rope_theta": 10_000,
    "rms_norm_eps": 1e-5,
    "vocab_size": 12,
    "bos_token_id": 9,
    "eos_token_id": 9,
}
_BYTES = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True, "use_regex": True}
_FLAGS = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized"], False)
TOKENIZER = {
    "added_tokens": [{"id": 9, "content": "<ab>", "special": True, **_FLAGS}],
    "pre_tokenizer": {
        "type": "Sequence",
        "pretokenizers": [{"type": "Digits", "individual_digits": True}, _BYTES],
    },
    "decoder": _BYTES,
    "model": {
        "type": "BPE",
        # In a byte-level vocabulary these three odd letters are space, newline and escape.
        "vocab": {
            text: n for n, text in enumerate(["a", "b", "Ġ", "Ċ", "ě", "<", ">", "ab", "Ġab"])
        },
        "merges": [["a", "b"], ["Ġ", "ab"]],
    },
}


def numbered_rows(count):
    return np.repeat(np.arange(count, dtype=np.float32), WIDTH).reshape(count, WIDTH)


def tiny_model(**config):
    """A repository's files. Each row of a weight holds its own number."""
    tensors = {
        "model.embed_tokens.weight": numbered_rows(12),
        "model.layers.0.self_attn.q_proj.weight": numbered_rows(WIDTH),
        "model.layers.0.self_attn.k_proj.weight": numbered_rows(WIDTH // 2),
        "model.layers.0.self_attn.v_proj.weight": numbered_rows(WIDTH // 2),
        "model.norm.weight": np.full(WIDTH, 1.5, np.float32),
    }
    header, data = {}, b""
    for name, values in tensors.items():
        halves = (values.view(np.uint32) >> 16).astype(np.uint16).tobytes()
        offsets = [len(data), len(data) + len(halves)]
        header[name] = {"dtype": "BF16", "shape": values.shape, "data_offsets": offsets}
        data += halves
    head = json.dumps(header).encode()
    return {
        "config.json": json.dumps(CONFIG | config).encode(),
        "tokenizer.json": json.dumps(TOKENIZER).encode(),
        "tokenizer_config.json": b'{"chat_template": "TEMPLATE"}',
        "model.safetensors": len(head).to_bytes(8, "little") + head + data,
    }


class MockHub(ThreadingHTTPServer):
    """Serves `files` as REPOSITORY. The file named by `stall` stops half way."""

    def __init__(self, files):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.files, self.sizes, self.stall, self.fetched = files, {}, None, []
        self.closing = threading.Event()
        self.env = {"HF_ENDPOINT": f"http://127.0.0.1:{self.server_port}"}

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub, path = self.server, urlsplit(self.path).path
        name = path.rpartition("/")[2]
        if path == f"/api/models/{REPOSITORY}":
            sizes = {name: len(data) for name, data in hub.files.items()} | hub.sizes
            files = [{"rfilename": name, "size": size} for name, size in sizes.items()]
            body = json.dumps({"id": REPOSITORY, "sha": COMMIT, "siblings": files}).encode()
        elif path.startswith(f"/{REPOSITORY}/resolve/") and name in hub.files:
            body = hub.files[name]
        else:
            return self.send_error(404)
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("ETag", hashlib.sha256(body).hexdigest())
        self.send_header("X-Repo-Commit", COMMIT)
        self.end_headers()
        if self.command == "HEAD":
            return None
        stalls = name == hub.stall
        hub.fetched += [name] if name in hub.files else []
        self.wfile.write(body[: len(body) // 2] if stalls else body)
        return stalls and hub.closing.wait()

    do_HEAD = do_GET

    def log_message(self, *_):
        pass
