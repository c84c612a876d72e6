"""Request bodies and their limits. Tables are accepted only as rows, so a request cannot name a file.

The names of the public classes are those of the component schemas in `/openapi.json`.
Every collection has `fail_fast`, without which pydantic builds an error for each union member of each row.
"""

from collections.abc import Iterable, Sequence
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    StrictBool,
    StrictInt,
    StrictStr,
    field_validator,
)
from pydantic_core import PydanticCustomError

from coldlink.exceptions import ColdlinkError
from coldlink.io.limits import MAX_LABEL_BYTES

MAX_BODY_BYTES = 10_000_000
MAX_QUERIES = 10_000
MAX_ROWS = 100_000
"""The limit on a request's facts, on its concepts, on each of its lists of labels, and on its answers."""
MAX_EXPLAINED_ANSWERS = 1_000
MAX_REPEATED_LABEL_BYTES = 50_000_000
"""The limit on the total size of a request's own labels in its answers, each of which repeats them."""

_MAX_FACTS_PER_EXPLANATION = 10

Text = Annotated[StrictStr, Field(max_length=MAX_LABEL_BYTES)]
Label = Text | Annotated[StrictInt, Field(gt=-(2**63), lt=2**63)]
Time = Label | Annotated[float, Field(strict=True, allow_inf_nan=False)]
Labels = Label | Annotated[list[Label], Field(max_length=MAX_ROWS, fail_fast=True)]
QueryEntities = Label | Annotated[list[Label], Field(max_length=MAX_QUERIES, fail_fast=True)]

_PLAIN_QUERY_FIELDS = frozenset({"subject", "relation", "object", "time", "top", "new"})
_MAX_PLAIN_QUERY_ANSWERS = 100


