"""The sentence and the cited facts of an explanation, for each kind of evidence."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from coldlink import io
from coldlink.graph import Links
from coldlink.io.formatting import describe_entity
from coldlink.io.parsing.sides import get_implicit_types
from coldlink.models.evidence.attributes import is_token
from coldlink.models.evidence.citations import CitationFinder
from coldlink.models.evidence.kernels.profiles import compute_attribute_salience
from coldlink.models.evidence.name_tokens import tokenize_name
from coldlink.models.evidence.schema import VOTE_KINDS
from coldlink.models.evidence.topics import TOPIC_COUNT, TextEncoder
from coldlink.utils.arrays import Array
from coldlink.utils.text import format_count

_MAX_TRIED_ATTRIBUTES = 6

# The subject of the sentence for each context set: one source entity by name, and several by their count.
_SOURCE_TEMPLATES = frozendict(
    own=("{query_entity}", "{query_entity}"),
    partners=("{name}, a partner of {query_entity},", "{count} partners of {query_entity}"),
    peers=("{name}, which also dealt with {via},", "{count} peers that also dealt with {via}"),
    like_peers=(
        "{name}, a similar entity that also dealt with {via},",
        "{count} similar peers that also dealt with {via}",
    ),
    co_actors=(
        "{name}, which dealt with {via} when {query_entity} did,",
        "{count} entities that dealt with {via} when {query_entity} did",
    ),
    company=("{name}, a current contact of {via},", "{count} current contacts of {via}"),
    same_concepts=(
        "{name}, which has concepts like those of {query_entity},",
        "{count} entities with concepts like those of {query_entity}",
    ),
    same_name=("{name}, which has a similar name,", "{count} entities with a similar name"),
    same_circle=(
        "{name}, from the circle of {query_entity},",
        "{count} entities from the circle of {query_entity}",
    ),
    like_askers=(
        "{name}, which had this kind of link lately,",
        "{count} entities that had this kind of link lately",
    ),
    co_occurrence=("{name}, which also dealt with {via},", "{count} entities that also dealt with {via}"),
    sequences=("{name}, which also dealt with {via},", "{count} entities that also dealt with {via}"),
    same_age=("{name}", "{count} entities"),
)
_VOTE_ENDINGS = frozendict(
    co_occurrence="", sequences=" just before or after that", same_age=" at the same point of their history"
)
# Used where {via} would be the answer itself, which the sentence names anyway.
_VIA_ANSWER_TEMPLATES = ("{name} also", "{count} others also")


type _Evidence = tuple[str, Links] | None
"""A sentence and its supporting facts, best first; or None if there is no such evidence."""


@dataclass(frozen=True, eq=False)
class EvidenceDescriber:
    """Describes the evidence for the answers of one query. An `index` is a row of `finder.links`."""

    finder: CitationFinder
    encoder: TextEncoder | None
    _names: dict[int, str] = field(default_factory=dict)

    def describe_kind(self, kind: str, index: int) -> _Evidence:
        """Return the evidence of one of `EVIDENCE_KINDS` for an answer."""
        answer = int(self.finder.links.other[index])
        match kind:
            case "traits":
                return self._describe_attributes(answer)
            case "surroundings":
                return self._describe_neighbors(answer, *self.finder.neighbor_links[index])
            case "activity":
                return self._describe_activity(answer, *self.finder.activity[index])
            case _ if kind in VOTE_KINDS:
                return self._describe_votes(kind, answer)
            case _:
                return self._describe_context_set(kind, answer)

    def _describe_context_set(self, kind: str, answer: int) -> _Evidence:
        links = self.finder.find_context_links(kind, answer)
        if not (fact_count := len(links.entity)):
            return None
        source_count = len(set(links.entity.tolist()))
        subject = self._format_sources(kind, answer, links.entity[0], source_count)
        repetitions = f" {fact_count} times" if source_count < fact_count else ""
        return f"{subject} dealt with {self._get_name(answer)}{repetitions}{self._format_gap(links)}", links

    def _describe_votes(self, kind: str, answer: int) -> _Evidence:
        if not len(links := self.finder.find_vote_links(kind, answer)):
            return None
        subject = self._format_sources(kind, answer, links.entity[0], len(links))
        return f"{subject} dealt with {self._get_name(answer)}{_VOTE_ENDINGS[kind]}", links

    def _format_sources(self, kind: str, answer: int, first_source: int, source_count: int) -> str:
        partners = self.finder.partners
        via = self._get_name(partners[0]) if len(partners) == 1 else f"partners of {self._query_name}"
        singular, plural = _SOURCE_TEMPLATES[kind]
        if "{via}" in singular and partners == [answer]:
            singular, plural = _VIA_ANSWER_TEMPLATES
        return (singular if source_count == 1 else plural).format(
            name=self._get_name(first_source), count=source_count, query_entity=self._query_name, via=via
        )

    def _describe_neighbors(self, answer: int, links: Links, has_partner: bool) -> _Evidence:
        if not len(links):
            return None
        neighbor = self._get_name(links.other[0])
        relationship = "a partner of" if has_partner else "which is close to"
        return f"{self._get_name(answer)} dealt with {neighbor}, {relationship} {self._query_name}", links

    def _describe_activity(self, answer: int, links: Links, fact_count: int, role_count: int) -> _Evidence:
        if not len(links):
            return None
        role_clause = f", {role_count:,} in this role" if role_count else ""
        sentence = f"{self._get_name(answer)} has {format_count(fact_count, 'fact')}{role_clause}"
        return sentence + self._format_gap(links), links

    def _describe_attributes(self, answer: int) -> _Evidence:
        """Describe the answer's main attribute: one that it shares, or one that similar answers have."""
        attributes = self.finder.context.attributes.get_attributes(answer)
        salience = compute_attribute_salience(self.finder.workspace.attributes, attributes).ravel()
        finders = self._find_query_holder, self._find_partner_holder, self._find_role_holders
        tried_count = min(np.count_nonzero(salience), _MAX_TRIED_ATTRIBUTES)
        for flat_index in (-salience).argsort(kind="stable")[:tried_count].tolist():
            index, column = divmod(flat_index, len(finders))
            if evidence := finders[column](int(attributes[index]), answer):
                holders, links = evidence
                text = self._format_attribute(answer, attributes, index)
                return f"{self._get_name(answer)} shares {text} with {holders}", links
        return None

    def _find_query_holder(self, attribute: int, answer: int) -> _Evidence:
        return self._query_name, self.finder.links[:0]

    def _find_partner_holder(self, attribute: int, answer: int) -> _Evidence:
        links = self.finder.find_attribute_links(attribute, own_facts_only=True)
        if not len(links := links[links.other != answer]):
            return None
        return f"{self._get_name(links.other[0])}, a partner of {self._query_name}", links

    def _find_role_holders(self, attribute: int, answer: int) -> _Evidence:
        links = self.finder.find_attribute_links(attribute, own_facts_only=False)
        is_cited = (links.other != answer) & (links.entity != answer)
        if not is_cited.any():
            return None
        is_own = links.entity == self.finder.links.entity[0]
        starts_with_own = is_own[is_cited.argmax()]
        links = links[is_cited & (is_own == starts_with_own)]
        sources = self._query_name if starts_with_own else f"entities related to {self._query_name}"
        return f"others that {sources} dealt with, such as {self._get_name(links.other[0])}", links

    def _format_attribute(self, answer: int, attributes: Array, index: int) -> str:
        """Name one of the answer's `attributes`, which end with its name tokens."""
        view = self.finder.view
        if is_token(attributes[index]):
            tokens = tokenize_name(view.entities[answer], get_implicit_types(view))
            return f'the word "{tokens[index - len(attributes)]}"'
        concept = attributes[index] // 2
        if self.encoder and concept < TOPIC_COUNT:
            return f'the topic "{self.encoder.words[concept]}"'
        return f'the concept "{view.concepts.labels[concept - TOPIC_COUNT if self.encoder else concept]}"'

    def _format_gap(self, links: Links) -> str:
        """Return the time gap to the nearest of `links`, such as " (the nearest 2 days earlier)"."""
        axis = self.finder.view.axis
        gaps = axis.floor_to_step(links.time) - self._query_step
        gap = float(gaps[abs(gaps).argmin()])
        prefix = "the nearest " if len(gaps) > 1 else ""
        if not gap:
            return f" ({prefix}at that very time)"
        direction = "earlier" if gap < 0 else "later"
        return f" ({prefix}{io.format_duration(gap, axis)} {direction})"

    def _get_name(self, entity_id: int) -> str:
        if entity_id not in self._names:
            self._names[entity_id] = describe_entity(self.finder.view.entities[entity_id], self.finder.view)
        return self._names[entity_id]

    @cached_property
    def _query_name(self) -> str:
        return self._get_name(self.finder.links.entity[0])

    @cached_property
    def _query_step(self) -> float:
        return float(self.finder.view.axis.floor_to_step(self.finder.links.time[:1])[0])
