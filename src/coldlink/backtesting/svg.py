"""Matplotlib figures as inline SVG, with tooltips and the colours of the page's style sheet."""

import io
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from xml.etree import ElementTree

import matplotlib.style
from matplotlib.artist import Artist
from matplotlib.figure import Figure

from coldlink.utils.text import escape_control_characters

_POINTS_PER_INCH = 72
# In points, like every size here. A point is one unit of the SVG's view box, and about one pixel on a phone.
# Where the chart is wider, report.css reduces the font size.
_CHART_WIDTH = 330
_SERIES_COLOR_COUNT = 7

# Matplotlib accepts only literal colours. Each CSS variable of report.css is drawn in a placeholder colour,
# which `Chart.to_svg` replaces with the variable, so that a chart follows the page into dark mode.
_CSS_VARIABLES = ("text", "muted", "border", *(f"series-{index}" for index in range(_SERIES_COLOR_COUNT)))
COLORS = frozendict({name: f"#{index:06x}" for index, name in enumerate(_CSS_VARIABLES, start=1)})

_STYLE = frozendict(
    {
        "svg.fonttype": "none",  # Write text as text, not as outlines.
        "text.parse_math": False,  # A label may contain dollar signs.
        "font.family": "DejaVu Sans",  # Only for the layout: report.css substitutes the page's font.
        "font.size": 12,
        "text.color": COLORS["muted"],
        "axes.labelcolor": COLORS["muted"],
        "axes.axisbelow": True,
        "grid.color": COLORS["border"],
        "grid.linewidth": 1,
        "lines.linewidth": 1.8,
        "patch.linewidth": 0,
        "xtick.bottom": False,
        "xtick.labelcolor": COLORS["muted"],
        "ytick.left": False,
        "ytick.labelcolor": COLORS["muted"],
    }
)


class Chart:
    """A figure with one `axes`. Create it and call `to_svg` inside `use_chart_style`."""

    def __init__(self, height: float) -> None:
        size_in_inches = (_CHART_WIDTH / _POINTS_PER_INCH, height / _POINTS_PER_INCH)
        self.figure = Figure(size_in_inches, dpi=_POINTS_PER_INCH, layout="constrained", frameon=False)
        self.axes = self.figure.add_subplot(frameon=False)
        self._tooltips_by_id: dict[str, str] = {}

    def add_tooltip(self, text: str, *artists: Artist) -> None:
        """Show `text` when the pointer is over any of `artists`."""
        element_id = f"tooltip-{len(self._tooltips_by_id)}"
        self._tooltips_by_id[element_id] = text
        for artist in artists:
            artist.set_gid(element_id)

    def to_svg(self, title: str) -> str:
        """Return an `<svg>` element for an HTML page, with `title` as its accessible name."""
        # A clip path would need an id that is unique in the page, and would cut the markers on an axis.
        for artist in self.figure.findobj():
            artist.set_clip_on(False)
        document = io.StringIO()
        self.figure.savefig(document, format="svg")

        root = ElementTree.fromstring(document.getvalue())
        for element in list(root.iter()):
            element.tag = element.tag.rpartition("}")[2]  # Inline SVG takes no namespace.
            if style := element.get("style"):
                element.set("style", _replace_placeholder_colors(style))
            if tooltip := self._tooltips_by_id.get(element.attrib.pop("id", "")):
                ElementTree.SubElement(element, "title").text = tooltip
        # Only the figure's group is kept: `<defs>` has a style sheet that would apply to the whole page.
        svg = ElementTree.Element(
            "svg", {"viewBox": root.attrib["viewBox"], "role": "img", "aria-label": title}
        )
        svg.extend(root.findall("g"))
        return ElementTree.tostring(svg, encoding="unicode")


@contextmanager
def use_chart_style() -> Iterator[None]:
    """Apply the report's Matplotlib settings in place of the user's, during a block or a decorated call.

    Matplotlib's settings are global, so no other thread may draw at the same time.
    """
    with matplotlib.style.context(["default", dict(_STYLE)]), warnings.catch_warnings():
        # The browser draws the text with its own fonts.
        warnings.filterwarnings("ignore", r"Glyph \d+ .*missing from|Matplotlib currently does not support")
        yield


def get_series_color(series_index: int) -> str:
    """Return the colour of a series, which is muted beyond the end of the palette, as in the legend."""
    return COLORS.get(f"series-{series_index}", COLORS["muted"])


def sanitize_text(text: str) -> str:
    """Return `text` on one line, and without the characters that XML forbids."""
    return re.sub("[\ufffe\uffff]", "\ufffd", escape_control_characters(text))


def _replace_placeholder_colors(style: str) -> str:
    for name, placeholder in COLORS.items():
        style = style.replace(placeholder, f"var(--{name})")
    return style
