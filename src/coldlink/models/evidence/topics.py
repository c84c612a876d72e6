"""Topics: the words whose pretrained embeddings are nearest to that of an entity's text.

They are attributes like any other, so "sneakers" and "running shoes" become similar through "footwear".
A text's topics depend on no other text, so nothing is fitted or stored, and no hidden entity affects them.
"""

from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from coldlink.exceptions import ColdlinkError
from coldlink.graph import Graph
from coldlink.io.parsing.attribute_columns import AttributeColumn
from coldlink.io.parsing.conventions import Conventions
from coldlink.io.parsing.sides import get_implicit_types, strip_for_tokens
from coldlink.utils.arrays import Array, split_into_slices
from coldlink.utils.extras import import_extra

TOPIC_COUNT = 16_384
"""The topics are this many leading words of the encoder's vocabulary, which lists frequent words first."""

_TOPICS_PER_TEXT = 8
_MIN_WORD_LENGTH = 3
_TEXTS_PER_BLOCK = 1_024
# Embeddings are rounded to multiples of 1 / this. Their products are then exact, whatever the batch.
_QUANTIZATION_SCALE = 1_024


class TextEncoder:
    """A Model2Vec model, by its name on the Hugging Face Hub or its directory. It is loaded on first use."""

    def __init__(self, name: str) -> None:
        self.name = name

    @cached_property
    def words(self) -> list[str]:
        """The word of each topic id."""
        is_topic = (token.isalpha() and len(token) >= _MIN_WORD_LENGTH for token in self._model.tokens)
        return [token for token, keep in zip(self._model.tokens, is_topic, strict=True) if keep][:TOPIC_COUNT]

    def find_topics(self, texts: list[str]) -> tuple[Array, Array]:
        """Return pairs of an index into `texts` and a topic id, sorted. A text without a letter has none."""
        rows = np.flatnonzero([any(map(str.isalpha, text)) for text in texts])
        count = min(_TOPICS_PER_TEXT, len(self.words))
        topics = np.empty((len(rows), count), np.int32)
        is_known = np.empty(len(rows), bool)
        for block in split_into_slices(len(rows), _TEXTS_PER_BLOCK):
            embeddings = self._embed_texts([texts[row] for row in rows[block]])
            distances = embeddings @ -self._word_embeddings.T
            topics[block] = np.sort(distances.argpartition(count - 1, axis=1)[:, :count], axis=1)
            is_known[block] = embeddings.any(axis=1)
        return rows[is_known].repeat(count), topics[is_known].ravel()

    @cached_property
    def _model(self) -> Any:
        model2vec = import_extra("model2vec", "text", "text_encoder")
        try:
            return model2vec.StaticModel.from_pretrained(self.name, normalize=True, force_download=False)
        except Exception as error:  # The hub's client, the file system and each parser raise their own.
            reason = str(error).strip().partition("\n")[0]
            raise ColdlinkError(f"The text encoder {self.name} could not be loaded: {reason}") from error

    @cached_property
    def _word_embeddings(self) -> Array:
        return self._embed_texts(self.words)

    def _embed_texts(self, texts: list[str]) -> Array:
        embeddings = self._model.encode(texts)
        return np.round(embeddings.astype(np.float32) * _QUANTIZATION_SCALE)


def list_texts(view: Graph, entities: Array, rows: Array, concepts: Array, use_names: bool) -> list[str]:
    """Return the title or else the name of each of `entities`, followed by the words of its text columns.

    `entities[rows[i]]` has the concept `concepts[i]`.
    """
    types = get_implicit_types(view)
    labels = view.entities.text.gather(entities)
    names = [strip_for_tokens(label, types) if use_names else "" for label in labels]
    texts = view.titles.get_text(entities).fill_null(pl.Series(names, dtype=pl.String)).to_list()
    stored_columns = Conventions.from_graph(view).attributes.get("columns", {}).values()
    columns = [AttributeColumn(**fields) for type_columns in stored_columns for fields in type_columns]
    prefixes = tuple(column.concept_prefix for column in columns if column.kind == "text")
    for row, label in zip(rows, view.concepts.labels.text.gather(concepts), strict=True) if prefixes else ():
        if label.startswith(prefixes):
            texts[row] += " " + label.rpartition("=")[2]
    return [
        "" if is_erased else text
        for text, is_erased in zip(texts, view.entities.is_erased[entities], strict=True)
    ]
