"""Regenerate the accuracy figures of README.md and docs/ from the run records in `runs/`.

    python results/page.py

A page marks a *region* with a line `<!-- NAME -->` and a line `<!-- end -->`, where NAME is a key of
`RENDERERS`. `record.py` produces the records. `published.csv` contains other papers' figures: those of the
few-shot protocol are tables 2, 3, 4 and 7 of Ding et al. (2022).
"""

import re
from collections.abc import Iterator
from pathlib import Path

import few_shot_tables
import headline_table
import protocol_tables
from kept_runs import RESULTS_DIRECTORY, KeptRuns

RENDERERS = few_shot_tables.RENDERERS | protocol_tables.RENDERERS | headline_table.RENDERERS
REGION_PATTERN = re.compile(r"<!-- (?!end\b)(\w+) -->\n.*?<!-- end -->", re.DOTALL)
CODE_BLOCK_PATTERN = re.compile(r"```.*?```", re.DOTALL)
# The manual writes a metric, and nothing else, without its leading zero.
BARE_DECIMAL_PATTERN = re.compile(r"(?<![\w.)\]])\.\d{2,}")
METRIC_NAME_PATTERN = re.compile(
    r"MRR|nDCG|Hits@|Recall|Brier|calibration error|accura|top 10|correct\b", re.I
)
# It skips inline code, which holds settings, and the confidence level.
FRACTION_PATTERN = re.compile(r"`[^`]*`|\b95%|(\b0\.\d{2,}|\b\d+(?:\.\d+)?%)")


def list_page_paths() -> list[Path]:
    root = RESULTS_DIRECTORY.parent
    return [root / "README.md", *sorted(root.glob("docs/*.md"))]


def render_page(page: str, kept: KeptRuns) -> str:
    """Return `page` with the content of each region regenerated from `kept`."""

    def render_region(match: re.Match[str]) -> str:
        return f"<!-- {match[1]} -->\n\n{RENDERERS[match[1]](kept)}\n<!-- end -->"

    return REGION_PATTERN.sub(render_region, page)


def find_unrecorded_figures(page: str) -> list[str]:
    """Return the numbers of `page` that look like accuracy figures, outside regions and code blocks."""
    text = CODE_BLOCK_PATTERN.sub("", REGION_PATTERN.sub("", page))
    figures = BARE_DECIMAL_PATTERN.findall(text)
    for statement in iter_statements(text):
        if METRIC_NAME_PATTERN.search(statement):
            figures += filter(None, FRACTION_PATTERN.findall(statement))
    return figures


def iter_statements(text: str) -> Iterator[str]:
    """Yield each sentence of `text`, and each row of a table together with the table's header."""
    for block in map(str.strip, text.split("\n\n")):
        if block.startswith("|"):
            header, *rows = block.splitlines()
            yield from (f"{header} {row}" for row in rows)
        else:
            yield from re.split(r"(?<=[.!?])\s+", block)


def write_pages() -> None:
    kept = KeptRuns.load()
    for path in list_page_paths():
        page = path.read_text(encoding="utf-8")
        if (rendered_page := render_page(page, kept)) != page:
            path.write_text(rendered_page, encoding="utf-8")


if __name__ == "__main__":
    write_pages()