class _StrictModel(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Row(_StrictModel):
    """A fact or, without its subject or its object, a query."""

    subject: Label | None = None
    relation: Label | None = None
    object: Label | None = None
    time: Time | None = None


class Membership(_StrictModel):
    """An entity and one of its concepts."""

    entity: Label
    concept: Label


def _convert_to_tuple(row: tuple[Any, ...] | BaseModel) -> tuple[Any, ...]:
    """Return a row's values. As Python code, it also lets other threads take the GIL between rows."""
    return row if isinstance(row, tuple) else tuple(vars(row).values())


TupleOrRow = Annotated[
    tuple[Label | None, Label | None, Label | None, Time | None] | Row, AfterValidator(_convert_to_tuple)
]
TupleOrMembership = Annotated[tuple[Label, Label] | Membership, AfterValidator(_convert_to_tuple)]
Facts = Annotated[list[TupleOrRow], Field(max_length=MAX_ROWS, fail_fast=True)]
Queries = Annotated[list[TupleOrRow], Field(max_length=MAX_QUERIES, fail_fast=True)]
Concepts = (
    Annotated[dict[Text, Labels], Field(max_length=MAX_ROWS, fail_fast=True)]
    | Annotated[list[TupleOrMembership], Field(max_length=MAX_ROWS, fail_fast=True)]
)


class PredictorRequest(_StrictModel):
    """The arguments that `Predictor.predict` and `Predictor.score` share."""

    facts: Facts | None = Field(None, description="For this call only.")
    concepts: Concepts | None = Field(None, description="For this call only.")
    past_only: StrictBool = False
    strict: StrictBool = Field(False, description="Reject a name with no fact and no concept.")
    within: Time | None = Field(None, description="A window such as 30d. Adds `link_probability`.")

    @field_validator("concepts", mode="before")
    @classmethod
    def _check_concept_count(cls, concepts: Any) -> Any:
        if _count_rows(concepts) > MAX_ROWS:
            raise PydanticCustomError("too_many_rows", f"The value has more than {MAX_ROWS:,} concepts")
        return concepts

    def count_rows(self) -> int:
        """Return the total number of rows and labels in the request's collections."""
        return sum(map(_count_rows, vars(self).values()))

    def to_arguments(self) -> dict[str, Any]:
        """Return the fields that the client set, as keyword arguments."""
        return {name: getattr(self, name) for name in self.model_fields_set}


class Predict(PredictorRequest):
    """The arguments of `model.predict`: the fields of one query, or a list of `queries`."""

    subject: QueryEntities | None = Field(None, description="A list is a batch.")
    relation: Labels | None = Field(None, description="A relation, a group, or a list of which any applies.")
    object: QueryEntities | None = Field(None, description="A list is a batch.")
    time: Time | None = None
    queries: Queries | None = None
    top: StrictInt = Field(10, ge=1)
    explain: StrictBool = False
    new: Literal["relation", "pair"] | None = None
    among: Labels | None = None
    having: Labels | None = None
    candidates: Literal["seen", "unseen", "all"] = "seen"

    model_config = ConfigDict(json_schema_extra={"examples": [{"subject": "Ada Okoro", "top": 3}]})

    def list_queries(self) -> Sequence[Any]:
        """Return `queries`, or else a row with each subject or object."""
        if self.queries is not None:
            return self.queries
        return [(entity,) for entity in _to_list(self.object if self.subject is None else self.subject)]

    def is_plain_query(self) -> bool:
        """Return whether this is one query with few answers, and no option but `top` and `new`."""
        is_small = not self.count_rows() and self.top <= _MAX_PLAIN_QUERY_ANSWERS
        return is_small and self.model_dump(exclude_defaults=True).keys() <= _PLAIN_QUERY_FIELDS

    def check_result_size(self, entity_count: int) -> None:
        """Raise `ColdlinkError` if the answers, on a graph of `entity_count` entities, may exceed a limit."""
        queries = self.list_queries()
        facts = self.facts or []
        answers_per_query = min(self.top, entity_count + 2 * len(facts))
        answer_count = len(queries) * answers_per_query
        check_answer_count(answer_count, self.explain)
        # Any entity of `facts` may be an answer to every query.
        byte_count = answer_count * max(map(_measure_labels, facts), default=0)
        byte_count += answer_count * _measure_labels(_to_list(self.relation))
        byte_count += answers_per_query * sum(map(_measure_labels, queries))
        if byte_count * (_MAX_FACTS_PER_EXPLANATION if self.explain else 1) > MAX_REPEATED_LABEL_BYTES:
            raise ColdlinkError(
                f"The answers would repeat over {MAX_REPEATED_LABEL_BYTES:,} bytes of the request's labels: "
                "request fewer answers.",
                "top",
            )


class Score(PredictorRequest):
    """The arguments of `model.score`."""

    pairs: Queries
    ask: Literal["subject", "object"] = "object"


class Titles(_StrictModel):
    """The entities whose titles are requested."""

    entities: Annotated[list[Label], Field(max_length=MAX_QUERIES, fail_fast=True)]


def check_answer_count(answer_count: int, explain: bool) -> None:
    """Raise `ColdlinkError` if `answer_count` exceeds the limit for a request, which `explain` lowers."""
    max_answers = MAX_EXPLAINED_ANSWERS if explain else MAX_ROWS
    if answer_count > max_answers:
        noun = "answers with reasons" if explain else "answers"
        raise ColdlinkError(
            f"The request is for {answer_count:,} {noun}, and the limit is {max_answers:,}.", "top"
        )


def _to_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _measure_labels(row: Iterable[object]) -> int:
    """Return the total size of a row's text cells, in bytes."""
    return sum(len(cell.encode()) for cell in row if isinstance(cell, str))


def _count_rows(value: object) -> int:
    """Return the length of a list, the number of labels in the values of a dict, and otherwise 0."""
    if isinstance(value, dict):
        return sum(len(labels) if isinstance(labels, list) else 1 for labels in value.values())
    return len(value) if isinstance(value, list) else 0
