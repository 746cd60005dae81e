"""The part of llama.cpp's C interface that Reins calls, under the names of `llama.h`.

The library is the one inside the `xllamacpp` wheel, which needs no compiler. That package's own
interface is an HTTP server, which takes over Ctrl-C and gives no access to the logits, so Reins
calls the library directly and nothing listens.

The structs change from release to release. So `pyproject.toml` names one release of `xllamacpp`;
to move to another, compare this file with the `llama.h` in its source distribution.
"""

from ctypes import (
    CDLL,
    CFUNCTYPE,
    POINTER,
    Structure,
    c_bool,
    c_char_p,
    c_float,
    c_int8,
    c_int32,
    c_int64,
    c_size_t,
    c_uint32,
    c_void_p,
)
from typing import Any

from xllamacpp import xllamacpp as _extension

LOAD_MODE_NONE = 0
LOG_LEVEL_ERROR = 4

Token = c_int32
LogCallback = CFUNCTYPE(None, c_int32, c_char_p, c_void_p)
AbortCallback = CFUNCTYPE(c_bool, c_void_p)


def _fields(kind: Any, names: str) -> list[tuple[str, Any]]:
    return [(name, kind) for name in names.split()]


class ModelParams(Structure):
    _fields_ = (
        *_fields(c_void_p, "devices tensor_buft_overrides"),
        *_fields(c_int32, "n_gpu_layers split_mode load_mode lazy_mode main_gpu"),
        *_fields(c_void_p, "tensor_split progress_callback progress_callback_user_data"),
        ("kv_overrides", c_void_p),
        *_fields(c_bool, "vocab_only check_tensors use_extra_bufts no_host no_alloc load_mtp"),
    )


class ContextParams(Structure):
    _fields_ = (
        *_fields(c_uint32, "n_ctx n_batch n_ubatch n_seq_max n_rs_seq"),
        *_fields(c_uint32, "n_outputs_max n_outputs_max_per_seq"),
        *_fields(c_int32, "n_threads n_threads_batch ctx_type rope_scaling_type"),
        *_fields(c_int32, "pooling_type attention_type flash_attn_type"),
        *_fields(c_float, "rope_freq_base rope_freq_scale"),
        *_fields(c_float, "yarn_ext_factor yarn_attn_factor yarn_beta_fast yarn_beta_slow"),
        ("yarn_orig_ctx", c_uint32),
        ("defrag_thold", c_float),
        *_fields(c_void_p, "cb_eval cb_eval_user_data"),
        *_fields(c_int32, "type_k type_v"),
        ("moe_cache_size", c_size_t),
        ("abort_callback", AbortCallback),
        ("abort_callback_data", c_void_p),
        *_fields(c_bool, "embeddings offload_kqv no_perf op_offload swa_full kv_unified"),
        ("samplers", c_void_p),
        ("n_samplers", c_size_t),
        ("ctx_other", c_void_p),
    )


class Batch(Structure):
    _fields_ = (
        ("n_tokens", c_int32),
        ("token", POINTER(Token)),
        ("embd", c_void_p),
        *_fields(POINTER(c_int32), "pos n_seq_id"),
        ("seq_id", POINTER(POINTER(c_int32))),
        ("logits", POINTER(c_int8)),
    )


class TokenDataArray(Structure):
    _fields_ = (("data", c_void_p), ("size", c_size_t), ("selected", c_int64), ("sorted", c_bool))


_library = CDLL(_extension.__file__)
_Model = _Vocab = _Context = _Memory = _Sampler = _Buffer = c_void_p


def _function(name: str, result: Any, *arguments: Any) -> Any:
    return CFUNCTYPE(result, *arguments)((f"llama_{name}", _library))


backend_init = _function("backend_init", None)
log_set = _function("log_set", None, LogCallback, c_void_p)

model_default_params = _function("model_default_params", ModelParams)
model_load_from_file = _function("model_load_from_file", _Model, c_char_p, ModelParams)
model_get_vocab = _function("model_get_vocab", _Vocab, _Model)
model_n_ctx_train = _function("model_n_ctx_train", c_int32, _Model)
model_chat_template = _function("model_chat_template", c_char_p, _Model, c_char_p)
model_is_recurrent = _function("model_is_recurrent", c_bool, _Model)
model_is_hybrid = _function("model_is_hybrid", c_bool, _Model)

vocab_n_tokens = _function("vocab_n_tokens", c_int32, _Vocab)
vocab_bos = _function("vocab_bos", Token, _Vocab)
vocab_eos = _function("vocab_eos", Token, _Vocab)
vocab_get_add_bos = _function("vocab_get_add_bos", c_bool, _Vocab)
vocab_is_eog = _function("vocab_is_eog", c_bool, _Vocab, Token)
vocab_is_control = _function("vocab_is_control", c_bool, _Vocab, Token)
tokenize = _function(
    "tokenize", c_int32, _Vocab, c_char_p, c_int32, _Buffer, c_int32, c_bool, c_bool
)
token_to_piece = _function(
    "token_to_piece", c_int32, _Vocab, Token, _Buffer, c_int32, c_int32, c_bool
)

context_default_params = _function("context_default_params", ContextParams)
init_from_model = _function("init_from_model", _Context, _Model, ContextParams)
free = _function("free", None, _Context)
n_ctx = _function("n_ctx", c_uint32, _Context)
batch_init = _function("batch_init", Batch, c_int32, c_int32, c_int32)
decode = _function("decode", c_int32, _Context, Batch)
get_logits_ith = _function("get_logits_ith", POINTER(c_float), _Context, c_int32)

get_memory = _function("get_memory", _Memory, _Context)
memory_clear = _function("memory_clear", None, _Memory, c_bool)
memory_seq_rm = _function("memory_seq_rm", c_bool, _Memory, c_int32, c_int32, c_int32)
state_seq_get_size = _function("state_seq_get_size", c_size_t, _Context, c_int32)
state_seq_get_data = _function("state_seq_get_data", c_size_t, _Context, _Buffer, c_size_t, c_int32)
state_seq_set_data = _function("state_seq_set_data", c_size_t, _Context, _Buffer, c_size_t, c_int32)

sampler_init_grammar = _function("sampler_init_grammar", _Sampler, _Vocab, c_char_p, c_char_p)
sampler_apply = _function("sampler_apply", None, _Sampler, POINTER(TokenDataArray))
sampler_accept = _function("sampler_accept", None, _Sampler, Token)
sampler_free = _function("sampler_free", None, _Sampler)
