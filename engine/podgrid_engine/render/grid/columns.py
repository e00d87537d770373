"""Which nodes stand in which column, and in what order."""

import operator
import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from itertools import chain

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from podgrid_engine.cluster.node_grouping import grouping_of
from podgrid_engine.model.labels import short_key
from podgrid_engine.model.pod import Pod, PodState
from podgrid_engine.render.grid import marks
from podgrid_engine.render.grid.view import GridInput, Order, View
from podgrid_engine.render.spans import Span, Tone
from podgrid_engine.scheduler.devices.reports import device_shares
from podgrid_engine.scheduler.nodes import NodeTable, Numbers, Positions
from podgrid_engine.scheduler.state import ClusterState
from podgrid_engine.simulation.placement import Placement
from podgrid_engine.support.lazy import lazy
from podgrid_engine.support.memo import memo

# A cluster, and a label's value. None stands for the first cluster, or for no such label.
Domain = tuple[str | None, str | None]


class Column(Struct, frozen=True, eq=False):
    cluster: str | None
    title: str
    # Whether it collects the nodes that lack the label.
    unlabelled: bool
    members: Positions
    # Those of them that the view shows, in its order.
    shown: Positions
    # The selected workload's pods, or with no selection all pods: now, and earlier.
    count: int
    earlier_count: int | None


class Columns:
    """The columns of one grid, and the facts about each node that its rows are drawn from."""

    def __init__(self, subject: GridInput, view: View) -> None:
        self.subject, self._view = subject, view
        self._placement = subject.placement
        self.key = view.key or self._placement.zone_key
        # By a shown node's position, how many nodes it stands for.
        self._stands_for: dict[int, int] = {}

    def build(self) -> list[Column]:
        placement, earlier = self._placement, self.subject.earlier
        domains = domains_of(placement, self.key)
        counted, before = self.subject.counted, None
        now = self._totals(placement, self.selected if counted else self._present)
        if earlier and counted:
            before = self._totals(earlier, _placed_on_each(earlier, counted))
        return [
            Column(
                domain[0],
                f"no {short_key(self.key)}" if domain[1] is None else domain[1] or '""',
                domain[1] is None,
                domains[domain],
                self._folded(self._ordered(domains[domain])),
                now.get(domain, 0),
                None if before is None else before.get(domain, 0),
            )
            for domain in domains
        ]

    @lazy
    def load(self) -> NDArray[np.float64]:
        """For each node, the largest used share of its CPU, memory, pod slots or devices."""
        state = self._placement.store.state
        shares = [
            state.requested(name) / np.maximum(state.nodes.allocatable(name), 1)
            for name in ("cpu", "memory")
        ]
        shares.append(state.pod_count / np.maximum(state.nodes.allocatable("pods"), 1))
        shares.append(device_shares(state))
        load: NDArray[np.float64] = np.minimum(np.maximum.reduce(shares), 1.0)
        return load

    @lazy
    def selected(self) -> Numbers:
        return _placed_on_each(self._placement, self.subject.counted)

    @lazy
    def slots(self) -> Numbers:
        """How many pods each node shows, those that have just left it included."""
        left = (pod for pods in self.subject.moves.left.values() for pod in self.shown_of(pods))
        return self._present + _on_each(self._placement.nodes, left)

    @lazy
    def _present(self) -> Numbers:
        placement = self._placement
        counts, known = placement.store.state.pod_count, _daemon_counts(placement.nodes)
        for id_ in self._hidden:
            pods = placement.store.pods_of(id_)
            # A store replaces the mapping when a pod changes, so most edits count nothing again.
            if id_ not in known or known[id_][0] is not pods:
                known[id_] = pods, _on_each(placement.nodes, pods.values())
            counts = counts - known[id_][1]
        return counts

    @lazy
    def fold_width(self) -> int:
        most = max(self._stands_for.values(), default=1)
        return len(f"×{most}") if most > 1 else 0

    @property
    def sign_width(self) -> int:
        """The room to keep after each node's name for its signs."""
        return self.fold_width + bool(self._odd.any())

    @lazy
    def _odd(self) -> NDArray[np.bool_]:
        return marks.with_conditions(self._placement.nodes)

    def signs(self, position: int) -> list[Span]:
        conditions = (
            marks.own_conditions(self._placement.nodes, position) if self._odd[position] else ()
        )
        signs = [sign for sign, _ in conditions]
        count = self._stands_for.get(position, 1)
        return [*signs, Span(f"×{count}", Tone.ACCENT)] if count > 1 else signs

    def tone(self, position: int) -> Tone | int:
        """The colour of a node's name. Those that hold the selected workload stand out."""
        node = self._placement.nodes[position]
        if self.subject.overlay:
            fit = marks.fit_mark(self.subject.overlay, node)
            return Tone.FAINT if fit is marks.LOST else fit.tone
        if marks.is_down(node):
            return Tone.BAD
        if node.planned:
            return Tone.ACCENT
        if self.subject.selected:
            return Tone.STRONG if self.selected[position] else Tone.MUTED
        return Tone.PLAIN

    def notable_on(self, node: str) -> Sequence[Pod]:
        """The node's pods that are counted, have just arrived, or are not simply running."""
        pods, known = self._placement.pods_on(node), _unusual_pods(self._placement.nodes)
        # A state replaces a node's sequence when a pod changes, so most frames look at no pod.
        if node not in known or known[node][0] is not pods:
            running = PodState.RUNNING
            known[node] = pods, [p for p in pods if p.state is not running or p.status.terminating]
        return list({*known[node][1], *self._counted_or_arrived.get(node, ())})

    @lazy
    def _counted_or_arrived(self) -> Mapping[str | None, Sequence[Pod]]:
        by_node, store = defaultdict(list), self._placement.store
        own = (store.pods_of(id_).values() for id_ in self.subject.counted)
        for pod in chain(self.subject.moves.arrived, *own):
            by_node[pod.node].append(pod)
        return by_node

    def shown_of(self, pods: Sequence[Pod]) -> Sequence[Pod]:
        hidden = self._hidden
        return [pod for pod in pods if pod.workload not in hidden] if hidden else pods

    @lazy
    def _hidden(self) -> frozenset[str]:
        """The DaemonSets, unless they are asked for or are all that there is to see."""
        cluster = self._placement.cluster
        daemons = frozenset(each.id for each in cluster.index.per_node)
        if self._view.daemon_sets or len(daemons) == len(cluster.workloads):
            return frozenset()
        return daemons - self.subject.counted

    def _totals(self, placement: Placement, counts: Numbers) -> dict[Domain, int]:
        domains = domains_of(placement, self.key)
        return {domain: int(counts[members].sum()) for domain, members in domains.items()}

    def _ordered(self, members: Positions) -> Positions:
        if self._view.only_relevant and self.subject.selected:
            members = members[self.relevant[members]]
        if self._view.order is Order.NAME:
            return members
        measure = self.load if self._view.order is Order.LOAD else self.selected
        return members[np.argsort(-measure[members], kind="stable")]

    @lazy
    def relevant(self) -> NDArray[np.bool_]:
        """The nodes that hold the selected workload, or that it has just left or been lost on."""
        subject, placement = self.subject, self._placement
        left = (
            node for node, pods in subject.moves.left.items() if any(map(subject.stands_out, pods))
        )
        pods = (pod for id_ in subject.counted for pod in placement.store.pods_of(id_).values())
        return placement.nodes.mask_of(left) | (_on_each(placement.nodes, pods) > 0)

    def _folded(self, members: Positions) -> Positions:
        if not self._view.fold:
            return members
        _, firsts, sizes = np.unique(self._sorts[members], return_index=True, return_counts=True)
        self._stands_for |= dict(zip(members[firsts].tolist(), sizes.tolist(), strict=True))
        return members[np.sort(firsts)]

    @lazy
    def _sorts(self) -> Numbers:
        """A node that a pod has just reached or left is like no other."""
        nodes, moves = self._placement.nodes, self.subject.moves
        touched = nodes.mask_of([*moves.left, *(pod.node or "" for pod in moves.arrived)])
        grouping = grouping_of(nodes)
        alike = likenesses(self._placement.store.state) * len(grouping.groups) + grouping.codes
        return np.where(touched, -1 - np.arange(len(nodes)), alike)


