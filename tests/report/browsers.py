"""One way to use a page as a reader does, in Chromium and in Firefox.

Playwright needs a Firefox build of its own, so the system's is driven by Mozilla's Marionette.
"""

import os
import shutil
import socket
import time
from contextlib import contextmanager

import pytest
from marionette_driver.marionette import Marionette

WIDTH, HEIGHT = 1280, 720
# The pages are local files, and Firefox itself has no business on the network.
OFFLINE = {"network.dns.disabled": True, "network.connectivity-service.enabled": False}

SHOWN = "(selector) => [...document.querySelectorAll(selector)].filter((it) => it.checkVisibility())"
# In the window, and under nothing else such as the bar at the top.
IS_IN_SIGHT = """(selector) => {
  const element = document.querySelector(selector);
  const { left, top, width, height } = element.getBoundingClientRect();
  return element.contains(document.elementFromPoint(left + Math.min(width / 2, 20), top + height / 2));
}"""


def program_named(*names):
    program = next(filter(None, map(shutil.which, names)), None)
    if not program:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{names[0]} is not on PATH")
    return program


@contextmanager
def running_firefox(program, folder):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        port = unused.getsockname()[1]
    driver = Marionette(
        bin=program, port=port, headless=True, prefs=OFFLINE, workspace=str(folder), gecko_log=str(folder / "log")
    )
    try:
        driver.start_session()
        driver.set_window_rect(width=WIDTH, height=HEIGHT)
        yield driver
    finally:
        driver.cleanup()


def soon(read, expected):
    """Browsers go back and scroll in their own time."""
    for _ in range(200):
        if read() == expected:
            return
        time.sleep(0.05)
    pytest.fail(f"{read()} is not {expected}")


class Window:
    """Each browser gives `open` (a fresh tab), `go` (the address bar), `run`, `click`, `type` and `reload`."""

    @property
    def address(self):
        return self.run("() => location.href")

    @property
    def fragment(self):
        return self.run("() => location.hash")

    def texts(self, selector):
        return self.run(f"(selector) => ({SHOWN})(selector).map((it) => it.textContent.trim())", selector)

    def value(self, selector):
        return self.run("(selector) => document.querySelector(selector).value", selector)

    def expect_in_sight(self, selector):
        soon(lambda: self.run(IS_IN_SIGHT, selector), True)


class ChromiumWindow(Window):
    def __init__(self, new_tab):
        self._new_tab = new_tab

    def open(self, address):
        self._page = self._new_tab(address, viewport={"width": WIDTH, "height": HEIGHT})

    def go(self, address):
        self._page.goto(address)

    def run(self, function, argument=None):
        return self._page.evaluate(function, argument)

    def click(self, selector):
        self._page.locator(selector).first.click()

    def type(self, selector, text):
        self._page.locator(selector).press_sequentially(text)

    def reload(self):
        self._page.reload()

    def back(self):
        self._page.go_back()

    def forward(self):
        self._page.go_forward()


class FirefoxWindow(Window):
    def __init__(self, driver):
        self._driver = driver

    def open(self, address):
        fresh = self._driver.open(type="tab")["handle"]
        self._driver.close()
        self._driver.switch_to_window(fresh)
        self.go(address)

    def go(self, address):
        self._driver.navigate(address)

    def run(self, function, argument=None):
        return self._driver.execute_script(f"return ({function})(arguments[0])", [argument])

    def click(self, selector):
        element = self._driver.find_element("css selector", selector)
        # Marionette would leave it under the bar at the top.
        if not self.run(IS_IN_SIGHT, selector):
            self.run("(element) => element.scrollIntoView({block: 'center'})", element)
        element.click()

    def type(self, selector, text):
        self._driver.find_element("css selector", selector).send_keys(text)

    def reload(self):
        self._driver.refresh()

    def back(self):
        self._driver.go_back()

    def forward(self):
        self._driver.go_forward()
