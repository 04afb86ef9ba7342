"""A browser, for the tests of the web page."""

import pytest

from tests.harness.browser import Visitor, chromium


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def visitor(browser, service):
    with browser.new_context(permissions=["clipboard-write"]) as context:
        yield (visitor := Visitor(context, service.url))
    assert (visitor.faults, visitor.strays()) == ([], [])
