"""The methods of `Predictor` that rank and score links."""

from collections.abc import Callable

import polars as pl

from coldlink import io
from coldlink.api.batching import BatchRanker, score_batch
from coldlink.api.entity_queries import convert_entity_collections, encode_query_fields
from coldlink.api.filters import FilterArguments, build_answer_filter
from coldlink.api.names import check_additional_names
from coldlink.api.queries import QueryFields
from coldlink.api.query_concepts import assign_query_sides
from coldlink.api.snapshot import Snapshot
from coldlink.api.types import Duration, FactEnd, Labels, NoveltyFilter, TimeValue
from coldlink.exceptions import ColdlinkError, attribute_errors_to
from coldlink.graph import Candidates
from coldlink.utils.distributed import Cluster
from coldlink.utils.messages import Parameter
from coldlink.utils.validation import require_integer


class PredictionMethods:
    """A base class of `Predictor`. Each method reads `snapshot` once, and so needs no lock."""

    snapshot: Snapshot

    def predict(
        self,
        queries: io.TableSource | None = None,
        *,
        subject: Labels | None = None,
        relation: Labels | None = None,
        object: Labels | None = None,
        time: TimeValue | None = None,
        facts: io.TableSource | None = None,
        concepts: io.TableSource | None = None,
        top: int = 10,
        past_only: bool = False,
        explain: bool = False,
        within: Duration | None = None,
        new: NoveltyFilter | None = None,
        among: Labels | None = None,
        having: Labels | None = None,
        candidates: Candidates = "seen",
        strict: bool = False,
        cluster: Cluster = None,
        callback: Callable[[], None] | None = None,
    ) -> pl.DataFrame:
        """Rank the answers to a table of `queries`, or to a query for each `subject` or each `object`.

        Args:
            queries: A table of facts in which the end to predict is null, empty or `?`.
            subject: The query entity or a list of them, to rank objects. It may be absent from the graph.
            relation: A relation, a relation group, or several: links of any of them are ranked. If it is
                None, links of any relation are ranked.
            object: The query entity or a list of them, to rank subjects.
            time: The time of the link. The default is the step after `now`.
            facts: Additional facts, for this call only.
            concepts: Additional concepts, for this call only: a table, or a dict from entity to concepts.
            top: The maximum number of answers for each query.
            past_only: Whether each query reads only the facts before its time.
            explain: Whether to add `reasons`: the evidence that contributed most, with its facts.
            within: A window length such as "30d". It adds `link_probability`: the probability that the
                link occurs in that window.
            new: Return only entities that the query entity has no link with: by this "relation", or by any
                relation ("pair"). By default, existing pairs are omitted only if pairs never repeat.
            among: Return only these entities, with or without a fact, in place of `candidates`.
            having: Return only entities that have at least one of these concepts.
            candidates: The entities to rank: those with a fact ("seen"), those known only by their concepts
                or attributes ("unseen"), or both in one list ("all").
            strict: Whether a name with no fact and no concept is an error. Otherwise it stands for the known
                name that differs only by case and accents, or else is a newcomer.
            cluster: The address of a Dask scheduler, or a client, whose workers answer the queries.
            callback: A function that is called between small groups of queries. It may block to yield the
                cores to other work, or raise an exception to cancel the call.

        Returns:
            A row for each answer: `query` (from 0), `rank` (from 1), `entity`, `score`, `known` (whether the
            graph contains the fact), `probability` (null if the model gives none), and the predicted fact as
            `subject`, `relation`, `object` and `time`. For a query without a relation, `relation` is null,
            because the probabilities are those of any link, and `likeliest_relation` is the most likely one.
            `query_known` says whether the query entity has a fact or a concept.

        Raises:
            ColdlinkError: A query or an argument is invalid, a relation or a concept of `having` is unknown,
                or the model lacks the ability that `facts`, `past_only`, `explain` or `within` needs.
        """
        fields = convert_entity_collections(QueryFields(subject, relation, object, time))
        if queries is not None and any(field is not None for field in fields):
            raise ColdlinkError(
                t"Pass either {Parameter('queries')} or the subject, relation, object and time of one query, "
                t"not both.",
                "queries",
            )
        require_integer("top", top)
        snapshot = self.snapshot
        view = snapshot.build_view(
            facts, assign_query_sides(concepts, fields, snapshot.graph), past_only, strict
        )
        encoder = snapshot.build_query_encoder(view, strict)
        if queries is None:
            view, encoded_queries = encode_query_fields(encoder, view, fields)
        else:
            with attribute_errors_to("queries"):
                view, encoded_queries = encoder.encode_queries(view, io.read_queries(queries, view))
        filter_arguments = FilterArguments(candidates, new, among, having, strict)
        view, answer_filter = build_answer_filter(snapshot, view, encoded_queries, filter_arguments)
        result_builder = snapshot.create_result_builder(view, explain, within)
        ranker = BatchRanker(result_builder, answer_filter, int(top), past_only)
        return ranker.rank_answers(encoded_queries, cluster, callback)

    def score(
        self,
        pairs: io.TableSource,
        *,
        facts: io.TableSource | None = None,
        concepts: io.TableSource | None = None,
        past_only: bool = False,
        within: Duration | None = None,
        ask: FactEnd = "object",
        strict: bool = False,
        callback: Callable[[], None] | None = None,
    ) -> pl.DataFrame:
        """Score facts. While a pair is scored, every fact between its two entities at its time is masked.

        That includes both directions and all relations, so a fact's mirror does not reveal it.

        Args:
            pairs: A table of facts, each with a subject and an object.
            facts: Additional facts, for this call only.
            concepts: Additional concepts, for this call only.
            past_only: Whether each pair is scored only on the facts before its time.
            within: A window length such as "30d". It adds `link_probability`, as in `predict`.
            ask: The end of each pair that is scored as the answer. The other end is the query entity.
            strict: As for `predict`.
            callback: As for `predict`.

        Returns:
            A row for each pair, in order, with the columns of `predict` except `rank` and `entity`.
            If the graph has titles, they are in `subject_title` and `object_title`.
            For a pair without a relation, `relation` is null and `likeliest_relation` is the most likely one.

        Raises:
            ColdlinkError: A pair or an argument is invalid, a relation is unknown, or the model lacks the
                ability that `facts`, `past_only` or `within` needs.
        """
        snapshot = self.snapshot
        view = snapshot.build_view(facts, concepts, past_only, strict)
        with attribute_errors_to("pairs"):
            view, links = snapshot.build_query_encoder(view, strict).encode_links(
                view, io.read_queries(pairs, view), ask
            )
        check_additional_names(snapshot.graph, view, links.entity, strict)
        result_builder = snapshot.create_result_builder(view, explain=False, within=within)
        return score_batch(result_builder, links, past_only, callback)
