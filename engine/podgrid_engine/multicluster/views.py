"""What each scheduler sees: its own cluster's nodes and pods, or the virtual nodes and proxies."""

import copy
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from podgrid_engine.model.pod import Pod
from podgrid_engine.model.refusal import RefusedError
from podgrid_engine.model.shape import PodShape
from podgrid_engine.multicluster.catalog import FleetCatalog
from podgrid_engine.multicluster.election import candidate_of, proxy_of
from podgrid_engine.multicluster.names import SOURCE, cluster_of, unqualified
from podgrid_engine.multicluster.targets import Target, huge_page_sizes, virtual_node
from podgrid_engine.scheduler.framework import new_plugin_states
from podgrid_engine.scheduler.nodes import Mask, NodeTable, Positions
from podgrid_engine.scheduler.state import ClusterState
from podgrid_engine.scheduler.storage import Storage
from podgrid_engine.support.memo import memo


class MemberNodes(NamedTuple):
    """One cluster's nodes, and their positions among the nodes of all the clusters."""

    nodes: NodeTable
    mask: Mask
    positions: Positions


@memo
def shares(nodes: NodeTable, catalog: FleetCatalog) -> Mapping[str, MemberNodes]:
    owners = [catalog.member_of(node) for node in nodes]
    masks = {name: np.array([each == name for each in owners], bool) for name in catalog.members}
    return {
        name: MemberNodes(NodeTable(nodes.where(mask)), mask, np.flatnonzero(mask))
        for name, mask in masks.items()
    }


@memo
def virtual_nodes(nodes: NodeTable, catalog: FleetCatalog) -> NodeTable:
    shared = shares(nodes, catalog)
    mixes = any(len(huge_page_sizes(node.allocatable)) > 1 for node in shared[SOURCE].nodes)
    return NodeTable(
        virtual_node(shared[each.member].nodes, each, mixes) for each in catalog.targets
    )


class Views:
    """A state for each scheduler, kept in step with that of all the clusters together."""

    def __init__(
        self,
        catalog: FleetCatalog,
        nodes: NodeTable,
        storages: Mapping[str, Storage],
        pods: Iterable[Pod],
    ) -> None:
        """Each of `pods` is on one of `nodes`."""
        self.catalog, self.nodes = catalog, nodes
        self._member_at = {node.name: catalog.member_of(node) for node in nodes}
        residents: dict[str, list[Pod]] = {name: [] for name in catalog.members}
        proxies = []
        for pod in pods:
            member = self.member_holding(pod)
            residents[member].append(self.seen_in(member, pod))
            if proxy := self._proxy(pod, member):
                proxies.append(proxy)
        self.members = {
            name: ClusterState(
                catalog.members[name].catalog,
                share.nodes,
                new_plugin_states(storages[name]),
                residents[name],
            )
            for name, share in self.shares.items()
        }
        virtual = virtual_nodes(nodes, catalog)
        self.proxies = ClusterState(catalog, virtual, new_plugin_states(), proxies)

    @property
    def shares(self) -> Mapping[str, MemberNodes]:
        return shares(self.nodes, self.catalog)

    def fork(self, storages: Mapping[str, Storage]) -> "Views":
        fork = copy.copy(self)
        fork.members = {name: state.fork() for name, state in self.members.items()}
        for name, state in fork.members.items():
            state.storage = storages[name]
        fork.proxies = self.proxies.fork()
        return fork

    def relabel(self, nodes: NodeTable) -> None:
        """Switch to a table of nodes that have the same names, but may differ otherwise."""
        self.nodes = nodes
        for name, share in self.shares.items():
            self.members[name].nodes = share.nodes
        self.proxies.nodes = virtual_nodes(nodes, self.catalog)

    def member_holding(self, pod: Pod) -> str:
        """The cluster of its node; without a node, the one whose API server has it."""
        return self._member_at.get(pod.node or "", cluster_of(pod.namespace) or SOURCE)

    def target_holding(self, pod: Pod, member: str) -> Target | None:
        serving = self.catalog.serving(pod.namespace)
        return next((target for target in serving if target.member == member), None)

    def seen_in(self, member: str, pod: Pod) -> Pod:
        """The pod as that cluster has it."""
        if election := self.catalog.election_of(pod):
            try:
                return candidate_of(pod, election, self.catalog.members[member].catalog)
            except RefusedError:
                # It is there, whatever admission would say to it today.
                return candidate_of(pod, election, None)
        if member == SOURCE:
            return pod
        shape = _at_home(pod.shape) if pod.shape.terms else pod.shape
        return replace(pod, namespace=unqualified(pod.namespace), shape=shape)

    def add(self, pod: Pod) -> None:
        member = self.member_holding(pod)
        state, local = self.members[member], self.seen_in(member, pod)
        if member == SOURCE:
            # The state of all the clusters shares this one's storage, and binds the volumes.
            state.add(local)
        else:
            state.storage.create_claims(local)
            state.reserve(local)
        if proxy := self._proxy(pod, member):
            self.proxies.add(proxy)

    def remove(self, pod: Pod) -> None:
        member = self.member_holding(pod)
        state = self.members[member]
        state.remove(counterpart(pod, state))
        if proxy := self._proxy(pod, member):
            self.proxies.remove(counterpart(proxy, self.proxies))

    def _proxy(self, pod: Pod, member: str) -> Pod | None:
        election = self.catalog.election_of(pod)
        if election and (target := self.target_holding(pod, member)):
            return proxy_of(pod, election, self.catalog, target.node_name)
        return None


def counterpart(pod: Pod, state: ClusterState) -> Pod:
    """The same pod in another state that has its node."""
    neighbours = state.pods_on[state.nodes.position[pod.node or ""]]
    return next(p for p in neighbours if p.name == pod.name and p.workload == pod.workload)


@lru_cache(maxsize=4096)
def _at_home(shape: PodShape) -> PodShape:
    terms = (
        replace(term, namespaces=frozenset(map(unqualified, term.namespaces)))
        for term in shape.terms
    )
    return replace(shape, terms=tuple(terms))
