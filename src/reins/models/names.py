"""From what people type, such as `sonnet`, to a full name; and the model when none is named."""

import re

from reins.models import clouds, logins
from reins.models.catalogue import known_models
from reins.models.endpoints import has_key
from reins.models.providers import PROVIDERS, serves_claude
from reins.models.variables import is_on, text_of
from reins.settings.variables import KEY_HELPER

SIZES = {
    "haiku": "claude-haiku-5-5",
    "sonnet": "claude-sonnet-5-6",
    "opus": "claude-opus-5-6",
    "fable": "claude-fable-5-2",
}
_CLAUDE_CODE_ALIASES = {"default": "sonnet", "opusplan": "sonnet", "best": "opus"}
# Whose id it is, by the first pattern that it starts with.
_OWNERS = {
    r"arn:aws|[a-z-]+\.anthropic\.|anthropic\..*-v\d": "bedrock",
    r"anthropic\.": "mantle",
    r"claude-.*@": "vertex",
    r"gpt-\d|o\d(-|$)": "openai",
    r"gemini-\d": "gemini",
}


def full_name(name: str, beside: str = "") -> str:
    """Spell a short name out as PROVIDER/NAME. Any other name is returned as it is.

    Claude is looked for where the model `beside` is, if that provider has it.
    """
    prefix, _, rest = name.partition("/")
    if prefix in ("bedrock", "mantle", "vertex") and is_claude(rest):
        return _claude(prefix, rest)  # elsewhere it may be a deployment's or a gateway's own name
    near = beside.partition("/")[0]
    if is_claude(name):
        return _claude(near if serves_claude(near) else _claude_provider(), name)
    if rest and not name.startswith("arn:"):
        return name
    owners = [owner for start, owner in _OWNERS.items() if re.match(start, name)]
    if not owners and name != "local":
        owners = [known.partition("/")[0] for known in known_models() if _id(known) == name]
    if not owners:
        return name
    if owners[0] == "openai" and (near == "azure" or _first_usable("openai", "azure") == "azure"):
        return f"azure/{name}"
    return f"{owners[0]}/{_without_window(name)}"


def is_claude(name: str) -> bool:
    """Whether this is a size of Claude or one of Anthropic's own ids, with no provider."""
    name = _without_window(name)
    return name.lower() in SIZES or (name.startswith("claude-") and not {"/", "@"} & set(name))


def default_model() -> str:
    """The model of the provider that the environment or a login sets up, or else `local`."""
    prefix = _switched_on()
    if not prefix and text_of("ANTHROPIC_MODEL"):
        prefix = _first_usable(*filter(serves_claude, PROVIDERS))
    prefix = prefix or _first_usable(*(p for p in PROVIDERS if PROVIDERS[p].default_model))
    if not prefix:
        return "local"
    return default_of(prefix)


def default_of(prefix: str) -> str:
    """The model that a provider is asked for when none is named."""
    if not serves_claude(prefix):
        return f"{prefix}/{PROVIDERS[prefix].default_model}"
    asked = text_of("ANTHROPIC_MODEL") or "sonnet"
    return _claude(prefix, _CLAUDE_CODE_ALIASES.get(asked, asked))


def _claude(prefix: str, name: str) -> str:
    """The full name of a size, or of an id, at a provider that serves Claude."""
    name = _without_window(name)
    if (size := name.lower()) in SIZES:
        name = SIZES[size]
        # The variables hold the ids of the provider that the environment chooses, and no other's.
        if prefix == _claude_provider() or not (_switched_on() or prefix == "anthropic"):
            name = _without_window(text_of(f"ANTHROPIC_DEFAULT_{size.upper()}_MODEL")) or name
    if prefix == "bedrock" and is_on(PROVIDERS["mantle"].switch) and name.startswith("anthropic."):
        return full_name(name)  # with both switched on, the id says which is meant
    if (cloud := PROVIDERS[prefix].cloud) and is_claude(name):
        name = clouds.module(cloud).model_id(prefix, name)
    return f"{prefix}/{name}"


def _claude_provider() -> str:
    return _switched_on() or _first_usable(*filter(serves_claude, PROVIDERS)) or "anthropic"


def _switched_on() -> str:
    return next((prefix for prefix, row in PROVIDERS.items() if is_on(row.switch)), "")


def _first_usable(*prefixes: str) -> str:
    """The first of these providers whose key is set, else the one logged in to last, else "".

    One with a key helper counts as logged in to long ago.
    """
    if prefix := next(filter(has_key, prefixes), ""):
        return prefix
    known = [login.provider for login in logins.stored()]
    if text_of(KEY_HELPER):
        known.append("anthropic")
    return next((prefix for prefix in known if prefix in prefixes), "")


def _without_window(name: str) -> str:
    """Claude Code writes `[1m]` after a name to ask for the long window. No provider takes that."""
    return name.removesuffix("[1m]")


def _id(name: str) -> str:
    return name.partition("/")[2]
