"""Downloads one URL as text. It follows no redirect, and refuses private addresses by default."""

import ipaddress
import socket
import time
from contextlib import suppress
from email.message import Message
from typing import Any
from urllib.parse import urljoin

import urllib3
from msgspec import Struct

from reins.core.errors import Refusal, UsageError
from reins.core.version import VERSION
from reins.models.network import connections_for, proxy_for

MAX_PAGE_BYTES = 5_000_000  # bytes, after decompression
TIMEOUT_SECONDS = 30
_HEADERS = {
    "User-Agent": f"Reins/{VERSION}",
    "Accept": "text/markdown, text/html;q=0.9, */*;q=0.5",
    "Accept-Encoding": "gzip",
}
_NOT_PROSE = ("script", "style", "noscript", "template", "svg", "iframe", "nav", "head")


class Page(Struct, frozen=True):
    status: int
    text: str


class Redirect(Struct, frozen=True):
    url: str


def fetch(url: str, private_allowed: bool) -> Page | Redirect:
    """Get a URL. Raises `OSError` if that fails, and `Refusal` for a forbidden private address."""
    try:
        with _get(url, private_allowed) as response:
            if location := response.get_redirect_location():
                return Redirect(urljoin(url, location))
            return Page(response.status, _read_text(response))
    except (urllib3.exceptions.HTTPError, UsageError, socket.gaierror) as error:
        raise OSError(f"Cannot fetch {url}: {error}") from None


def _get(url: str, private_allowed: bool) -> urllib3.BaseHTTPResponse:
    target = urllib3.util.parse_url(url)
    host = (target.host or "").strip("[]")
    connections = connections_for(url)
    settings: dict[str, Any] = {
        "headers": _HEADERS | {"Host": target.netloc},
        "timeout": urllib3.Timeout(connect=10, read=TIMEOUT_SECONDS),
        "redirect": False,
        "retries": False,
        "preload_content": False,
    }
    if proxy_for(url):
        with suppress(socket.gaierror):  # often only the proxy can look names up
            _resolve(host, private_allowed)
        return connections.request("GET", url, **settings)

    def get_from(address: str) -> urllib3.BaseHTTPResponse:
        """Connect to the address that was checked, since a second look-up could give another."""
        tls: dict[str, Any] = {}
        if target.scheme == "https":
            tls = {"server_hostname": host, "assert_hostname": host}
        pool = connections.connection_from_host(address, target.port, target.scheme, tls)
        return pool.urlopen("GET", target.request_uri, **settings)

    *others, last = _resolve(host, private_allowed)
    for address in others:
        with suppress(urllib3.exceptions.ConnectTimeoutError):
            return get_from(address)
    return get_from(last)


def _resolve(host: str, private_allowed: bool) -> list[str]:
    """Look up a host's addresses. Raises `Refusal` if one is private and that is not allowed."""
    found = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
    addresses = list(dict.fromkeys(str(entry[4][0]) for entry in found))
    if not private_allowed and not all(map(is_public, addresses)):
        raise Refusal(
            f"{host} is a private address, which needs a rule that names it: "
            f"--allow 'WebFetch(domain:{host})'."
        )
    return addresses


def is_public(address: str) -> bool:
    parsed = ipaddress.ip_address(address)
    return (getattr(parsed, "ipv4_mapped", None) or parsed).is_global


def _read_text(response: urllib3.BaseHTTPResponse) -> str:
    header = Message()
    header["Content-Type"] = response.headers.get("Content-Type", "text/plain")
    kind = header.get_content_type()
    if not kind.startswith("text/") and not kind.endswith(("json", "xml", "javascript", "yaml")):
        return f"[This is {kind}, not text. Download it with a command, then use Read.]"
    body, deadline = bytearray(), time.monotonic() + TIMEOUT_SECONDS
    while len(body) <= MAX_PAGE_BYTES and time.monotonic() < deadline:
        if not (chunk := response.read1(65_536, decode_content=True)):
            break
        body += chunk
    rest = "\n[The page was too large or too slow; the rest was not fetched.]" if chunk else ""
    if "html" in kind:
        return _to_markdown(bytes(body), header.get_content_charset()) + rest
    return body.decode(header.get_content_charset("utf-8"), "replace") + rest


def _to_markdown(html: bytes, charset: str | None) -> str:
    from bs4 import BeautifulSoup
    from markdownify import MarkdownConverter

    page = BeautifulSoup(html, "html.parser", from_encoding=charset)
    for element in page.find_all(_NOT_PROSE):
        element.extract()
    return str(MarkdownConverter(heading_style="ATX", strip=["img"]).convert_soup(page)).strip()
