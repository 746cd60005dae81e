"""`reins logout`: forget stored keys. The provider is not told, so they stay valid there."""

import argparse

from reins.core.errors import UsageError
from reins.core.text import printable
from reins.frontends.commands.login import provider_named
from reins.models import logins
from reins.models.endpoints import address_for, shown
from reins.models.providers import PROVIDERS
from reins.models.variables import text_of


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("provider", nargs="?", metavar="PROVIDER", help="default: all of them")
    parser.add_argument("--base-url", metavar="URL", help="only the key for this address")


def main(args: argparse.Namespace) -> int:
    prefix = None
    if args.provider is not None:
        prefix = provider_named(args.provider)
    found = logins.stored(prefix)
    if args.base_url is not None:
        if prefix is None:
            raise UsageError("--base-url needs a provider: reins logout PROVIDER --base-url URL.")
        url = address_for(prefix, args.base_url)
        found = [login for login in found if login.url == url]
    if not found:
        print("There is no stored key to remove.")
    code = 0
    for login in found:
        which = printable(f"key for {login.provider} at {shown(login.url)}")
        if logins.remove(login):
            print(f"Removed the {which}.")
        else:
            code = 1
            print(
                f"The {which} is no longer used, but the keyring could not be opened. "
                f"Delete it there, under `{logins.SERVICE}`."
            )
    if prefix and (variable := next(filter(text_of, PROVIDERS[prefix].key_variables), None)):
        print(f"{variable} is still set.")
    return code
