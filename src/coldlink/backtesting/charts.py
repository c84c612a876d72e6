"""The report's charts, each returned as an `<svg>` element. The template adds the legends."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.patches import Circle
from matplotlib.ticker import MaxNLocator, PercentFormatter
from matplotlib.transforms import ScaledTranslation

from coldlink.backtesting.svg import COLORS, Chart, get_series_color, sanitize_text, use_chart_style
from coldlink.task.calibration import Reliability

_MAX_LABEL_LENGTH = 26
# The x axis of a bar chart extends this far beyond the longest whisker, to fit its value.
_BAR_AXIS_FACTOR = 1.2

# Sizes in points.
_LINE_CHART_HEIGHT = 220
_RELIABILITY_CHART_HEIGHT = 290
_GROUP_LABEL_HEIGHT = 22
_GROUP_GAP = 10
_BAR_PITCH = 14
_BAR_GAP = 4
_MARKER_RADIUS = 2.5


@use_chart_style()
def render_bar_chart(title: str, summary: pl.DataFrame, group_labels: Mapping[str, str]) -> str:
    """Draw MRR as a group of horizontal bars for each group of queries, with intervals as whiskers.

    Args:
        title: The chart's accessible name.
        summary: A ranking summary of a `Backtest`, whose first column is the group.
        group_labels: Display names for the groups. One without an entry is shown as it is.
    """
    groups = summary.partition_by(summary.columns[0], maintain_order=True)
    group_height = _GROUP_LABEL_HEIGHT + _BAR_PITCH * len(groups[0]) + _GROUP_GAP
    plot_height = group_height * len(groups)

    chart = Chart(plot_height)
    # The y axis is in points, from the top. Each bar has its value, so the x axis needs no labels.
    x_limit = _BAR_AXIS_FACTOR * _get_mrr_limit(summary)
    chart.axes.set(xlim=(0, x_limit), ylim=(plot_height, 0), xticks=[], yticks=[])
    for group_index, group in enumerate(groups):
        top = group_height * group_index + _GROUP_LABEL_HEIGHT
        group_name = group.item(0, 0)
        _draw_group_label(chart, group_labels.get(group_name, group_name), group["queries"][0], top)
        for model_index, row in enumerate(group.iter_rows(named=True)):
            _draw_bar(chart, row, model_index, top + _BAR_PITCH * (model_index + 0.5), _BAR_PITCH - _BAR_GAP)
    return chart.to_svg(title)


@use_chart_style()
def render_line_chart(title: str, summary: pl.DataFrame) -> str:
    """Draw each model's MRR over the periods of `summary`, with the first's interval as a band."""
    series = summary.partition_by("model", maintain_order=True)
    period_labels = series[0]["time"]
    periods = np.arange(len(period_labels))

    chart = Chart(_LINE_CHART_HEIGHT)
    chart.axes.set_ylim(0, _get_mrr_limit(summary))
    chart.axes.margins(x=0.03)
    chart.axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    chart.axes.yaxis.set_major_formatter("{x:g}")
    chart.axes.yaxis.grid(True)
    # Only two labels fit. They extend inwards.
    alignments = {len(periods) - 1: "right", 0: "left"}
    chart.axes.set_xticks(list(alignments), [sanitize_text(period_labels[period]) for period in alignments])
    for label, alignment in zip(chart.axes.get_xticklabels(), alignments.values(), strict=True):
        label.set(horizontalalignment=alignment)

    for model_index, rows in enumerate(series):
        color = get_series_color(model_index)
        if model_index == 0:  # Several bands would hide each other.
            band_x = np.concatenate([periods, periods[::-1]])
            band_y = np.concatenate([rows["mrr_high"], rows["mrr_low"].reverse()])
            chart.axes.fill(band_x, band_y, facecolor=color, alpha=0.15)
        chart.axes.plot(periods, rows["mrr"], color=color, zorder=_get_zorder(model_index))
        for period, row in enumerate(rows.iter_rows(named=True)):
            marker = _draw_marker(chart.axes, period, row["mrr"], _MARKER_RADIUS, model_index)
            chart.add_tooltip(f"{row['model']}, {row['time']}: {_format_mrr(row)}", marker)
    return chart.to_svg(title)


@use_chart_style()
def render_reliability_chart(title: str, curves: Sequence[Reliability]) -> str:
    """Draw observed rates against predicted probabilities. A marker's area grows with its bin's size."""
    chart = Chart(_RELIABILITY_CHART_HEIGHT)
    axes = chart.axes
    axes.set(xlim=(0, 1), ylim=(0, 1), xlabel="Predicted probability", ylabel="Observed rate")
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.yaxis.grid(True)
    axes.plot([0, 1], [0, 1], color=COLORS["muted"], linewidth=1, dashes=(4, 4))
    for curve_index, bins in enumerate(curves):
        color = get_series_color(curve_index)
        axes.plot(bins.predicted, bins.observed, color=color, zorder=_get_zorder(curve_index))
        for count, predicted, observed in zip(bins.counts, bins.predicted, bins.observed, strict=True):
            radius = 2 + 6 * np.sqrt(count / bins.counts.sum())
            marker = _draw_marker(axes, predicted, observed, radius, curve_index)
            chart.add_tooltip(f"{predicted:.0%} stated; {observed:.0%} of {count:,} came true", marker)
    return chart.to_svg(title)


def format_query_count(count: int) -> str:
    return "1 query" if count == 1 else f"{count:,} queries"


def _format_mrr(row: Mapping[str, Any]) -> str:
    return f"{row['mrr']:.3f} ({row['mrr_low']:.3f} to {row['mrr_high']:.3f})"


def _get_mrr_limit(summary: pl.DataFrame) -> float:
    """Return the end of the highest interval, or 1 if all are at 0."""
    return max(summary["mrr_high"]) or 1.0


def _get_zorder(series_index: int) -> float:
    """Return a z-order above Matplotlib's default for lines, 2, that puts the first series on top."""
    return 2 + 1 / (1 + series_index)


