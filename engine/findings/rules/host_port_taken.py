from collections.abc import Iterator
from functools import partial
from itertools import count

from podgrid.engine.findings.blockage import Blockage, blockages, raised_by
from podgrid.engine.findings.finding import Finding, Suggestions
from podgrid.engine.findings.rule import OBSTACLE, FindingRule
from podgrid.engine.findings.scene import Scene, per_scene, written
from podgrid.engine.findings.suggesting import setting
from podgrid.engine.model.paths import FieldPath
from podgrid.engine.model.podspec import Port


class HostPortTaken(FindingRule):
    """Another pod holds a host port that a pod needs, on every node that suits it.

    With hostNetwork, every containerPort is a host port too. Replicas that use a host port also
    need a node each.
    """

    id = "host-port-taken"
    depth = OBSTACLE + 2

    def check(self, scene: Scene) -> Iterator[Finding]:
        for blockage in blockages(scene):
            otherwise = blockage.open_without(raised_by("NodePorts"))
            if not blockage.failures or not otherwise.any():
                continue
            position = blockage.closest(otherwise)
            ports = _clashing(blockage, position)
            cause = f"on {scene.nodes[position].name}, {blockage.details(position)}"
            if otherwise.sum() > 1:
                cause += ", and it is the same on each node that would otherwise do"
            if blockage.pod.shape.spec.host_network:
                cause += "; with hostNetwork, every containerPort is also a host port"
            suggest = partial(_suggest, blockage, ports)
            yield blockage.finding(self.id, cause, next(iter(ports), ()), suggest)


def _clashing(blockage: Blockage, position: int) -> dict[FieldPath, Port]:
    holders = (pod for each in blockage.objections(position) for pod in each.culprits(position))
    held = {(port.port, port.protocol) for pod in holders for port in pod.shape.host_ports}
    return {
        ("spec", "containers", outer, "ports", inner): port
        for outer, container in enumerate(blockage.pod.shape.spec.containers)
        for inner, port in enumerate(container.ports)
        if (port.host_port, port.protocol or "TCP") in held
    }


@per_scene
def _ports_in_use(scene: Scene) -> set[int]:
    return {port.port for pod in scene.placement.world.pods() for port in pod.shape.host_ports}


def _suggest(blockage: Blockage, ports: dict[FieldPath, Port]) -> Suggestions:
    scene, workload = blockage.scene, blockage.workload
    on_host = blockage.pod.shape.spec.host_network
    taken, moves = set(_ports_in_use(scene)), []
    change: dict[FieldPath, object] = {}
    for path, port in ports.items():
        free = next(number for number in count(port.host_port) if number not in taken)
        taken.add(free)
        moves.append(str(free))
        fields = ["containerPort"] * on_host + ["hostPort"]
        change |= {(*path, each): free for each in fields if written(workload, (*path, each))}
    title = f"Move to {'containerPort' if on_host else 'hostPort'} {', '.join(moves)}"
    price = "the program must listen there" if on_host else "its clients must use the new port"
    yield setting(scene, workload, title, change, price=price)
    if not on_host:
        unbound = dict.fromkeys((*path, "hostPort") for path in ports)
        price = "its clients need a Service"
        yield setting(scene, workload, "Remove the hostPort", unbound, price=price)
    yield blockage.fewer_replicas()
