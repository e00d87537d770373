"""Other layouts that the old rules allow, from which a change's rollout may have to start.

Where the input does not show a workload's pods, the layout on show is only one of many. A volume
keeps its pod wherever that first landed, so the rollout must finish from the worst of them too.
"""

from collections.abc import Iterator, Sequence

from msgspec import Struct, structs

from podgrid_engine.analysis.worst_case import worst_case
from podgrid_engine.cluster.pod_store import Event, EventType
from podgrid_engine.model.labels import HOSTNAME
from podgrid_engine.model.pod import Pod
from podgrid_engine.multicluster.cluster_set import cluster_set
from podgrid_engine.planning.diff.preview import ChangePreview, Rehearsal
from podgrid_engine.scheduler.storage import ClaimKey
from podgrid_engine.session import Session
from podgrid_engine.simulation.placement import Placement
from podgrid_engine.simulation.simulation import Simulation
from podgrid_engine.whatif.unseen_volumes import has_unseen_volumes, unseen_claims

# As for a verdict, the search for the worst layout is too slow among more pods than this.
_MOST_PODS_TO_SEARCH = 2000


class _Relocation(Struct, frozen=True):
    """Puts pods on other nodes, as if they and their volumes had been made there."""

    # Each with its new node.
    pods: Sequence[Pod]
    claims: Sequence[ClaimKey]
    title = "Start from another layout"

    def rehearse(self, simulation: Simulation) -> str:
        for pod in self.pods:
            if present := simulation.store.pods_of(pod.workload).get(pod.name):
                simulation.record(Event(EventType.DELETED, present, self.title))
        storage = simulation.store.state.storage.fork()
        storage.unshare()
        for key in self.claims:
            if claim := storage.claims.get(key):
                storage.delete_claim(key)
                storage.claims[key] = structs.replace(claim, volume_name="", bound=False)
                storage.bind_without_pod(key)
        simulation.record(Event(EventType.APPLIED, note=self.title, storage=storage))
        for pod in self.pods:
            simulation.record(Event(EventType.CREATED, pod))
        simulation.settle()
        return ""


def from_other_layouts(preview: ChangePreview, id_: str) -> Iterator[Rehearsal]:
    """Nothing, unless the change replaces pods whose volumes could be anywhere."""
    was, now = preview.before.placement, preview.after.placement
    if was.workloads[id_].revision == now.workloads[id_].revision:
        return
    if not (has_unseen_volumes(was, id_) and cluster_set(was.cluster).has_one_scheduler):
        return
    pods = was.placed(id_)
    for moved in (*_crowded(preview.before, pods), *_left_behind(was, now, pods[-1])):
        claims = dict.fromkeys(key for pod in moved for key in unseen_claims(was, pod))
        step = _Relocation(moved, list(claims))
        yield Rehearsal(*(each.with_steps((step, *each.steps)) for each in preview.rehearsal()))


def _crowded(before: Session, pods: Sequence[Pod]) -> Iterator[list[Pod]]:
    """As many replicas as the old rules let into one zone, and then onto one node."""
    placement = before.placement
    if len(pods) < 2 or placement.pod_count > _MOST_PODS_TO_SEARCH:
        return
    for key in (placement.zone_key, HOSTNAME):
        worst = worst_case(before, pods[0].workload, key)
        if len(worst.nodes) == len(pods) and all(map(placement.nodes.named, worst.nodes)):
            homes = {pod.name: pod.node for pod in worst.pods}
            is_named = all(pod.name in homes for pod in pods)
            nodes = [homes[pod.name] for pod in pods] if is_named else worst.nodes
            yield [structs.replace(pod, node=node) for pod, node in zip(pods, nodes, strict=True)]


def _left_behind(was: Placement, now: Placement, pod: Pod) -> Iterator[list[Pod]]:
    """One replica on a node that its successor may not use, in a zone with no other if possible."""
    revision, nodes = now.workloads[pod.workload].revision, was.nodes
    new = next((e.shape for e in now.pods_of(pod.workload) if e.revision == revision), None)
    if new is None:
        return
    usable = nodes.wanted_by(new) & nodes.tolerated_by(new.spec.tolerations)
    store = was.store.fork()
    store.remove(pod)
    unbound = structs.replace(pod, node=None, claims=())
    allowed = cluster_set(was.cluster).scheduler().attempt(unbound, store.state).feasible
    for key in unseen_claims(was, pod):
        storage_class = store.state.storage.class_of(store.state.storage.claims[key])
        if storage_class and storage_class.allowed_topologies:
            allowed = allowed & nodes.matching(storage_class.allowed_topologies)
    if barred := nodes.where(allowed & ~usable):
        served = {node.zone for node in nodes.where(usable)}
        home = min(barred, key=lambda node: node.zone in served)
        yield [structs.replace(pod, node=home.name)]
