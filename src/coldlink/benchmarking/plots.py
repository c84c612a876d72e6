"""The figures of the FILT paper, and plots of run records, drawn with matplotlib."""

import re
import textwrap
from collections.abc import Mapping, Sequence
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
lazy from matplotlib import color_sequences
lazy from matplotlib.axes import Axes
lazy from matplotlib.figure import Figure
lazy from matplotlib.text import Text

from coldlink.benchmarking.protocols import CompletionProtocol, FewShotProtocol
from coldlink.exceptions import ColdlinkError
from coldlink.graph import Graph
from coldlink.recording.records import Run
from coldlink.recording.results import tabulate_runs
from coldlink.utils.filesystem import StrPath, write_atomically
from coldlink.utils.overwriting import require_replaceable
lazy from coldlink.benchmarking.concept_map import ConceptMap

_FIGURE_FORMATS = ("png", "svg", "pdf")
# matplotlib starts a PDF with this comment, and names its website in the metadata of a PNG or SVG file.
_FIGURE_SIGNATURE_PATTERN = re.compile(
    rb"%PDF-1\.\d\n%\xac\xdc \xab\xba|(?:\x89PNG|<\?xml).*https://matplotlib\.org", re.DOTALL
)
_FIGURE_HEADER_BYTES = 2_048
# The paper's upper bound on the fact count of an unseen entity.
_LONG_TAIL_MAX_DEGREE = 25
_MAX_CONCEPT_LABELS = 14
_MAX_CONCEPT_LABEL_LENGTH = 44
# The width and height that a concept's label needs, as fractions of the map's extent.
_CONCEPT_LABEL_SIZE = (0.2, 0.04)
# matplotlib cycles through ten colors, so the line style changes after every ten curves.
_COLOR_CYCLE_LENGTH = 10
_LINE_STYLES = ("-", "--", ":")
# The vertical distance between the markers of one model's shot counts, in rows.
_SHOT_MARKER_SPACING = 0.14


def get_figure_format(path: StrPath) -> str:
    """Return the image format that the extension of `path` names, or raise `ColdlinkError`."""
    figure_format = Path(path).suffix.removeprefix(".").lower()
    if figure_format not in _FIGURE_FORMATS:
        raise ColdlinkError(f"Cannot write a plot to {path}: use a .png, .svg or .pdf file.")
    return figure_format


def save_figure(figure: Figure, path: StrPath) -> None:
    """Write `figure` atomically, in the format of the extension of `path`. Only a plot is replaced."""
    figure_format = get_figure_format(path)
    # A user's label with two dollar signs would be parsed as math. The ticks of a log axis are real math.
    for text in figure.findobj(Text):
        if text.get_text().count("$") > 1 and r"\mathdefault" not in text.get_text():
            text.set_parse_math(False)
    with write_atomically(path, lock=False) as temporary_path:
        require_replaceable(path, "a plot", _is_figure_file)
        figure.savefig(temporary_path, format=figure_format, dpi=150)


def plot_frequencies(graphs: Sequence[tuple[str, Graph]]) -> Figure:
    """Plot the sorted entity degrees of each (name, graph) pair: figure 4 of the paper."""
    figure, (axes,) = _create_figure(panel_width=7, panel_height=4.5)
    for name, graph in graphs:
        degrees = np.sort(graph.degrees[graph.degrees > 0])[::-1]
        long_tail_share = np.mean(degrees <= _LONG_TAIL_MAX_DEGREE)
        label = f"{name}: {long_tail_share:.0%} have at most {_LONG_TAIL_MAX_DEGREE} facts"
        axes.plot(np.arange(1, len(degrees) + 1), degrees, label=label)
    axes.set(
        title="Facts for each entity", xlabel="Entities, by descending degree", ylabel="Facts", yscale="log"
    )
    axes.legend(frameon=False)
    return figure


