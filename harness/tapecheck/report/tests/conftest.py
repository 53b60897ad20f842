import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tapecheck.report.site import write_site
from tapecheck.report.tests.samples import published


@pytest.fixture(scope="module")
def browser():
    """Playwright runs an event loop while it lives, so it must not outlive these tests."""
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        pytest.fail("the report is tested in Chromium: `apt-get install chromium`", pytrace=False)
    with sync_playwright() as playwright:
        expect.set_options(timeout=30_000)  # Other tests may be keeping every core busy.
        browser = playwright.chromium.launch(executable_path=chromium)
        yield browser
        browser.close()


@pytest.fixture(scope="module")
def tab(browser):
    """One for all tests, since each new one costs a process."""
    return browser.new_page(permissions=["clipboard-read", "clipboard-write"])


@pytest.fixture(scope="module")
def sample_site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("a site")
    write_site(published(), folder)
    return folder


@pytest.fixture
def visit(tab, sample_site):
    """Opens a site from its file. Any error, dialog or request for another file fails the test."""
    complaints, requests, opened = [], set(), set()
    listeners = {
        "console": lambda message: complaints.append(message.text),
        "pageerror": lambda error: complaints.append(error.stack),
        "dialog": lambda dialog: (complaints.append(dialog.message), dialog.dismiss()),
        "request": lambda request: requests.add(request.url.partition("#")[0]),
    }

    def visit(route="", site=sample_site):
        url = (site / "index.html").as_uri()
        if url not in opened:
            tab.goto("about:blank")  # A mere change of the hash would keep state, and move focus.
        opened.add(url)
        tab.goto(f"{url}#/{route}")
        tab.wait_for_selector("main > h1")
        return tab

    tab.set_viewport_size({"width": 1280, "height": 720})
    tab.emulate_media(color_scheme="light")
    for event, listener in listeners.items():
        tab.on(event, listener)
    yield visit
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    assert complaints == []
    assert requests == opened
