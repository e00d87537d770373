"""Changes to the nodes themselves."""

from collections.abc import Iterator, Sequence
from itertools import count

from msgspec import Struct
from msgspec.structs import replace

from podgrid_engine.admission.validation.names import LABEL_KEY, LABEL_VALUE, Syntax
from podgrid_engine.cluster.pod_store import Event, EventType
from podgrid_engine.model.labels import HOSTNAME
from podgrid_engine.model.node import TAINT_EFFECTS, Node, Taint
from podgrid_engine.simulation.placement import Placement
from podgrid_engine.simulation.simulation import Simulation
from podgrid_engine.simulation.summaries import names, sentence, stranded
from podgrid_engine.support.errors import InputError
from podgrid_engine.support.interruption import paced
from podgrid_engine.support.text import counted, listed
from podgrid_engine.whatif.lookup import find_node, find_zone
from podgrid_engine.whatif.taints import (
    cordoned,
    current,
    outlasts,
    residents,
    update_nodes,
    with_taint,
    without_taint,
)


class AddNode(Struct, frozen=True):
    like: str

    @property
    def title(self) -> str:
        return f"Add a node like {self.like}"

    def rehearse(self, simulation: Simulation) -> str:
        before = simulation.result()
        model = find_node(before.nodes, self.like)
        names = (f"{model.name}-new{number if number > 1 else ''}" for number in count(1))
        node = copy_of(model, next(_unused(names, before)))
        return _change(simulation, before, [node], f"{node.name} joins")


class AddZone(Struct, frozen=True):
    """A new zone with a copy of each node of another."""

    like: str
    name: str

    @property
    def title(self) -> str:
        return f"Add zone {self.name} like {self.like}"

    def rehearse(self, simulation: Simulation) -> str:
        before = simulation.result()
        models = find_zone(before.nodes, self.like)
        if not self.name or any(node.zone == self.name for node in before.nodes):
            raise InputError(f'the new zone needs a name of its own, not "{self.name}"')
        _check(self.name, LABEL_VALUE)
        names = _unused((f"{self.name.lower()}-node-{number}" for number in count(1)), before)
        nodes = [self._moved(copy_of(model, next(names))) for model in paced(models, every=200)]
        note = f"{self.name} joins with {counted(len(nodes), 'node')}"
        return _change(simulation, before, nodes, note)

    def _moved(self, node: Node) -> Node:
        """Storage drivers repeat the zone under keys of their own."""
        labels = {
            key: self.name if value == self.like and "zone" in key else value
            for key, value in node.labels.items()
        }
        return replace(node, labels=labels)


class RemoveNode(Struct, frozen=True):
    """Delete the Node object, with no drain. Its pods go with it, whatever their budgets say."""

    node: str

    @property
    def title(self) -> str:
        return f"Remove {self.node}"

    def rehearse(self, simulation: Simulation) -> str:
        before = simulation.result()
        node = find_node(before.nodes, self.node)
        pods = residents(simulation, [node])
        for pod in pods:
            simulation.state.reconciler.note_loss(pod)
            simulation.record(Event(EventType.EVICTED, pod, f"{node.name} is removed"))
        simulation.state.dead_nodes -= {node.name}
        update_nodes(simulation, (), f"{node.name} is removed", gone=[node.name])
        return settled(simulation, before, f"{node.name} is gone")


class Cordon(Struct, frozen=True):
    node: str
    on: bool = True

    @property
    def title(self) -> str:
        return f"{'Cordon' if self.on else 'Uncordon'} {self.node}"

    def rehearse(self, simulation: Simulation) -> str:
        before = simulation.result()
        node = cordoned(find_node(before.nodes, self.node), self.on)
        note = f"{node.name} is {'cordoned' if self.on else 'uncordoned'}"
        return _change(simulation, before, [node], note)


class CordonNodes(Struct, frozen=True):
    """Cordons or uncordons several nodes at once."""

    nodes: tuple[str, ...]
    on: bool = True

    @property
    def title(self) -> str:
        return f"{'Cordon' if self.on else 'Uncordon'} {listed(self.nodes)}"

    def rehearse(self, simulation: Simulation) -> str:
        before = simulation.result()
        nodes = [cordoned(find_node(before.nodes, name), self.on) for name in self.nodes]
        verb = "are" if nodes[1:] else "is"
        note = f"{listed(node.name for node in nodes)} {verb} {'' if self.on else 'un'}cordoned"
        return _change(simulation, before, nodes, note)


