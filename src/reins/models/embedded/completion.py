"""One reply, from a request's text to its last token. This runs in the model's thread."""

import codecs
import threading
from collections.abc import Callable
from functools import cache
from itertools import islice
from pathlib import Path

from reins.core.errors import ModelError
from reins.core.messages import Prompt, Reply, Request, Token, Usage
from reins.models.embedded.chat import BREAK, render
from reins.models.embedded.runtime import Memory, Weights
from reins.models.embedded.sampling import generate, with_alternatives

TEMPERATURE = 0.3
_MIN_REPLY_TOKENS = 16


@cache
def load(path: Path) -> Memory:
    """Load a model's file, once for the life of the process."""
    return Memory(Weights(path))


def complete(
    path: Path, request: Request, emit: Callable[[str], None], cancel: threading.Event
) -> Reply:
    """Generate one reply, passing each piece of text to `emit`. Setting `cancel` stops it."""
    memory, sampling = load(path), request.sampling
    weights, memory.cancel = memory.weights, cancel
    prompt = _tokenize_prompt(weights, request.prompt)
    room = weights.window - len(prompt)
    if room < _MIN_REPLY_TOKENS:
        message = f"The prompt has {len(prompt):,} tokens; this model reads {weights.window:,}."
        raise ModelError(message, overflow=True)

    cached = memory.keep_prefix_of(prompt)
    temperature = TEMPERATURE if sampling.temperature is None else sampling.temperature
    stream = generate(memory, prompt[cached:], sampling.grammar, temperature)
    decoder = codecs.getincrementaldecoder("utf-8")("replace")  # a character can span tokens
    pieces: list[str] = []
    tokens: list[Token] = []
    ended = False
    for token, logits in islice(stream, min(room, sampling.max_output or room)):
        if ended := weights.ends_reply(token):
            break
        if sampling.logprobs:
            tokens.append(with_alternatives(weights, token, logits))
        pieces.append(decoder.decode(weights.piece(token)))
        emit(pieces[-1])

    text, thinking = "".join(pieces), ""
    if text.lstrip().startswith("<think>"):
        thinking, _, text = text.lstrip().removeprefix("<think>").partition("</think>")
    if ended and not text.strip():
        raise ModelError("The model's reply was empty.", transient=True, model_fault=True)
    if thinking:
        text = text.lstrip()
    return Reply(
        text,
        thinking=thinking.strip(),
        finish="done" if ended else "cut",
        usage=Usage(len(prompt), cache_read=cached, output=len(pieces)),
        tokens=tuple(tokens),
    )


def _tokenize_prompt(weights: Weights, prompt: Prompt) -> list[int]:
    bos, eos = weights.name(weights.bos), weights.name(weights.eos)
    text = render(prompt, weights.template, bos, eos, weights.controls)
    tokens = [token for part in text.split(BREAK) for token in weights.tokenize(part, control=True)]
    if weights.wants_bos and tokens[0] != weights.bos:
        return [weights.bos, *tokens]
    return tokens
