"""Changes to single pods, and to the claims and volumes that they need."""

from collections.abc import Callable

from msgspec import Struct
from msgspec.structs import replace

from podgrid_engine.cluster.pod_store import Event, EventType
from podgrid_engine.model.pod import Pod
from podgrid_engine.scheduler.storage import Storage
from podgrid_engine.simulation.simulation import Simulation
from podgrid_engine.support.errors import InputError
from podgrid_engine.whatif.nodes import settled


class DeletePods(Struct, frozen=True):
    """Deletes pods as `kubectl delete pod` would. Their controllers make new ones."""

    title: str
    pods: tuple[Pod, ...]

    def rehearse(self, simulation: Simulation) -> str:
        before = simulation.result()
        for pod in self.pods:
            simulation.remove(_namesake(simulation, pod), EventType.EVICTED, "it is deleted")
        return settled(simulation, before, self.title)


class DeleteWithClaims(Struct, frozen=True):
    """Deletes a pod and the claims that its controller makes, so that it starts anew elsewhere."""

    title: str
    pod: Pod

    def rehearse(self, simulation: Simulation) -> str:
        before, pod = simulation.result(), _namesake(simulation, self.pod)
        simulation.remove(pod, EventType.DELETED, "it is deleted with its claims")
        storage = simulation.store.state.storage.fork()
        storage.unshare()
        for use in pod.claims:
            # Its volume is deleted or Released, and either way no new claim gets it.
            if use.template and (claim := storage.claims.pop((pod.namespace, use.name), None)):
                storage.volumes.pop(claim.volume_name, None)
        simulation.record(Event(EventType.APPLIED, note=self.title, storage=storage))
        return settled(simulation, before, self.title)


class ChangePods(Struct, frozen=True):
    """Gives pods the spec of these namesakes, where no manifest has a field for the change."""

    title: str
    pods: tuple[Pod, ...]

    def rehearse(self, simulation: Simulation) -> str:
        before = simulation.result()
        for pod in self.pods:
            changed = replace(_namesake(simulation, pod), shape=pod.shape)
            simulation.record(Event(EventType.CHANGED, changed, self.title))
        return settled(simulation, before, self.title)


class ChangeStorage(Struct, frozen=True):
    title: str
    changes: tuple[Callable[[Storage], None], ...]

    def rehearse(self, simulation: Simulation) -> str:
        before, storage = simulation.result(), simulation.store.state.storage.fork()
        storage.unshare()
        for change in self.changes:
            change(storage)
        simulation.record(Event(EventType.APPLIED, note=self.title, storage=storage))
        return settled(simulation, before, self.title)


def _namesake(simulation: Simulation, pod: Pod) -> Pod:
    if found := simulation.store.pods_of(pod.workload).get(pod.name):
        return found
    raise InputError(f"there is no pod {pod.key}")