class SetTaint(Struct, frozen=True):
    node: str
    taint: Taint
    # False takes it off: with no effect, every taint with its key.
    on: bool = True

    @staticmethod
    def parse(node: str, text: str) -> "SetTaint":
        """As `kubectl taint` takes it: `key=value:Effect`, `key:Effect`, `key:Effect-`, `key-`."""
        text = text.strip()
        on = not text.endswith("-")
        pair, colon, effect = text.removesuffix("-").partition(":")
        key, _, value = pair.partition("=")
        if (on or colon) and effect not in TAINT_EFFECTS:
            raise InputError(
                f'"{text}" is not a taint: write key=value:Effect, where the effect is '
                "NoSchedule, PreferNoSchedule or NoExecute; or key- to remove one"
            )
        _check(key, LABEL_KEY)
        _check(value, LABEL_VALUE)
        return SetTaint(node, Taint(key, value, effect), on)

    @property
    def title(self) -> str:
        if self.on:
            return f"Taint {self.node} {self.taint}"
        return f"Remove the taint {self.taint.key} from {self.node}"

    def rehearse(self, simulation: Simulation) -> str:
        before, taint = simulation.result(), self.taint
        node = find_node(before.nodes, self.node)
        if not self.on:
            cleaned = without_taint(node, taint.key, taint.effect)
            if cleaned == node:
                raise InputError(f"{node.name} has no taint {str(taint).removesuffix(':')}")
            return _change(simulation, before, [cleaned], f"{node.name} loses {taint.key}")
        note = f"{node.name} is tainted {taint}"
        update_nodes(simulation, [with_taint(node, taint)], note)
        pods = residents(simulation, [node]) if taint.effect == "NoExecute" else []
        evicted = [
            pod
            for pod in pods
            if not (pod.status.mirror or pod.status.terminating or outlasts(pod, taint))
        ]
        for listed_pod in evicted:
            if pod := current(simulation, listed_pod):
                simulation.remove(pod, EventType.EVICTED, f"it does not tolerate {taint}")
                simulation.run.pause()
        return settled(simulation, before, note)


class Relabel(Struct, frozen=True):
    node: str
    key: str
    # None takes the label off.
    value: str | None

    @staticmethod
    def parse(node: str, text: str) -> "Relabel":
        """As `kubectl label` takes it: `key=value` or `key-`."""
        key, equals, value = (part.strip() for part in text.partition("="))
        if not (equals or key.endswith("-")):
            raise InputError(f'"{key}" is not a label: write key=value, or key- to remove one')
        key = key if equals else key.removesuffix("-")
        _check(key, LABEL_KEY)
        _check(value, LABEL_VALUE)
        return Relabel(node, key, value if equals else None)

    @property
    def title(self) -> str:
        if self.value is None:
            return f"Remove the label {self.key} from {self.node}"
        return f"Label {self.node} {self.key}={self.value}"

    def rehearse(self, simulation: Simulation) -> str:
        before = simulation.result()
        node = find_node(before.nodes, self.node)
        labels = dict(node.labels)
        if self.value is not None:
            labels[self.key] = self.value
            note = f"{node.name} is labelled {self.key}={self.value}"
        elif labels.pop(self.key, None) is None:
            raise InputError(f"{node.name} has no label {self.key}")
        else:
            note = f"{node.name} loses {self.key}"
        return _change(simulation, before, [replace(node, labels=labels)], note)


def _check(text: str, syntax: Syntax) -> None:
    if not syntax.allows(text):
        raise InputError(f'"{text}" is not {syntax.description}')


def _unused(candidates: Iterator[str], placement: Placement) -> Iterator[str]:
    return (name for name in candidates if name not in placement.nodes.position)


def copy_of(model: Node, name: str) -> Node:
    """A new node like this one, without what tells of that node's condition."""
    own = {
        key: name for key, value in model.labels.items() if key == HOSTNAME or value == model.name
    }
    return replace(
        model,
        name=name,
        labels={**model.labels, **own},
        taints=tuple(each for each in model.taints if not each.reports_condition),
        unschedulable=False,
        images={},
        planned=False,
        planned_for="",
    )


def _change(simulation: Simulation, before: Placement, nodes: Sequence[Node], note: str) -> str:
    update_nodes(simulation, nodes, note)
    return settled(simulation, before, note)


def settled(simulation: Simulation, before: Placement, headline: str) -> str:
    """Lets the cluster settle, and says in one line which pods have moved."""
    simulation.settle()
    after = simulation.result()
    new = paced(after.events[len(before.events) :], every=1000)
    events = [(each.what, each.pod) for each in new if each.pod]
    arrived = [pod for what, pod in events if what is EventType.PLACED]
    gone = [pod for what, pod in events if what in (EventType.EVICTED, EventType.DELETED)]
    lost = [pod for pod in gone if not after.workloads[pod.workload].controller.recreates]
    moves = [
        f"{counted(len(pods), 'pod')} {verb}"
        for pods, verb in ((gone, "removed"), (arrived, "placed"))
        if pods
    ]
    return sentence(
        [
            f"{headline}: {', '.join(moves) or 'no pod moves'}",
            stranded(before, after)
            or (f"{names(after.unplaced)} still without a node" if after.unplaced else ""),
            f"nothing brings back {names(lost)}" if lost else "",
        ]
    )
