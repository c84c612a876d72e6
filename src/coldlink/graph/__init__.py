"""The temporal knowledge graph: labels as integer ids, indexed facts, concepts and the time axis.

- A *fact* is (subject, relation, object, time).
- A *link* is a fact seen from one of its ends: (entity, directed relation, time, other entity). Each fact
  has two links. A *query* is a link without its other entity, which is the *answer*.
- A *directed relation* is 2r for relation r seen from the subject, and 2r + 1, its inverse, from the object.
- A *view* is a `Graph` derived from another by adding facts, masking facts or setting a cutoff. Graphs are
  immutable, so a view shares the stored facts and their index, and is cheap to create.
- The *overlay* of a view is its added and hidden (masked) facts, indexed apart from the stored ones.
  *Compacting* merges the overlay into the stored facts.
- The *cutoff* of a view is the time from which it omits all facts.
- The *visible* facts of a view are those that are stored or added, not hidden, and before the cutoff.
- A *concept* is a category of entities, such as a country or a sector.
- A *step* is the time resolution of the data, such as a day.
"""

from coldlink.graph.concepts import TIMELESS, Concepts, Memberships
from coldlink.graph.facts import Candidates, Facts, Links, Queries
from coldlink.graph.graph import Graph, Split
from coldlink.graph.relations import ANY_RELATION
from coldlink.graph.store import FactStore
from coldlink.graph.time_axis import TimeAxis
from coldlink.graph.time_zones import DAY
from coldlink.graph.vocabulary import Vocabulary

__all__ = [
    "ANY_RELATION",
    "DAY",
    "TIMELESS",
    "Candidates",
    "Concepts",
    "FactStore",
    "Facts",
    "Graph",
    "Links",
    "Memberships",
    "Queries",
    "Split",
    "TimeAxis",
    "Vocabulary",
]
