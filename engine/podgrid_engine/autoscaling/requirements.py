"""A pod's rules as the scheduler's filters read them, for each node affinity term in turn."""

from collections.abc import Sequence

from msgspec import Struct, structs

from podgrid_engine.cluster.pools.pool import BETA_LABELS
from podgrid_engine.model.selectors import Requirement, Selector
from podgrid_engine.model.shape import AffinityTerm, PodShape, Spread


class Requirements(Struct, frozen=True, eq=False):
    labels: Selector
    terms: Sequence[AffinityTerm] = ()
    spreads: Sequence[Spread] = ()


def node_rules(shape: PodShape) -> list[Selector]:
    """The alternatives that a new node can meet. Nobody knows its name, so no matchFields."""
    if shape.node_affinity is None:
        return [renamed(shape.node_selector.requirements)]
    return [
        renamed(shape.node_selector.requirements + term.match_expressions)
        for term in shape.node_affinity.node_selector_terms
        if term.match_expressions and not any(each.operator == "In" for each in term.match_fields)
    ]


def renamed(requirements: Sequence[Requirement]) -> Selector:
    """The kubelet sets some labels under an old name too. Offers have only the current one."""
    current = (structs.replace(r, key=BETA_LABELS.get(r.key, r.key)) for r in requirements)
    return Selector(tuple(current))


def hard_requirements(shape: PodShape, spreads: Sequence[Spread]) -> list[Requirements]:
    """The cluster autoscaler runs filters alone, so it knows nothing of preferences."""
    terms = [term for term in shape.terms if term.required]
    return [Requirements(rule, terms, spreads) for rule in node_rules(shape)]
