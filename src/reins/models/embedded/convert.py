"""From a hub repository's safetensors to one GGUF file, a tensor at a time.

Only the Llama layout with a byte-level BPE tokenizer is known here, which covers the SmolLM
models. A wrong conversion loads and writes fluent nonsense, so anything else is refused.
"""

import json
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import gguf
import numpy as np
from gguf import GGMLQuantizationType as Kind
from gguf import TokenType
from numpy.typing import NDArray

from reins.core.errors import ReinsError
from reins.core.messages import Json

_DTYPES = {"BF16": np.uint16, "F16": np.float16, "F32": np.float32}
_SMALL = 1_000_000_000  # weights; below this, four bits each cost too much quality
_ROWS = 64  # quantised at once: few enough to stay in the processor's cache


class _Tensor(NamedTuple):
    name: str  # as llama.cpp knows it
    data: NDArray[Any]  # mapped, not read


def check_supported(folder: Path) -> None:
    """Raise unless the model can be converted. It needs no weights, so it can run first."""
    config = _json(folder / "config.json")
    if config.get("model_type") not in ("llama", "smollm3"):
        raise _unsupported(f"its architecture is {config.get('model_type')}")
    if config.get("rope_scaling") or config.get("quantization_config"):
        raise _unsupported("its positions are scaled, or its weights are already quantised")
    _pre_tokenizer(_json(folder / "tokenizer.json"))


def convert(folder: Path, target: Path, progress: Callable[[Any], Iterable[Any]] = iter) -> None:
    """Write the model in `folder` to `target` as a quantised GGUF file."""
    config = _json(folder / "config.json")
    tensors = list(_tensors(folder, config))
    small = sum(tensor.data.size for tensor in tensors) < _SMALL
    writer = gguf.GGUFWriter(target, config["model_type"])
    _add_architecture(writer, config)
    _add_tokenizer(writer, folder, config)
    for tensor in tensors:
        kind, shape = _quantisation_type(tensor, small), tensor.data.shape
        size = int(np.prod(gguf.quant_shape_to_byte_shape(shape, kind)))
        writer.add_tensor_info(tensor.name, shape, np.dtype(np.float32), size, raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()
    for tensor in progress(tensors):
        kind = _quantisation_type(tensor, small)
        writer.write_tensor_data(_quantise(_in_rope_order(tensor, config), kind))
    writer.close()


def _tensors(folder: Path, config: Json) -> Iterator[_Tensor]:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for path in sorted(folder.glob("model*.safetensors")):
        raw = np.memmap(path, np.uint8, "r")
        start = 8 + int.from_bytes(raw[:8].tobytes(), "little")
        header = json.loads(raw[8:start].tobytes())
        header.pop("__metadata__", None)
        for hub_name, entry in header.items():
            name = names.get_name(hub_name, try_suffixes=(".weight",))
            if name is None or entry["dtype"] not in _DTYPES:
                raise _unsupported(f"it has the tensor {hub_name} of type {entry['dtype']}")
            first, last = entry["data_offsets"]
            data = np.asarray(raw[start + first : start + last]).view(_DTYPES[entry["dtype"]])
            yield _Tensor(name, data.reshape(entry["shape"]))


def _quantisation_type(tensor: _Tensor, small: bool) -> Kind:
    if tensor.data.ndim == 1 or tensor.data.shape[1] % 32:
        return Kind.F32
    if small or not tensor.name.startswith("blk."):
        return Kind.Q8_0
    return Kind.Q4_0


def _in_rope_order(tensor: _Tensor, config: Json) -> NDArray[Any]:
    """The tensor's data, with query and key heads in llama.cpp's order.

    The hub keeps the two halves of each head apart; llama.cpp interleaves them.
    """
    heads = {"attn_q": config["num_attention_heads"], "attn_k": _key_heads(config)}
    count = heads.get(tensor.name.split(".")[-2])
    if count is None:
        return tensor.data
    shape = tensor.data.shape
    return tensor.data.reshape(count, 2, -1, shape[1]).swapaxes(1, 2).reshape(shape)


def _quantise(data: NDArray[Any], kind: Kind) -> NDArray[Any]:
    parts = (data[at : at + _ROWS] for at in range(0, len(data), _ROWS))
    return np.concatenate([gguf.quantize(_floats(part), kind) for part in parts])


def _floats(data: NDArray[Any]) -> NDArray[np.float32]:
    if data.dtype == np.uint16:  # numpy has no BF16, which is the top half of a float
        return (data.astype(np.uint32) << 16).view(np.float32)
    return data.astype(np.float32)


def _key_heads(config: Json) -> int:
    return int(config.get("num_key_value_heads") or config["num_attention_heads"])


def _add_architecture(writer: gguf.GGUFWriter, config: Json) -> None:
    head = config.get("head_dim") or config["hidden_size"] // config["num_attention_heads"]
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(_key_heads(config))
    writer.add_key_length(head)
    writer.add_value_length(head)
    writer.add_rope_dimension_count(head)
    writer.add_rope_freq_base(float(config["rope_theta"]))
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])


def _add_tokenizer(writer: gguf.GGUFWriter, folder: Path, config: Json) -> None:
    tokenizer = _json(folder / "tokenizer.json")
    texts = [f"[unused {n}]" for n in range(config["vocab_size"])]
    types = [TokenType.UNUSED] * len(texts)
    for text, number in tokenizer["model"]["vocab"].items():
        texts[number], types[number] = text, TokenType.NORMAL
    for added in tokenizer["added_tokens"]:
        texts[added["id"]] = added["content"]
        types[added["id"]] = TokenType.CONTROL if added["special"] else TokenType.USER_DEFINED
    merges = [m if isinstance(m, str) else " ".join(m) for m in tokenizer["model"]["merges"]]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(_pre_tokenizer(tokenizer))
    writer.add_token_list(texts)
    writer.add_token_types(types)
    writer.add_token_merges(merges)
    writer.add_add_bos_token(False)  # a template that wants one writes it
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(int(np.ravel(config["eos_token_id"])[-1]))
    separate = folder / "chat_template.jinja"
    if separate.exists():
        writer.add_chat_template(separate.read_text("utf-8"))
    elif template := _json(folder / "tokenizer_config.json").get("chat_template"):
        writer.add_chat_template(template)


def _pre_tokenizer(tokenizer: Json) -> str:
    """llama.cpp's name for the way that text is cut up before the merges."""
    first = (tokenizer.get("pre_tokenizer") or {}).get("pretokenizers", [{}])[0]
    if first.get("type") == "Digits":
        return "smollm"
    if r"?\p{L}+|\p{N}{1,3}| ?" in first.get("pattern", {}).get("Regex", ""):
        return "llama-bpe"
    raise _unsupported("its tokenizer is of another kind")


def _json(path: Path) -> Json:
    if not path.exists():
        raise _unsupported(f"it has no {path.name}")
    return dict(json.loads(path.read_bytes()))


def _unsupported(reason: str) -> ReinsError:
    return ReinsError(
        f"Reins cannot convert this model: {reason}. "
        "Name a GGUF build of it instead, as local/OWNER/REPOSITORY-GGUF or local/FILE.gguf."
    )
