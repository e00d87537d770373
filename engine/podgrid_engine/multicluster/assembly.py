"""Joins the source cluster and the others into one, which answers as Admiralty would."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import cast

from msgspec.structs import asdict, replace

from podgrid_engine.cluster.cluster import Cluster
from podgrid_engine.cluster.pod_store import PodStore
from podgrid_engine.model.catalog import Catalog
from podgrid_engine.model.node import Node
from podgrid_engine.model.paths import value_at
from podgrid_engine.model.pod import Pod
from podgrid_engine.model.refusal import Fault, Refusal, Violation
from podgrid_engine.model.workload import Workload
from podgrid_engine.multicluster.autoscalers import member_views
from podgrid_engine.multicluster.catalog import (
    ENABLED,
    OPT_IN,
    FleetCatalog,
    MemberCluster,
    join_catalogs,
    opt_in_label,
)
from podgrid_engine.multicluster.choice import ClusterAttempt, choose, own_trial
from podgrid_engine.multicluster.cluster_set import AutoscalerView, ClusterSet, Destination
from podgrid_engine.multicluster.election import (
    ANNOTATIONS,
    CONSTRAINTS,
    ELECT,
    PREFIX,
    PROXY_CONSTRAINTS,
    annotations_of,
    renamed,
)
from podgrid_engine.multicluster.joining import Joined
from podgrid_engine.multicluster.names import SOURCE, cluster_of, qualified
from podgrid_engine.multicluster.state import FleetScheduler, views_of
from podgrid_engine.multicluster.targets import (
    Target,
    is_virtual,
    targets_behind,
    written_targets,
)
from podgrid_engine.scheduler.cycle import Scheduler
from podgrid_engine.scheduler.nodes import Mask, NodeTable
from podgrid_engine.scheduler.plugins.node_affinity import NodeAffinity
from podgrid_engine.scheduler.state import ClusterState
from podgrid_engine.support.errors import InputError
from podgrid_engine.support.text import listed
from podgrid_engine.workloads.controllers.stateful_set import StatefulSetController


class Fleet(Cluster, ClusterSet, frozen=True, eq=False, kw_only=True):
    """Admiralty's source cluster and its targets."""

    has_one_scheduler = False
    clusters: Mapping[str, Cluster]
    # This includes the targets that take no pods.
    targets: Sequence[Target]
    joined: Joined

    @property
    def catalog(self) -> FleetCatalog:
        return cast(FleetCatalog, self.found.state.catalog)

    def alone(self, name: str) -> Cluster:
        """Return one member on its own, under the options that hold now."""
        return replace(self.clusters[name], options=self.options)

    def with_source(self, source: Cluster) -> "Fleet":
        return _fleet({**self.clusters, SOURCE: source}, self.targets, self.joined)

    def source(self, state: ClusterState) -> tuple[Cluster, ClusterState]:
        return self.alone(SOURCE), views_of(state).members[SOURCE]

    def scheduler(self) -> Scheduler:
        return FleetScheduler(self.catalog)

    def chooses_cluster(self, subject: Pod | Workload) -> bool:
        return self.catalog.election_of(subject) is not None

    def follows_own_rules(self, workload: Workload) -> bool:
        election = self.catalog.election_of(workload)
        if election is None:
            return cluster_of(workload.namespace) is None
        # Only delegates have the renamed labels that such rules select.
        rules = [workload.template.get("spec", {}).get(name) for name in CONSTRAINTS]
        return not election.from_spec and PREFIX not in str(rules)

    def renamed_labels(self, workload: Workload, other: Workload) -> Mapping[str, str]:
        """Admiralty renames labels in the target cluster, where the pod spec's rules apply."""
        ours, theirs = map(self.catalog.election_of, (workload, other))
        if ours is None or ours.from_spec or theirs is None:
            return {}
        revision = {other.revision_label: other.revision} if other.revision_label else {}
        labels = {**other.labels, **revision}
        kept = theirs.delegate_labels(labels)
        return {key: renamed(key) for key in labels if key not in kept}

    def states_for(self, workload: Workload, state: ClusterState) -> Sequence[ClusterState]:
        members = views_of(state).members
        return [members[name] for name in self.catalog.members_for(workload)]

    def as_scheduled(self, pod: Pod, state: ClusterState) -> Pod:
        return views_of(state).seen_in(SOURCE, pod)

    def count_clusters(
        self, workload: Workload, state: ClusterState, fits: Callable[[NodeTable], Mask]
    ) -> int:
        """The test is applied to each target's virtual node."""
        names = (target.node_name for target in self.catalog.serving(workload.namespace))
        virtual = views_of(state).proxies.nodes
        return int((fits(virtual) & virtual.mask_of(names)).sum())

    def missing_clusters(self, pod: Pod) -> Sequence[str]:
        if not self.chooses_cluster(pod):
            return []
        serving = (each for each in self.targets if each.serves(pod.namespace) and not each.flaw)
        return [target.name for target in serving if target.member not in self.clusters]

    def destinations(self, replicas: Sequence[Pod], state: ClusterState) -> Iterator[Destination]:
        first, views, rationed = replicas[0], views_of(state), False
        trials: dict[str, ClusterAttempt] = {}
        if election := self.catalog.election_of(first):
            choice = choose(first, election, views, 0, 0)
            proxy = choice.proxy.pod.shape
            rationed = any(t.required for t in proxy.terms) or any(
                s.required for s in proxy.spreads
            )
            for target, trial in choice.trials.items():
                if all(each.plugin != NodeAffinity.name for each, _ in choice.objections(target)):
                    trials[target.member] = trial
        else:
            trials.update([own_trial(first, views, 0, 0)])
        for name, trial in trials.items():
            if trial.state.nodes:
                pods = [views.seen_in(name, pod) for pod in replicas]
                yield Destination(self.alone(name), trial.state, trial.scheduler, pods, rationed)

    def autoscaler_views(self, store: PodStore) -> Iterator[AutoscalerView]:
        return member_views({name: self.alone(name) for name in self.clusters}, store)


