"""Takes the README's picture of the review page, on the demo graph. Needs Chromium.

python scripts/screenshot.py
"""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import Page, sync_playwright

from engine import Engine
from engine.api.demo import demo

PICTURE = Path(__file__).parents[1] / "docs" / "review.png"
SHOWN = "Finland BORDERS Sweden"


@contextmanager
def demo_page() -> Iterator[Page]:
    demo()
    connection = Engine().servers.start(demo=True)
    command = [sys.executable, "-m", "engine", "serve", "--port", "0", "--json"]
    environment = os.environ | connection.variables()
    # No name but loopback's resolves, so that the browser cannot call out.
    quiet = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server"]
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE) as server:
        try:
            assert server.stdout
            site = json.loads(server.stdout.readline())
            with sync_playwright() as playwright:
                chromium = shutil.which("chromium")
                browser = playwright.chromium.launch(executable_path=chromium, args=quiet)
                page = browser.new_page(viewport={"width": 1180, "height": 660})
                page.set_default_timeout(120_000)
                page.goto(f"{site['url']}/#token={site['token']}")
                yield page
        finally:
            server.terminate()


if __name__ == "__main__":
    with demo_page() as page:
        page.get_by_role("option", name=SHOWN).click()
        page.locator("#detail", has_text=SHOWN).locator("svg").wait_for()
        page.screenshot(path=PICTURE)
    print(f"Wrote {PICTURE}. `engine db stop` stops the demo's database.")
