import shutil

import pytest
from playwright.sync_api import sync_playwright

from tapecheck.report.site import write_site
from tapecheck.report.tests.samples import published


@pytest.fixture(scope="module")
def browser():
    """Playwright runs an event loop while it lives, so it must not outlive these tests."""
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        pytest.fail("the report is tested in Chromium: `apt-get install chromium`", pytrace=False)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture(scope="module")
def context(browser):
    context = browser.new_context(permissions=["clipboard-read", "clipboard-write"])
    context.set_default_timeout(20_000)
    return context


@pytest.fixture(scope="module")
def sample_site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("a site")
    write_site(published(), folder)
    return folder


@pytest.fixture
def visit(context, sample_site):
    """Opens a site from its file. Any error, dialog or request for another file fails the test."""
    page = context.new_page()
    complaints, requests, allowed = [], set(), set()
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", lambda error: complaints.append(error.stack))
    page.on("dialog", lambda dialog: (complaints.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda request: requests.add(request.url.partition("#")[0]))

    def visit(route="", site=sample_site):
        url = (site / "index.html").as_uri()
        allowed.add(url)
        page.goto(f"{url}#/{route}")
        page.wait_for_selector("main > h1")
        return page

    yield visit
    page.close()
    assert complaints == []
    assert requests == allowed