def assemble(clusters: Mapping[str, Cluster]) -> Fleet | None:
    """Join the clusters. The result is None if there is no target."""
    source = clusters[SOURCE]
    virtual = {node.name: node for node in source.nodes if is_virtual(node)}
    targets = (
        written_targets(source.inventory)
        or list(targets_behind(virtual.values()))
        or [Target(name) for name in clusters if name != SOURCE]
    )
    if not targets:
        return None
    members = {
        name: MemberCluster(each.catalog, _namespaces(each)) for name, each in clusters.items()
    }
    members[SOURCE] = MemberCluster(source.catalog)
    stand_ins: list[Node] = []
    sound = [target for target in targets if not target.flaw]
    for target in sound:
        if target.is_self and target.name in clusters:
            raise InputError(
                f"--cluster {target.name}: {target.title} is the source cluster itself"
            )
        if target.member not in members and target.node_name in virtual:
            members[target.name] = MemberCluster(
                Catalog(version=source.catalog.version), opaque=True
            )
            node = virtual[target.node_name]
            stand_ins.append(replace(node, taints=(), cluster=target.name))
    usable = [target for target in sound if target.member in members]
    catalog = join_catalogs(members, usable, source.inventory)
    return _fleet(clusters, targets, Joined(clusters, stand_ins, catalog))


def _namespaces(cluster: Cluster) -> frozenset[str] | None:
    """A cluster always has kube-system, so an input without it is partial."""
    names = {key.name for key in cluster.inventory.documents if key[:2] == ("", "Namespace")}
    return frozenset(names | {"default"}) if "kube-system" in names else None


