import os
import shutil

import pytest
from playwright.sync_api import sync_playwright
from served import Served


@pytest.fixture
def serve():
    """Starts `onnxedit view` on a file."""
    started = []

    def start(*args, **options):
        started.append(Served(*args, **options))
        return started[-1]

    yield start
    for served in started:
        served.process.kill()
        served.process.communicate()


@pytest.fixture(scope="session")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=os.environ.get("CHROMIUM") or shutil.which("chromium")
        )


@pytest.fixture
def view(serve, browser):
    """Opens a file in the editor. The page may log no error, and ask no other server."""
    context = browser.new_context(viewport={"width": 1400, "height": 900}, reduced_motion="reduce")
    complaints = []

    def start(path):
        served = serve(path)
        page = context.new_page()
        page.on("pageerror", lambda error: complaints.append(error))
        page.on("console", lambda message: "422" in message.text or complaints.append(message.text))
        page.on("request", lambda r: r.url.startswith(served.url) or complaints.append(r.url))
        page.goto(served.url)
        page.wait_for_selector(".details h2")
        return page

    yield start
    context.close()
    assert complaints == []
