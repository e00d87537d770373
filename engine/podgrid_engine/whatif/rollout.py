"""Applying objects to a cluster that is already running."""

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from podgrid_engine.cluster.build import demand_in
from podgrid_engine.cluster.cluster import Cluster
from podgrid_engine.cluster.pod_store import Event, EventType
from podgrid_engine.cluster.snapshot_digests import as_in_snapshot
from podgrid_engine.editing.listing import why_no_manifest
from podgrid_engine.model.document import Document
from podgrid_engine.model.refusal import Refusal
from podgrid_engine.model.workload import Workload
from podgrid_engine.multicluster.loading import update_running_cluster
from podgrid_engine.simulation.placement import Placement
from podgrid_engine.simulation.simulation import Simulation
from podgrid_engine.simulation.summaries import change_verdict, sentence, stranded
from podgrid_engine.support.errors import InputError
from podgrid_engine.support.interruption import checkpoint
from podgrid_engine.support.text import listed
from podgrid_engine.whatif.lookup import find_workload


class Rollout(Struct, frozen=True):
    """`kubectl apply`. An object that is refused leaves its old version in place."""

    documents: Sequence[Document]

    @property
    def title(self) -> str:
        names = dict.fromkeys(document.key.name for document in self.documents)
        return f"Roll out {listed(names) or 'nothing'}"

    def rehearse(self, simulation: Simulation) -> str:
        before = simulation.result()
        documents, notes = as_in_snapshot(simulation.cluster.inventory, self.documents)
        trial = _inventing_no_label(simulation, documents)
        refusals = apply_accepted(simulation, documents, trial=trial)
        changed = _changed(before, simulation)
        _follow_assumed_nodes(before, simulation)
        if simulation.cluster.options.from_scratch:
            _clear_away(changed, simulation)
        simulation.settle()
        after = simulation.result()
        verdicts = [refusal_verdict(refusals), change_verdict(changed, before, after)]
        verdict = " ".join(filter(None, verdicts)) or sentence(
            ["No workload changes", stranded(before, after)]
        )
        return " ".join([verdict, *notes])


class Restart(Struct, frozen=True):
    """Roll the present template, as `kubectl rollout restart` or a new image would."""

    workload: str

    @property
    def title(self) -> str:
        return f"Restart {self.workload}"

    def rehearse(self, simulation: Simulation) -> str:
        cluster, before = simulation.cluster, simulation.result()
        workload = find_workload(cluster.workloads, self.workload, cluster.inventory.namespace)
        if workload.document is None:
            raise InputError(f"cannot restart {workload.id}: {why_no_manifest(workload)}")
        restart(simulation, workload)
        return change_verdict([workload.id], before, simulation.result())


def restart(simulation: Simulation, workload: Workload) -> None:
    checkpoint()
    restarted = simulation.state.reconciler.restarted(workload)
    simulation.switch_to(restarted, f"{workload.title} is restarted")
    checkpoint()
    simulation.settle()


def apply_accepted(
    simulation: Simulation,
    documents: Sequence[Document],
    note: str = "",
    trial: Cluster | None = None,
) -> list[Refusal]:
    """Apply the objects that the API server takes, and report the others.

    `trial` is the cluster with all the documents, if the caller has built it already.
    """
    keys = {document.key for document in documents}
    if trial is None:
        trial = update_running_cluster(simulation.cluster, documents)
    refusals = [each for each in trial.refusals if each.document.key in keys]
    simulation.state.refusals += refusals
    refused = {each.document.key for each in refusals}
    if accepted := [document for document in documents if document.key not in refused]:
        names = listed(f"{each.key.kind} {each.key.name}" for each in accepted)
        note = note or f"Applied {names}"
        if refused or any(key.kind == "Node" for key in keys):
            simulation.apply(accepted, note)
        else:
            # A new workload has a large cluster rebuilt, which is too slow to do twice.
            simulation.switch_to(trial, note)
    return refusals


def refusal_verdict(refusals: Sequence[Refusal]) -> str:
    if not refusals:
        return ""
    names = listed(each.document.key.name for each in refusals)
    return f"The API server refuses {names} ({refusals[0].message})."


def _changed(before: Placement, simulation: Simulation) -> list[str]:
    cluster = simulation.cluster
    suspects = map(
        cluster.workloads.__getitem__, cluster.index.differing_from(before.cluster.index)
    )
    return [
        now.id
        for now in suspects
        if (then := before.workloads.get(now.id)) is None
        or (then.revision, then.controller) != (now.revision, now.controller)
    ]


def _inventing_no_label(simulation: Simulation, documents: Sequence[Document]) -> Cluster:
    """Return the cluster with these documents, whose nodes of `--nodes` gain no label by them.

    Those nodes may have other values of a label than they seemed to. But nothing shows that they
    have a label that only the change selects, and to assume it would hide a rollout that sticks.
    """
    cluster = simulation.cluster
    trial = update_running_cluster(cluster, documents)
    if not cluster.options.nodes or cluster.options.demand:
        return trial
    if not (new := trial.nodes.label_keys.keys() - cluster.nodes.label_keys.keys()):
        return trial
    options = replace(cluster.options, demand=demand_in(cluster))
    note = f"The nodes of --nodes have no label {listed(sorted(new))}"
    simulation.switch_to(replace(cluster, options=options), note)
    return update_running_cluster(simulation.cluster, documents)


def _follow_assumed_nodes(before: Placement, simulation: Simulation) -> None:
    """Invented nodes carry whatever labels the workloads require, the new ones included."""
    cluster = simulation.cluster
    untouched = before.nodes is before.cluster.nodes
    invented = cluster.nodes_assumed or cluster.options.nodes
    if invented and untouched and list(cluster.nodes) != list(before.nodes):
        simulation.set_nodes(cluster.nodes, "The assumed nodes get what the workloads require")


def _clear_away(workloads: Sequence[str], simulation: Simulation) -> None:
    for id_ in workloads:
        for pod in list(simulation.store.pods_of(id_).values()):
            if pod.revision != simulation.cluster.workloads[id_].revision:
                simulation.record(Event(EventType.DELETED, pod, "outdated", with_claims=True))
