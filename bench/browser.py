#!/usr/bin/env python3
"""Times a viewer from its start to its first picture in a running Chromium: browser.py TOOL MODEL.

For onnxedit it also prints the time from Enter to the picture of an edit.
"""

from __future__ import annotations

import os
import re
import shutil
import subprocess
import sys
import time

from playwright.sync_api import Page, sync_playwright
from timing import ONNXEDIT

SERVE_NETRON = """import netron, sys
print("http://%s:%d" % netron.start(sys.argv[1], browse=False), flush=True)
netron.wait()"""
# Netron turns off eval, which Playwright's selectors need. It also asks for consent, and for an
# update once it is half a year old.
WATCH_NETRON = """document.cookie = `consent=${Date.now()}`;
const timer = setInterval(() => {
  document.querySelector("meta[name=date]")?.setAttribute("content", "2999-01-01 00:00:00");
  if (!document.querySelector("body.default .graph-node")) return;
  clearInterval(timer);
  requestAnimationFrame(() => setTimeout(() => console.log("drawn")));
}, 4)"""
OFFLINE = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.0.0.1"
NEXT_FRAME = "() => new Promise(done => requestAnimationFrame(() => setTimeout(done)))"
EDIT = """async (line) => {
  const field = document.querySelector(".script textarea");
  const steps = document.querySelector(".script ol");
  const before = steps.children.length, start = performance.now();
  field.value = line;
  field.dispatchEvent(new KeyboardEvent("keydown", { key: "Enter", bubbles: true }));
  while (steps.children.length === before) await new Promise(requestAnimationFrame);
  await new Promise((done) => setTimeout(done));
  return (performance.now() - start) / 1000;
}"""


def show_netron(page: Page, url: str) -> None:
    page.add_init_script(WATCH_NETRON)
    with page.expect_console_message(lambda message: message.text == "drawn"):
        page.goto(url, wait_until="commit")


def main() -> None:
    tool, model = sys.argv[1:]
    command = (
        [sys.executable, "-c", SERVE_NETRON, model]
        if tool == "Netron"
        else [str(ONNXEDIT), "view", model, "--no-browser"]
    )
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=os.environ.get("CHROMIUM") or shutil.which("chromium"), args=[OFFLINE]
        )
        page = browser.new_page(viewport={"width": 1400, "height": 900})
        page.set_default_timeout(50_000)
        start = time.perf_counter()
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            try:
                url = next(
                    found[0]
                    for line in server.stdout or ()
                    if (found := re.search(r"http://\S+", line))
                )
                if tool == "Netron":
                    show_netron(page, url)
                else:
                    page.goto(url)
                    page.wait_for_selector(".box", state="attached")
                    page.evaluate(NEXT_FRAME)
                print(time.perf_counter() - start)
                if tool != "Netron":
                    page.wait_for_selector(".details h2")
                    output = page.get_by_label("Outputs").locator(".name").first.inner_text()
                    lines = (
                        "set-dims --batch 2",
                        f"insert-node Relu --after '{output}'",
                        f"rename '{output}=result'",
                    )
                    print(max(page.evaluate(EDIT, line) for line in lines))
            finally:
                server.kill()


if __name__ == "__main__":
    main()
