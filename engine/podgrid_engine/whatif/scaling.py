"""Changing the number of replicas of a workload that is already running."""

from msgspec import Struct
from msgspec.structs import replace

from podgrid_engine.editing.listing import why_no_manifest
from podgrid_engine.model.document import Document
from podgrid_engine.model.paths import with_value
from podgrid_engine.model.workload import Workload
from podgrid_engine.simulation.simulation import Simulation
from podgrid_engine.simulation.summaries import change_verdict
from podgrid_engine.support.errors import InputError
from podgrid_engine.support.text import listed
from podgrid_engine.whatif.lookup import find_workload
from podgrid_engine.whatif.rollout import apply_accepted, refusal_verdict
from podgrid_engine.workloads.expansion import MOST_REPLICAS


class Scale(Struct, frozen=True):
    workload: str
    replicas: int

    @property
    def title(self) -> str:
        return f"Scale {self.workload} to {self.replicas:,}"

    def rehearse(self, simulation: Simulation) -> str:
        cluster, before = simulation.cluster, simulation.result()
        workload = find_workload(cluster.workloads, self.workload, cluster.inventory.namespace)
        note = f"{workload.title} is scaled to {self.replicas:,}"
        if refusals := apply_accepted(simulation, scaled(workload, self.replicas), note):
            return refusal_verdict(refusals)
        simulation.settle()
        verdict = change_verdict([workload.id], before, simulation.result())
        if (scaler := workload.scaler) and (changes := scaler.allowing(self.replicas)):
            key, fields = scaler.document.key, listed(str(path[-1]) for path in changes)
            verdict += f" This takes {fields} {self.replicas} in {key.kind} {key.name}."
        return verdict


def scaled(workload: Workload, replicas: int) -> list[Document]:
    """The objects that give the workload another count. An autoscaler's bounds make room for it."""
    if workload.document is None:
        raise InputError(f"cannot scale {workload.id}: {why_no_manifest(workload)}")
    if workload.replicas_at is None:
        raise InputError(f"cannot scale {workload.id}: a {workload.kind} has no replica count")
    if not 0 <= replicas <= MOST_REPLICAS:
        raise InputError(f"replicas must be between 0 and {MOST_REPLICAS:,}, not {replicas:,}")
    document, path = workload.own_replicas_at or workload.replicas_at
    documents = [replace(document, content=with_value(document.body, path, replicas), bounds=None)]
    if scaler := workload.scaler:
        for path, value in scaler.allowing(replicas).items():
            body = with_value(scaler.document.body, path, value)
            documents.append(replace(scaler.document, content=body))
    return documents
