from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from msgspec.structs import replace

from podgrid_engine.autoscaling.obstacle import Cause
from podgrid_engine.cluster.pools.node_groups import MOST_NODES
from podgrid_engine.cluster.pools.pool import NODE_GROUP, NODES, Pool
from podgrid_engine.findings.check import Check, Topic
from podgrid_engine.findings.context import CheckContext
from podgrid_engine.findings.evidence.pending import PendingWorkload, pending_workloads
from podgrid_engine.findings.finding import Finding, Suggestions
from podgrid_engine.findings.fixes.amending import amended
from podgrid_engine.model.document import Document
from podgrid_engine.model.edits import Change, Edit
from podgrid_engine.model.paths import FieldPath
from podgrid_engine.model.quantity import format_amount
from podgrid_engine.model.workload import Location
from podgrid_engine.support.text import listed
from podgrid_engine.whatif.proof import Intent, Suggestion

_GIBIBYTE = 2**30
_MOST_POOLS_NAMED = 3


class PoolLimitReached(Check):
    """A pod stays Pending because the pool that could give it a node may not grow.

    A NodePool's limits cap the summed capacity of its nodes, used or not, and rule out each
    instance type that is larger than what remains. A node group stops at its maximum size.

    The fix raises `limits` or `maxSize` to what the pods need.

    ```yaml
    kind: NodePool
    spec:
      limits: {cpu: 8}      # two nodes of 4 cpu are there, and a third pod needs one
    ```
    """

    id = "pool-limit-reached"
    topic = Topic.AUTOSCALERS

    def check(self, context: CheckContext) -> Iterator[Finding]:
        for stuck in pending_workloads(context) if context.placement.pools else ():
            obstacles = context.placement.pool_obstacles(stuck.pod)
            if limited := [each for each in obstacles if each.cause is Cause.LIMIT]:
                pools = [each.pool for each in limited]
                cause = "; ".join(map(str, limited[:_MOST_POOLS_NAMED]))
                finding = stuck.finding(self.id, cause, (), partial(_suggest, stuck, pools))
                document = pools[0].document
                location = Location(document, _limits_path(pools[0])) if document else None
                yield replace(finding, location=location or finding.location)


def _limits_path(pool: Pool) -> FieldPath:
    return ("spec", "maxSize" if pool.kind == NODE_GROUP else "limits")


def _suggest(stuck: PendingWorkload, pools: Sequence[Pool]) -> Suggestions:
    for document, pool in {each.document: each for each in pools}.items():
        if document:
            needed = _needed(stuck.context, pool, document)
            if pool.kind == NODE_GROUP:
                # Unlimited, one of its zones may take all the growth that they could share.
                sizes = range(pool.limits[NODES] + 1, needed.get(NODES, 0))
                enough = partial(_is_enough, stuck, pool, document)
                least = sizes.start + bisect_left(sizes, True, key=enough)
                needed = {NODES: least} if needed else needed
            # A limit steers which shapes are launched, so the exact need may fall short.
            for margin in (1, 2):
                yield _raising(pool, document, {name: n * margin for name, n in needed.items()})
    yield stuck.fewer_replicas()


def _needed(context: CheckContext, pool: Pool, document: Document) -> dict[str, int]:
    """What the pool comes to without limits, where that is more than they allow."""
    lifted = Change(document.key, _limits_path(pool), MOST_NODES if pool.kind == NODE_GROUP else {})
    placement = amended(context.session, Edit("", (lifted,))).placement
    grown = [
        each for each in placement.pools if each.document and each.document.key == document.key
    ]
    usages = [replace(each, limits=pool.limits).usage(placement.nodes) for each in grown]
    most = {name: max((each[name] for each in usages), default=0) for name in pool.limits}
    return {name: amount for name, amount in most.items() if amount > pool.limits[name]}


def _is_enough(stuck: PendingWorkload, pool: Pool, document: Document, size: int) -> bool:
    raised = Edit("", (Change(document.key, _limits_path(pool), size),))
    placement = amended(stuck.context.session, raised).placement
    return all(pod.workload != stuck.workload.id for pod in placement.unplaced)


def _raising(pool: Pool, document: Document, limits: Mapping[str, int]) -> Suggestion:
    values = {name: _spelt(name, amount) for name, amount in limits.items()}
    paths = {
        name: _limits_path(pool) if pool.kind == NODE_GROUP else (*_limits_path(pool), name)
        for name in values
    }
    parts = listed(f"{'.'.join(map(str, paths[name][1:]))} to {values[name]}" for name in values)
    title = f"Raise {parts} in {document.key.kind} {document.key.name}"
    changes = tuple(Change(document.key, paths[name], value) for name, value in values.items())
    return Suggestion(
        title,
        (Edit(title, changes),),
        price="more nodes cost more",
        family=pool.title,
        intent=Intent.ADDS_CAPACITY,
    )


def _spelt(resource: str, amount: int) -> int | str:
    """Rounded up to whole cores and gibibytes."""
    if resource == "cpu":
        return -(-amount // 1000)
    is_size = not format_amount(resource, _GIBIBYTE).isdigit()
    return f"{-(-amount // _GIBIBYTE)}Gi" if is_size else amount
