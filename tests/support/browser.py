"""The system's Chromium, driven by Playwright."""

import os
import shutil
from contextlib import contextmanager

import pytest


@contextmanager
def open_page(**options):
    """A page that fails the test on an uncaught script error. `options` are those of Playwright's `new_page`.

    Playwright runs an event loop in this thread, so `asyncio.run` works only outside the block.
    """
    if not (chromium := shutil.which("chromium")):
        pytest.skip("there is no chromium on the PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        # Chromium's sandbox refuses to run as root, and only then does Playwright pass --no-sandbox.
        browser = playwright.chromium.launch(executable_path=chromium, chromium_sandbox=os.geteuid() != 0)
        page = browser.new_page(**{"viewport": {"width": 1440, "height": 900}, **options})
        page.set_default_timeout(20_000)
        errors = []
        page.on("pageerror", errors.append)
        yield page
        browser.close()
    assert not errors
