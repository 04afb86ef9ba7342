"""The system's Chromium, and a visitor who notes all that a page must not do."""

import base64
import contextlib
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.harness.servers import program

MARKUP = "<img src=x onerror=console.error(1)>"
PNG = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
)
PHONE = {"width": 375, "height": 700}
_FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@contextlib.contextmanager
def chromium():
    """Playwright runs an event loop meanwhile, so this must end before an async test starts."""
    path = shutil.which("chromium") or shutil.which("google-chrome") or shutil.which("chromium-browser")
    path = path or program("chromium", "google-chrome will do too.")
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=path, args=_FLAGS) as browser:
        yield browser


class Visitor:
    def __init__(self, context, url):
        self.context, self.url, self.page = context, url, context.new_page()
        self.requests, self.faults = [], []
        self.expected = ()  # failed requests that the test brings about; Chromium logs each as an error
        context.on("request", lambda request: self.requests.append(request.url))
        context.on("console", self._note)
        context.on("weberror", lambda error: self.faults.append(str(error.error)))

    def _note(self, message):
        if message.type in ("error", "warning") and not any(text in message.text for text in self.expected):
            self.faults.append(message.text)

    def strays(self):
        return [url for url in self.requests if not url.removeprefix("blob:").startswith(f"{self.url}/")]

    def open(self, route):
        self.page.goto(f"{self.url}/#/{route}")
        return self.page

    def sign_in(self, user, route="jobs"):
        ticket = user.http("POST", "/v1/tickets?scope=full").json["url"].partition("#")[2]
        self.page.goto(f"{self.url}/#{ticket}")
        expect(self.page.get_by_role("banner")).to_contain_text(user.name)
        return self.open(route)

    def hide_tab(self, hidden):
        script = """hidden => {
            Object.defineProperty(document, "hidden", { value: hidden, configurable: true });
            document.dispatchEvent(new Event("visibilitychange"));
        }"""
        self.page.evaluate(script, hidden)

    def drop(self, path, target):
        """As from a file manager. An event made by a script cannot carry a folder."""
        target.scroll_into_view_if_needed()
        box, session = target.bounding_box(), self.context.new_cdp_session(self.page)
        data = {"items": [], "files": [str(path)], "dragOperationsMask": 1}
        for step in ("dragEnter", "dragOver", "drop"):
            session.send("Input.dispatchDragEvent", {"type": step, "x": box["x"] + 9, "y": box["y"] + 9, "data": data})

    def scrolls_sideways(self):
        return self.page.evaluate("document.documentElement.scrollWidth > document.documentElement.clientWidth")


def title(page):
    return page.get_by_role("heading", level=1)


def output(page):
    return page.get_by_role("region", name="output")


def rows(page):
    return page.locator("tbody tr")


def saved_by(page, link):
    with page.expect_download() as download:
        link.click()
    return download.value.path()


def tab_to(page, target):
    for _ in range(30):
        page.keyboard.press("Tab")
        if target.evaluate("node => node === document.activeElement"):
            return expect(target).to_have_css("outline-style", "solid")
    pytest.fail(f"Tab never reaches {target}")
