"""A page open in a real Chromium."""

import os
import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

# A tag name that would run, load or break something if any page took it for markup.
MARKUP = """<img src=x onerror="document.title=1"></td></svg><script>document.title=1</script>&amp;'"""

QUIET = ["--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"]


@contextmanager
def open_page(url, width=1280, height=900, expect_errors=False):
    """Fails if the page logs an error or asks for anything that is not beside it."""
    program = os.environ.get("CHROMIUM") or shutil.which("chromium")
    assert program, "These tests need Chromium: put `chromium` on PATH, or its path in CHROMIUM."
    home = url if url.startswith("file:") else "/".join(url.split("/")[:3]) + "/"
    errors, requests = [], []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=QUIET, timeout=120_000)
        try:
            page = browser.new_page(viewport={"width": width, "height": height})
            page.set_default_timeout(90_000)
            page.on("pageerror", lambda error: errors.append(str(error)))
            page.on("console", lambda line: line.type == "error" and errors.append(line.text))
            page.on("request", lambda request: requests.append(request.url))
            page.goto(url)
            yield page
        finally:
            browser.close()
    assert expect_errors or not errors, errors
    assert not [asked for asked in requests if not asked.startswith((home, "data:"))]
