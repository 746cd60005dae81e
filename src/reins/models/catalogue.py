"""What is known about models by name: windows, prices and how they think."""

import re
from collections.abc import Mapping
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import asdict, replace

from reins.core.errors import UsageError
from reins.core.messages import Json
from reins.core.model import ModelInfo
from reins.core.spend import Price

FREE = Price(0, 0)


class Entry(Struct, frozen=True):
    info: ModelInfo
    # adaptive: it decides how much to think, guided by an effort. budget: it is given tokens.
    thinking: Literal["none", "adaptive", "budget"] = "none"


def _adaptive(price: Price | None, window: int = 1_000_000, *, vision: bool = True) -> Entry:
    """The entry of a model that decides for itself how much to think."""
    # Most can write more than this, but what is reserved for a reply is lost to the prompt.
    return Entry(ModelInfo(window, 32_000, price, vision), "adaptive")


def _with_budget(price: Price | None) -> Entry:
    """The entry of a model that is given a budget of tokens to think in."""
    return replace(_adaptive(price, 200_000), thinking="budget")


def _gpt(input: float, output: float, cache_read: float) -> Entry:
    return _adaptive(Price(input, output, cache_read, input * 1.25, 272_000, 2), 1_050_000)


# Dollars per million tokens: input, output, cache read, cache write. As of December 2026. Where
# sources disagree or the rate goes by the hour, the higher one stands, so that a spend cap holds.
_MODELS = {
    "anthropic/claude-fable-5-2": _adaptive(Price(8, 40, 0.2, 10)),
    "anthropic/claude-fable-5-1": _adaptive(Price(10, 50, 0.25, 12.5)),
    "anthropic/claude-opus-5-6": _adaptive(Price(4, 20, 0.2, 5)),
    "anthropic/claude-opus-5-5": _adaptive(Price(4, 20, 0.2, 5)),
    "anthropic/claude-opus-5": _adaptive(Price(5, 25, 0.5, 6.25)),
    "anthropic/claude-sonnet-5-6": _adaptive(Price(2, 10, 0.2, 2.5)),
    "anthropic/claude-sonnet-5-5": _adaptive(Price(2, 10, 0.2, 2.5)),
    "anthropic/claude-sonnet-5": _adaptive(Price(2, 10, 0.2, 2.5)),
    "anthropic/claude-haiku-5-5": _adaptive(Price(0.1, 0.5, 0.01, 0.125, 100_000, 5)),
    "anthropic/claude-haiku-4-5": _with_budget(Price(1, 5, 0.1, 1.25)),
    "openai/gpt-6.3-astra": _gpt(8, 40, 0.4),
    "openai/gpt-6.2-astra": _gpt(8, 40, 0.4),
    "openai/gpt-6.2-sol": _gpt(2, 10, 0.1),
    "openai/gpt-6.1-sol": _gpt(2, 10, 0.1),
    "openai/gpt-6.1-terra": _gpt(1, 5, 0.05),
    "openai/gpt-6-luna": _gpt(0.1, 0.5, 0.01),
    "gemini/gemini-4-argon": _adaptive(Price(4, 20, 0.2)),
    "gemini/gemini-4-neon": _adaptive(Price(3, 15, 0.15)),
    "gemini/gemini-3.5-flash": _adaptive(Price(1.5, 9, 0.15)),
    "deepseek/deepseek-flash": _adaptive(Price(0.3, 1.2, 0.006), vision=False),
    "deepseek/deepseek-v4-pro": _adaptive(Price(1.32, 3.96, 0.044), vision=False),
}

# For any other name, the first pattern that it starts with. A price is never guessed.
_FAMILIES = {
    r"local(/|$)": Entry(ModelInfo(8_192, 1_024, FREE)),
    r"script/": Entry(ModelInfo(price=FREE, vision=True)),
    r"ollama/.*cloud$": Entry(ModelInfo()),
    r"ollama/": Entry(ModelInfo(32_768, 8_192, FREE)),
    r"anthropic/claude-(3|\w+-4(-[0-6])?$)": _with_budget(None),
    r"anthropic/claude-|openai/(gpt-[5-9]|o\d)|gemini/": _adaptive(None, 200_000),
    r".*(claude-|gemini-|gpt-[4-9])": Entry(ModelInfo(vision=True)),
}


def known_models() -> list[str]:
    return list(_MODELS)


def entry_for(name: str) -> Entry:
    """Look a model up by its name, else by its family, else give the defaults."""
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
    """What the catalogue says of a model, changed by the `[models]` table of the settings."""
    # Every table is checked, so that a mistake shows whichever model is in use.
    parsed = {key: _parse_override(key, table) for key, table in overrides.items()}
    changes = parsed.get(name, {})
    info = replace(entry_for(name).info, **changes)
    if "window" in changes and "max_output" not in changes:
        return replace(info, max_output=min(info.max_output, max(1, info.window // 4)))
    return info


def _parse_override(name: str, table: Json) -> Json:
    try:
        setting = msgspec.convert(table, _Setting)
    except msgspec.ValidationError as error:
        raise UsageError(
            f'In the settings, [models."{name}"] is wrong: {error}. It takes window, max_output, '
            "vision, text_tools and price = { input = ..., output = ... }."
        ) from None
    changes = {key: value for key, value in asdict(setting).items() if value is not None}
    if setting.price:
        changes["price"] = Price(**asdict(setting.price))
    return changes
