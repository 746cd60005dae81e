"""Text as a local model's tokens, with no need for its weights."""

from importlib.util import find_spec

from reins.models.embedded.store import explain_hub_errors, is_ready, source_of

Pieces = list[tuple[int, str]]  # each token's id and text


def can_tokenize(name: str) -> bool:
    """Whether the model's file is here, or its tokenizer alone can be fetched and used."""
    return is_ready(name) or bool(source_of(name).repository and find_spec("tokenizers"))


def tokenize(name: str, text: str) -> tuple[str, Pieces]:
    """The tokenizer's name, and the pieces. A part of a character shows as U+FFFD."""
    source = source_of(name)
    if not is_ready(name):
        with explain_hub_errors(source):
            return source.repository, _by_hub_file(source.repository, text)
    from reins.models.embedded.runtime import Weights  # loads llama.cpp

    weights = Weights(source.path, vocabulary_only=True)
    pieces = [(t, weights.piece(t, True).decode(errors="replace")) for t in weights.tokenize(text)]
    return source.repository or source.path.name, pieces


def _by_hub_file(repository: str, text: str) -> Pieces:
    from huggingface_hub import hf_hub_download
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(hf_hub_download(repository, "tokenizer.json")).compile()
    # As in a request, where text that looks like a control token stays text.
    ids = tokenizer.encode(
        text, add_special_tokens=False, encode_special_tokens=True, padding=None, truncation=None
    ).ids
    texts = {token: tokenizer.decode([token], skip_special_tokens=False) for token in set(ids)}
    return [(token, texts[token]) for token in ids]
