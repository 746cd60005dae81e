"""The user's own HTTP headers. A value may be a key, so no message here quotes one."""

import os
import re
from collections.abc import Iterator, Mapping

from reins.core.errors import UsageError
from reins.models.providers import PROVIDERS, serves_claude
from reins.models.variables import text_of

HeaderSettings = Mapping[str, Mapping[str, str]]  # by provider, then by the header's name

_VARIABLE = "ANTHROPIC_CUSTOM_HEADERS"
_NAME = r"[A-Za-z0-9!#$%&'*+.^_`|~-]+"
_FRAMING = ("content-length", "transfer-encoding")


def custom_headers(prefix: str, settings: HeaderSettings) -> dict[str, str]:
    """The headers for this provider, by lower-case name. The settings win over the variable."""
    if unknown := settings.keys() - PROVIDERS.keys():
        raise UsageError(
            f"In the settings, [headers.{min(unknown)}] names no provider. "
            f"They are {', '.join(PROVIDERS)}."
        )
    headers = {}
    if serves_claude(prefix):
        headers = dict(_from_variable())
    for name, value in settings.get(prefix, {}).items():
        where = f"[headers.{prefix}] in the settings"
        headers |= dict([_checked(name, _with_variables(value, where), where)])
    return headers


def holds_key(headers: Mapping[str, str]) -> bool:
    return any(name in headers for name in ("authorization", "x-api-key", "api-key"))


def _from_variable() -> Iterator[tuple[str, str]]:
    for number, line in enumerate(text_of(_VARIABLE).split("\n"), 1):
        name, colon, value = line.partition(":")
        where = f"line {number} of {_VARIABLE}"
        if colon:
            yield _checked(name.strip(), value, where)
        elif line.strip():
            raise UsageError(f"There is no colon in {where}. Write one `Name: value` a line.")


def _with_variables(value: str, where: str) -> str:
    """Put each `${NAME}`'s value in its place, so that a file need not hold a secret."""

    def value_of(found: re.Match[str]) -> str:
        if found[1] not in os.environ:
            raise UsageError(f"{where} uses {found[0]}, which is not set.")
        return text_of(found[1])

    return re.sub(r"\$\{(\w+)\}", value_of, value)


def _checked(name: str, value: str, where: str) -> tuple[str, str]:
    value = value.strip()
    if not re.fullmatch(_NAME, name):
        raise UsageError(f"In {where}, a header's name is not like `X-Team`.")
    if name.lower() in _FRAMING:
        raise UsageError(f"Remove {name} from {where}: it is set for each request.")
    if not (value.isascii() and value.isprintable()):
        raise UsageError(f"In {where}, {name} holds a line break or a character outside ASCII.")
    return name.lower(), value
