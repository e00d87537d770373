"""Replacing the nodes of a group, a few at a time, as a provider does in an upgrade."""

from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from msgspec import Struct, field

from podgrid_engine.cluster.pod_store import Event, EventType
from podgrid_engine.model.node import Node
from podgrid_engine.model.pod import Pod
from podgrid_engine.simulation.budgets import EvictionRefusal
from podgrid_engine.simulation.simulation import Simulation
from podgrid_engine.simulation.summaries import sentence, stranded
from podgrid_engine.support.text import counted, listed
from podgrid_engine.whatif.downtime import what_goes_down
from podgrid_engine.whatif.drain import DrainRecord, evict, evict_all, leave_undrained
from podgrid_engine.whatif.lookup import find_node
from podgrid_engine.whatif.nodes import copy_of
from podgrid_engine.whatif.taints import cordoned, current, residents, update_nodes


class RefusedEviction(NamedTuple):
    pod: Pod
    refusal: EvictionRefusal
    # A pod of the same workload that had no node at that time.
    pending: Pod | None


class ReplacementRecord(Struct):
    drained: DrainRecord = field(default_factory=DrainRecord)
    refused: list[RefusedEviction] = []


class ReplaceNodes(Struct, frozen=True):
    """Each node is drained and deleted, and a copy of it joins.

    An eviction that a budget refuses for good is noted and then made anyway, one pod at a time.
    That shows the blockers behind the first, and what happens once they are all mended.
    """

    group: str
    # In order.
    nodes: tuple[str, ...]
    # How many new nodes there are before the old ones go. None leaves new nodes to an autoscaler.
    surge: int | None = 1
    at_once: int = 1
    # Whether all the old nodes are cordoned at the start, so that no pod moves twice.
    cordons_all: bool = False
    # It stops after so many rounds.
    most_rounds: int | None = None
    # The zone of each node, if one zone is finished before the next gets its first new node.
    zones: tuple[str, ...] = ()
    # Whether the pods that a budget holds are deleted together, as Karpenter does at the end of a
    # NodePool's terminationGracePeriod.
    deletes_held: bool = False

    @property
    def title(self) -> str:
        return f"Upgrade {self.group}"

    @property
    def rounds(self) -> list[tuple[str, ...]]:
        """The nodes that are drained together."""
        zone_of = dict(zip(self.nodes, self.zones, strict=False))
        return [
            part[start : start + self.at_once]
            for part in (tuple(names) for _, names in groupby(self.nodes, zone_of.get))
            for start in range(0, len(part), self.at_once)
        ]

    def rehearse(self, simulation: Simulation) -> str:
        before, record = simulation.result(), ReplacementRecord()
        done = self.play(simulation, record)
        blocking = listed(dict.fromkeys(e.refusal.budget.document.key.name for e in record.refused))
        part = f" of {len(self.nodes):,}" * (done < len(self.nodes))
        evictions = counted(len(record.drained.evicted), "eviction")
        return sentence(
            [
                f"The upgrade is blocked by the budget of {blocking}" * bool(blocking),
                f"{'once that is mended, it' if blocking else 'The upgrade'} replaces "
                f"{counted(done, 'node')}{part} with {evictions}",
                what_goes_down(before, simulation.result()),
                stranded(before, simulation.result()),
            ]
        )

    def play(self, simulation: Simulation, record: ReplacementRecord) -> int:
        """Returns how many nodes it has replaced."""
        old = [find_node(simulation.store.state.nodes, name) for name in self.nodes]
        done, launched, leaving = 0, 0, list[Node]()
        for names in [*self.rounds[: self.most_rounds], ()]:
            batch = old[done : done + len(names)]
            most = len(batch) if self.zones or not batch else len(old)
            wanted = 0 if self.surge is None else done + min(self.surge, most)
            closing = old if self.cordons_all and not done else batch
            if leaving and wanted > launched and simulation.store.pending:
                # A new node takes minutes. A zone with no node meanwhile holds up no spread.
                _exchange(simulation, leaving, (), closing)
                leaving, closing = [], []
            _exchange(simulation, leaving, old[launched:wanted], closing)
            _drain(simulation, batch, record, self.deletes_held)
            done, launched, leaving = done + len(batch), max(launched, wanted), batch
        leave_undrained(simulation, [node.name for node in old[done:]])
        return done


def _exchange(
    simulation: Simulation, leaving: Sequence[Node], models: Sequence[Node], closing: Sequence[Node]
) -> None:
    """All in one change to the nodes, since each change costs time in proportion to the cluster."""
    gone = listed(node.name for node in leaving)
    for pod in residents(simulation, leaving):
        simulation.state.reconciler.note_loss(pod)
        simulation.record(Event(EventType.EVICTED, pod, f"{pod.node} is removed"))
    changed = {node.name: cordoned(node, True) for node in closing}
    joining = []
    for model in models:
        name = f"{model.name}-new"
        while name in changed or name in simulation.store.state.nodes.position:
            name += "er"
        changed[name] = copy_of(model, name)
        joining.append(name)
    removed = {node.name for node in leaving}
    simulation.state.dead_nodes -= removed
    parts = {"removed": gone, "added": listed(joining), "cordoned": listed(e.name for e in closing)}
    note = "; ".join(f"{verb} {names}" for verb, names in parts.items() if names)
    update_nodes(simulation, changed.values(), note[:1].upper() + note[1:], removed)
    simulation.settle()


def _drain(
    simulation: Simulation, nodes: Sequence[Node], record: ReplacementRecord, deletes_held: bool
) -> None:
    drained, known = record.drained, len(record.drained.refused)
    evict_all(simulation, nodes, drained)
    if deletes_held:
        for pod, _ in drained.refused[known:]:
            if now := current(simulation, pod):
                evict(simulation, now, "the NodePool's terminationGracePeriod is over", drained)
        simulation.settle()
        return
    pending = {pod.workload: pod for pod in simulation.store.pending.values()}
    for pod, refusal in drained.refused[known:]:
        record.refused.append(RefusedEviction(pod, refusal, pending.get(pod.workload)))
        if now := current(simulation, pod):
            evict(simulation, now, "as if its budget allowed it", drained)
            simulation.settle()
