from collections.abc import Iterator, Sequence
from functools import partial

from podgrid_engine.autoscaling.obstacle import Cause, Obstacle
from podgrid_engine.cluster.ec2.node_setup import GI, STORAGE
from podgrid_engine.cluster.pools.node_classes import NodeDisk
from podgrid_engine.cluster.pools.node_pools import POOL_LABEL
from podgrid_engine.cluster.pools.pool import NODE_POOL, Pool
from podgrid_engine.findings.check import OBSTACLE, Check, Topic
from podgrid_engine.findings.context import CheckContext
from podgrid_engine.findings.evidence.pending import PendingWorkload, pending_workloads
from podgrid_engine.findings.finding import Finding, Severity, Suggestions
from podgrid_engine.findings.fixes.shrinking import shrinking
from podgrid_engine.model.edits import Change, Edit
from podgrid_engine.model.labels import ZONE, ZONE_ID
from podgrid_engine.model.paths import FieldPath, value_at
from podgrid_engine.model.quantity import format_amount
from podgrid_engine.model.selectors import Requirement
from podgrid_engine.whatif.proof import Intent, Suggestion

_REQUIREMENTS: FieldPath = ("spec", "template", "spec", "requirements")
_MOST_POOLS_NAMED = 3
_DISK_STEP = 10 * GI
_OTHER_NODES = Requirement(POOL_LABEL, "DoesNotExist", ())


class NoPoolFits(Check):
    """A pod fits on no node, and no pool of an autoscaler has a node that would suit it.

    The finding says what is in the way in each pool: a taint, a label that the pool does not
    define, the size of its nodes, the zone of a volume, or a spread. It is only a warning where
    generic instance shapes stand in for the real ones, or where the input has no Nodes and the pod
    asks for one that Karpenter did not make, as Karpenter's own pods do. It is also a warning where
    Karpenter adds no node because the pod waits for one that is still starting.

    The fixes tolerate the taint, add the label to the NodePool, enlarge the NodeClass's disk, lower
    the request or relax the spread.

    ```yaml
    # The nodes of zone-a are full, and the pool has only zone-b.
    nodeSelector: {topology.kubernetes.io/zone: zone-a}
    ```
    """

    id = "no-pool-fits"
    topic = Topic.AUTOSCALERS
    depth = OBSTACLE + 4

    def check(self, context: CheckContext) -> Iterator[Finding]:
        for stuck in pending_workloads(context) if context.placement.pools else ():
            obstacles = context.placement.pool_obstacles(stuck.pod)
            # The nearest miss first.
            obstacles = sorted(obstacles, key=lambda each: -each.cause.value)
            if not obstacles or any(map(_has_own_rule, obstacles)):
                continue
            reasons = "; ".join(map(_reason, obstacles[:_MOST_POOLS_NAMED]))
            if obstacles[0].cause is Cause.STARTING:
                waits = f"a node is on its way ({reasons})"
                yield stuck.finding(self.id, waits, severity=Severity.WARNING)
                continue
            # Karpenter's own pods shun its nodes, and run on others that no manifest describes.
            shuns_pools = any(each.requirement == _OTHER_NODES for each in obstacles)
            guessed = any(each.guessed for each in obstacles)
            guessed = guessed or (shuns_pools and context.cluster.nodes_from_pools)
            yield stuck.finding(
                self.id,
                f"no node suits, and no pool can add one ({reasons})",
                obstacles[0].path,
                partial(_suggest, stuck, obstacles),
                Severity.WARNING if guessed else None,
            )


def _small_disk(obstacle: Obstacle) -> NodeDisk | None:
    """The NodeClass's volume, if that and no instance store is what the pod has outgrown."""
    disk, room = obstacle.pool.disk, obstacle.room.get(STORAGE)
    return disk if disk and room is not None and room <= disk.size else None


def _reason(obstacle: Obstacle) -> str:
    if not (disk := _small_disk(obstacle)):
        return str(obstacle)
    owner, size = disk.node_class, format_amount(STORAGE, disk.size)
    return f"{obstacle}; the {disk.field_name} of {owner.kind} {owner.name} is {size}"


def _larger_disk(obstacle: Obstacle, request: int) -> Suggestion | None:
    """What the kubelet keeps back grows no faster than the disk, so to scale it up is enough."""
    if not (disk := _small_disk(obstacle)) or not (room := obstacle.room[STORAGE]):
        return None
    steps = -(-disk.size * request // (room * _DISK_STEP))
    owner, size = disk.node_class, f"{steps * _DISK_STEP // GI}Gi"
    title = f"Raise the {disk.field_name} of {owner.kind} {owner.name} to {size}"
    price = "every node of that class gets the larger disk, and Karpenter replaces the present ones"
    edit = Edit(title, (disk.resized(size),))
    return Suggestion(title, (edit,), price=price, intent=Intent.ADDS_CAPACITY)


def _has_own_rule(obstacle: Obstacle) -> bool:
    """No new node helps against pod affinity, so the pool is not the cause."""
    by_affinity = "topologySpreadConstraints" not in obstacle.path
    return obstacle.cause is Cause.LIMIT or (obstacle.cause is Cause.OTHER_PODS and by_affinity)


def _suggest(stuck: PendingWorkload, obstacles: Sequence[Obstacle]) -> Suggestions:
    for each in obstacles[:_MOST_POOLS_NAMED]:
        if each.cause is Cause.TAINT:
            yield stuck.tolerating_taints(each.pool.taints)
        elif each.cause is Cause.OTHER_PODS:
            yield from (one.relaxed() for one in stuck.constraints if one.path == each.path)
        elif each.room:
            yield _larger_disk(each, stuck.pod.shape.requests.get(STORAGE, 0))
            yield shrinking(stuck.context, stuck.workload, stuck.pod, each.room)
        elif each.requirement:
            yield _offering(each.pool, _by_zone_id(each.pool, each.requirement))
    yield stuck.fewer_replicas()


def _by_zone_id(pool: Pool, wanted: Requirement) -> Requirement:
    """The same zone by its id, if that is how the pool names its zones."""
    if wanted.key == ZONE and any(each.key == ZONE_ID for each in pool.written.requirements):
        for node in pool.table.where(pool.table.satisfying(wanted)):
            if ZONE_ID in node.labels:
                return Requirement(ZONE_ID, "In", (node.labels[ZONE_ID],))
    return wanted


def _offering(pool: Pool, wanted: Requirement) -> Suggestion | None:
    """Let a NodePool launch nodes with a label that the pod asks for."""
    document = pool.document
    if document is None or pool.kind != NODE_POOL or wanted.operator != "In":
        return None
    key, value = wanted.key, wanted.values[0]
    written = value_at(document.body, _REQUIREMENTS, [])
    change = Change(
        document.key,
        (*_REQUIREMENTS, len(written)),
        {"key": key, "operator": "In", "values": [value]},
    )
    price = "every new node of the pool gets that label"
    for at, each in enumerate(written):
        if (each.get("key"), each.get("operator")) == (key, "In"):
            change = Change(document.key, (*_REQUIREMENTS, at, "values"), [*each["values"], value])
            price = "other pods may get such nodes as well"
    title = f"Let {pool.title} launch nodes with {key}={value}"
    return Suggestion(title, (Edit(title, (change,)),), price=price, intent=Intent.ADDS_CAPACITY)
