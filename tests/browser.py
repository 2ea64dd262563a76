"""Driving the machine's own Chromium, for the tests of the site and of JupyterLab."""

import os
import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest

# Without these, Chromium calls home as it starts.
_QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]


def find_chromium():
    if chosen := os.environ.get("FT_COURSE_CHROMIUM"):
        return shutil.which(chosen) or pytest.fail(f"FT_COURSE_CHROMIUM is no program: {chosen}")
    for name in ("chromium", "chromium-browser", "google-chrome"):
        if found := shutil.which(name):
            return found
    pytest.skip("No Chromium on PATH. Install it, or set FT_COURSE_CHROMIUM to it or to Chrome.")


@contextmanager
def chromium():
    program = find_chromium()
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=_QUIET)
        try:
            yield browser
        finally:
            browser.close()


def keep_to(page, origin):
    """Stop each request that is not for `origin`, and return the list that gathers them."""
    outside = []

    def stop(route):
        outside.append(route.request.url)
        route.abort()

    page.route(lambda url: not url.startswith(origin + "/"), stop)
    return outside


def screenshot(page, name):
    """Keep a picture for a person to look at, if FT_COURSE_SCREENSHOTS names a folder."""
    if folder := os.environ.get("FT_COURSE_SCREENSHOTS"):
        page.screenshot(path=Path(folder) / f"{name}.png")
