"""What a kubelet, a driver or a device plugin tells Kubernetes about its node, once it works."""

from collections.abc import Mapping

from msgspec import Struct
from msgspec.structs import replace

from podgrid_engine.model.node import Taint
from podgrid_engine.simulation.simulation import Simulation
from podgrid_engine.support.errors import InputError
from podgrid_engine.whatif.lookup import find_node
from podgrid_engine.whatif.nodes import settled
from podgrid_engine.whatif.taints import update_nodes


class RegisterAgent(Struct, frozen=True, eq=False):
    """A DaemonSet's pods give their nodes labels or devices. It fails unless they run there."""

    title: str
    workload: str
    # Both are by node name.
    labels: Mapping[str, Mapping[str, str]]
    devices: Mapping[str, Mapping[str, int]]

    def rehearse(self, simulation: Simulation) -> str:
        before = simulation.result()
        homes = {pod.node for pod in before.placed(self.workload)}
        nodes = [find_node(before.nodes, name) for name in {**self.labels, **self.devices}]
        registered = [
            replace(
                node,
                labels={**node.labels, **self.labels.get(node.name, {})},
                allocatable={**node.allocatable, **self.devices.get(node.name, {})},
            )
            for node in nodes
            if node.name in homes
        ]
        if not registered:
            raise InputError(f"{self.workload} runs on none of those nodes")
        update_nodes(simulation, registered, self.title)
        return settled(simulation, before, self.title)


class SetAllocatable(Struct, frozen=True):
    """A node offers pods this much of a resource."""

    title: str
    node: str
    resource: str
    amount: int

    def rehearse(self, simulation: Simulation) -> str:
        before = simulation.result()
        node = find_node(before.nodes, self.node)
        allocatable = {**node.allocatable, self.resource: self.amount}
        update_nodes(simulation, [replace(node, allocatable=allocatable)], self.title)
        return settled(simulation, before, self.title)


class ClearTaints(Struct, frozen=True):
    """Nodes recover, and lose the taints that reported their condition."""

    title: str
    nodes: tuple[str, ...]
    taints: tuple[Taint, ...]

    def rehearse(self, simulation: Simulation) -> str:
        before = simulation.result()
        recovered = [
            replace(node, taints=tuple(each for each in node.taints if each not in self.taints))
            for node in (find_node(before.nodes, name) for name in self.nodes)
        ]
        update_nodes(simulation, recovered, self.title)
        return settled(simulation, before, self.title)
