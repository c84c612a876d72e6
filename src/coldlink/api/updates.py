"""Deriving a graph with added or removed tables, and rebuilding it."""

from dataclasses import replace

import polars as pl

from coldlink import io
from coldlink.api.names import resolve_concepts, resolve_entities
from coldlink.exceptions import ColdlinkError, attribute_errors_to
from coldlink.graph import Graph
from coldlink.io.options import DEFAULT_OPTIONS
from coldlink.io.parsing.conventions import SIDES, Conventions
from coldlink.io.parsing.sides import add_side_entities, move_untyped_concepts
from coldlink.io.readers.aliases import merge_aliases
from coldlink.io.readers.attributes import apply_attributes, drop_fact_options
from coldlink.utils.messages import Parameter


def add_sources(
    graph: Graph,
    facts: io.TableSource | None,
    concepts: io.TableSource | None,
    options: io.ReadOptions = DEFAULT_OPTIONS,
    *,
    resolve_names: bool = False,
) -> Graph:
    """Return a view of `graph` with aliases merged, and then facts, concepts and attributes added.

    With `resolve_names`, a variant of a name of `graph` stands for that name: see `api.names`.
    """
    if options.aliases is not None:
        with attribute_errors_to("aliases"):
            graph = io.apply_aliases(graph, options.aliases, options)
        options = replace(options, aliases=None)  # The graph stores them, and a pipe can be read only once.
    fact_table = concept_table = None
    if facts is not None:
        with attribute_errors_to("facts"):
            # Fact rows may have concept columns.
            fact_table, concept_table, graph = io.read_facts_with_graph(facts, graph, options)
        if resolve_names:
            fact_table = resolve_entities(graph, fact_table, SIDES, "facts")
        options = replace(options, query=None)  # It selects only the facts.
    elif options.relation_groups is not None:
        graph = io.apply_relation_groups(graph, options)
    if concepts is not None:
        with attribute_errors_to("concepts"):
            memberships = io.read_concepts(concepts, add_side_entities(graph, fact_table), options)
        concept_table = memberships if concept_table is None else pl.concat([concept_table, memberships])
    if resolve_names and concept_table is not None and len(concept_table):
        concept_table = resolve_entities(graph, concept_table, ["entity"], "concepts")
        concept_table = resolve_concepts(graph, concept_table, "concepts")
    view = graph.add_tables(fact_table, concept_table)
    if fact_table is None:
        return apply_attributes(view, options)
    view = move_untyped_concepts(view, fact_table["subject"], fact_table["object"])
    view = _store_new_types(view, fact_table)
    if options.attributes is not None:
        view = apply_attributes(view, drop_fact_options(options))
    return (
        view
        if graph.axis.has_final_step(graph.facts, fact_table["time"].to_numpy())
        else view.revise_time_step()
    )


def remove_sources(
    graph: Graph, facts: io.TableSource | None, concepts: io.TableSource | None, options: io.ReadOptions
) -> Graph:
    """Return a view of `graph` without `facts` and `concepts`. Concept columns in `facts` are ignored."""
    if options.attributes is not None:
        raise ColdlinkError(
            t"{Parameter('attributes')} cannot be removed. Add rows with empty cells to clear them, "
            t"or erase entities with {Parameter('entities')}.",
            "attributes",
        )
    fact_table = None if facts is None else io.read_facts(facts, graph, options)[0]
    concept_table = None if concepts is None else io.read_concepts(concepts, graph, options)
    return graph.remove_tables(fact_table, concept_table).revise_time_step()


def rebuild_graph(graph: Graph) -> Graph:
    """Return the graph that reading the facts and concepts of `graph` gives: new ids, and no unused label."""
    graph = merge_aliases(graph)
    facts = graph.decode_facts(graph.facts.get_visible())
    concepts = graph.decode_concepts()
    if types := Conventions.from_graph(graph).types:
        # A type is a concept that each fact implies. Alone, it is the remainder of removed facts.
        has_facts = pl.Series(graph.degrees[graph.concepts.get_memberships().entity] > 0)
        is_type = pl.col("concept").is_in(types) & pl.col("entity").str.starts_with(pl.col("concept") + ":")
        concepts = concepts.filter(~(is_type & pl.col("entity").is_unique() & ~has_facts))
    rebuilt_graph = Graph.from_tables(facts, concepts, graph.axis)
    if graph.titles:
        rebuilt_graph = rebuilt_graph.assign_titles(graph.decode_titles()).compact()
    return replace(rebuilt_graph, integer_ids=graph.integer_ids, conventions=graph.conventions)


def _store_new_types(graph: Graph, facts: pl.DataFrame) -> Graph:
    """Return `graph` with any new types of `facts` in its conventions, so that aliases cover them."""
    if "type_columns" not in graph.conventions:
        return graph
    conventions = Conventions.from_graph(graph)
    labels = {label for side in conventions.type_columns for label in facts[side].to_list()}
    types = {*conventions.types, *(label.partition(":")[0] for label in labels)}
    if len(types) == len(conventions.types):
        return graph
    return merge_aliases(replace(graph, conventions={**graph.conventions, "types": sorted(types)}))
