import os
import re
import shutil

import polars as pl
import pytest
from playwright.sync_api import expect, sync_playwright

from enwalk.alerting import alerts
from enwalk.alerting.alerts import Alert
from enwalk.operations.scoring import search_campaigns
from enwalk.review import campaigns, spot_checks
from enwalk.web import access
from graphstore.columns import UNDATED
from tests.support.events import apply, event, follow, tweet
from tests.support.waiting import until

OFFLINE = "--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update --disable-sync"


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("The console's tests need chromium")
    expect.set_options(timeout=180_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=OFFLINE.split())


@pytest.fixture
def page(browser, project, serve):
    """Signed in as an admin. No script may fail, break the content policy, or ask another host for anything."""
    address, faults = str(serve(project, "walker")().base_url), []
    page = browser.new_page(base_url=address, viewport={"width": 1300, "height": 800})
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda message: "Content Security Policy" in message.text and faults.append(message.text))
    page.on("request", lambda request: request.url.startswith(address) or faults.append(request.url))
    page.on("dialog", lambda dialog: dialog.accept())
    page.goto("/")
    page.get_by_label("Your token").fill(access.add(project.store, "ann", "admin"))
    page.keyboard.press("Enter")
    expect(page.locator("#panel h1")).to_be_visible()
    yield page
    page.close()
    assert faults == []


def labels(project):
    return dict(project.export("accounts").drop_nulls("label")["account", "label"].rows())


def test_a_moderator_works_the_queue_judges_a_campaign_undoes_and_retrains(page, project):
    before, rows = labels(project), page.locator(".row")
    ids = rows.evaluate_all("rows => rows.map(row => JSON.parse(row.dataset.account))")
    waiting = int(page.locator("#waiting").inner_text())
    for key in "sgnsu":
        page.keyboard.press(key)
    expect(page.locator("#toast")).to_contain_text("Undone")
    expect(page.locator("#panel")).to_contain_text(ids[3])
    for key in "xjxs":
        page.keyboard.press(key)
    expect(page.locator("#toast")).to_contain_text("2 accounts: spammer")
    given = {ids[0]: "spammer", ids[1]: "genuine", ids[3]: "spammer", ids[4]: "spammer"}
    assert labels(project) == before | given
    assert int(page.locator("#waiting").inner_text()) == waiting - 4

    campaign = project.store.read(campaigns.list_all)[0]
    page.get_by_role("link", name="Campaigns").click()
    page.locator("a.card").first.click()
    for key, left in (("g", "none"), ("u", campaign.unjudged), ("s", "none")):
        expect(page.locator("#chosen")).not_to_be_empty()
        page.keyboard.press(key)
        expect(page.locator(".heading")).to_contain_text(f"{left} to judge")
    given |= {member.account: "spammer" for member in campaign.members if not member.label}
    assert labels(project) == before | given

    first = project.models.load().report
    page.get_by_role("link", name="Overview").click()
    expect(page.locator("#models")).to_contain_text(f"{len(given)} accounts judged since")
    page.get_by_role("button", name="Train now").click()
    learned = f"learned from {first.spammers + len(given) - 1} spammers and {first.genuine + 1} genuine"
    expect(page.locator("#models li").first).to_contain_text(re.compile(f"{learned}.*in use", re.S))
    page.get_by_role("button", name="Roll back").click()
    expect(page.locator("#models li").last).to_contain_text("in use")


def test_a_verdict_that_cannot_be_saved_is_taken_back_and_one_on_a_whole_page_spares_the_spot_checks(page, project):
    until(lambda: project.store.read(spot_checks.waiting))
    page.goto("/")
    page.context.set_offline(True)
    page.keyboard.press("s")
    expect(page.locator("#toast.failed")).to_contain_text("was not saved")
    expect(page.locator(".row.done")).to_have_count(0)

    page.context.set_offline(False)
    for key in "as":
        page.keyboard.press(key)
    expect(page.locator("#toast")).to_contain_text("50 accounts: spammer")
    for _ in project.store.read(spot_checks.waiting):
        expect(page.locator(".row[aria-current]")).to_contain_text("spot check")
        page.keyboard.press("n")
    expect(page.locator("#toast")).to_contain_text("That page is done")
    expect(page.locator(".row.done")).to_have_count(0)


def test_markup_stays_text_links_are_never_live_and_no_page_is_wider_than_a_phone(page, project):
    markup = "\"'></title></svg></bdi><img class=injected src=/x>{{7*7}}"
    ids = [f"../{markup}\r\n&id=#{n}" + "W" * 200 for n in range(4)]
    text = f"buy now {markup} https://bad.test/{'x' * 300}"
    events = [event("profile", id, handle=markup) for id in ids] + [follow(id, ids[0]) for id in ids[1:]]
    events += [tweet(id, f"{markup}{n}", text, day=50, hashtags=[markup]) for id in ids for n in range(5)]
    apply(project.store, *events)
    flagged = Alert("a", ids[0], markup, 1.0, "probability", "vigilant", 1, [markup], "m", 0, True, UNDATED)
    project.store.write(lambda tx: alerts.save(tx, [flagged]))
    page.reload()
    expect(page.locator("#panel mark").first).to_have_text("buy now")
    page.keyboard.press("s")
    until(lambda: labels(project).get(ids[0]) == "spammer")
    project.label(ids, label="spammer")
    (ring,) = campaigns.table(search_campaigns(project.store, project.settings)).filter(pl.col("account") == ids[0])[
        "campaign"
    ]

    page.set_viewport_size({"width": 360, "height": 700})
    account = page.locator(".row a.name").first.get_attribute("href")
    for path in (account, "/?status=all", "/verdicts", "/campaigns", f"/campaigns/{ring}", f"/search?q={markup}"):
        page.goto(path)
        shown = page.locator("main").inner_text()
        assert "<img" in shown, path
        assert "bad.test" not in shown
        assert page.locator(".injected, a:not([href^='/'])").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), path

    page.goto(account)
    page.get_by_role("button", name="Erase this account").click()
    expect(page.locator("#toast")).to_contain_text("The account is erased")
    assert ids[0] not in labels(project)
