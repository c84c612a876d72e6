"""The report as Chromium renders it, on a phone and on a desktop."""

import shutil

import polars as pl
import pytest
from playwright.sync_api import sync_playwright

import coldlink

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
WIDTHS = (390, 900, 1280)

# The font size of each chart label in screen pixels, after the scaling of its chart.
MEASURE_LABELS = """() => [...document.querySelectorAll("svg text")].map(text => {
  const {a, b} = text.getScreenCTM();
  return parseFloat(getComputedStyle(text).fontSize) * Math.hypot(a, b);
})"""
# Each number that extends beyond its card or scrolling area, or is broken across lines.
LIST_CLIPPED_NUMBERS = r"""() => {
  const clipped = [];
  const walker = document.createTreeWalker(document.querySelector("main"), NodeFilter.SHOW_TEXT);
  for (let node; (node = walker.nextNode()); ) {
    const bounds = node.parentElement.closest(".scroll, .card, main").getBoundingClientRect();
    for (const match of node.data.matchAll(/\d[\d.,]*%?/g)) {
      const range = new Range();
      range.setStart(node, match.index);
      range.setEnd(node, match.index + match[0].length);
      const boxes = [...range.getClientRects()];
      const isOutside = box => box.left < bounds.left - 1 || box.right > bounds.right + 1;
      if (boxes.some(box => isOutside(box) || box.top !== boxes[0].top)) clipped.push(match[0]);
    }
  }
  return clipped;
}"""

pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="Chromium is not installed")


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture(scope="module", params=["events", "ratings"])
def page(request, browser, result, ratings, tmp_path_factory):
    if request.param == "ratings":
        result = coldlink.backtest(ratings, 20, ["recurrency", "popularity"], new_links=True, baselines=False)
    path = tmp_path_factory.mktemp("report") / "report.html"
    result.report(path)
    new_page = browser.new_page()
    new_page.set_content(path.read_text(encoding="utf-8"))
    yield new_page
    new_page.close()


@pytest.mark.parametrize("width", WIDTHS)
def test_report_renders_chart_labels_at_readable_size(page, width):
    page.set_viewport_size({"width": width, "height": 800})

    sizes = pl.Series(page.evaluate(MEASURE_LABELS), dtype=pl.Float64)

    assert 11.5 <= sizes.min() <= sizes.max() <= 15


@pytest.mark.parametrize("width", WIDTHS)
def test_report_clips_no_number(page, width):
    page.set_viewport_size({"width": width, "height": 800})

    assert page.locator("td").count() > 100
    assert page.evaluate(LIST_CLIPPED_NUMBERS) == []
    assert page.evaluate("document.documentElement.scrollWidth") <= width
