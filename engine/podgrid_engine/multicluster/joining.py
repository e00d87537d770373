"""Puts the nodes, workloads and pods of several clusters side by side, under unique names."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress

from msgspec.structs import replace

from podgrid_engine.cluster.cluster import Cluster
from podgrid_engine.cluster.pod_store import PodStore
from podgrid_engine.model.node import Node
from podgrid_engine.model.pod import Pod
from podgrid_engine.model.quantity import QuantityError
from podgrid_engine.model.refusal import RefusedError
from podgrid_engine.model.shape import PodShape, build_shape
from podgrid_engine.model.workload import Workload
from podgrid_engine.multicluster.catalog import FleetCatalog
from podgrid_engine.multicluster.election import ELECT, PREFIX, PROVIDER, PROXY_SCHEDULER
from podgrid_engine.multicluster.names import SOURCE, qualified
from podgrid_engine.multicluster.state import FleetState, FleetStorage
from podgrid_engine.multicluster.targets import is_virtual
from podgrid_engine.scheduler.framework import new_plugin_states
from podgrid_engine.scheduler.nodes import NodeTable
from podgrid_engine.scheduler.provisioners import Attachments
from podgrid_engine.scheduler.storage import Storage
from podgrid_engine.support.text import counted
from podgrid_engine.workloads.pod_factory import PodFactory

_PARENT_UID = f"{PREFIX}parent-uid"


class Joined:
    """`clusters` holds the source too. A stand-in is the virtual node of a cluster not given."""

    def __init__(
        self, clusters: Mapping[str, Cluster], stand_ins: Sequence[Node], catalog: FleetCatalog
    ) -> None:
        self._clusters, self.catalog = clusters, catalog
        self._source = clusters[SOURCE]
        uses = Counter(node.name for cluster in clusters.values() for node in cluster.nodes)
        self._clashing = {name for name, count in uses.items() if count > 1}
        self._nodes = NodeTable([*self._real_nodes(), *stand_ins])
        self._templates: dict[str, PodShape | None] = {}
        # These are the other clusters' own workloads.
        self.workloads: dict[str, Workload] = {}
        self.notes: list[str] = []
        # A memo: workloads that have nothing to do in `store`.
        self.at_rest: set[Workload] = set()
        pods = self._pods()
        others = {name: self._storage(name) for name in clusters if name != SOURCE}
        storage = FleetStorage(**vars(self._source.found.state.storage.fork()), others=others)
        state = FleetState(catalog, self._nodes, new_plugin_states(storage), pods)
        self.store = PodStore(state, pods)

    def _node_name(self, member: str, name: str) -> str:
        return qualified(member, name) if member != SOURCE and name in self._clashing else name

    def _real_nodes(self) -> Iterator[Node]:
        for member, cluster in self._clusters.items():
            for node in cluster.nodes:
                if not is_virtual(node):
                    name = self._node_name(member, node.name)
                    yield replace(node, name=name, cluster=member or self.catalog.own_name)

    def _storage(self, member: str) -> Storage:
        storage = self._clusters[member].found.state.storage.fork()
        attaching = storage.attaching
        storage.attaching = Attachments(
            {self._node_name(member, node): each for node, each in attaching.drivers.items()},
            {self._node_name(member, node): each for node, each in attaching.volumes.items()},
            attaching.required,
            attaching.must_be_installed,
        )
        return storage

    def _pods(self) -> list[Pod]:
        """A proxy and its delegate become one pod: the source's, on the delegate's node."""
        own = list(self._source.found.pods())
        proxies = {pod.status.uid for pod in own if _is_proxy(pod)}
        delegates: dict[str, Pod] = {}
        pods = []
        for member, cluster in self._clusters.items():
            kept = []
            for pod in own if member == SOURCE else cluster.found.pods():
                parent = pod.labels.get(_PARENT_UID)
                if parent not in proxies:
                    kept.append(pod)
                elif parent and pod.node:
                    delegates[parent] = replace(pod, node=self._node_name(member, pod.node))
            if member == SOURCE:
                own = kept
            else:
                pods += self._pods_of_member(member, kept)
        own = [self._as_written(pod, delegates) if ELECT in pod.annotations else pod for pod in own]
        node_names = [pod.node for pod in own if pod.node and ELECT in pod.annotations]
        if lost := sum(name not in self._nodes.position for name in node_names):
            self.notes.append(
                f"The clusters lack the delegates of {counted(lost, 'proxy pod')}; "
                "such pods count in no cluster."
            )
        return own + pods

    def _pods_of_member(self, member: str, pods: Iterable[Pod]) -> list[Pod]:
        """Another cluster's own pods. Its workloads come along, to be looked at but not edited."""
        cluster = self._clusters[member]
        renamed = [
            replace(
                pod,
                namespace=qualified(member, pod.namespace),
                workload=qualified(member, pod.workload),
                node=pod.node and self._node_name(member, pod.node),
            )
            for pod in pods
        ]
        with_pods = {pod.workload for pod in renamed}
        for id_, workload in cluster.workloads.items():
            # One whose pods were all delegates has become part of the source's.
            if qualified(member, id_) in with_pods or not cluster.found.pods_of(id_):
                self.workloads[qualified(member, id_)] = replace(
                    workload,
                    namespace=qualified(member, workload.namespace),
                    document=None,
                    locations={},
                    replicas_at=None,
                    strategy_at=None,
                )
        return renamed

    def _as_written(self, pod: Pod, delegates: Mapping[str, Pod]) -> Pod:
        """The pod that the controller asked for, before the webhook made a proxy of it."""
        if not _is_proxy(pod):
            if pod.node not in self._source.nodes.position:
                return pod
            # It was created before Admiralty took an interest.
            return replace(
                pod, annotations={k: v for k, v in pod.annotations.items() if k != ELECT}
            )
        delegate = delegates.get(pod.status.uid) if pod.node else None
        shape = self._template_shape(pod)
        if shape is None:
            spec = (delegate or pod).shape.spec
            selector = {key: value for key, value in spec.node_selector.items() if key != PROVIDER}
            spec = replace(spec, node_selector=selector, scheduler_name="")
            shape = build_shape(spec, pod.namespace, pod.labels, self.catalog.version)
        return replace(pod, shape=shape, node=delegate.node if delegate else pod.node)

    def _template_shape(self, pod: Pod) -> PodShape | None:
        """The shape that the pod's own template gives, or None if the input lacks it."""
        workload = self._source.workloads[pod.workload]
        if not workload.document or workload.kind == "Pod" or workload.template_changed:
            return None
        if workload.id not in self._templates:
            self._templates[workload.id] = None
            with suppress(RefusedError, QuantityError):
                sample = PodFactory(workload, self._source.catalog).sample()
                self._templates[workload.id] = sample.shape
        return self._templates[workload.id]


def _is_proxy(pod: Pod) -> bool:
    return pod.shape.spec.scheduler_name == PROXY_SCHEDULER
