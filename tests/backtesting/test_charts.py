from xml.etree import ElementTree

import matplotlib
import numpy as np
import polars as pl
import pytest

from coldlink.backtesting import charts
from coldlink.task.calibration import Reliability

pytestmark = pytest.mark.filterwarnings("error")


def build_summary(group_column, groups):
    constants = {"model": "evidence", "queries": 1_200, "mrr": 0.25, "mrr_low": 0.2, "mrr_high": 0.3}
    return pl.DataFrame([{group_column: group} | constants for group in groups])


def list_texts(svg, tag):
    return [element.text for element in ElementTree.fromstring(svg).iter(tag)]


def test_render_bar_chart_has_accessible_name_tooltips_and_theme_colors():
    svg = charts.render_bar_chart('A "title"', build_summary("link", ["new"]), {"new": "New"})

    assert ElementTree.fromstring(svg).get("aria-label") == 'A "title"'
    assert {"New", "1,200 queries", "0.250"} <= set(list_texts(svg, "text"))
    assert set(list_texts(svg, "title")) == {"New", "evidence: 0.250 (0.200 to 0.300)"}
    assert "var(--series-0)" in svg
    assert "#" not in svg  # A literal colour would not follow the page into dark mode.


def test_render_bar_chart_keeps_labels_as_text_despite_user_settings():
    labels = [r"$\frac{a$ & <b>", "会见 नमस्ते", "W" * 40, "a\nb\uffff"]

    with matplotlib.rc_context({"text.usetex": True, "svg.fonttype": "path"}):
        svg = charts.render_bar_chart("title", build_summary("relation", labels), {})
        assert matplotlib.rcParams["text.usetex"]

    svg = svg.replace("\uffff", "")  # HTML allows it in the tooltip, but the XML parser does not.
    assert {*labels[:2], "W" * 25 + "…", "a\\nb\ufffd"} <= set(list_texts(svg, "text"))
    assert "W" * 40 in list_texts(svg, "title")


def test_render_line_chart_labels_first_and_last_periods():
    svg = charts.render_line_chart("title", build_summary("time", list("abcde")))

    assert set("abcde") & set(list_texts(svg, "text")) == set("ae")
    assert list_texts(svg, "title") == [f"evidence, {time}: 0.250 (0.200 to 0.300)" for time in "abcde"]


def test_render_reliability_chart_has_tooltip_per_bin_and_accepts_empty_curve():
    bins = Reliability(np.array([1_500, 20]), np.array([0.1, 0.5]), np.array([0.2, 0.4]))

    svg = charts.render_reliability_chart("title", [bins, bins[:0]])

    assert list_texts(svg, "title") == [
        "10% stated; 20% of 1,500 came true",
        "50% stated; 40% of 20 came true",
    ]