def plot_concepts(concept_map: ConceptMap) -> Figure:
    """Plot concepts at their t-SNE coordinates, sized by member count: figure 3 of the paper."""
    figure, (axes,) = _create_figure(panel_width=11, panel_height=7.5)
    concepts = concept_map.table.with_columns(
        x=concept_map.coordinates[:, 0], y=concept_map.coordinates[:, 1]
    )
    _scatter_by_sector(axes, concepts)
    _add_concept_labels(axes, concepts)
    axes.set(title="FILT's concept vectors, by t-SNE")
    axes.axis("off")
    legend = figure.legend(loc="outside right center", frameon=False, fontsize=8)
    for handle in filter(None, legend.legend_handles):
        handle.set(sizes=[40])
    return figure


def plot_curves(runs: Sequence[Run]) -> Figure:
    """Plot validation MRR against training time for each fit with seed 0, in a panel for each benchmark."""
    # (dataset, protocol) -> (model label, validation shots) -> curve. Runs that share a fit share a key.
    panels: dict[tuple[str, str], dict[tuple[str, int], list[list[float]]]] = {}
    for run in runs:
        if len(run.fit_info["curve"]) > 1 and run.config["seed"] == 0:
            curves = panels.setdefault((run.config["dataset"], run.config["protocol"]), {})
            curves[_format_model_label(run.config), run.config["validation_shots"]] = run.fit_info["curve"]
    if not panels:
        raise ColdlinkError("No recorded fit was validated more than once, so there is no curve to plot.")

    figure, panel_axes = _create_figure(panel_width=10, panel_height=4.5, row_count=len(panels))
    for (dataset, protocol), axes in zip(sorted(panels), panel_axes, strict=True):
        for index, ((model_label, shots), curve) in enumerate(sorted(panels[dataset, protocol].items())):
            seconds, mrrs = zip(*curve, strict=True)
            line_style = _LINE_STYLES[index // _COLOR_CYCLE_LENGTH % len(_LINE_STYLES)]
            label = f"{model_label}, K = {shots}" if protocol == FewShotProtocol.name else model_label
            axes.plot(seconds, mrrs, line_style, label=label)
        axes.set(title=f"{dataset}, {protocol}", xlabel="Seconds", ylabel="Validation MRR", xscale="log")
        axes.legend(frameon=False, fontsize=7, loc="upper left", bbox_to_anchor=(1, 1))
    return figure


def plot_results(runs: Sequence[Run]) -> Figure:
    """Plot each model's MRR with its 95% interval, under the filter that its protocol reports."""
    ranked_runs = [run for run in runs if run.filter_names]
    if not ranked_runs:
        raise ColdlinkError("No run has an MRR to plot: all are of the new-link protocol.")
    is_completion = pl.col("protocol") == CompletionProtocol.name
    first_filter = pl.col("filter").first().over("protocol")
    reported_filter = pl.when(is_completion).then(pl.lit("time-aware")).otherwise(first_filter)
    table = tabulate_runs(ranked_runs).filter(pl.col("filter") == reported_filter)
    table = table.with_columns(label=pl.Series([_format_model_label(row) for row in table.to_dicts()]))
    model_labels = table.group_by("label").agg(pl.col("mrr").mean()).sort("mrr")["label"].to_list()
    shot_counts = sorted(table["shots"].unique(), key=str)
    panels = table.sort("dataset").partition_by("dataset", "protocol", "part", "filter", as_dict=True)

    figure, panel_axes = _create_figure(
        panel_width=4 + 3 / len(panels), panel_height=1.5 + 0.3 * len(model_labels), column_count=len(panels)
    )
    for ((dataset, protocol, part, filter_name), rows), axes in zip(panels.items(), panel_axes, strict=True):
        _plot_intervals(axes, rows, model_labels, shot_counts)
        axes.set_yticks(range(len(model_labels)), model_labels if axes is panel_axes[0] else [])
        axes.set(
            title=f"{dataset}, {protocol}\n{part} set, {filter_name} filter",
            xlabel="MRR",
            xlim=(0, None),
            ylim=(-0.6, len(model_labels) - 0.4),
        )
        axes.grid(axis="y", color="0.92")
        axes.legend(frameon=False, loc="lower right")
    return figure


def _is_figure_file(path: Path) -> bool:
    with path.open("rb") as file:
        return bool(_FIGURE_SIGNATURE_PATTERN.match(file.read(_FIGURE_HEADER_BYTES)))


def _scatter_by_sector(axes: Axes, concepts: pl.DataFrame) -> None:
    """Draw the sectors from largest to smallest, each in its own color, then concepts without one in gray."""
    # tab20 alternates dark and light shades. The dark ones come first, and its grays (14, 15) are reserved.
    palette = color_sequences["tab20"]
    colors = [*palette[0:14:2], *palette[16::2], *palette[1:14:2], *palette[17::2]]
    sectors = concepts.partition_by("sector")
    sectors.sort(key=lambda rows: (rows["sector"][0] is None, -len(rows)))
    for rows, color in zip(sectors, cycle(colors), strict=False):
        sector = rows["sector"][0]
        axes.scatter(
            rows["x"],
            rows["y"],
            s=10 + 3 * rows["members"].sqrt(),
            color="0.75" if sector is None else color,
            linewidth=0,
            label=sector or "No sector",
        )


def _add_concept_labels(axes: Axes, concepts: pl.DataFrame) -> None:
    """Label the concepts with the most members, skipping any whose label would overlap an earlier one."""
    label_size = np.ptp(concepts.select("x", "y").to_numpy(), axis=0) * _CONCEPT_LABEL_SIZE
    labeled_points: list[np.ndarray] = []
    for name, x, y in concepts.sort("members", descending=True).select("concept", "x", "y").rows():
        if len(labeled_points) == _MAX_CONCEPT_LABELS:
            break
        point = np.array([x, y])
        if any((abs(labeled_point - point) <= label_size).all() for labeled_point in labeled_points):
            continue
        labeled_points.append(point)
        label = textwrap.shorten(name, _MAX_CONCEPT_LABEL_LENGTH, placeholder="...")
        axes.annotate(label, (x, y), xytext=(0, 7), textcoords="offset points", ha="center", fontsize=8)


def _plot_intervals(
    axes: Axes, table: pl.DataFrame, model_labels: Sequence[str], shot_counts: Sequence[int | str]
) -> None:
    """Draw each MRR of `table` on its model's row, with a color and vertical offset for its shot count."""
    for (shots,), rows in table.sort("shots").partition_by("shots", as_dict=True).items():
        shot_index = shot_counts.index(shots)
        offset = _SHOT_MARKER_SPACING * (shot_index - (len(shot_counts) - 1) / 2)
        y_positions = np.array([model_labels.index(label) for label in rows["label"]]) + offset
        mrrs = rows["mrr"].to_numpy()
        errors = abs(rows.select("mrr_low", "mrr_high").to_numpy().T - mrrs)  # [2, models]
        axes.errorbar(
            mrrs, y_positions, xerr=errors, fmt="o", ms=4, lw=1, color=f"C{shot_index}", label=f"K = {shots}"
        )


def _format_model_label(config: Mapping[str, Any]) -> str:
    """Return the model's name with what differs from its default, such as "filt paper with names"."""
    parts = [config["model"]]
    if preset := config["preset"].removeprefix("default").strip():
        parts.append(preset)
    if "names" in config["inputs"]:
        parts.append("with names")
    return " ".join(parts)


def _create_figure(
    panel_width: float, panel_height: float, row_count: int = 1, column_count: int = 1
) -> tuple[Figure, list[Axes]]:
    """Return a figure and the axes of its grid of panels. The sizes are in inches."""
    figure = Figure((column_count * panel_width, row_count * panel_height), layout="constrained")
    panel_axes = list(figure.subplots(row_count, column_count, squeeze=False).flat)
    for axes in panel_axes:
        axes.spines[["top", "right"]].set_visible(False)
    return figure, panel_axes