def _draw_group_label(chart: Chart, label: str, query_count: int, y: float) -> None:
    """Draw a group's name and its number of queries above `y`. The tooltip has the full name."""
    text = sanitize_text(label)
    if len(text) > _MAX_LABEL_LENGTH:
        text = text[: _MAX_LABEL_LENGTH - 1].rstrip() + "…"
    name = _draw_text(chart.axes, text, (0, y), (0, 6), weight="bold", color=COLORS["text"])
    chart.add_tooltip(label, name)
    _draw_text(chart.axes, format_query_count(query_count), (chart.axes.get_xlim()[1], y), (0, 6), ha="right")


def _draw_bar(chart: Chart, row: Mapping[str, Any], model_index: int, y: float, thickness: float) -> None:
    """Draw one row of a ranking summary: a bar, a whisker, and the value, in bold for the first model."""
    axes = chart.axes
    (bar,) = axes.barh(y, row["mrr"], thickness, color=get_series_color(model_index))
    interval = [row["mrr_low"], row["mrr_high"]]
    (whisker,) = axes.plot(interval, [y, y], color=COLORS["text"], alpha=0.6, linewidth=1)
    emphasis = {"weight": "bold", "color": COLORS["text"]} if model_index == 0 else {}
    value = _draw_text(axes, f"{row['mrr']:.3f}", (row["mrr_high"], y), (5, -4), **emphasis)
    chart.add_tooltip(f"{row['model']}: {_format_mrr(row)}", bar, whisker, value)


def _draw_text(
    axes: Axes, text: str, anchor: tuple[float, float], offset: tuple[float, float], **properties: Any
) -> Artist:
    """Draw `text` at `offset` points from `anchor`, which is in data coordinates."""
    return axes.annotate(
        text, anchor, offset, textcoords="offset points", annotation_clip=False, **properties
    )


def _draw_marker(axes: Axes, x: float, y: float, radius: float, series_index: int) -> Artist:
    """Draw a dot of `radius` points. It is an artist of its own, so that it can have a tooltip."""
    marker = Circle(
        (0, 0),
        radius,
        transform=ScaledTranslation(x, y, axes.transData),  # type: ignore[arg-type]  # Any transform works.
        facecolor=get_series_color(series_index),
        zorder=_get_zorder(series_index),
    )
    return axes.add_artist(marker)
