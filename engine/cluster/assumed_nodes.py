"""The cluster to assume when the input has no Nodes: roomy, and labelled as the pods require."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence

from podgrid.engine.cluster.label_choice import labels_satisfying
from podgrid.engine.cluster.node_groups import (
    KUBELET_LABELS,
    ROOMY,
    NodeGroup,
    make_nodes,
    zone_letters,
)
from podgrid.engine.model.labels import BETA_REGION, BETA_ZONE, HOSTNAME, REGION, ZONE
from podgrid.engine.model.node import Node
from podgrid.engine.model.selectors import Requirement, Selector
from podgrid.engine.model.shape import PodShape
from podgrid.engine.text import counted, listed

_ZONES, _PER_ZONE = 3, 2
# Labels that a cloud's nodes have, under a prefix that nobody else may use.
_CLOUD_LABELS = ("node.kubernetes.io/instance-type", BETA_ZONE, BETA_REGION)


def is_custom(key: str) -> bool:
    """Whether an assumed node may be given this label. One like `kubernetes.io/zone` is a typo."""
    reserved = re.match(r"(topology\.)?(kubernetes|k8s)\.io/", key)
    return not reserved or key in _CLOUD_LABELS


def assume_nodes(
    demand: Sequence[tuple[PodShape, int]], pool_zones: Collection[str] = ()
) -> tuple[list[Node], str]:
    """`demand` holds each pod shape with its number of replicas. Pools tell the real zones."""
    needs = list(dict.fromkeys(_needs(shape) for shape, _ in demand))
    zones = sorted(pool_zones) or _zone_names(needs)
    topology_keys = {term.topology_key for shape, _ in demand for term in shape.terms}
    topology_keys |= {spread.topology_key for shape, _ in demand for spread in shape.spreads}
    custom_keys = sorted(filter(is_custom, topology_keys))
    unique = [key for key in custom_keys if re.search("host|node", key.rpartition("/")[2])]
    groups = [
        NodeGroup(
            [_PER_ZONE] * len(zones),
            _allocatable(demand),
            labels,
            zonal_labels=dict.fromkeys([ZONE, *custom_keys], zones),
            unique_labels=unique,
        )
        for labels in _label_sets(needs, set(custom_keys))
    ]
    note = (
        f"The input has no Nodes; assuming {counted(len(zones), 'zone')} of {_PER_ZONE} roomy nodes"
    )
    added = {key for group in groups for key in group.labels} - KUBELET_LABELS.keys()
    if keys := sorted(added.union(custom_keys)):
        note += f", labelled with {listed(keys)}"
    if len(groups) > 1:
        note += f", for each of {len(groups)} sets of labels that exclude one another"
    return make_nodes(groups), f"{note}. Give your own with --nodes or -f."


def _needs(shape: PodShape) -> Selector:
    terms = shape.node_affinity.node_selector_terms if shape.node_affinity else ()
    return shape.node_selector & Selector(terms[0].match_expressions if terms else ())


def _zone_names(needs: Iterable[Selector]) -> list[str]:
    named = {
        value
        for need in needs
        for each in need.requirements
        if each.key in (ZONE, BETA_ZONE) and each.operator == "In"
        for value in each.values
    }
    spare = (f"zone-{zone_letters(index)}" for index in range(2 * _ZONES))
    others = [name for name in spare if name not in named]
    return sorted([*named, *others[: max(0, _ZONES - len(named))]])


def _label_sets(needs: Iterable[Selector], varying: set[str]) -> list[dict[str, str]]:
    """As few sets of labels as it takes for every pod to find one that it accepts."""
    groups: list[list[Requirement]] = [[]]
    for need in needs:
        wanted = [
            each
            for each in need.requirements
            if each.key not in (ZONE, BETA_ZONE, HOSTNAME)
            and (is_custom(each.key) or each.key in (*KUBELET_LABELS, REGION))
            and (each.key not in varying or each.operator == "In")
        ]
        group = next(
            (each for each in groups if labels_satisfying(each + wanted) is not None), None
        )
        if group is not None:
            group += wanted
        elif labels_satisfying(wanted) is not None:
            groups.append(wanted)
    return [labels_satisfying(group) or {} for group in groups]


def _allocatable(demand: Iterable[tuple[PodShape, int]]) -> dict[str, int]:
    """Doubled until a node could hold a third of all pods and the largest beside them."""
    total: Counter[str] = Counter()
    largest: Counter[str] = Counter()
    for shape, replicas in demand:
        requests = {**shape.requests, "pods": 1}
        total.update({name: amount * replicas for name, amount in requests.items()})
        largest |= Counter(requests)
    allocatable = dict(ROOMY)
    for name in total:
        amount = allocatable.get(name, 8)
        while amount < total[name] // _ZONES + largest[name] and amount < 2**54:
            amount *= 2
        allocatable[name] = amount
    return allocatable
