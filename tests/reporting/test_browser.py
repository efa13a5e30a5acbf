"""The page in a real Chromium."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from canter.reporting.page import report
from tests.reporting.folders import run, search, trial
from tests.training.runs import small, train

CHROMIUM = shutil.which("chromium")
FLAGS = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
]
MARKUP = '<b>x<br>&amp;%{y}$a$<a href="a.html">"<!--<script>'

pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="There is no chromium on the PATH.")


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=FLAGS)


@pytest.fixture
def show(browser):
    """Open a report. Afterwards, check that it logged no error and asked for nothing."""
    page, errors, requests = browser.new_page(offline=True), [], []
    page.on("console", lambda message: message.type == "error" and errors.append(message.text))
    page.on("pageerror", lambda error: errors.append(error))
    page.on("request", lambda request: requests.append(request.url))

    def show(*folders):
        page.goto(report(folders, "report.html").absolute().as_uri())
        return page

    yield show
    assert (errors, requests) == ([], [page.url])
    page.close()


def chart(page, title):
    plot = (
        page.get_by_role("heading", name=title, exact=True, level=4)
        .locator("../..")
        .locator(".plot")
    )
    plot.scroll_into_view_if_needed()
    return plot


def test_the_table_sorts_by_number_with_what_is_missing_last(show):
    page = show(run("a", [9]), run("b", [5], finished=False), run("c", [1_000]), run("d", [-20]))
    names = page.locator("#results td:first-child")
    for heading, order in (("Score", "cadb"), ("Score", "dacb"), ("Name", "abcd")):
        page.locator("#results").get_by_role("button", name=heading).click()
        expect(names).to_have_text(list(order))


def test_the_controls_change_the_curves(show):
    page = show(run("one", [1, 2]), trial("three", [[1, 2], [2, 3], [3, 5]]))
    plot = chart(page, "Evaluation return")
    # A line for the run. For the trial, a line and the two edges of its band, or its three seeds.
    expect(plot.locator(".scatterlayer .trace")).to_have_count(4)
    for button, count in (("three", 1), ("three", 4), ("Each seed", 5)):
        page.locator("aside").get_by_role("button", name=button).click()
        expect(plot.locator(".scatterlayer .trace")).to_have_count(count)
    page.locator("aside").get_by_role("button", name="one").dblclick()
    expect(plot.locator(".scatterlayer .trace")).to_have_count(1)
    page.locator("aside").get_by_role("button", name="Time").click()
    expect(plot.locator(".xtick").last).to_have_text("4 s")


def test_users_text_stays_text(show):
    value = f"</script>{MARKUP}"
    first = run(MARKUP, [1], metrics={value: 1}, env={"id": value, "kwargs": {value: value}})
    page = show(first, search("s", [({value: value}, 1.0), ({value: None}, 2.0)], env=value))
    expect(page.locator("h1")).to_have_text(value)
    expect(page.locator("#results td").first).to_have_text(MARKUP)
    expect(page.locator("#settings").get_by_text(value, exact=True)).to_have_count(1)
    expect(chart(page, f"Score by {value}").locator(".xtick")).to_have_text([value, "null"])
    plot = chart(page, value)
    plot.locator(".point").hover(force=True)
    expect(plot.locator(".hovertext .line").first).to_have_text(MARKUP)
    assert page.locator("a:not(nav a)").count() == 0


def test_a_real_run_fits_a_phone_and_every_chart_is_drawn(show):
    page = show(train(small()))
    page.set_viewport_size({"width": 360, "height": 6_000})
    titles = page.locator("figure:has(.scatterlayer .trace) h4")
    expect(titles).to_have_count(page.locator("figure").count())
    assert {"Evaluation return", "Training return", "entropy"} <= set(titles.all_inner_texts())
    expect(page.locator("html")).to_have_js_property("scrollWidth", 360)
