"""The review page in headless Chromium."""

import shutil
import threading

import pytest
from playwright.sync_api import expect, sync_playwright

from engine.jobs import lease
from engine.pipelines.completion import job
from tests.graphs import candidates, users_data
from tests.serving import TOKEN

MARKUP = "<img src=x onerror=alert(1)>"
expect.set_options(timeout=40_000)


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        # No name but loopback's resolves, so that neither the page nor the browser can call out.
        quiet = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server"]
        with playwright.chromium.launch(executable_path=chromium, args=quiet) as browser:
            yield browser


@pytest.fixture
def page(browser, site):
    with browser.new_context(base_url=str(site.base_url)) as context:
        page, faults = context.new_page(), []
        page.on("pageerror", lambda error: faults.append(error.message))
        page.on("request", lambda r: r.url.startswith(str(site.base_url)) or faults.append(r.url))
        yield page
    assert faults == []


def test_reviewing_by_keyboard(company, page):
    company.cypher("MATCH (p {id: 0}) SET p.name = $name", {"name": MARKUP}, write=True)
    company.complete(yes=True)
    before, data, rows = (
        candidates(company),
        users_data(company),
        page.get_by_role("listbox").get_by_role("option"),
    )
    page.goto(f"/#token={TOKEN}")
    expect(rows).to_have_count(len(before))
    assert TOKEN not in page.url
    page.get_by_label("Relation").select_option("LIVES_IN")
    expect(rows).to_have_count(6)
    expect(page.locator("#detail .edge:not(.guess)").first).to_be_attached()
    expect(page.locator("#queue")).to_contain_text(MARKUP)
    assert page.locator("main img").count() == 0

    first, _, third, *_ = company.review.undecided(relations=["LIVES_IN"])
    page.keyboard.type("ajr")
    expect(page.get_by_role("status")).to_contain_text("Rejected")
    verdicts = {one.id: one.decision for one in company.review.decided()}
    assert verdicts == {first.id: "accepted", third.id: "rejected"}
    page.keyboard.type("uu")
    expect(rows).to_have_count(6)
    assert (candidates(company), users_data(company)) == (before, data)

    page.get_by_label("Node").fill("arrr")  # typing here decides nothing
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("no node")
    assert company.review.decided() == []


def test_the_token_and_empty_states(company, page):
    page.goto("/#token=wrong")
    page.get_by_label("Token").fill(TOKEN)
    page.keyboard.press("Enter")
    expect(page.locator("#queue")).to_contain_text("engine complete")
    page.get_by_role("link", name="Runs").click()
    expect(page.locator("#runs")).to_contain_text("No schedules")


def test_every_view_at_a_phones_width(company, page, monkeypatch):
    def fits():
        return page.evaluate("document.documentElement.scrollWidth <= innerWidth")

    free, plan = threading.Event(), job.plan_changes
    company.complete(yes=True)
    company.schedules.add("nightly", "0 0 1 1 *")
    page.set_viewport_size({"width": 375, "height": 740})
    page.goto(f"/#token={TOKEN}")
    expect(page.locator("#detail svg")).to_be_visible()
    assert fits()

    page.get_by_role("link", name="Ask").click()
    for question, shown in {
        "Where does Nobody live?": "names no node",
        "Where does p7 live?": "c1",
    }.items():
        page.get_by_label("Question").fill(question)
        page.keyboard.press("Enter")
        expect(page.locator("#answer")).to_contain_text(shown)
    expect(page.locator("#answer .node")).to_have_count(2)
    assert fits()

    page.get_by_role("link", name="Runs").click()
    page.get_by_role("button", name="Run now").click()
    expect(page.locator("#run-list")).to_contain_text("queued")
    company.cypher("MATCH ({id: 3})-[r:LIVES_IN]->() DELETE r", write=True)
    monkeypatch.setattr(lease, "HEARTBEAT_SECONDS", 0.1)
    monkeypatch.setattr(job, "plan_changes", lambda *given: free.wait(60) and plan(*given))
    worker = threading.Thread(target=list, args=(company.work(),))
    worker.start()
    try:
        expect(page.locator("#run-list progress[value]")).to_be_visible()
        expect(page.locator("#run-list")).to_contain_text("Finding evidence")
    finally:
        free.set()
        worker.join()
    assert fits()

    page.get_by_role("link", name="Quality").click()
    expect(page.frame_locator("iframe").get_by_role("table")).to_contain_text("KNOWS")
    assert fits()
