"""The cluster autoscaler's node groups: as a NodeGroup describes them, or as labels suggest."""

from collections.abc import Iterator, Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from podgrid_engine.admission.validation.names import LABEL_VALUE
from podgrid_engine.cluster.ec2.instances import did_you_mean, ec2_types
from podgrid_engine.cluster.ec2.node_setup import NodeSetup
from podgrid_engine.cluster.label_choice import standing_in
from podgrid_engine.cluster.node_templates import KUBELET_LABELS
from podgrid_engine.cluster.pools.instance_types import (
    CatalogType,
    InstanceType,
    ZoneLabels,
    ec2_shape,
    ladder,
)
from podgrid_engine.cluster.pools.node_pools import POOL_LABEL
from podgrid_engine.cluster.pools.pool import NODE_GROUP, NODES, Offering, Pool
from podgrid_engine.cluster.pools.reading import (
    StrictApi,
    check_labels,
    check_syntax,
    check_taints,
    machine_amounts,
    own_spec,
)
from podgrid_engine.model.document import Document
from podgrid_engine.model.labels import BETA_ZONE, HOSTNAME, INSTANCE_TYPE, ZONE, Labels
from podgrid_engine.model.node import Node, Taint
from podgrid_engine.model.quantity import Quantity
from podgrid_engine.model.refusal import invalid
from podgrid_engine.model.selectors import Selector
from podgrid_engine.scheduler.nodes import NodeTable

MOST_NODES = 5000
_GKE = "cloud.google.com/gke-nodepool"
OWN_LABEL = "podgrid.io/node-group"
GROUP_LABELS = (
    "eks.amazonaws.com/nodegroup",
    "alpha.eksctl.io/nodegroup-name",
    _GKE,
    "kubernetes.azure.com/agentpool",
    "agentpool",
    OWN_LABEL,
)
# Taints that tell of one node's condition, which a new node does not share.
_PASSING_TAINTS = (
    "node.kubernetes.io/",
    "node.cloudprovider.kubernetes.io/",
    "cloud.google.com/impending-node-termination",
    "NodeWithImpairedVolumes",
    "ToBeDeletedByClusterAutoscaler",
    "DeletionCandidateOfClusterAutoscaler",
    "ignore-taint.cluster-autoscaler.kubernetes.io/",
    "startup-taint.cluster-autoscaler.kubernetes.io/",
    "status-taint.cluster-autoscaler.kubernetes.io/",
)
_GENERIC_CPU = 8000


class _NodeGroupSpec(StrictApi, frozen=True):
    max_size: int
    min_size: int = 0
    node_selector: dict[str, str] = {}
    zones: tuple[str, ...] = ()
    instance_type: str = ""
    allocatable: dict[str, Quantity] = {}
    labels: dict[str, str] = {}
    taints: tuple[Taint, ...] = ()


class NodeGroup(Struct, frozen=True):
    """As written, before it is known which nodes the cluster has."""

    document: Document
    spec: _NodeGroupSpec
    # For as long as it has no node to copy. None if nothing says.
    shape: Offering | None
    # By instance type.
    prices: Mapping[str, float | None]

    def pools(self, zone_labels: ZoneLabels) -> Iterator[Pool]:
        """One for each zone that it names."""
        name, spec, nodes = self.document.key.name, self.spec, zone_labels.nodes
        used = (key for key in GROUP_LABELS if name in nodes.topology(key).code_of)
        identity = spec.node_selector or {next(used, OWN_LABEL): name}
        everywhere = _copies(nodes.where(nodes.selected_by(Selector.of(identity))))
        zones = sorted(set(spec.zones))
        for zone in zones or [""]:
            members = Selector.of({**identity, **_in_zone(zone, nodes)})
            models = [each for each in everywhere if zone in ("", each.node.zone)]
            offers = models or self._from_zero(zone, identity, everywhere, zone_labels)
            title = f"{name}-{zone}" if len(zones) > 1 else name
            yield replace(
                _group(title, members, offers, self.prices),
                document=self.document,
                limits={NODES: spec.max_size},
                min_size=spec.min_size,
            )

    def _from_zero(
        self, zone: str, identity: Labels, siblings: Sequence[Offering], zone_labels: ZoneLabels
    ) -> list[Offering]:
        spec = self.spec
        generic = next(s.offer for s in ladder("") if s.offer.node.size["cpu"] == _GENERIC_CPU)
        offer = self.shape or next(iter(siblings), None)
        offer = offer or replace(generic, origin="a generic shape of 8 cpu (see allocatable)")
        # A node of another zone tells where it is in more labels than the standard ones.
        own = {
            key: zone if value == offer.node.zone else value
            for key, value in offer.node.labels.items()
            if not key.startswith("topology.")
        }
        labels = {**KUBELET_LABELS, **own, **identity, **spec.labels}
        if spec.instance_type:
            labels[INSTANCE_TYPE] = spec.instance_type
        labels = standing_in(labels) if offer.generic else labels
        node = replace(offer.node, labels=labels, taints=spec.taints or offer.node.taints)
        zone = zone or node.zone or min(zone_labels.models, default="")
        zones = [zone] if zone else [] if len(zone_labels.nodes) else zone_labels.zones
        labelled = {each: zone_labels.labels(each) for each in zones}
        return zone_labels.offers([InstanceType(replace(offer, node=node))], labelled)