def _fleet(clusters: Mapping[str, Cluster], targets: Sequence[Target], joined: Joined) -> Fleet:
    source, store = clusters[SOURCE], joined.store
    others = {name: each for name, each in clusters.items() if name != SOURCE}
    own = {
        id_: workload
        for id_, workload in source.workloads.items()
        # A self target's delegates have become part of their proxies' workloads.
        if store.pods_of(id_) or not source.found.pods_of(id_)
    }
    refused = dict(_refused_by_webhook(own, joined.catalog))
    fleet = Fleet(**asdict(source), clusters=clusters, targets=targets, joined=joined)
    barred = (qualified(name, id_) for name, each in others.items() for id_ in each.barred)
    fleet = replace(
        fleet,
        workloads=dict(sorted((own | joined.workloads).items())),
        found=store,
        refusals=[*refused.values(), *(r for each in clusters.values() for r in each.refusals)],
        barred=source.barred.union(refused, barred),
        at_rest=joined.at_rest,
    )
    theirs = (
        f"In {name}: {note}"
        for name, each in others.items()
        for note in each.assumptions
        if note not in source.assumptions
    )
    return replace(fleet, assumptions=[*source.assumptions, *_assumed(fleet), *theirs])


def _refused_by_webhook(
    workloads: Mapping[str, Workload], catalog: FleetCatalog
) -> Iterator[tuple[str, Refusal]]:
    for id_, workload in workloads.items():
        election = catalog.election_of(workload)
        if election and election.refusal and workload.document:
            location = workload.locate((*ANNOTATIONS, PROXY_CONSTRAINTS))
            document, path = location or (workload.document, ())
            message = f"Admiralty's webhook refuses the pods: {election.refusal}"
            yield id_, Refusal(document, (Violation(Fault.INVALID, path, message),))


def _assumed(fleet: Fleet) -> Iterator[str]:
    yield from fleet.joined.notes
    own = fleet.clusters[SOURCE].workloads
    if daemons := [
        i for i, w in own.items() if w.kind == "DaemonSet" and ELECT in annotations_of(w)
    ]:
        yield f"Not modelled: Admiralty's election of a DaemonSet's pods, in {listed(daemons)}."
    elected = {w.namespace for w in fleet.workloads.values() if fleet.catalog.election_of(w)}
    if not elected:
        return
    if unseen := sorted(each for each in elected if not opt_in_label(fleet.inventory, each)):
        yield f"The input lacks the Namespace {listed(unseen)}; assuming {OPT_IN}={ENABLED}."
    if not any(
        t.document or t.node_name in fleet.clusters[SOURCE].nodes.position for t in fleet.targets
    ):
        names = listed(target.name for target in fleet.targets)
        yield f"The input has no Admiralty Target; assuming a ClusterTarget for {names}."
    for target in fleet.targets:
        if not target.flaw and target.member not in fleet.clusters:
            if target.node_name in fleet.nodes.position:
                yield f"No --cluster {target.name}: assuming that its pods find a node there."
            else:
                yield f"No --cluster {target.name}: {target.title} is left out."
    yield from _assumed_claims(fleet)
    if idle := fleet.clusters.keys() - {SOURCE, *(target.member for target in fleet.targets)}:
        yield f"No Target is named {listed(sorted(idle))}, so no elected pod goes there."


def _assumed_claims(fleet: Fleet) -> Iterator[str]:
    """Admiralty copies no claim, so a target must have its own of the same name."""
    mounting = [
        each
        for each in fleet.workloads.values()
        if fleet.catalog.election_of(each) and _names_claims(each)
    ]
    for target in fleet.targets:
        cluster = None if target.is_self or target.flaw else fleet.clusters.get(target.name)
        ids = [each.id for each in mounting if target.serves(each.namespace)]
        if ids and cluster and cluster.found.state.storage.assumes_claims:
            yield (
                f"In {target.name}: the input has no PersistentVolumeClaim; assuming that those "
                f"of {listed(ids)} exist there, although Admiralty copies none."
            )


def _names_claims(workload: Workload) -> bool:
    members = (
        workload.controller.members
        if isinstance(workload.controller, StatefulSetController)
        else ()
    )
    volumes = value_at(workload.template, ("spec", "volumes"), ())
    return any(each.claims for each in members) or any(
        value_at(each, ("persistentVolumeClaim",)) for each in volumes
    )
