"""Whether a node can reach the pod's volumes, or get volumes for its unbound claims."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from podgrid_engine.model import releases
from podgrid_engine.model.labels import HOSTNAME
from podgrid_engine.model.node import Node
from podgrid_engine.model.pod import Pod
from podgrid_engine.model.profile import ShapePoint
from podgrid_engine.model.selectors import NodeSelector
from podgrid_engine.model.storage import (
    NO_PROVISIONER,
    Claim,
    StorageCapacity,
    StorageClass,
    Volume,
)
from podgrid_engine.scheduler.nodes import Mask, Numbers
from podgrid_engine.scheduler.plugin import Concern, Failure, Plugin, Shortcut
from podgrid_engine.scheduler.plugins.node_affinity import (
    NodeAffinity,
    describe_mismatch,
    named_nodes,
)
from podgrid_engine.scheduler.plugins.node_resources_fit import score_curve
from podgrid_engine.scheduler.plugins.volume_restrictions import (
    VOLUMES,
    VolumeRestrictions,
    missing_claim,
)
from podgrid_engine.scheduler.plugins.volume_zone import VolumeZone
from podgrid_engine.scheduler.scoring import Fixed
from podgrid_engine.scheduler.state import ClusterState
from podgrid_engine.scheduler.storage import Storage, VolumeMatches, reach_of
from podgrid_engine.support.text import listed

_NO_VOLUME = "node(s) didn't find available persistent volumes to bind"
_ROOMIER_IS_BETTER = (ShapePoint(0, 10), ShapePoint(100, 0))


def _hostnames(volume: Volume) -> set[str]:
    names: set[str] = set()
    for term in volume.node_affinity.node_selector_terms if volume.node_affinity else ():
        choices = [
            set(each.values)
            for each in term.match_expressions
            if (each.key, each.operator) == (HOSTNAME, "In")
        ]
        names |= set.intersection(*choices) if choices else set()
    return names


class VolumeBinding(Plugin):
    shortcuts = Shortcut.ALL
    concern = Concern.VOLUME_PLACES
    state_type = Storage

    def prefilter(self, pod: Pod, state: ClusterState) -> Iterator[Failure]:
        storage = state.storage
        for name in (use.name for use in pod.claims):
            claim = storage.claims.get((pod.namespace, name))
            subject = f'persistentvolumeclaim "{name}"'
            if claim is None:
                # Where both plugins run, the earlier one has said so already.
                if VolumeRestrictions.name not in self.profile.prefilters:
                    yield missing_claim(self, pod, name, state)
            elif claim.lost:
                reason = f'{subject} bound to non-existent persistentvolume "{claim.volume_name}"'
                yield self.rejection(state, reason, f"claim {name} has lost its volume", VOLUMES)
            elif claim.terminating:
                reason = f"{subject} is being deleted"
                yield self.rejection(state, reason, f"claim {name} is being deleted", VOLUMES)
        for (_, name), claim in storage.claims_of(pod):
            if not claim.bound and not storage.is_delayed(claim):
                detail = f"claim {name} has no volume: {_why_unbound(claim, storage)}"
                reason = "pod has unbound immediate PersistentVolumeClaims"
                yield self.rejection(state, reason, detail, VOLUMES)
        if self.version in releases.VOLUME_HOSTNAMES_ARE_NODE_NAMES:
            yield from self._narrowed_to_hosts(pod, state)

    def _narrowed_to_hosts(self, pod: Pod, state: ClusterState) -> Iterator[Failure]:
        """These releases take the hostnames that bound volumes ask for to be node names."""
        storage = state.storage
        names = [claim.volume_name for _, claim in storage.claims_of(pod) if claim.bound]
        if not all(name in storage.volumes for name in names):
            return
        choices = [hosts for name in names if (hosts := _hostnames(storage.volumes[name]))]
        if not choices:
            return
        hosts = set.intersection(*choices)
        by_affinity = NodeAffinity.name in self.profile.prefilters
        named = named_nodes(pod.shape.node_affinity) if by_affinity else None
        if hosts if named is None else hosts & named:
            detail = f"its volumes are only for nodes named {listed(sorted(hosts))}"
            yield self.narrowing(state, hosts, detail, VOLUMES)
        elif named is None:
            reason = f"node(s) didn't satisfy plugin {self.name}"
            yield self.rejection(state, reason, "its volumes are on different nodes", VOLUMES)
        else:
            reason = f"node(s) didn't satisfy plugin(s) [NodeAffinity {self.name}] simultaneously"
            yield self.rejection(state, reason, "its volumes are on none of its nodes", VOLUMES)

    def filter(self, pod: Pod, state: ClusterState) -> Iterator[Failure]:
        if not pod.claims:
            return
        # A node reports the first unbound claim that it cannot serve, and any bound one as well.
        searches = list(state.storage.matches(pod, state.nodes))
        for search in searches:
            if chosen := search.claim.selected_node:
                detail = f"the volume of claim {search.key[1]} is being made for {chosen}"
                yield self._failure(_NO_VOLUME, ~state.nodes.mask_of([chosen]), detail)
        for search in searches:
            yield from self._unprovisioned(search, state)
        for failure in self._unreachable(pod, state):
            yield replace(failure, cumulative=True)

    def _unreachable(self, pod: Pod, state: ClusterState) -> Iterator[Failure]:
        reached = state.nodes.all
        for (_, name), claim in state.storage.claims_of(pod):
            volume = state.storage.volumes.get(claim.volume_name) if claim.bound else None
            if claim.bound and not volume and VolumeZone.name not in self.profile.prefilters:
                reason = "node(s) unavailable due to one or more pvc(s) bound to non-existent pv(s)"
                detail = f"claim {name} is bound to {claim.volume_name}, which does not exist"
                yield self._failure(reason, reached, detail)
                return
            if volume and (reach := reach_of(volume)):
                reason = (
                    "node(s) didn't match PersistentVolume's node affinity"
                    if self.version in releases.MESSAGE_NAMES_PERSISTENT_VOLUME
                    else "node(s) had volume node affinity conflict"
                )
                # The name of a volume that podgrid has only imagined is of no use.
                subject = (
                    f"the volume{f' {volume.name}' * (not volume.provisioned)} of claim {name}"
                )
                yield self._out_of_reach(reason, subject, reach, state.nodes.all, state)
                reached = reached & state.nodes.matching(reach)

    def _unprovisioned(self, search: VolumeMatches, state: ClusterState) -> Iterator[Failure]:
        name, claim, remaining = search.key[1], search.claim, search.unmatched
        storage_class = state.storage.class_of(claim) or StorageClass(name="")
        if claim.selected_node:
            remaining = remaining & state.nodes.mask_of([claim.selected_node])
        if storage_class.provisioner in ("", NO_PROVISIONER):
            detail = f"no free volume of class {storage_class.name} here suits claim {name}"
            yield self._failure(_NO_VOLUME, remaining, detail)
            return
        if allowed := storage_class.allowed_topologies:
            subject = f"class {storage_class.name} of claim {name}"
            yield self._out_of_reach(_NO_VOLUME, subject, allowed, remaining, state)
            remaining = remaining & state.nodes.matching(allowed)
        if storage_class.provisioner in state.storage.drivers_with_capacity:
            for _, nodes in _capacities_for(claim, storage_class, state):
                remaining = remaining & ~nodes
            detail = f"class {storage_class.name} has no room here for claim {name}"
            yield self._failure("node(s) did not have enough free storage", remaining, detail)

    def score(self, pod: Pod, state: ClusterState) -> Fixed | None:
        """By how much of a volume, or of the storage left for new ones, its claims would take."""
        if not pod.claims or self.version not in releases.STORAGE_CAPACITY_SCORING:
            return None
        searches = list(state.storage.matches(pod, state.nodes))
        if not searches:
            return None
        curve = score_curve(self.profile.volume_binding.shape or _ROOMIER_IS_BETTER)
        existing, binds_any = _mean_score(_existing_volumes(searches), curve, state)
        new, _ = _mean_score(_new_volumes(searches, state), curve, state)
        return Fixed(np.where(binds_any, existing, new))

    def _failure(self, reason: str, nodes: Mask, detail: str) -> Failure:
        return Failure(self.name, reason, nodes, lambda _: detail, VOLUMES)

    def _out_of_reach(
        self, reason: str, subject: str, reach: NodeSelector, among: Mask, state: ClusterState
    ) -> Failure:
        return Failure(
            self.name,
            reason,
            among & ~state.nodes.matching(reach),
            lambda at: f"{subject} {_where_only(reach, state.nodes[at])}",
            VOLUMES,
        )


class _Demand(NamedTuple):
    """What one claim asks of a storage class, and the size of what would serve it on some nodes."""

    class_name: str
    nodes: Mask
    requested: int
    size: int
    # Whether the claims of the class all draw on that one size.
    is_shared: bool


def _existing_volumes(searches: Sequence[VolumeMatches]) -> Iterator[_Demand]:
    for search in searches:
        for volume, served in search.matches:
            yield _Demand(volume.class_name, served, search.claim.size, volume.size, False)


def _new_volumes(searches: Sequence[VolumeMatches], state: ClusterState) -> Iterator[_Demand]:
    """Where several capacities would do for a node, the scheduler takes any. This is the first."""
    for search in searches:
        storage_class, remaining = state.storage.class_of(search.claim), search.unmatched
        if storage_class and storage_class.provisioner in state.storage.drivers_with_capacity:
            for capacity, nodes in _capacities_for(search.claim, storage_class, state):
                here, remaining = remaining & nodes, remaining & ~nodes
                yield _Demand(storage_class.name, here, search.claim.size, capacity.total, True)


def _capacities_for(
    claim: Claim, storage_class: StorageClass, state: ClusterState
) -> Iterator[tuple[StorageCapacity, Mask]]:
    """Those that have room for the claim, each with the nodes that can reach it."""
    for each in state.storage.capacities:
        roomy = each.class_name == storage_class.name and each.largest_volume >= claim.size
        if roomy and each.nodes is not None:
            yield each, state.nodes.selected_by(each.nodes)


def _mean_score(
    demands: Iterable[_Demand], curve: Numbers, state: ClusterState
) -> tuple[Numbers, Mask]:
    """Each node's rounded mean over the classes that it serves, and whether it serves any."""
    zeros = np.zeros(len(state.nodes), dtype=np.int64)
    by_class: dict[str, tuple[Numbers, Numbers, Mask]] = {}
    for each in demands:
        requested, size, served = by_class.get(each.class_name, (zeros, zeros, state.nodes.none))
        size = np.where(each.nodes, each.size + size * (not each.is_shared), size)
        by_class[each.class_name] = (
            requested + each.requested * each.nodes,
            size,
            served | each.nodes,
        )
    total, classes = zeros, zeros
    for requested, size, served in by_class.values():
        fits = (requested <= size) & (size > 0)
        percent = np.where(fits, requested * 100 // np.maximum(size, 1), 100)
        total, classes = total + curve[percent] * served, classes + served
    return (2 * total + classes) // np.maximum(2 * classes, 1), classes > 0


def _where_only(reach: NodeSelector, node: Node) -> str:
    """Most volumes are simply in one zone, which is quicker said than their selector."""
    terms = reach.node_selector_terms
    if len(terms) == 1 and len(terms[0].match_expressions) == 1 and not terms[0].match_fields:
        [only] = terms[0].match_expressions
        if only.operator == "In" and only.key.endswith("/zone") and only.key in node.labels:
            return f"is only in {listed(only.values)}"
    return describe_mismatch(reach, node)


def _why_unbound(claim: Claim, storage: Storage) -> str:
    if claim.volume_name:
        taken = claim.volume_name in storage.volumes
        return f"volume {claim.volume_name} {'is not free' if taken else 'does not exist'}"
    return storage.why_not_provisioned(claim) or "its volume is not provisioned yet"
