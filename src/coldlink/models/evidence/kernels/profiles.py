"""Answer profiles: the attributes of the entities that the evidence points to.

If entities like the query entity have links to "Police (Peru)" and "Police (Chad)", then "Police (Kenya)"
fits, although no fact leads to it. A homophilous attribute ("Peru") indicates the answer's community, and any
other ("Police") its *role*, so the two are counted apart.

A profile has `WIDTH` columns: [`PROFILE_SOURCES`, concept or token, role or homophily].
"""

import numpy as np

from coldlink.models.evidence.attributes import AttributeIndex, is_token
from coldlink.models.evidence.kernels import simd
from coldlink.models.evidence.kernels.inputs import TraversalContext
from coldlink.models.evidence.kernels.numeric import select_largest
from coldlink.models.evidence.kernels.simd import WIDTH
from coldlink.models.evidence.kernels.similarity import (
    HOMOPHILY_PRIORITY,
    PARTNER_HOMOPHILY_PRIORITY,
    find_attribute_range,
    get_attribute_row,
)
from coldlink.models.evidence.kernels.workspace import (
    OVERLAP,
    ActiveAttributes,
    Workspace,
    activate_attribute,
)
from coldlink.models.evidence.schema import AFFINITY, PROFILE_SOURCES
from coldlink.utils.arrays import Array
from coldlink.utils.jit import compile_inline, compile_subroutine

_SOURCES = tuple(getattr(AFFINITY, name) for name in PROFILE_SOURCES)
_COLUMNS_PER_SOURCE = WIDTH // len(_SOURCES)
_COLUMNS_PER_TYPE = 2
_ROLE_COLUMN, _HOMOPHILY_COLUMN = range(_COLUMNS_PER_TYPE)
_MAX_ENTITIES_PER_SOURCE = 64
# Brings a squared IDF into the range of a homophily.
_IDF_DIVISOR = 16


@compile_subroutine
def build_profiles(context: TraversalContext, workspace: Workspace) -> None:
    """Fill `workspace.attributes.profiles` from the entities with the highest affinity of each source."""
    statistics = context.statistics
    pool = workspace.pool
    active = workspace.attributes
    scratch = workspace.scratch
    for index in range(pool.size[0]):
        for source in range(len(_SOURCES)):
            scratch.values[source, index] = pool.affinity[index, _SOURCES[source]]

    for source in range(len(_SOURCES)):
        weights = scratch.values[source, : pool.size[0]]
        count = select_largest(weights, _MAX_ENTITIES_PER_SOURCE, 0.0, scratch.histogram, scratch.indices)
        total_weight = 0.0
        for index in scratch.indices[:count]:
            total_weight += np.sqrt(weights[index])
        for index in scratch.indices[:count]:
            share = np.sqrt(weights[index]) / total_weight
            attributes, start, stop = find_attribute_range(context.attributes, pool.entities[index])
            for attribute in attributes[start:stop]:
                activate_attribute(active, attribute)
                row = get_attribute_row(statistics, attribute)
                homophily = statistics.homophily[row]
                role_weight = share * statistics.idf_squared[row] * (1 - homophily) ** 2 / _IDF_DIVISOR
                column = _COLUMNS_PER_SOURCE * source + _COLUMNS_PER_TYPE * is_token(attribute)
                active.profiles[attribute, column + _ROLE_COLUMN] += role_weight
                active.profiles[attribute, column + _HOMOPHILY_COLUMN] += share * homophily


@compile_inline
def match_profiles(index: AttributeIndex, profiles: Array, entity: int) -> simd.Vector:
    """Return the sum of the profiles of the attributes of `entity`, over the square root of their count."""
    attributes, start, stop = find_attribute_range(index, entity)
    weight = np.float32(1 / np.sqrt(max(stop - start, 1)))
    total = simd.zeros()
    for attribute in attributes[start:stop]:
        total = simd.fma_scalar(weight, simd.load(profiles, attribute * WIDTH), total)
    return total


@compile_inline
def sum_profiles(profiles: Array, attribute: int) -> float:
    """Return how strongly all profiles together indicate `attribute`."""
    return simd.reduce_sum(simd.load(profiles, attribute * WIDTH))


def compute_attribute_salience(active: ActiveAttributes, attributes: Array) -> Array:
    """Return the weights [attributes, 3]: shared with the query entity, with its partners, and as a role."""
    overlap = active.overlap_weights[attributes]
    shared_weights = overlap[:, OVERLAP.similarity] + HOMOPHILY_PRIORITY * overlap[:, OVERLAP.homophily]
    partner_weights = PARTNER_HOMOPHILY_PRIORITY * overlap[:, OVERLAP.partner_homophily]
    role_weights = active.profiles[attributes, _ROLE_COLUMN::_COLUMNS_PER_TYPE].sum(axis=1)
    return np.column_stack([shared_weights, partner_weights, role_weights])
