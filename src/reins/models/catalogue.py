"""What is known about models by name: windows, prices and how they think."""

import re
from collections.abc import Mapping
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import asdict, replace

from reins.core.errors import UsageError
from reins.core.messages import Json
from reins.core.spend import Price
from reins.models.model import ModelInfo

FREE = Price(0, 0)


class Entry(Struct, frozen=True):
    info: ModelInfo
    # adaptive: it decides how much to think, guided by an effort. budget: it is given tokens.
    thinking: Literal["none", "adaptive", "budget"] = "none"


def _claude(price: Price | None, window: int = 1_000_000) -> Entry:
    # They can write 128,000 tokens, but what is reserved for a reply is lost to the prompt.
    return Entry(ModelInfo(window, 32_000, price, vision=True), "adaptive")


def _gpt(price: Price | None, window: int = 1_050_000) -> Entry:
    return Entry(ModelInfo(window, 32_000, price, vision=True), "adaptive")


# Dollars per million tokens: input, output, cache read, cache write. As of December 2026.
_MODELS = {
    "anthropic/claude-fable-5-2": _claude(Price(8, 40, 0.2, 10)),
    "anthropic/claude-opus-5-6": _claude(Price(4, 20, 0.2, 5)),
    "anthropic/claude-opus-5-5": _claude(Price(4, 20, 0.2, 5)),
    "anthropic/claude-sonnet-5-6": _claude(Price(2, 10, 0.2, 2.5)),
    "anthropic/claude-sonnet-5-5": _claude(Price(2, 10, 0.2, 2.5)),
    "anthropic/claude-haiku-5-5": _claude(Price(0.1, 0.5, 0.01, 0.125, 100_000, 5)),
    "anthropic/claude-haiku-4-5": replace(
        _claude(Price(1, 5, 0.1, 1.25), 200_000), thinking="budget"
    ),
    "openai/gpt-6.3-astra": _gpt(Price(8, 40)),
    "openai/gpt-6.2-sol": _gpt(Price(2, 10)),
    "openai/gpt-6.1-terra": _gpt(Price(1, 5)),
    "openai/gpt-6-luna": _gpt(Price(0.1, 0.5)),
}

# For any other name, the first pattern that it starts with. A price is never guessed.
_FAMILIES = {
    r"local(/|$)": Entry(ModelInfo(8_192, 1_024, FREE)),
    r"script/": Entry(ModelInfo(price=FREE, vision=True)),
    r"ollama/.*cloud$": Entry(ModelInfo()),
    r"ollama/": Entry(ModelInfo(32_768, 4_096, FREE)),
    r"anthropic/claude-(3|\w+-4(-[0-6])?$)": replace(_claude(None, 200_000), thinking="budget"),
    r"anthropic/claude-": _claude(None, 200_000),
    r"openai/(gpt-[5-9]|o\d)": _gpt(None, 200_000),
    r".*(claude-|gemini-|gpt-[4-9])": Entry(ModelInfo(vision=True)),
}


def entry_for(name: str) -> Entry:
    name = re.sub(r"-(\d{8}|\d{4}-\d\d-\d\d)$", "", name)  # a dated snapshot is the same model
    families = (entry for start, entry in _FAMILIES.items() if re.match(start, name))
    return _MODELS.get(name) or next(families, Entry(ModelInfo()))


_Tokens = Annotated[int, Meta(gt=0)]
_Dollars = Annotated[float, Meta(ge=0, le=1e6)]


class _PriceSetting(Struct, forbid_unknown_fields=True):
    input: _Dollars
    output: _Dollars
    cache_read: _Dollars | None = None
    cache_write: _Dollars | None = None
    long_from: _Tokens | None = None
    long_factor: Annotated[float, Meta(ge=1, le=1e3)] = 1.0


class _Setting(Struct, forbid_unknown_fields=True):
    window: _Tokens | None = None
    max_output: _Tokens | None = None
    price: _PriceSetting | None = None
    vision: bool | None = None
    text_tools: bool | None = None


def model_info(name: str, overrides: Mapping[str, Json]) -> ModelInfo:
    """`overrides` is the `[models]` table of the settings."""
    changes = {key: _changes(key, table) for key, table in overrides.items()}.get(name, {})
    info = replace(entry_for(name).info, **changes)
    if "window" in changes and "max_output" not in changes:
        return replace(info, max_output=min(info.max_output, max(1, info.window // 4)))
    return info


def _changes(name: str, table: Json) -> Json:
    try:
        setting = msgspec.convert(table, _Setting)
    except msgspec.ValidationError as error:
        raise UsageError(
            f'In the settings, [models."{name}"] is wrong: {error}. It takes window, max_output, '
            "vision, text_tools and price = { input = ..., output = ... }."
        ) from None
    changes = {key: value for key, value in asdict(setting).items() if value is not None}
    return {**changes, "price": Price(**asdict(setting.price))} if setting.price else changes