def read_node_group(document: Document, catalog: Sequence[CatalogType]) -> NodeGroup:
    spec = own_spec(document, _NodeGroupSpec)
    if not 0 <= spec.min_size <= min(spec.max_size, MOST_NODES):
        raise invalid(("spec", "minSize"), f"must be from 0 to maxSize, and at most {MOST_NODES:,}")
    check_labels(spec.node_selector, ("spec", "nodeSelector"))
    check_labels(spec.labels, ("spec", "labels"))
    check_taints(spec.taints, ("spec", "taints"))
    for index, zone in enumerate(spec.zones):
        check_syntax(zone, LABEL_VALUE, ("spec", "zones", index))
    shape = None
    if spec.allocatable:
        allocatable = machine_amounts(spec.allocatable, ("spec", "allocatable"))
        shape = Offering(
            Node(name="", labels={}, allocatable=allocatable), "the size that it states"
        )
    name = spec.instance_type or spec.labels.get(INSTANCE_TYPE, "")
    listing = next((each for each in reversed(catalog) if each.name == name), None)
    if shape is None and listing:
        shape = listing.shape(None).offer
    elif shape is None and name and (type_ := ec2_types().get(name)):
        shape = ec2_shape(type_, NodeSetup(label_prefix="")).offer
    elif shape is None and spec.instance_type:
        problem = f"neither AWS nor an InstanceCatalog has {name}; add it, or give allocatable."
        raise invalid(("spec", "instanceType"), (problem + did_you_mean(name)).removesuffix("."))
    prices = {each.name: each.price for each in catalog}
    return NodeGroup(document, spec, shape, prices)


def inferred_groups(
    nodes: NodeTable, described: Sequence[Pool], prices: Mapping[str, float | None]
) -> list[Pool]:
    """Of the nodes that no pool has. GKE runs one group in each zone of a node pool."""
    free = ~nodes.topology(POOL_LABEL).present
    for pool in described:
        free = free & ~nodes.selected_by(pool.members)
    grouped: dict[tuple[str, str, str], list[Node]] = {}
    for node in nodes.where(free):
        if key := next((key for key in GROUP_LABELS if node.labels.get(key)), None):
            zone = node.zone if key == _GKE else ""
            grouped.setdefault((node.labels[key], key, zone), []).append(node)
    pools = []
    for (name, key, zone), members in sorted(grouped.items(), key=lambda item: item[0]):
        selector = Selector.of({key: name, **_in_zone(zone, nodes)})
        pool = _group(f"{name}-{zone}" if zone else name, selector, _copies(members), prices)
        note = (
            f"Assuming that the cluster autoscaler grows the nodes of {key}={name} without limit."
        )
        pools.append(replace(pool, assumptions=(note, *pool.assumptions)))
    return pools


def _in_zone(zone: str, nodes: NodeTable) -> Labels:
    beta = BETA_ZONE in nodes.label_keys and ZONE not in nodes.label_keys
    return {BETA_ZONE if beta else ZONE: zone} if zone else {}


def _copies(members: Sequence[Node]) -> list[Offering]:
    """A template from one member in each zone, a sound one if there is one."""
    ranked = sorted(members, key=lambda node: (node.unschedulable, len(node.taints)), reverse=True)
    return [
        Offering(
            Node(
                name="",
                labels={k: v for k, v in node.labels.items() if k != HOSTNAME and v != node.name},
                allocatable=node.allocatable,
                capacity=node.capacity,
                taints=tuple(t for t in node.taints if not t.key.startswith(_PASSING_TAINTS)),
            ),
            "the shapes of its nodes",
        )
        for _, node in sorted({node.zone: node for node in ranked}.items())
    ]


def _group(
    name: str, members: Selector, offers: Sequence[Offering], prices: Mapping[str, float | None]
) -> Pool:
    note = (
        f"The node group {name} spans zones; assuming that each new node starts in the zone that"
        " needs it, which the cluster autoscaler cannot ask for."
    )
    return Pool(
        kind=NODE_GROUP,
        name=name,
        document=None,
        members=members,
        offers=[replace(each, price=prices.get(each.node.instance_type)) for each in offers],
        taints=offers[0].node.taints if offers else (),
        assumptions=(note,) if len(offers) > 1 else (),
    )
