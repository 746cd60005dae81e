"""Windows and prices from the genai-prices package, without waiting for it at a start.

Importing the package takes longer than all of Reins's start. So its answers are saved in the state
folder, and those for the usual models come with Reins, in `price_list.json`. A start reads these.
If they are not of today, the package is asked again once the run is well under way.
"""

import os
import subprocess
import sys
import threading
import time
from contextlib import suppress
from functools import cache
from importlib.machinery import PathFinder
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
from msgspec import Struct

from reins.core.lazy import LazyModule
from reins.core.spend import Price
from reins.workspace.files import write_atomically
from reins.workspace.places import state_home

if TYPE_CHECKING:
    from reins.models import price_package
else:
    price_package = LazyModule("reins.models.price_package")

SHIPPED = Path(__file__).with_suffix(".json")  # written by scripts/price_list.py
RENEW_AFTER = 10.0  # seconds; by then a run is waiting for its model or its user
# The package's name for each provider. `chat/` can point anywhere, so it has no list prices.
_VENDORS = {
    "anthropic": "anthropic",
    "openai": "openai",
    "gemini": "google",
    "deepseek": "deepseek",
    "openrouter": "openrouter",
}


class Listing(Struct, frozen=True):
    window: int | None = None
    price: Price | None = None


class _Saved(Struct):
    installed: int = 0  # when the package that gave these answers was installed
    day: int = 0  # since 1970; the package has prices that begin on a later day
    listings: dict[str, Listing] = {}


def listing_for(name: str) -> Listing:
    """What the package says of a model. Only a name that was never asked about waits for it."""
    if name.partition("/")[0] not in _VENDORS:
        return Listing()
    return _price_list(state_home() / "prices.json").get(name)


@cache
def shipped() -> dict[str, Listing]:
    return msgspec.json.decode(SHIPPED.read_bytes(), type=dict[str, Listing])


def ask_package(name: str) -> Listing:
    provider, _, model = name.partition("/")
    return Listing(*price_package.look_up(_VENDORS[provider], model))


class PriceList:
    """The answers that are saved in one file. They stay the same for as long as a process runs."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._lock = threading.Lock()
        package = PathFinder.find_spec("genai_prices")  # `importlib.metadata` is slow to import
        self._installed = os.stat(package.origin).st_mtime_ns if package and package.origin else 0
        self._today = int(time.time() // 86_400)
        saved = _Saved()
        with suppress(OSError, msgspec.DecodeError):
            saved = msgspec.json.decode(path.read_bytes(), type=_Saved)
        if saved.installed != self._installed:
            saved = _Saved()
        self._listings = shipped() | saved.listings
        self.is_stale = saved.day != self._today

    def get(self, name: str) -> Listing:
        if name not in self._listings:
            self._listings[name] = ask_package(name)
            self.renew()
        return self._listings[name]

    def renew(self) -> None:
        """Ask the package about every model so far, and save its answers for the next start."""
        with self._lock, suppress(OSError):  # with nowhere to save them, they are asked again
            listings = {name: ask_package(name) for name in list(self._listings)}
            # A package older than Reins's own answers may not have their models yet.
            listings |= {n: known for n, known in shipped().items() if not listings[n].price}
            saved = _Saved(self._installed, self._today, listings)
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            write_atomically(self._path, msgspec.json.encode(saved))


@cache
def _price_list(path: Path) -> PriceList:
    prices = PriceList(path)
    if prices.is_stale:
        later = threading.Timer(RENEW_AFTER, _renew_apart, [path])
        later.daemon = True
        later.start()
    return prices


def _renew_apart(path: Path) -> None:
    """Renew in a process of its own, since the package would hold 24 MB for the whole session."""
    nothing = subprocess.DEVNULL
    with suppress(OSError):
        command = [sys.executable, "-P", "-m", __name__, str(path.absolute())]
        subprocess.run(command, cwd="/", stdin=nothing, stdout=nothing, stderr=nothing)


if __name__ == "__main__":
    PriceList(Path(sys.argv[1])).renew()
