"""Targets, and the virtual node by which the source cluster knows each."""

import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping

from msgspec import Struct

from podgrid_engine.model.document import Document
from podgrid_engine.model.inventory import Inventory
from podgrid_engine.model.labels import Labels
from podgrid_engine.model.node import Node, Taint
from podgrid_engine.model.paths import value_at
from podgrid_engine.multicluster.election import ADMIRALTY, GROUP, PREFIX, PROVIDER, go_pattern
from podgrid_engine.multicluster.names import SOURCE
from podgrid_engine.scheduler.nodes import NodeTable
from podgrid_engine.support.memo import memo
from podgrid_engine.support.struct_fields import compared_without

TARGET_NAME = f"{PREFIX}target-name"
_TARGET_NAMESPACE = f"{PREFIX}target-namespace"
_CLUSTER_TARGET_NAME = f"{PREFIX}cluster-target-name"
_FIXED_LABELS = {
    PROVIDER: ADMIRALTY,
    "type": "virtual-kubelet",
    "kubernetes.io/role": "cluster",
    "node.kubernetes.io/exclude-from-external-load-balancers": "true",
    "alpha.service-controller.kubernetes.io/exclude-balancer": "true",
}
_TAINT = Taint(PROVIDER, ADMIRALTY, "NoSchedule")
_LONGEST_NAME, _HASH_LENGTH = 253, 10


@compared_without("document")
class Target(Struct, frozen=True):
    name: str
    # It is empty for a ClusterTarget.
    namespace: str = ""
    is_self: bool = False
    excluded_labels: re.Pattern[str] | None = None
    # Why Admiralty skips it, if it does.
    flaw: str = ""
    # It is None if the target is only assumed, or known by its virtual node.
    document: Document | None = None

    @property
    def member(self) -> str:
        return SOURCE if self.is_self else self.name

    @property
    def title(self) -> str:
        return f"{'Target' if self.namespace else 'ClusterTarget'} {self.name}"

    @property
    def node_name(self) -> str:
        parts = (ADMIRALTY, self.namespace, self.name)
        name = "-".join(filter(None, parts))
        if "-" not in self.namespace + self.name and len(name) <= _LONGEST_NAME:
            return name
        digest = hashlib.sha256("/".join(parts).encode()).hexdigest()[:_HASH_LENGTH]
        return f"{name[: _LONGEST_NAME - _HASH_LENGTH - 1].rstrip('-')}-{digest}"

    @property
    def identity(self) -> Labels:
        if self.namespace:
            return {_TARGET_NAMESPACE: self.namespace, TARGET_NAME: self.name}
        return {_CLUSTER_TARGET_NAME: self.name}

    def serves(self, namespace: str) -> bool:
        return self.namespace in ("", namespace)

    def excludes(self, key: str, value: str) -> bool:
        return bool(self.excluded_labels and self.excluded_labels.search(f"{key}={value}"))


def written_targets(inventory: Inventory) -> list[Target]:
    """Targets come before ClusterTargets."""
    keys = [
        key
        for key in inventory.documents
        if key.group == GROUP and key.kind in ("Target", "ClusterTarget")
    ]
    keys.sort(key=lambda key: (key.kind != "Target", key))
    return [_read_target(inventory.documents[key]) for key in keys]


def _read_target(document: Document) -> Target:
    key, body = document.key, document.body
    is_self = value_at(body, ("spec", "self")) is True
    flaw = ""
    if is_self == (value_at(body, ("spec", "kubeconfigSecret")) is not None):
        flaw = "it needs exactly one of `self: true` and `kubeconfigSecret`"
    excluded = value_at(body, ("spec", "excludedLabelsRegexp"))
    try:
        pattern = go_pattern(excluded) if isinstance(excluded, str) else None
    except re.error:
        # Admiralty logs the error, and excludes nothing.
        pattern = None
    namespace = key.namespace if key.kind == "Target" else ""
    return Target(key.name, namespace, is_self, pattern, flaw, document)


def is_virtual(node: Node) -> bool:
    return node.labels.get(PROVIDER) == ADMIRALTY


def targets_behind(nodes: Iterable[Node]) -> Iterator[Target]:
    """The targets that existing virtual nodes stand for."""
    for labels in (node.labels for node in nodes):
        if name := labels.get(TARGET_NAME) or labels.get(_CLUSTER_TARGET_NAME):
            yield Target(name, labels.get(_TARGET_NAMESPACE, ""))


@memo
def label_values(nodes: NodeTable) -> Mapping[str, set[str]]:
    values = defaultdict(set)
    for node in nodes:
        for key, value in node.labels.items():
            values[key].add(value)
    return dict(values)


def huge_page_sizes(resources: Mapping[str, int]) -> list[str]:
    return [name for name, amount in resources.items() if amount and name.startswith("hugepages-")]


@memo
def virtual_node(nodes: NodeTable, target: Target, source_mixes_pages: bool) -> Node:
    """Make a node with the labels that the target's nodes share, and their summed resources.

    Huge pages of several sizes are all left out, unless a node of the source has several too.
    """
    agreed = {key: min(values) for key, values in label_values(nodes).items() if len(values) == 1}
    passed_on = {key: value for key, value in agreed.items() if not target.excludes(key, value)}
    allocatable: Counter[str] = Counter()
    for node in nodes:
        allocatable.update(node.allocatable)
    if len(sizes := huge_page_sizes(allocatable)) > 1 and not source_mixes_pages:
        for name in sizes:
            del allocatable[name]
    return Node(
        name=target.node_name,
        labels={**_FIXED_LABELS, **target.identity, **passed_on},
        allocatable={name: min(amount, 2**63 - 1) for name, amount in allocatable.items()},
        taints=(_TAINT,),
        cluster=target.name,
    )
