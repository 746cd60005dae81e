from itertools import count

import pytest
from playwright.sync_api import expect
from support.browser import chromium

expect.set_options(timeout=60_000)
_names = count()


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a page, and fails the test if the page has an error or asks for anything."""
    tabs, trouble = [], []

    def visit(html, address="", **options):
        path = tmp_path / f"{next(_names)}.html"
        path.write_text(html, encoding="utf-8")
        tab = browser.new_page(**{"viewport": {"width": 1280, "height": 900}} | options)
        tab.set_default_timeout(60_000)
        tab.on("pageerror", lambda error: trouble.append(error))
        tab.on("console", lambda message: trouble.append(message.text))
        tab.on("request", lambda r: r.url.startswith(path.as_uri()) or trouble.append(r.url))
        tab.goto(path.as_uri() + address)
        tabs.append(tab)
        return tab

    yield visit
    for tab in tabs:
        tab.close()
    assert not trouble
