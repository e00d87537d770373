"""What is true of a cluster's workloads as a whole.

An edit or a restart changes one workload among thousands, and a check tries thousands of those.
So the index of the changed cluster is made from that of the earlier one.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import compress
from operator import attrgetter, is_not
from weakref import ref

from podgrid_engine.cluster.topology_labels import selects_by_topology_labels
from podgrid_engine.model.document import ObjectKey
from podgrid_engine.model.workload import Workload
from podgrid_engine.support import shortcuts
from podgrid_engine.support.lazy import lazy

# These have no scale subresource, from which a disruption budget could take a replica count.
UNSCALABLE_KINDS = frozenset({"DaemonSet", "Job", "CronJob", "Pod"})
# The lists of workloads below, and what puts a workload in each.
_TESTS: Mapping[str, Callable[[Workload], object]] = {
    "edited": attrgetter("is_edited"),
    "per_node": attrgetter("per_node"),
    "unscalable": lambda each: each.kind in UNSCALABLE_KINDS,
    "with_inputs": attrgetter("inputs"),
    "selecting_by_topology": selects_by_topology_labels,
}


class WorkloadIndex:
    def __init__(self, workloads: Mapping[str, Workload]) -> None:
        self.workloads = workloads
        self._lists: dict[str, Sequence[Workload]] = {}
        # The index that was built in full, and the ids of the workloads that differ from it.
        self._first: WorkloadIndex | None = None
        self._changed: frozenset[str] = frozenset()
        # A set of workloads that only grows, and the ids of those that it lacked when last asked.
        self._lacking: tuple[ref[set[Workload]], Iterable[str]] | None = None

    def after(self, changed: Mapping[str, Workload]) -> "WorkloadIndex":
        """The index with these workloads in place of those with the same ids."""
        index = WorkloadIndex({**self.workloads, **changed})
        if shortcuts.enabled and len(index.workloads) == len(self.workloads):
            index._first, index._changed = self._first or self, self._changed.union(changed)
        return index

    def differing_from(self, other: "WorkloadIndex") -> list[str]:
        """The ids of the workloads that the other index lacks, or has in another version."""
        ours, theirs = self.workloads, other.workloads
        if self.has_ids_of(other):
            return sorted(e for e in self._changed | other._changed if ours[e] is not theirs[e])
        return list(compress(ours, map(is_not, ours.values(), map(theirs.get, ours))))

    def outside(self, known: set[Workload]) -> list[str]:
        """The ids of the workloads that a set lacks. It must be one that never loses a member."""
        first = self._first or self
        asked, ids = first._lacking or (lambda: None, ())
        if asked() is not known or not shortcuts.enabled:
            ids = first.workloads
        ids = [id_ for id_ in ids if first.workloads[id_] not in known]
        if asked() is None or asked() is known:
            first._lacking = ref(known), ids
        if self._first is None:
            return ids
        return [id_ for id_ in sorted(self._changed.union(ids)) if self.workloads[id_] not in known]

    def has_ids_of(self, other: "WorkloadIndex") -> bool:
        """Whether both are known to have the same ids. False proves nothing."""
        return shortcuts.enabled and (self._first or self) is (other._first or other)

    @property
    def edited(self) -> Sequence[Workload]:
        """Those that may differ from what the cluster runs."""
        return self._list("edited")

    @property
    def per_node(self) -> Sequence[Workload]:
        return self._list("per_node")

    @property
    def selecting_by_topology(self) -> Sequence[Workload]:
        """Those with a rule that selects pods by a zone or region label."""
        return self._list("selecting_by_topology")

    @lazy
    def template_inputs(self) -> frozenset[ObjectKey]:
        """The objects that shape the template of a workload that they do not make."""
        return frozenset().union(*(each.inputs for each in self._list("with_inputs")))

    @lazy
    def namespaces_with_unscalable(self) -> frozenset[str]:
        return frozenset(each.namespace for each in self._list("unscalable"))

    def in_namespace(self, namespace: str) -> list[Workload]:
        ids = (self._first or self)._ids_by_namespace.get(namespace, ())
        return list(map(self.workloads.__getitem__, ids))

    @lazy
    def _ids_by_namespace(self) -> Mapping[str, Sequence[str]]:
        ids: dict[str, list[str]] = {}
        for id_, workload in self.workloads.items():
            ids.setdefault(workload.namespace, []).append(id_)
        return ids

    def _list(self, name: str) -> Sequence[Workload]:
        if name not in self._lists:
            if self._first is None:
                found = list(filter(_TESTS[name], self.workloads.values()))
            else:
                found = [each for each in self._first._list(name) if each.id not in self._changed]
                found += filter(
                    _TESTS[name], map(self.workloads.__getitem__, sorted(self._changed))
                )
            self._lists[name] = found
        return self._lists[name]
