"""The evidence model: a learned ranker of features that count the facts near a query entity.

Its weights refer to no entity or relation. One compiled traversal (`kernels.traversal`) answers a query:

1. `context`: collect a *pool* of nearby entities, and measure the *affinity* of each to the query entity.
   From the pool, select ten weighted sets of *context entities*, such as its partners and its peers.
2. `retrieval`: read the context entities' facts, and give their targets a *retrieval score*. The best
   are the *candidates*. A small network, the *pre-ranker*, keeps a *shortlist*; the rest is the *tail*.
   On a log, `votes` and the `factors` add collaborative filtering, and more candidates.
3. `aggregation`: each fact sends its target a *message* of 16 *channels*, each a relation kernel times a
   time kernel. A candidate's messages are summed for each set of context entities.
4. `features`: add the candidate's own activity, its neighbors' affinity and its match to the *profiles*,
   which are the attributes that the answer is expected to have. `schema` names every feature.
5. `mlp`: the *ranker* takes a softmax over the shortlist and a *residual* class for all other entities.
6. `extras`: small networks score entities without a fact, and replace candidates that a filter removes.

A *partner* of an entity shares a fact with it. An *attribute* is a concept or a name token, and its
*homophily* is how often the partners of an entity with that attribute have it too.

`statistics` are counted from one graph. `weights` are learned (`training`), and suit other graphs too.
`explanations` attributes a score to kinds of evidence, and `hazard` predicts a link within a time window.
"""
