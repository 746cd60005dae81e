"""Connections as the environment wants them: through its proxy, trusting its certificates."""

import os
import ssl
from typing import Any
from urllib.parse import unquote

import urllib3

from reins.core.errors import UsageError

_CERTIFICATES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS")
_KEPT_OPEN = 8  # connections to one host; subagents ask at the same time


def connections_for(url: str) -> urllib3.PoolManager:
    target = urllib3.util.parse_url(url)
    proxy = proxy_for(target)
    options: dict[str, Any] = {"maxsize": _KEPT_OPEN}
    if target.scheme == "https":  # loading the certificates takes longer than a whole turn
        options["ssl_context"] = _trust()
    if proxy is None:
        return urllib3.PoolManager(**options)
    if proxy.scheme == "https":
        options["proxy_ssl_context"] = _trust()
    if proxy.auth:
        options["proxy_headers"] = urllib3.make_headers(proxy_basic_auth=unquote(proxy.auth))
    return urllib3.ProxyManager(proxy._replace(auth=None).url, **options)


def proxy_for(target: urllib3.util.Url) -> urllib3.util.Url | None:
    if not any(name.lower().endswith("_proxy") for name in os.environ):
        return None
    from urllib.request import getproxies, proxy_bypass

    proxies = getproxies()
    address = proxies.get(target.scheme or "") or proxies.get("all")
    if not address or proxy_bypass(target.netloc or ""):
        return None
    try:
        proxy = urllib3.util.parse_url(address if "://" in address else f"http://{address}")
        if proxy.scheme in ("http", "https") and proxy.host:
            return proxy
    except ValueError:
        pass
    # The address is left out, since it can hold a password.
    raise UsageError(
        f"The proxy in {target.scheme}_proxy or all_proxy is not like http://HOST:PORT "
        f"(SOCKS is not supported). Change it, or add {target.host} to no_proxy."
    )


def _trust() -> ssl.SSLContext:
    context = ssl.create_default_context()
    # Python 3.13 turned this on, and it rejects the certificates of many company proxies.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    for variable in _CERTIFICATES:
        if path := os.environ.get(variable):
            try:
                context.load_verify_locations(path)
            except OSError as error:
                raise UsageError(
                    f"{variable} names {path}, which is no readable PEM file: {error.strerror}."
                ) from None
    return context
