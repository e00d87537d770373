"""Sorts the nodes by node group or pool, and those that are in none by what they share."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence

import numpy as np
from msgspec import Struct

from podgrid_engine.cluster.pools.node_groups import GROUP_LABELS
from podgrid_engine.cluster.pools.node_pools import POOL_LABEL
from podgrid_engine.model.node import Node, Taint
from podgrid_engine.scheduler.nodes import NodeTable, Positions
from podgrid_engine.support.lazy import lazy
from podgrid_engine.support.memo import memo
from podgrid_engine.support.text import counted

_KARPENTER_LABELS = (POOL_LABEL, "karpenter.sh/provisioner-name")
# Karpenter comes first, since on AKS its nodes carry the label of an agent pool as well.
_NAMING_LABELS = (*_KARPENTER_LABELS, *GROUP_LABELS, "kops.k8s.io/instancegroup")
_SPOT_LABELS = {
    "karpenter.sh/capacity-type": "spot",
    "eks.amazonaws.com/capacityType": "SPOT",
    "node-lifecycle": "spot",
    "cloud.google.com/gke-spot": "true",
    "cloud.google.com/gke-preemptible": "true",
    "kubernetes.azure.com/scalesetpriority": "spot",
    "kubernetes.azure.com/priority": "spot",
    "node-role.kubernetes.io/spot-worker": "true",
}
_ROLE = "node-role.kubernetes.io/"
_MOST_TYPES_NAMED = 2


class GroupOfNodes(Struct, frozen=True, eq=False, dict=True):
    # The name of the node group or pool, or else the nodes' role. It may be empty.
    name: str
    nodes: Sequence[Node]

    @lazy
    def taints(self) -> tuple[Taint, ...]:
        """The taints that set all of its nodes aside."""
        return tuple(
            taint
            for taint in _lasting_taints(self.nodes[0])
            if all(taint in node.taints for node in self.nodes)
        )

    @lazy
    def facts(self) -> list[str]:
        """Its instance types, how much of it is spot, and whether Karpenter runs it."""
        types = Counter(map(machine_of, self.nodes))
        few = len(types) <= _MOST_TYPES_NAMED
        spot, size = sum(map(is_spot, self.nodes)), len(self.nodes)
        facts = (
            ", ".join(name for name, _ in types.most_common()) if few else "",
            "" if few else counted(len(types), "instance type"),
            "spot" if spot == size else f"{spot:,} of {size:,} spot" * bool(spot),
            "Karpenter" * any(key in self.nodes[0].labels for key in _KARPENTER_LABELS),
        )
        return list(filter(None, facts))


class Grouping(Struct, frozen=True, eq=False, dict=True):
    # Those that any pod may use come first.
    groups: Sequence[GroupOfNodes]
    # For each node, the index of its group.
    codes: Positions

    def group_at(self, position: int) -> GroupOfNodes:
        return self.groups[int(self.codes[position])]

    @lazy
    def says_nothing(self) -> bool:
        """Whether all the nodes are alike, with no group, instance type or taint to name."""
        return len(self.groups) <= 1 and not any(
            each.name or each.taints or _instance_type(each.nodes[0]) or is_spot(each.nodes[0])
            for each in self.groups
        )


@memo
def grouping_of(nodes: NodeTable) -> Grouping:
    members: dict[tuple[str, Hashable], list[Node]] = defaultdict(list)
    for node in nodes:
        members[_group_key(node)].append(node)
    groups = [GroupOfNodes(name, found) for (name, _), found in members.items()]
    groups.sort(key=lambda each: (bool(each.taints), not each.name, each.name))
    codes = np.zeros(len(nodes), np.intp)
    for code, group in enumerate(groups):
        codes[[nodes.position[node.name] for node in group.nodes]] = code
    return Grouping(groups, codes)


def group_label(node: Node) -> str:
    """The label that names its node group or pool, as KEY=VALUE. It is empty if it has none."""
    return next((f"{key}={node.labels[key]}" for key in _NAMING_LABELS if node.labels.get(key)), "")


def machine_of(node: Node) -> str:
    """Its instance type, or else its size."""
    return _instance_type(node) or f"{-(-node.size.get('cpu', 0) // 1000)} cpu"


def is_spot(node: Node) -> bool:
    return not node.labels.items().isdisjoint(_SPOT_LABELS.items())


def _instance_type(node: Node) -> str:
    return node.instance_type or node.labels.get("beta.kubernetes.io/instance-type", "")


def _lasting_taints(node: Node) -> tuple[Taint, ...]:
    return node.taints and tuple(taint for taint in node.taints if not taint.reports_condition)


def _group_key(node: Node) -> tuple[str, Hashable]:
    labels = node.labels
    for key in _NAMING_LABELS:
        if name := labels.get(key):
            return name, key in _KARPENTER_LABELS
    roles = [key.removeprefix(_ROLE) for key in labels if key.startswith(_ROLE)]
    return min(roles, default=""), (machine_of(node), is_spot(node), _lasting_taints(node))
