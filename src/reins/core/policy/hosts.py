"""Which hosts a sandboxed command may connect to. A `Host(...)` rule holds one of these patterns.

example.com   *.example.com   example.com:8443   [::1]:8080   registries
"""

import re
from collections.abc import Iterable
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, ip_address

from msgspec import Struct

REGISTRIES = "registries"  # stands for those that the user's package tools are set to use
HOW_TO_WRITE = (
    f"Write example.com, *.example.com, example.com:8443 or the word {REGISTRIES}, "
    "with no scheme and no path."
)
_PATTERN = r"(\*|(?:\*\.)?(?:[\w-]{1,63}\.)*[\w-]{1,63}\.?|\[[0-9a-f:.]+\])(?::(\d{1,5}))?"
# Clouds that hand out credentials at an address which is not link-local.
_METADATA = ("fd00:ec2::254", "100.100.100.200", "168.63.129.16")


class Host(Struct, frozen=True):
    """A name or an address, with a port. As a pattern it may have a wildcard, and no port."""

    name: str  # in lower case; an address is in its shortest form, with no brackets
    port: int | None = None

    def __str__(self) -> str:
        name = f"[{self.name}]" if ":" in self.name else self.name
        return f"{name}:{self.port}" if self.port else name

    def covers(self, target: "Host") -> bool:
        """Whether this pattern matches. `*.example.com` does not match `example.com`."""
        if self.port not in (None, target.port):
            return False
        if self.name.startswith("*"):
            return target.name.endswith(self.name[1:])
        return self.name == target.name or (self.is_localhost and target.is_localhost)

    @property
    def is_localhost(self) -> bool:
        return self.name in ("localhost", "127.0.0.1", "::1")

    @property
    def is_loopback(self) -> bool:
        """Whether clients take it for their own machine, and so use no proxy for it."""
        return self.is_localhost or self.name.endswith(".localhost")


def parse_host(text: str) -> Host | None:
    """Read a pattern or a target. None if it is neither."""
    text = text.lower()
    if text.count(":") > 1 and "[" not in text:
        text = f"[{text}]"
    found = re.fullmatch(_PATTERN, text, re.ASCII)
    if not found or len(text) > 260 or (found[2] and not 0 < int(found[2]) < 65_536):
        return None
    name = found[1].strip("[]").rstrip(".")
    if address := as_address(name):
        name = str(address)
    elif found[1].startswith("["):
        return None
    return Host(name, int(found[2]) if found[2] else None)


def as_address(name: str) -> IPv4Address | IPv6Address | None:
    with suppress(ValueError):
        address = ip_address(name.partition("%")[0])
        return getattr(address, "ipv4_mapped", None) or address
    return None


def is_local(address: IPv4Address | IPv6Address) -> bool:
    """Whether a service there takes a caller for this machine's user. No name may lead to one."""
    special = address.is_loopback or address.is_link_local or address.is_unspecified
    return special or address.is_multicast or str(address) in _METADATA


def names_address(patterns: Iterable[Host], target: Host, address: str) -> bool:
    """Whether the user spelled out this address of the target. `*` spells out nothing."""
    for pattern in patterns:
        if not pattern.name.startswith("*") and pattern.covers(Host(address, target.port)):
            return True
        if pattern.name.endswith(".localhost") and pattern.covers(target):
            return True
    return False
