"""A cluster as it was found, before anything is placed."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

from msgspec import Struct, field
from msgspec.structs import force_setattr, replace

from podgrid_engine.cluster.options import Options
from podgrid_engine.cluster.owner_index import OwnerIndex
from podgrid_engine.cluster.pod_store import PodStore
from podgrid_engine.cluster.pools.descriptions import Autoscaling
from podgrid_engine.cluster.pools.pool import Pool
from podgrid_engine.cluster.topology_labels import topology_labels_matter
from podgrid_engine.cluster.workload_index import WorkloadIndex
from podgrid_engine.model import releases
from podgrid_engine.model.catalog import Catalog
from podgrid_engine.model.document import Document, ObjectKey
from podgrid_engine.model.inventory import Inventory
from podgrid_engine.model.refusal import Refusal
from podgrid_engine.model.shape import PodShape
from podgrid_engine.model.version import Version
from podgrid_engine.model.workload import Workload
from podgrid_engine.scheduler.nodes import NodeTable
from podgrid_engine.support.lazy import lazy

# For each workload, the shape of its pods and their number.
Demand = Sequence[tuple[PodShape, int]]


class BuildRecord(Struct, eq=False):
    """What an update needs to know of how its cluster came about."""

    # What operators would add to the input, or with None delete from it.
    generated: Mapping[ObjectKey, Document | None]
    node_notes: Sequence[str]
    stray_notes: Sequence[str]
    other_notes: Sequence[str]
    # Where nodes were made up to suit the workloads: whether they would be the same for a demand.
    suits: Callable[[Demand], bool] | None = None
    # Filled in by the first update.
    owner_index: OwnerIndex | None = None
    readings: dict[Document, Any] = {}
    # How many pods have come or gone since the scheduler's state was last built.
    drift: int = 0

    def assumptions(self, inventory: Inventory) -> list[str]:
        return [*inventory.assumptions, *self.node_notes, *self.stray_notes, *self.other_notes]


class Cluster(Struct, frozen=True, eq=False, kw_only=True, dict=True, weakref=True):
    inventory: Inventory
    options: Options
    # As stated; the catalog has the nearest release whose rules are known.
    release: Version
    # By id, in order.
    workloads: Mapping[str, Workload]
    # The input's own pods. Never changed: fork it.
    found: PodStore
    # Whether podgrid made the nodes up, so that it cannot know which labels the real ones lack.
    nodes_assumed: bool
    # Whether it has no nodes until its pools launch them.
    nodes_from_pools: bool = False
    # Whether its nodes are real, but what runs on them is not known.
    pods_unlisted: bool = False
    # Whether `--nodes` has replaced real nodes, so that `found` lacks some of their pods.
    nodes_replaced: bool = False
    # What its nodes were made up for, if they were. By workload id, in order.
    demand: Mapping[str, tuple[PodShape, int]] = {}
    refusals: Sequence[Refusal]
    # Workloads whose object is accepted, but whose pods are refused.
    barred: frozenset[str]
    assumptions: Sequence[str]
    # Each Deployment's ReplicaSets.
    replica_sets: Mapping[ObjectKey, Sequence[Document]]
    build_record: BuildRecord
    autoscaling: Autoscaling = field(default_factory=Autoscaling)
    # A memo: workloads that have nothing to do in `found`.
    at_rest: set[Workload] = set()
    # `replace` carries it over, and it is made anew if it is not that of `workloads`.
    index: WorkloadIndex = field(default_factory=lambda: WorkloadIndex({}))

    def __post_init__(self) -> None:
        if self.index.workloads is not self.workloads:
            force_setattr(self, "index", WorkloadIndex(self.workloads))

    def with_workloads(self, changed: Mapping[str, Workload], **fields: Any) -> Self:
        """The cluster with these workloads in place of those with the same ids."""
        index = self.index.after(changed)
        return replace(self, workloads=index.workloads, index=index, **fields)

    @property
    def edited_workloads(self) -> Sequence[Workload]:
        return self.index.edited

    @lazy
    def copies_topology_labels(self) -> bool:
        """Whether a pod that is bound must be given the zone and region labels of its node."""
        return self.catalog.version in releases.POD_TOPOLOGY_LABELS and (
            topology_labels_matter(self.found.state) or bool(self.index.selecting_by_topology)
        )

    @property
    def nodes(self) -> NodeTable:
        return self.found.state.nodes

    @property
    def catalog(self) -> Catalog:
        return self.found.state.catalog

    @property
    def pools(self) -> Sequence[Pool]:
        """The autoscalers' pools that are switched on."""
        return self.autoscaling.pools(self.options.autoscale)
