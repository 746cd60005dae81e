"""`reins login`: store a provider's key. It sends no request."""

import argparse
import getpass
import sys

from reins.core.errors import UsageError
from reins.core.text import printable
from reins.models import logins
from reins.models.endpoints import address_for, checked_key, shown
from reins.models.providers import PROVIDERS
from reins.models.variables import text_of

MAX_KEY_BYTES = 16_384
WITH_KEYS = [prefix for prefix, provider in PROVIDERS.items() if provider.key_variables]


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("provider", metavar="PROVIDER", help=", ".join(WITH_KEYS))
    parser.add_argument("--base-url", metavar="URL", help="the only address that gets the key")
    # Taken here, since the error for an unknown argument would quote a key.
    parser.add_argument("mistake", nargs="*", default=[], help=argparse.SUPPRESS)
    parser.epilog = "The key is read from a hidden prompt, or from stdin."


def main(args: argparse.Namespace) -> int:
    if args.mistake:
        raise UsageError("Give the key at the prompt or on stdin: the shell keeps what you type.")
    prefix = provider_named(args.provider)
    url = address_for(prefix, args.base_url)
    key = ask_for_key(prefix, url) if sys.stdin.isatty() else _piped_key()
    print(printable(store(prefix, url, key)))
    print(f"To use it: reins --model {prefix}/{PROVIDERS[prefix].default_model or 'NAME'}")
    return 0


def provider_named(given: str) -> str:
    prefix = given.lower().removesuffix("/")
    if prefix == "vertex":
        raise UsageError("Vertex has no key. Run `gcloud auth application-default login`.")
    if prefix not in WITH_KEYS:  # not quoted, since it may be the key
        raise UsageError(f"Name one of these providers: {', '.join(WITH_KEYS)}.")
    return prefix


def ask_for_key(prefix: str, url: str) -> str:
    try:
        return getpass.getpass(f"Key for {prefix} at {shown(url)} (it is not shown): ")
    except (EOFError, UnicodeDecodeError):
        return ""
    except KeyboardInterrupt:
        print(file=sys.stderr)  # end the prompt's line
        raise


def _piped_key() -> str:
    data = sys.stdin.buffer.read(MAX_KEY_BYTES + 1)
    if len(data) > MAX_KEY_BYTES:
        raise UsageError("The input is too long to be a key.")
    return data.decode("utf-8-sig", errors="replace")


def store(prefix: str, url: str, key: str) -> str:
    """Store the key, and return what to tell the user."""
    key = checked_key(key.strip(), "The input")
    if not key:
        raise UsageError("No key was given, so nothing was stored.")
    if " " in key:
        raise UsageError("The input holds a space, which no key has. Give the key alone.")
    login = logins.save(prefix, url, key)
    told = f"The key for {prefix} at {shown(url)} is in {login.place}."
    if login.key is not None:
        told += " No keyring could take it, so it is in this file, which only you can read."
    if variable := next(filter(text_of, PROVIDERS[prefix].key_variables), None):
        told += f"\n{variable} is set, and is used in its place until you unset it."
    return told
