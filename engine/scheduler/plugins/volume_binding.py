"""Whether a node can reach the pod's volumes, or get volumes for its unbound claims."""

from collections.abc import Iterator
from dataclasses import dataclass

from podgrid.engine.model.pod import Pod
from podgrid.engine.model.selectors import NodeSelector
from podgrid.engine.model.storage import NO_PROVISIONER, Claim, StorageClass, Volume
from podgrid.engine.scheduler.nodes import Mask
from podgrid.engine.scheduler.plugin import Failure, Plugin
from podgrid.engine.scheduler.plugins.node_affinity import describe_mismatch
from podgrid.engine.scheduler.plugins.volume_restrictions import VOLUMES
from podgrid.engine.scheduler.state import ClusterState
from podgrid.engine.scheduler.storage import ClaimKey, Storage

_NO_VOLUME = "node(s) didn't find available persistent volumes to bind"


@dataclass(frozen=True)
class _Search:
    """Where a delayed claim would get its volume."""

    key: ClaimKey
    claim: Claim
    matches: list[tuple[Volume, Mask]]
    # The nodes on which it would have to be provisioned.
    unmatched: Mask


def _search(pod: Pod, state: ClusterState) -> Iterator[_Search]:
    storage, nodes = state.storage, state.nodes
    delayed = {key: claim for key, claim in storage.claims_of(pod) if storage.is_delayed(claim)}
    taken: dict[str, Mask] = {}
    for key, claim in sorted(delayed.items(), key=lambda entry: entry[1].size):
        matches, unmatched = [], nodes.all
        for volume in [] if claim.selected_node else storage.volumes_for(key, claim):
            elsewhere = taken.get(volume.name, nodes.none)
            served = unmatched & nodes.matching(volume.node_affinity) & ~elsewhere
            if served.any():
                matches.append((volume, served))
                taken[volume.name], unmatched = elsewhere | served, unmatched & ~served
        yield _Search(key, claim, matches, unmatched)


def bind_volumes(pod: Pod, state: ClusterState) -> None:
    """Give the delayed claims of a pod that has just got its node their volumes."""
    position = state.nodes.position.get(pod.node or "")
    if position is None:
        return
    for search in list(_search(pod, state)):
        if volume := next((each for each, served in search.matches if served[position]), None):
            state.storage.bind(search.key, volume)
        else:
            state.storage.provision(search.key, state.nodes[position])


class VolumeBinding(Plugin):
    def prefilter(self, pod: Pod, state: ClusterState) -> Iterator[Failure]:
        storage = state.storage
        claims = list(storage.claims_of(pod))
        for (_, name), claim in claims:
            subject = f'persistentvolumeclaim "{name}"'
            if claim.lost:
                reason = f'{subject} bound to non-existent persistentvolume "{claim.volume_name}"'
                yield self.rejection(state, reason, f"claim {name} has lost its volume", VOLUMES)
            elif claim.terminating:
                reason = f"{subject} is being deleted"
                yield self.rejection(state, reason, f"claim {name} is being deleted", VOLUMES)
        for (_, name), claim in claims:
            if not claim.bound and not storage.is_delayed(claim):
                detail = f"claim {name} has no volume: {_why_unbound(claim, storage)}"
                reason = "pod has unbound immediate PersistentVolumeClaims"
                yield self.rejection(state, reason, detail, VOLUMES)

    def filter(self, pod: Pod, state: ClusterState) -> Iterator[Failure]:
        if not pod.claims:
            return
        for (_, name), claim in state.storage.claims_of(pod):
            volume = state.storage.volumes.get(claim.volume_name) if claim.bound else None
            if volume and volume.node_affinity:
                reason = (
                    "node(s) didn't match PersistentVolume's node affinity"
                    if self.version >= (1, 33)
                    else "node(s) had volume node affinity conflict"
                )
                subject = f"volume {volume.name} of claim {name}"
                yield self._out_of_reach(
                    reason, subject, volume.node_affinity, state.nodes.all, state
                )
        for search in _search(pod, state):
            yield from self._unprovisioned(search, state)

    def _unprovisioned(self, search: _Search, state: ClusterState) -> Iterator[Failure]:
        name, claim, remaining = search.key[1], search.claim, search.unmatched
        storage_class = state.storage.class_of(claim) or StorageClass(name="")
        if claim.selected_node:
            chosen = state.nodes.mask_of([claim.selected_node])
            detail = f"the volume of claim {name} is being made for {claim.selected_node}"
            yield self._failure(_NO_VOLUME, ~chosen, detail)
            remaining = remaining & chosen
        if storage_class.provisioner in ("", NO_PROVISIONER):
            detail = f"no free volume of class {storage_class.name} here suits claim {name}"
            yield self._failure(_NO_VOLUME, remaining, detail)
            return
        if allowed := storage_class.allowed_topologies:
            subject = f"class {storage_class.name} of claim {name}"
            yield self._out_of_reach(_NO_VOLUME, subject, allowed, remaining, state)
            remaining = remaining & state.nodes.matching(allowed)
        if storage_class.provisioner in state.storage.drivers_with_capacity:
            for each in state.storage.capacities:
                roomy = each.class_name == storage_class.name and each.largest_volume >= claim.size
                if roomy and each.nodes is not None:
                    remaining = remaining & ~state.nodes.selected_by(each.nodes)
            detail = f"class {storage_class.name} has no room here for claim {name}"
            yield self._failure("node(s) did not have enough free storage", remaining, detail)

    def _failure(self, reason: str, nodes: Mask, detail: str) -> Failure:
        return Failure(self.name, reason, nodes, lambda _: detail, VOLUMES, cumulative=True)

    def _out_of_reach(
        self, reason: str, subject: str, reach: NodeSelector, among: Mask, state: ClusterState
    ) -> Failure:
        return Failure(
            self.name,
            reason,
            among & ~state.nodes.matching(reach),
            lambda at: f"{subject} {describe_mismatch(reach, state.nodes[at])}",
            VOLUMES,
            cumulative=True,
        )


def _why_unbound(claim: Claim, storage: Storage) -> str:
    if claim.volume_name:
        taken = claim.volume_name in storage.volumes
        return f"volume {claim.volume_name} {'is not free' if taken else 'does not exist'}"
    name = storage.class_name(claim)
    if not name:
        return "it has no storage class, and no free volume suits it"
    if name not in storage.classes:
        return f"the storage class {name} does not exist"
    return f"class {name} binds immediately, so the pod waits until a volume is provisioned"
