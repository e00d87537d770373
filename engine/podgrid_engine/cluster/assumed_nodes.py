"""What to assume when the input has no Nodes: roomy nodes, or the zones for its pools."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain, count, islice

from podgrid_engine.cluster.label_choice import labels_satisfying, standing_in
from podgrid_engine.cluster.node_templates import (
    KUBELET_LABELS,
    ROOMY,
    NodeTemplate,
    make_nodes,
    zone_letters,
)
from podgrid_engine.cluster.pools.descriptions import Descriptions
from podgrid_engine.model.labels import (
    BETA_REGION,
    BETA_ZONE,
    HOSTNAME,
    REGION,
    ZONE,
    ZONE_ID,
    Labels,
)
from podgrid_engine.model.node import Node
from podgrid_engine.model.selectors import Requirement, Selector
from podgrid_engine.model.shape import PodShape
from podgrid_engine.scheduler.storage import Storage
from podgrid_engine.support.text import counted, listed

_ZONES, _PER_ZONE = 3, 2
# Few machines have this many millicores. Nodes that grew to fit would hide cpu: 500 for 500m.
_IMPLAUSIBLE_CPU = 250_000
ZONE_KEYS = (ZONE, BETA_ZONE, "topology.ebs.csi.aws.com/zone")
# As AWS and Google Cloud name their zones: eu-west-1a, europe-west1-b.
_ZONE_OF_REGION = re.compile(r"([a-z]+-[a-z-]+[0-9]+)-?[a-z]")
# Labels that a cloud's nodes have, under a prefix that nobody else may use.
_CLOUD_LABELS = ("node.kubernetes.io/instance-type", BETA_ZONE, BETA_REGION)


def is_custom(key: str) -> bool:
    """Whether an assumed node may be given this label. One like `kubernetes.io/zone` is a typo."""
    reserved = re.match(r"(topology\.)?(kubernetes|k8s)\.io/", key)
    return not reserved or key in _CLOUD_LABELS


def assume_nodes(
    demand: Sequence[tuple[PodShape, int]], shapes: Sequence[PodShape], pool_zones: Collection[str]
) -> tuple[list[Node], str]:
    """Labelled as `shapes` require, and with room for each shape in `demand` that many times."""
    needs = needs_of(shapes)
    rules = (each for need in needs for each in need.requirements)
    zones = sorted(pool_zones) or filled_up(named(rules, ZONE, BETA_ZONE))
    topology_keys = {term.topology_key for shape in shapes for term in shape.terms}
    topology_keys |= {spread.topology_key for shape in shapes for spread in shape.spreads}
    custom_keys = sorted(filter(is_custom, topology_keys))
    unique = [key for key in custom_keys if re.search("host|node", key.rpartition("/")[2])]
    groups = [
        NodeTemplate(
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


def needs_of(shapes: Iterable[PodShape]) -> list[Selector]:
    """The labels that the pods ask of a node."""
    unlike = {(shape.node_selector, shape.node_affinity): shape for shape in shapes}
    return list(dict.fromkeys(map(_needs, unlike.values())))


def _needs(shape: PodShape) -> Selector:
    terms = shape.node_affinity.node_selector_terms if shape.node_affinity else ()
    return shape.node_selector & Selector(terms[0].match_expressions if terms else ())


def assume_zones(
    shapes: Iterable[PodShape], storage: Storage, pools: Descriptions
) -> dict[str, Labels]:
    """All zones that the input names, and at least three, each with the labels of its cloud."""
    selectors = [each.node_affinity for each in storage.volumes.values()]
    selectors += [each.allowed_topologies for each in storage.classes.values()]
    rules, keys = pools.requirements, set[str]()
    for shape in shapes:
        selectors.append(shape.node_affinity)
        rules += shape.node_selector.requirements
        keys.update(each.topology_key for each in shape.pod_rules)
    for selector in filter(None, selectors):
        rules += (each for term in selector.node_selector_terms for each in term.match_expressions)
    keys.update(each.key for each in rules)

    zones = filled_up(named(rules, *ZONE_KEYS) | pools.zones)
    region = region_of(zones) or min(named(rules, REGION, BETA_REGION), default="region-1")
    ids = chain(sorted(named(rules, ZONE_ID)), (f"{region}-az{number}" for number in count(1)))
    return {
        zone: {BETA_ZONE: zone, REGION: region, BETA_REGION: region}
        | ({ZONE_ID: next(ids)} if ZONE_ID in keys else {})
        for zone in zones
    }


def region_of(zones: Iterable[str]) -> str | None:
    """The region that the zones' names imply, if any."""
    return next((found[1] for zone in zones if (found := _ZONE_OF_REGION.fullmatch(zone))), None)


def named(rules: Iterable[Requirement], *keys: str) -> set[str]:
    """The values that the rules ask of these labels."""
    about = (each for each in rules if each.key in keys and each.operator == "In")
    return {value for each in about for value in each.values}


def filled_up(zones: Collection[str], wanted: int = _ZONES) -> list[str]:
    """These zones, and as many with similar names as it takes to have the number wanted."""
    others = (name for name in _names_like(min(zones, default="")) if name not in zones)
    return sorted([*zones, *islice(others, max(0, wanted - len(zones)))])


def _names_like(zone: str) -> Iterator[str]:
    """Beside eu-west-1a come eu-west-1b and eu-west-1c."""
    stem = zone[:-1] if re.search(r"[0-9-][a-z]$", zone) else "zone-"
    return (stem + zone_letters(index) for index in count())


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
    return [standing_in(labels_satisfying(group) or {}) for group in groups]


def _allocatable(demand: Iterable[tuple[PodShape, int]]) -> dict[str, int]:
    """Doubled until a node could hold a third of all pods and the largest beside them."""
    total: dict[str, int] = {}
    largest: dict[str, int] = {}
    for shape, replicas in demand:
        for name, amount in {**shape.requests, "pods": 1}.items():
            if name != "cpu" or amount < _IMPLAUSIBLE_CPU:
                total[name] = total.get(name, 0) + amount * replicas
                largest[name] = max(largest.get(name, 0), amount)
    allocatable = dict(ROOMY)
    for name in total:
        amount = allocatable.get(name, 8)
        while amount < total[name] // _ZONES + largest[name] and amount < 2**54:
            amount *= 2
        allocatable[name] = amount
    return allocatable
