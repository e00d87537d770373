"""A pod that uses a new feature of the kubelet needs a node that declares the feature."""

from collections.abc import Hashable, Iterator

from podgrid_engine.model import releases
from podgrid_engine.model.node import Node
from podgrid_engine.model.paths import FieldPath
from podgrid_engine.model.pod import Pod
from podgrid_engine.model.podspec import PodSpec
from podgrid_engine.model.shape import PodShape
from podgrid_engine.model.version import parse_version
from podgrid_engine.scheduler.nodes import Mask, NodeTable
from podgrid_engine.scheduler.plugin import Concern, Failure, Plugin, Shortcut
from podgrid_engine.scheduler.state import ClusterState
from podgrid_engine.support.memo import memo

# Under default gates, no other feature follows from a pod.
_RESTART_ALL = "RestartAllContainersOnContainerExits"


class NodeDeclaredFeatures(Plugin):
    shortcuts = Shortcut.ALL
    concern = Concern.NODES

    def inputs(self, shape: PodShape) -> Hashable:
        return _rule_that_restarts_all(shape.spec)

    def filter(self, pod: Pod, state: ClusterState) -> Iterator[Failure]:
        path = _rule_that_restarts_all(pod.shape.spec)
        if path and self.version in releases.NODE_DECLARED_FEATURES:
            yield Failure(
                self.name,
                "node(s) didn't match Pod's required features",
                _lacking(state.nodes),
                lambda _: f"its kubelet does not declare the feature {_RESTART_ALL}",
                path,
            )


def _rule_that_restarts_all(spec: PodSpec) -> FieldPath | None:
    groups = ("containers", spec.containers), ("initContainers", spec.init_containers)
    for among, containers in groups:
        for index, container in enumerate(containers):
            for rule in container.restart_policy_rules:
                if rule.action == "RestartAllContainers":
                    return "spec", among, index, "restartPolicyRules"
    return None


@memo
def _lacking(nodes: NodeTable) -> Mask:
    return nodes.mask_of(node.name for node in nodes if not _can_restart_all(node))


def _can_restart_all(node: Node) -> bool:
    """A node that is made up, or that lists no features, has those of its kubelet's release."""
    if node.planned:
        return True
    if node.declared_features is not None:
        return _RESTART_ALL in node.declared_features
    kubelet = parse_version(node.kubelet_version)
    return kubelet is None or kubelet in releases.RESTART_ALL_CONTAINERS
