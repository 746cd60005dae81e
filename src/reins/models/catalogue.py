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
from reins.models.clouds import vendor_name
from reins.models.price_list import listing_for

FREE = Price(0, 0)


class Entry(Struct, frozen=True):
    info: ModelInfo
    # adaptive: it decides how much to think, guided by an effort. budget: it is given tokens.
    thinking: Literal["none", "adaptive", "budget"] = "none"
    effort: str | None = None  # asked for unless the user chose one, or it might not think at all


# Most can write more than this, but what is reserved for a reply is lost to the prompt.
_THINKER = ModelInfo(200_000, 32_000, vision=True)

# The models that `/model` offers. After a change, run scripts/price_list.py.
_USUAL = (
    "anthropic/claude-fable-5-2",
    "anthropic/claude-fable-5-1",
    "anthropic/claude-opus-5-6",
    "anthropic/claude-opus-5-5",
    "anthropic/claude-opus-5",
    "anthropic/claude-sonnet-5-6",
    "anthropic/claude-sonnet-5-5",
    "anthropic/claude-sonnet-5",
    "anthropic/claude-haiku-5-5",
    "anthropic/claude-haiku-4-5",
    "openai/gpt-6.3-astra",
    "openai/gpt-6.2-astra",
    "openai/gpt-6.2-sol",
    "openai/gpt-6.1-sol",
    "openai/gpt-6.1-terra",
    "openai/gpt-6-luna",
    "gemini/gemini-4-argon",
    "gemini/gemini-4-neon",
    "gemini/gemini-3.5-flash",
    "deepseek/deepseek-flash",
    "deepseek/deepseek-v4-pro",
    "openrouter/anthropic/claude-sonnet-5.6",
    "openrouter/anthropic/claude-sonnet-5.5",
)

# What the price list does not say, by the first pattern that a name starts with. The windows
# stand only for a model that it does not have. A price is never guessed.
_FAMILIES = {
    r"local(/|$)": Entry(ModelInfo(8_192, 1_024, FREE)),
    r"script/": Entry(ModelInfo(price=FREE, vision=True)),
    r"ollama/.*cloud$": Entry(ModelInfo()),
    r"ollama/": Entry(ModelInfo(32_768, 8_192, FREE)),
    r"openrouter/.*:free$": Entry(ModelInfo(price=FREE)),
    r"anthropic/claude-3(?!-7)": Entry(ModelInfo(200_000, vision=True)),
    r"anthropic/claude-(3|\w+-4(-[0-5])?$)": Entry(_THINKER, "budget", "high"),
    r"openai/gpt-(5\.|[6-9])(?!.*-(pro|chat))": Entry(_THINKER, "adaptive", "medium"),
    r"anthropic/claude-|openai/(gpt-[5-9]|o\d)|gemini/": Entry(_THINKER, "adaptive"),
    r"openrouter/.*/(claude-\w+-[4-9]|gpt-[5-9]|gemini-[3-9])": Entry(_THINKER, "adaptive"),
    r"deepseek/deepseek-(flash|v[4-9])": Entry(replace(_THINKER, vision=False), "adaptive"),
    r".*(claude-|gemini-|gpt-[4-9])": Entry(ModelInfo(vision=True)),
}


def known_models() -> list[str]:
    return list(_USUAL)


def family_of(name: str) -> Entry:
    """What is known of a model by the start of its name. This reads no price list."""
    undated = _undated(vendor_name(name))
    families = (entry for start, entry in _FAMILIES.items() if re.match(start, undated))
    return next(families, Entry(ModelInfo()))


def entry_for(name: str) -> Entry:
    """A model's window and price from the price list, and all else from its family."""
    entry, name = family_of(name), vendor_name(name)
    undated = _undated(name)
    # Snapshots of the usual models cost the same as they do. Those of some older ones do not.
    listing = listing_for(undated if undated in _USUAL else name)
    info = replace(entry.info, price=listing.price or entry.info.price)
    if listing.window:
        info = with_window(info, listing.window)
    return replace(entry, info=info)


def _undated(name: str) -> str:
    return re.sub(r"-(\d{8}|\d{4}-\d\d-\d\d)$", "", name)


def with_window(info: ModelInfo, window: int) -> ModelInfo:
    """The model with this window, of which a reply takes a quarter at most."""
    return replace(info, window=window, max_output=min(info.max_output, max(1, window // 4)))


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
        return with_window(info, info.window)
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
