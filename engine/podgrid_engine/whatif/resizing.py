"""What-ifs that change many nodes at once, as a plan for the size of a cluster does."""

from msgspec import Struct

from podgrid_engine.cluster.pod_store import Event, EventType
from podgrid_engine.model.node import Node
from podgrid_engine.simulation.reconciler import Reconciler
from podgrid_engine.simulation.simulation import Simulation
from podgrid_engine.support.interruption import paced
from podgrid_engine.support.text import counted, listed
from podgrid_engine.whatif.drain import DrainRecord, evict_all, leave_undrained
from podgrid_engine.whatif.lookup import find_node
from podgrid_engine.whatif.nodes import settled
from podgrid_engine.whatif.taints import cordoned, residents, update_nodes


class StartOnNodes(Struct, frozen=True, eq=False):
    """The workloads start afresh on these nodes, in place of those that were assumed."""

    nodes: tuple[Node, ...]

    @property
    def title(self) -> str:
        return f"Start on {counted(len(self.nodes), 'node')}"

    def rehearse(self, simulation: Simulation) -> str:
        before = simulation.result()
        self.clear(simulation)
        self.join(simulation)
        return settled(simulation, before, f"The cluster has {counted(len(self.nodes), 'node')}")

    @staticmethod
    def clear(simulation: Simulation) -> None:
        """Take back the pods, their new volumes, and all that their controllers remember."""
        note, cluster = "the cluster starts afresh", simulation.cluster
        for pod in paced(list(simulation.store.pods())):
            simulation.record(Event(EventType.DELETED, pod, note))
        simulation.record(Event(EventType.APPLIED, note=note, storage=cluster.found.state.storage))
        fresh = Reconciler(cluster, simulation.store, simulation.state.seed)
        fresh.pods.request = simulation.state.reconciler.pods.request
        simulation.state.reconciler = fresh
        for pod in paced(cluster.found.pods()):
            simulation.record(Event(EventType.CREATED, pod, note))
        simulation.state.disturbed.update(cluster.workloads)

    def join(self, simulation: Simulation) -> None:
        simulation.set_nodes(self.nodes, f"{counted(len(self.nodes), 'node')} join")


class RetireNodes(Struct, frozen=True):
    """Cordon the nodes, drain each, and delete them. If a drain sticks, none is deleted."""

    nodes: tuple[str, ...]

    @property
    def title(self) -> str:
        return f"Drain and remove {listed(self.nodes)}"

    def rehearse(self, simulation: Simulation) -> str:
        before, drained, subject = simulation.result(), DrainRecord(), listed(self.nodes)
        nodes = [cordoned(find_node(before.nodes, name), True) for name in self.nodes]
        update_nodes(simulation, nodes, f"{subject} cordoned")
        for begun, node in enumerate(nodes, 1):
            evict_all(simulation, [node], drained)
            if drained.stuck:
                unreached = leave_undrained(simulation, [each.name for each in nodes[begun:]])
                headline = f"The drain of {node.name} never ends"
                return settled(
                    simulation, before, ", so ".join(filter(None, [headline, unreached]))
                )
        for pod in residents(simulation, nodes):
            simulation.state.reconciler.note_loss(pod)
            simulation.record(Event(EventType.EVICTED, pod, f"{pod.node} is removed"))
        update_nodes(simulation, (), f"{subject} removed", gone=self.nodes)
        return settled(simulation, before, f"{counted(len(nodes), 'node')} gone")
