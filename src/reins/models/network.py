"""HTTP connections that use the proxy and the certificates named in the environment."""

import os
import ssl
from contextlib import suppress
from ipaddress import ip_address, ip_network
from typing import TYPE_CHECKING, Any
from urllib.parse import SplitResult, unquote, urlsplit

from reins.core.errors import UsageError
from reins.core.lazy import LazyModule

if TYPE_CHECKING:
    import urllib3
else:
    urllib3 = LazyModule("urllib3")

_CA_VARIABLES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS")


def connections_for(url: str) -> "urllib3.PoolManager":
    """Make a connection pool for this URL, through a proxy if one applies."""
    options: dict[str, Any] = {}
    if urlsplit(url).scheme == "https":
        options["ssl_context"] = ssl_context()
    if (address := proxy_for(url)) is None:
        return urllib3.PoolManager(**options)
    proxy = urllib3.util.parse_url(address)
    if proxy.scheme == "https":
        options["proxy_ssl_context"] = ssl_context()
    if proxy.auth:
        options["proxy_headers"] = urllib3.make_headers(proxy_basic_auth=unquote(proxy.auth))
    return urllib3.ProxyManager(proxy._replace(auth=None).url, **options)


def proxy_for(url: str) -> str | None:
    """The URL of the proxy that the environment names for this one, or None to connect directly."""
    if not any(name.lower().endswith("_proxy") for name in os.environ):
        return None
    from urllib.request import getproxies  # slow to import, and seldom needed

    target, proxies = urlsplit(url), getproxies()
    address = proxies.get(target.scheme) or proxies.get("all")
    if not address or _is_exempt(target, proxies.get("no", "")):
        return None
    if "://" not in address:
        address = f"http://{address}"
    with suppress(ValueError):
        proxy = urlsplit(address)
        if proxy.scheme in ("http", "https") and proxy.hostname and proxy.port != 0:
            return address
    # The address is left out, since it can hold a password.
    raise UsageError(
        f"The proxy in {target.scheme}_proxy or all_proxy is not like http://HOST:PORT "
        f"(SOCKS is not supported). Change it, or add {target.hostname} to no_proxy."
    )


def _is_exempt(target: SplitResult, no_proxy: str) -> bool:
    """Read `no_proxy` as curl does: domains, addresses or ranges, between commas or spaces."""
    host = (target.hostname or "").rstrip(".")
    for entry in no_proxy.lower().replace(",", " ").split():
        name = entry.removeprefix("*.").strip(".[]")
        if entry in ("*", target.netloc) or f".{host}".endswith(f".{name}"):
            return True
        with suppress(ValueError):
            if ip_address(host) in ip_network(name, strict=False):
                return True
    return False


def ssl_context() -> ssl.SSLContext:
    context = ssl.create_default_context()
    # Python 3.13 turned this on, and it rejects the certificates of many company proxies.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    for variable in _CA_VARIABLES:
        if path := os.environ.get(variable):
            try:
                context.load_verify_locations(path)
            except OSError as error:
                raise UsageError(
                    f"{variable} names {path}, which is no readable PEM file: {error.strerror}."
                ) from None
    return context
