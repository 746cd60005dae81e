"""llama.cpp's weights, vocabulary and memory, through its C interface. For one thread at a time."""

import ctypes
import os
import threading
from collections import deque
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from reins.core.errors import ModelError, UsageError
from reins.models.embedded import libllama as llama

Logits = NDArray[np.float32]

_BATCH = 256
_FIRST_SIZE = 2_048  # tokens; the memory doubles when it is full, so a short task stays small
_errors: deque[str] = deque(maxlen=3)


def _keep_errors(level: int, text: bytes, _: object) -> None:
    if level == llama.LOG_LEVEL_ERROR:
        _errors.append(text.decode(errors="replace").strip())


_log = llama.LogCallback(_keep_errors)  # C holds no reference, so this name must
llama.log_set(_log, None)
llama.backend_init()


class Cancelled(Exception):
    """Nobody waits for this reply any more."""


def failure(what: str) -> ModelError:
    """An error that says what failed, with the reason that llama.cpp logged."""
    if not _errors:
        return ModelError(f"{what}: llama.cpp gave no reason")
    return ModelError(f"{what}: {_errors[0]}")


class Weights:
    """A GGUF file, loaded for the life of the process."""

    def __init__(self, path: Path, vocabulary_only: bool = False) -> None:
        _errors.clear()
        params = llama.model_default_params()
        params.vocab_only = vocabulary_only
        # The weights are rearranged for the processor, so a mapped file would count twice.
        params.load_mode = llama.LOAD_MODE_NONE
        self.model = llama.model_load_from_file(os.fsencode(path), params)
        if not self.model:
            raise failure(f"{path} is damaged, or is no model that llama.cpp knows")
        self.vocab = llama.model_get_vocab(self.model)
        self.size: int = llama.vocab_n_tokens(self.vocab)
        self.window: int = llama.model_n_ctx_train(self.model)
        self.template: str = (llama.model_chat_template(self.model, None) or b"").decode()
        self.bos: int = llama.vocab_bos(self.vocab)
        self.eos: int = llama.vocab_eos(self.vocab)
        self.wants_bos: bool = llama.vocab_get_add_bos(self.vocab)

    def tokenize(self, text: str, control: bool = False) -> list[int]:
        data = text.encode(errors="replace")
        out = (llama.Token * (len(data) + 8))()
        count = llama.tokenize(self.vocab, data, len(data), out, len(out), False, control)
        return list(out[:count])

    def piece(self, token: int, control: bool = False) -> bytes:
        """The bytes that a token stands for. A control token has none unless `control` is set."""
        out = ctypes.create_string_buffer(1_024)
        count = llama.token_to_piece(self.vocab, token, out, len(out), 0, control)
        return out.raw[:count]

    def name(self, token: int) -> str:
        """As a person would see the token; a part of a character shows as its bytes."""
        if token < 0:
            return ""
        return self.piece(token, True).decode(errors="backslashreplace")

    def ends_reply(self, token: int) -> bool:
        return bool(llama.vocab_is_eog(self.vocab, token))

    @cached_property
    def controls(self) -> list[str]:
        """The tokens that mark turns, which no file or user may write."""
        tokens = range(self.size)
        return [self.name(t) for t in tokens if llama.vocab_is_control(self.vocab, t)]


class Memory:
    """The KV cache: what the model has read, kept between requests so a prefix is read once."""

    def __init__(self, weights: Weights) -> None:
        self.weights = weights
        self.tokens: list[int] = []
        self.cancel = threading.Event()
        # Asked between the steps of a batch, since one batch can take many seconds.
        self._abort = llama.AbortCallback(lambda _: self.cancel.is_set())
        self._batch = llama.batch_init(_BATCH, 0, 1)
        self._context = self._open(_FIRST_SIZE)
        recurrent = llama.model_is_recurrent(weights.model)
        self.can_go_back = not (recurrent or llama.model_is_hybrid(weights.model))

    def keep_prefix_of(self, prompt: Sequence[int]) -> int:
        """Forget what the prompt does not start with. Its last token is always read afresh."""
        pairs = zip(self.tokens, prompt[:-1], strict=False)
        common = min(len(self.tokens), len(prompt) - 1)
        self.forget_from(next((n for n, (a, b) in enumerate(pairs) if a != b), common))
        return len(self.tokens)

    def forget_from(self, position: int) -> None:
        memory = llama.get_memory(self._context)
        if not llama.memory_seq_rm(memory, 0, position, -1):
            llama.memory_clear(memory, True)
            position = 0
        del self.tokens[position:]

    def read(self, tokens: Sequence[int], outputs: int = 1) -> list[Logits]:
        """Read tokens, and return the logits after each of the last `outputs` of them.

        The arrays are valid until the next read.
        """
        self._make_room(len(self.tokens) + len(tokens))
        batch = self._batch
        for start in range(0, len(tokens), _BATCH):
            part = tokens[start : start + _BATCH]
            batch.n_tokens = len(part)
            for n, token in enumerate(part):
                batch.token[n], batch.pos[n] = token, len(self.tokens) + n
                batch.n_seq_id[n], batch.seq_id[n][0] = 1, 0
                batch.logits[n] = start + n >= len(tokens) - outputs
            if llama.decode(self._context, batch) != 0:
                self.forget_from(len(self.tokens) if self.can_go_back else 0)
                if self.cancel.is_set():
                    raise Cancelled
                raise failure("The model failed")
            self.tokens += part
        rows = (llama.get_logits_ith(self._context, n) for n in range(-outputs, 0))
        return [np.ctypeslib.as_array(row, (self.weights.size,)) for row in rows]

    def _open(self, size: int) -> Any:
        params = llama.context_default_params()
        params.n_ctx, params.n_batch, params.n_ubatch = size, _BATCH, _BATCH
        params.n_threads = params.n_threads_batch = _threads()
        params.abort_callback = self._abort
        if context := llama.init_from_model(self.weights.model, params):
            return context
        raise failure(f"There is no memory for a context of {size:,} tokens")

    def _make_room(self, needed: int) -> None:
        """Move to a larger context if `needed` tokens do not fit, keeping what was read."""
        if needed <= llama.n_ctx(self._context):
            return
        old, self._context = self._context, self._open(1 << (needed - 1).bit_length())
        state = (ctypes.c_uint8 * llama.state_seq_get_size(old, 0))()
        size = llama.state_seq_get_data(old, state, len(state), 0)
        llama.free(old)
        if not llama.state_seq_set_data(self._context, state, size, 0):
            self.forget_from(0)
            raise failure("The model's memory could not be enlarged")


def _threads() -> int:
    if asked := os.environ.get("REINS_THREADS"):
        if not asked.isdecimal() or int(asked) < 1:
            raise UsageError(f"REINS_THREADS must be a number from 1 up, not {asked!r}.")
        return int(asked)
    cores = os.cpu_count() or 1
    if affinity := getattr(os, "sched_getaffinity", None):
        cores = len(affinity(0))
    if cores <= 4:
        return cores
    # On a larger machine half of them are hyperthreads or slow cores, which only hold it back.
    return max(4, cores // 2)
