"""A map of FILT's concept embeddings: section 5.5 and appendix G of the paper."""

import csv
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl

from coldlink.api import Predictor
from coldlink.exceptions import ColdlinkError
from coldlink.utils.arrays import Array
from coldlink.utils.extras import import_extra
from coldlink.utils.filesystem import StrPath
from coldlink.utils.messages import Parameter
lazy from coldlink.models.filt.model import Filt

_NEIGHBOR_COUNT = 3
_MIN_CONCEPTS = _NEIGHBOR_COUNT + 1
_MAX_CONCEPTS = 2_000
_MIN_NORM = 1e-9
# Added to a concept's distance from itself. It exceeds the range of cosines, so the concept sorts last.
_SELF_DISTANCE = 3
_MAX_PERPLEXITY = 30


@dataclass(frozen=True, eq=False)
class ConceptMap:
    """The most frequent concepts of a fitted FILT, and their embeddings."""

    table: pl.DataFrame
    """`concept`, its number of `members`, its top-level `sector`, and the `nearest` concepts by cosine."""
    embeddings: Array
    """[concepts, dim], of unit length."""

    @classmethod
    def from_predictor(cls, predictor: Predictor, sectors: StrPath | None = None) -> Self:
        """Return the concept map of a predictor.

        Args:
            predictor: A fitted FILT.
            sectors: The file for `read_sectors`. Without it, the column `sector` is null.

        Raises:
            ColdlinkError: The model is not FILT or has too few concepts, or `sectors` is not a sector tree.
        """
        import_extra("torch", "neural", "A concept map")
        model = predictor.model
        if not isinstance(model, Filt):
            raise ColdlinkError(t"Only FILT has concept embeddings: fit with {Parameter('model', 'filt')}.")
        concepts = predictor.graph.concepts
        is_known = model.statistics["is_known_concept"]
        member_counts = np.bincount(concepts.get_memberships().concept, minlength=len(is_known))
        known_ids = np.flatnonzero(is_known)
        concept_ids = known_ids[np.argsort(-member_counts[known_ids], kind="stable")[:_MAX_CONCEPTS]]
        if len(concept_ids) < _MIN_CONCEPTS:
            raise ColdlinkError(
                f"A concept map needs at least {_MIN_CONCEPTS} concepts; the model has {len(concept_ids)}."
            )

        embeddings = model.weights["concepts"].numpy(force=True)[concept_ids]
        embeddings = embeddings / np.linalg.norm(embeddings, axis=1, keepdims=True).clip(_MIN_NORM)
        distances = _SELF_DISTANCE * np.eye(len(concept_ids)) - embeddings @ embeddings.T
        nearest_rows = np.argsort(distances, axis=1, kind="stable")[:, :_NEIGHBOR_COUNT]
        names = concepts.labels.text[concept_ids].to_list()
        top_sectors = {} if sectors is None else read_sectors(sectors)
        columns = {
            "concept": names,
            "members": member_counts[concept_ids],
            "sector": pl.Series(map(top_sectors.get, names), dtype=pl.String),
            "nearest": [[names[row] for row in rows] for rows in nearest_rows],
        }
        return cls(pl.DataFrame(columns), embeddings)

    @cached_property
    def coordinates(self) -> Array:
        """The t-SNE projection of the embeddings: [concepts, 2]."""
        manifold = import_extra("sklearn.manifold", "plots")
        perplexity = min(_MAX_PERPLEXITY, (len(self.embeddings) - 1) / 3)
        return manifold.TSNE(perplexity=perplexity, random_state=0).fit_transform(self.embeddings)


def read_sectors(path: StrPath) -> dict[str, str]:
    """Return the top-level sector of each sector in the ICEWS sector tree.

    The tree is a CSV file in which a sector's column is its depth. Column 0 holds headings, and column 1 the
    top-level sectors.

    Raises:
        ColdlinkError: The file has no top-level sector.
    """
    top_sectors: dict[str, str] = {}
    current_top_sector = None
    with Path(path).expanduser().open(encoding="utf-8-sig", errors="replace", newline="") as stream:
        for row in csv.reader(stream):
            filled_cells = ((column, cell.strip()) for column, cell in enumerate(row) if cell.strip())
            depth, name = next(filled_cells, (0, ""))
            if depth == 1:
                current_top_sector = name
            if depth and current_top_sector:
                top_sectors.setdefault(name, current_top_sector)
    if not top_sectors:
        raise ColdlinkError(
            f"{path} is not a sector tree: a CSV file in which a sector's column is its depth."
        )
    return top_sectors
