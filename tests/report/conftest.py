"""Headless browsers. `visit` and `tab` give Playwright's pages in Chromium; `window` runs a test in Firefox too."""

import pytest
from playwright.sync_api import sync_playwright

from rfreport.writers.documents import Style, report_document
from tests.report.browsers import ChromiumWindow, FirefoxWindow, program_named, running_firefox


@pytest.fixture(scope="package")
def browser():
    program = program_named("chromium", "chromium-browser", "google-chrome")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture(scope="package")
def firefox(tmp_path_factory):
    with running_firefox(program_named("firefox-esr", "firefox"), tmp_path_factory.mktemp("firefox")) as driver:
        yield driver


@pytest.fixture(params=["chromium", "firefox"])
def window(request):
    if request.param == "chromium":
        return ChromiumWindow(request.getfixturevalue("tab"))
    return FirefoxWindow(request.getfixturevalue("firefox"))


@pytest.fixture
def tab(browser, tmp_path):
    """Open an address in a fresh tab. Any console message, error, dialog or request elsewhere fails the test."""
    faults, contexts = [], []

    def open_address(address, **options):
        contexts.append(browser.new_context(**options))
        page = contexts[-1].new_page()
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda fault: faults.append(fault))  # Playwright takes no built-in
        page.on(
            "request", lambda request: request.url.startswith((tmp_path.as_uri(), "data:")) or faults.append(request)
        )
        page.goto(address)
        return page

    yield open_address
    for context in contexts:
        context.close()
    assert faults == []


@pytest.fixture
def visit(tab, tmp_path):
    """Open a study's report, or a document's bytes, from disk."""

    def open_document(subject, fragment="", **options):
        path = tmp_path / "page.html"
        path.write_bytes(subject if isinstance(subject, bytes) else report_document(subject, "html", Style()))
        return tab(path.as_uri() + fragment, **options)

    return open_document