def domains_of(placement: Placement, key: str) -> Mapping[Domain, Positions]:
    """In the order of the columns, with the zones that only an autoscaler can reach."""
    empty = tuple(placement.empty_zones) if key == placement.zone_key else ()
    return _domains(placement.nodes, key, empty)


@memo
def _domains(nodes: NodeTable, key: str, empty: tuple[str, ...]) -> Mapping[Domain, Positions]:
    members: dict[Domain, list[int]] = {(None, value): [] for value in empty}
    for position, node in sorted(enumerate(nodes), key=lambda each: _natural(each[1].name)):
        members.setdefault((node.cluster, node.labels.get(key)), []).append(position)
    ordered = sorted(
        members, key=lambda each: (each[0] or "", each[1] is None, _natural(each[1] or ""))
    )
    return {domain: np.array(members[domain], dtype=np.intp) for domain in ordered}


@memo
def _daemon_counts(nodes: NodeTable) -> dict[str, tuple[object, Numbers]]:
    """For each DaemonSet, the pods that were last counted and how many are on each node."""
    return {}


@memo
def _unusual_pods(nodes: NodeTable) -> dict[str, tuple[object, Sequence[Pod]]]:
    """For each node, the pods that were last seen there, and those that do not simply run."""
    return {}


def _natural(name: str) -> str:
    """Sorts `node-2` before `node-10`."""
    return re.sub("[0-9]+", lambda digits: digits[0].zfill(12), name)


def _placed_on_each(placement: Placement, workloads: Iterable[str]) -> Numbers:
    return _on_each(placement.nodes, (pod for id_ in workloads for pod in placement.placed(id_)))


def _on_each(nodes: NodeTable, pods: Iterable[Pod]) -> Numbers:
    position, elsewhere = nodes.position.get, len(nodes)
    positions = np.array([position(pod.node or "", elsewhere) for pod in pods], dtype=np.intp)
    return np.bincount(positions, minlength=elsewhere)[:elsewhere]


def likenesses(state: ClusterState) -> Numbers:
    """For each node a number, never negative, that it shares with those like it."""
    return _sorter(state.nodes).sort(state.pods_on)


class _Sorter:
    """Looks again only at the nodes whose pods have changed."""

    def __init__(self, nodes: NodeTable) -> None:
        self._nodes = nodes
        self._seen: Sequence[object] = [None] * len(nodes)
        self._numbers = np.zeros(len(nodes), np.int64)
        self._known: dict[Hashable, int] = {}

    def sort(self, pods_on: Sequence[Sequence[Pod]]) -> Numbers:
        changed = list(map(operator.is_not, pods_on, self._seen))
        for position in np.flatnonzero(changed).tolist():
            node = self._nodes[position]
            likeness = (
                node.name if node.planned else "",
                node.taints,
                node.unschedulable,
                *node.allocatable.items(),
                *sorted(pod.workload for pod in pods_on[position]),
            )
            self._numbers[position] = self._known.setdefault(likeness, len(self._known))
        self._seen = list(pods_on)
        return self._numbers.copy()


@memo
def _sorter(nodes: NodeTable) -> _Sorter:
    return _Sorter(nodes)
