"""Headless browsers. `visit` opens a page in Chromium; a test marked `in_both_browsers` runs in Firefox too."""

import os
import shutil

import pytest
from playwright.sync_api import sync_playwright

from rfreport.writers.documents import Style, report_document

PROGRAMS = {"chromium": ("chromium", "chromium-browser", "google-chrome"), "firefox": ("firefox-esr", "firefox")}
# Stock Firefox cannot be told to pretend these, so none is set unless a test asks for it.
SYSTEM_MEDIA = dict.fromkeys(("color_scheme", "reduced_motion", "forced_colors", "contrast"), "null")


def pytest_generate_tests(metafunc):
    if metafunc.definition.get_closest_marker("in_both_browsers"):
        metafunc.parametrize("browser", PROGRAMS, indirect=True)


@pytest.fixture(scope="package")
def launch():
    """Start each browser once. The channel `moz-firefox` drives a stock Firefox, through WebDriver BiDi."""
    running = {}

    def browser_named(name):
        program = next(filter(None, map(shutil.which, PROGRAMS[name])), None)
        if not program:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{PROGRAMS[name][0]} is not on PATH")
        if name not in running:
            channel = "moz-firefox" if name == "firefox" else None
            running[name] = playwright[name].launch(executable_path=program, channel=channel)
        return running[name]

    with sync_playwright() as playwright:
        yield browser_named


@pytest.fixture
def browser(launch, request):
    return launch(getattr(request, "param", "chromium"))


@pytest.fixture
def tab(browser, tmp_path):
    """Open an address in a fresh tab. Any console message, error, dialog or request elsewhere fails the test."""
    faults, contexts = [], []

    def open_address(address, **options):
        contexts.append(browser.new_context(**SYSTEM_MEDIA | options))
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
