"""Windows and prices: from the package, saved so that a start need not wait for it."""

import json
import subprocess
from datetime import UTC, time
from decimal import Decimal
from types import SimpleNamespace

import pytest
from genai_prices import types as package
from support.command import BIN, wait_until
from support.provider import MockProvider
from support.script import say

from reins.core.spend import Price
from reins.models import price_list, price_package
from reins.models.catalogue import entry_for, known_models
from reins.models.clouds import vendor_name
from reins.models.price_list import PriceList, ask_package, shipped
from reins.models.providers import PROVIDERS

USUAL, OLDER = "anthropic/claude-sonnet-5-6", "openai/gpt-4o-2024-05-13"


def imports_the_package(reins, format, model):
    with MockProvider(format, [say("Hi.")], model=model) as mock:
        done = subprocess.run(
            [BIN / "python", "-X", "importtime", "-m", "reins", "-p", "Hi.", *mock.flags],
            cwd=reins.project,
            env=reins.env | mock.env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
    assert done.returncode == 0 and "· $0." in done.stderr
    return "genai_prices" in done.stderr


def test_only_the_first_use_of_an_unusual_model_waits_for_the_package(reins):
    assert not imports_the_package(reins, "anthropic", USUAL)
    assert imports_the_package(reins, "responses", OLDER)
    assert not imports_the_package(reins, "responses", OLDER)


def test_the_usual_models_and_every_default_come_with_a_window_and_a_price():
    assert list(shipped()) == known_models()
    assert all(listing.window and listing.price for listing in shipped().values())
    defaults = {f"{name}/{p.default_model}" for name, p in PROVIDERS.items() if p.default_model}
    assert set(map(vendor_name, defaults)) <= set(known_models())


def test_an_older_model_has_its_own_price_window_and_way_of_thinking(in_process):
    assert entry_for(OLDER).info.price == Price(5, 15)  # dearer than the undated one
    assert (in_process.home / ".local/state/reins").stat().st_mode & 0o077 == 0
    assert entry_for("openai/gpt-4").info.window == 8_192
    assert entry_for("openai/gpt-4").info.max_output == 2_048
    assert entry_for("anthropic/claude-sonnet-4-6").thinking == "adaptive"
    assert entry_for("anthropic/claude-sonnet-4-5-20250929").thinking == "budget"
    assert entry_for("anthropic/claude-3-5-haiku-latest").thinking == "none"


def test_a_price_that_varies_is_taken_at_its_highest(monkeypatch):
    def rate(output):
        tiered = package.TieredPrices(base=Decimal(1), tiers=[package.Tier(200_000, Decimal(2))])
        return package.ModelPrice(input_mtok=tiered, output_mtok=Decimal(output))

    peak = package.TimeOfDateConstraint(time(9, tzinfo=UTC), time(10, tzinfo=UTC))
    prices = [
        package.ConditionalPrice(prices=rate(3)),
        package.ConditionalPrice(peak, prices=rate(6)),
    ]
    model = package.ModelInfo(id="m", match=package.ClauseEquals("m"), prices=prices)
    snapshot = SimpleNamespace(find_provider_model=lambda *_: (None, model))
    monkeypatch.setattr(price_package, "get_snapshot", lambda: snapshot)
    assert ask_package("deepseek/m").price == Price(1, 6, long_from=200_000, long_factor=2)


def test_the_package_s_dearer_rate_for_long_prompts_is_kept():
    tiered = ask_package("anthropic/claude-sonnet-4-5").price
    assert (tiered.long_from, tiered.long_factor) == (200_000, 2)


def saved_with(path, **changes):
    PriceList(path).renew()
    saved = json.loads(path.read_text()) | changes
    saved["listings"][USUAL]["window"] = 7
    path.write_text(json.dumps(saved))


def test_answers_of_another_day_serve_now_and_are_renewed_for_later(in_process, monkeypatch):
    path = in_process.home / ".local/state/reins/prices.json"
    saved_with(path, day=1)
    monkeypatch.setattr(price_list, "RENEW_AFTER", 0)
    assert entry_for(USUAL).info.window == 7
    wait_until(lambda: not PriceList(path).is_stale)
    assert PriceList(path).get(USUAL) == ask_package(USUAL)
    assert entry_for(USUAL).info.window == 7  # nothing changes under a running task


def test_answers_of_another_version_of_the_package_are_dropped(tmp_path):
    saved_with(tmp_path / "prices.json", installed=1)
    assert PriceList(tmp_path / "prices.json").get(USUAL) == shipped()[USUAL]


@pytest.mark.parametrize("place", ["damaged", "damaged/below"])
def test_a_file_that_cannot_be_read_or_written_does_no_harm(tmp_path, place):
    (tmp_path / "damaged").write_bytes(b'{"day": \xff')
    assert PriceList(tmp_path / place).get(OLDER).price == Price(5, 15)
