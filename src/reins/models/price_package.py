"""What the genai-prices package says of a model, in Reins's terms. It is slow to import."""

from datetime import UTC, datetime
from decimal import Decimal

from genai_prices.data_snapshot import get_snapshot
from genai_prices.types import ModelInfo, ModelPrice, TieredPrices

from reins.core.spend import Price

_RATES = ("input_mtok", "output_mtok", "cache_read_mtok", "cache_write_mtok")


def look_up(vendor: str, model: str) -> tuple[int | None, Price | None]:
    """A model's window and today's price, each None if the package does not have it."""
    try:
        _, found = get_snapshot().find_provider_model(model, None, vendor, None)
    except LookupError:
        return None, None
    return found.context_window, _dearest_today(found)


def _dearest_today(model: ModelInfo) -> Price | None:
    """Where the rate goes by the hour, the highest stands, so that a spend cap holds."""
    now = datetime.now(UTC)
    hourly = (_price(model.get_prices(now.replace(hour=hour))) for hour in range(24))
    return max(filter(None, hourly), key=lambda price: price.input + price.output, default=None)


def _price(prices: ModelPrice) -> Price | None:
    rates = [getattr(prices, name) for name in _RATES]
    input, output, cache_read, cache_write = map(_base_rate, rates)
    if input is None or output is None:
        return None
    # A `Price` has one step for long prompts: the earliest of the package's, and the steepest.
    steps = [
        (tier.start, float(tier.price / rate.base))
        for rate in rates
        if isinstance(rate, TieredPrices) and rate.base
        for tier in rate.tiers
    ]
    long_from = min((start for start, _ in steps), default=None)
    long_factor = max((factor for _, factor in steps), default=1.0)
    return Price(input, output, cache_read, cache_write, long_from, long_factor)


def _base_rate(rate: Decimal | TieredPrices | None) -> float | None:
    if isinstance(rate, TieredPrices):
        return float(rate.base)
    return None if rate is None else float(rate)
