"""Choosing a reply's tokens from the model's logits, under a grammar and a temperature."""

from collections.abc import Iterator, Sequence
from contextlib import closing

import numpy as np
from numpy.typing import NDArray

from reins.core.errors import ModelError
from reins.core.messages import Token
from reins.models.embedded import libllama as llama
from reins.models.embedded.runtime import Cancelled, Logits, Memory, Weights, failure

_TOP_K = 40
_CANDIDATE = np.dtype([("id", np.int32), ("logit", np.float32), ("p", np.float32)])
_MIN_MATCH = 3  # tokens that must repeat earlier text before the next ones are guessed from it
_MAX_GUESSES = 7


class Sampler:
    """Chooses among the likeliest tokens that the grammar allows."""

    def __init__(self, weights: Weights, grammar: str | None, temperature: float) -> None:
        self._temperature = temperature
        self._random = np.random.default_rng()
        self._grammar = None
        if grammar:
            text = grammar.encode(errors="replace")
            self._grammar = llama.sampler_init_grammar(weights.vocab, text, b"root")
            if not self._grammar:
                raise failure("The grammar is not valid GBNF")

    def choose(self, logits: Logits) -> int:
        # Testing the whole vocabulary against a grammar is slow, and is seldom needed.
        allowed = self._allowed(_top_tokens(logits, _TOP_K), logits)
        if not len(allowed):
            allowed = self._allowed(_top_tokens(logits, len(logits)), logits)[:_TOP_K]
        if not len(allowed):
            raise ModelError("The grammar allows no token here.")
        # The largest of the scaled logits plus Gumbel noise is a draw from their softmax.
        noise = self._temperature * self._random.gumbel(size=len(allowed))
        token = int(allowed[np.argmax(logits[allowed] + noise)])
        if self._grammar:
            llama.sampler_accept(self._grammar, token)
        return token

    def close(self) -> None:
        if self._grammar:
            llama.sampler_free(self._grammar)

    def _allowed(self, tokens: NDArray[np.intp], logits: Logits) -> NDArray[np.intp]:
        if not self._grammar:
            return tokens
        candidates = np.zeros(len(tokens), _CANDIDATE)
        candidates["id"], candidates["logit"] = tokens, logits[tokens]
        array = llama.TokenDataArray(candidates.ctypes.data, len(tokens), -1, False)
        llama.sampler_apply(self._grammar, array)
        return tokens[np.flatnonzero(np.isfinite(candidates["logit"]))]


def generate(
    memory: Memory, unread: Sequence[int], grammar: str | None, temperature: float
) -> Iterator[tuple[int, Logits]]:
    """Each token with the logits that it was drawn from, until the caller has had enough.

    Much of a reply is copied from the prompt, and reading eight tokens costs far less than
    writing eight. So the likely continuation is read ahead, and kept for as long as the model
    itself chooses the same tokens. That changes the speed and not the reply.
    """
    with closing(Sampler(memory.weights, grammar, temperature)) as sampler:
        guesses: list[int] = []
        while not memory.cancel.is_set():
            rows = memory.read([*unread, *guesses], outputs=len(guesses) + 1)
            for accepted, logits in enumerate(rows):
                token = sampler.choose(logits)
                yield token, logits
                if [token] != guesses[accepted : accepted + 1]:
                    break
            memory.forget_from(len(memory.tokens) - len(guesses) + accepted)
            unread = [token]
            guesses = []
            if memory.can_go_back:
                guesses = _guess([*memory.tokens, token])
    raise Cancelled


def _guess(tokens: list[int]) -> list[int]:
    """Guess the next tokens: those that followed the last time the text ended as it does now.

    A longer match earns more guesses.
    """
    for length, count in ((2 * _MIN_MATCH, _MAX_GUESSES), (_MIN_MATCH, _MAX_GUESSES // 2)):
        tail = tokens[-length:]
        for end in range(len(tokens) - 1, length - 1, -1):
            if tokens[end - 1] == tail[-1] and tokens[end - length : end] == tail:
                return tokens[end : end + count]
    return []


def with_alternatives(weights: Weights, token: int, logits: Logits) -> Token:
    """The token with its log probability and its five likeliest alternatives.

    These are the model's own probabilities, before any grammar or temperature.
    """
    total = np.log(np.exp(logits - logits.max()).sum()) + logits.max()

    def logprob(token: int) -> float:
        return round(float(logits[token] - total), 4)

    top = tuple((weights.name(int(t)), logprob(t)) for t in _top_tokens(logits, 5))
    return Token(weights.name(token), logprob(token), top)


def _top_tokens(logits: Logits, count: int) -> NDArray[np.intp]:
    tokens = np.argpartition(-logits, count - 1)[:count]
    return tokens[np.argsort(-logits[tokens])]
