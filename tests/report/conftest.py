import shutil

import pytest
from playwright.sync_api import sync_playwright
from report_pages import Report

BROWSERS = ("chromium", "chromium-browser", "google-chrome")


@pytest.fixture(scope="module")
def browser():
    program = next(filter(None, map(shutil.which, BROWSERS)), None)
    if program is None:
        pytest.skip(f"No browser is on the PATH: install one of {', '.join(BROWSERS)}")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def open_report(browser):
    """Opens a report offline. Any error, or any request but for the file itself, fails the test."""
    opened = []

    def open_(path, **options):
        opened.append(Report(browser.new_page(offline=True, **options), path))
        return opened[-1]

    yield open_
    for report in opened:
        report.page.context.close()
        assert report.errors == []
        assert report.requests == [report.address]
