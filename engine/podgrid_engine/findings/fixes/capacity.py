"""Suggestions that make room and keep every rule: an uncordon, more nodes or a larger quota."""

from collections import Counter
from collections.abc import Iterator, Sequence

from podgrid_engine.admission.quota import QuotaLedger
from podgrid_engine.cluster.pools.node_groups import GROUP_LABELS
from podgrid_engine.cluster.pools.node_pools import POOL_LABEL
from podgrid_engine.explain.node_models import node_models
from podgrid_engine.explain.remedy import Admission
from podgrid_engine.findings.context import CheckContext
from podgrid_engine.findings.evidence.pending import PendingWorkload, stuck_of
from podgrid_engine.model.document import ObjectKey
from podgrid_engine.model.edits import Change, Edit
from podgrid_engine.model.labels import HOSTNAME
from podgrid_engine.model.node import Node
from podgrid_engine.model.quantity import format_amount
from podgrid_engine.model.workload import Workload
from podgrid_engine.multicluster.names import unqualified
from podgrid_engine.simulation.summaries import old_pods
from podgrid_engine.support.text import listed
from podgrid_engine.whatif.nodes import AddNode, Cordon
from podgrid_engine.whatif.proof import Intent, Suggestion, Trial, newly_stuck, prove, stuck

POOL_LABELS = (*GROUP_LABELS, POOL_LABEL)
# Each node costs a trial.
_MOST_NODES = 6
_SAME_ON_A_COPY = ("VolumeBinding", "VolumeZone")


def adding_nodes(models: Sequence[Node]) -> Suggestion:
    """One more node like each of these."""
    parts = []
    for name, count in Counter(each.name for each in models).items():
        model = next(each for each in models if each.name == name)
        pool = next(filter(None, map(model.labels.get, POOL_LABELS)), None)
        number, nodes = ("one", "node") if count == 1 else (count, "nodes")
        what = f"{pool} {nodes}" if pool else f"{nodes} like {name}"
        parts.append(f"{number} more {what}{f' in {model.zone}' * bool(model.zone)}")
    return Suggestion(
        f"Add {listed(parts, most=_MOST_NODES)}",
        tuple(AddNode(each.name) for each in models),
        price="you add the node yourself",
        family="node",
        intent=Intent.ADDS_CAPACITY,
    )


def more_room(pending: PendingWorkload) -> Iterator[Suggestion]:
    """A node among invented ones is nothing that the user could go and add."""
    context = pending.context
    if context.cluster.nodes_assumed or pending.workload.per_node or not pending.failures:
        return
    cordon = ("NodeUnschedulable", "TaintToleration")
    cordoned = (
        pending.open_without(lambda each: each.plugin in cordon) & context.nodes.unschedulable
    )
    if cordoned.any():
        name = context.nodes[pending.closest(cordoned)].name
        # To take back a rehearsed drain would answer a question that nobody asked.
        if (found := context.cluster.found.state.nodes.named(name)) and found.unschedulable:
            step, command = Cordon(name, on=False), f"kubectl uncordon {unqualified(name)}"
            yield Suggestion(
                step.title,
                (step,),
                family="node",
                intent=Intent.ADDS_CAPACITY,
                command=command,
                node=name,
            )
    if models := _enough_nodes(pending):
        yield adding_nodes(models)


class _AdmissionInRollout(Admission):
    """A rollout may answer a placed pod with more pods, for which more nodes will follow."""

    def is_harmed(self, trial: Trial) -> bool:
        return bool(newly_stuck(trial.before, trial.after).keys() - {self._pod.workload})


def _enough_nodes(pending: PendingWorkload) -> list[Node]:
    """Add nodes one at a time, each of which admits a pod, until the workload has none Pending."""
    id_, models = pending.workload.id, list[Node]()
    originals = pending.context.nodes
    while len(models) < _MOST_NODES:
        aim = _AdmissionInRollout(pending.context.session, pending.pod)
        useful = (each for each in _useful_models(pending) if each.name in originals.position)
        trials = ((each, prove(adding_nodes([each]), aim)) for each in useful)
        model, trial = next((each for each in trials if each[1]), (None, None))
        if not (model and trial):
            break
        models.append(model)
        if not stuck(trial.after)[id_]:
            return models
        context = CheckContext(trial.after, [id_])
        if (still := stuck_of(context, context.cluster.workloads[id_])) is None:
            break
        pending = still
    return []


def _useful_models(pending: PendingWorkload) -> Iterator[Node]:
    """A copy of a node is in the same zone, so what rules out the zone rules out the copy."""
    nodes = pending.context.nodes
    zonal = {each.path for each in pending.constraints if each.key != HOSTNAME}
    lasting = (
        each
        for each in pending.failures
        if each.plugin in _SAME_ON_A_COPY or each.path in zonal or each.ends_attempt
    )
    hopeful = pending.passing(lasting)
    placement, workload = pending.context.placement, pending.workload
    models = node_models(placement, pending.context.state, pending.pod)
    if old_pods(workload, placement):
        # The new pods go where the room is and the old ones leave, so these nodes set the spread.
        new = (pod for pod in placement.placed(workload.id) if pod.revision == workload.revision)
        zones = Counter(node.zone for pod in new if (node := nodes.named(pod.node)))
        models.sort(key=lambda each: zones[each.zone])
    return (each for each in models if hopeful[nodes.position[each.name]])


def raising_quotas(context: CheckContext, workload: Workload) -> Suggestion | None:
    """Raise each limit that the namespace's missing pods would exceed, by just enough."""
    namespace, placement = workload.namespace, context.placement
    quotas = context.cluster.catalog.quotas.get(namespace, ())
    if not quotas:
        return None
    ids = [id_ for id_, each in placement.workloads.items() if each.namespace == namespace]
    pods = [pod for id_ in ids for pod in placement.placed(id_)]
    pods += [pod for pod in placement.unplaced if pod.namespace == namespace]
    changes, parts = [], []
    for quota, key, amount in QuotaLedger(quotas, pods).excesses():
        text = format_amount(key, amount)
        target = ObjectKey("", "ResourceQuota", namespace, quota.name)
        changes.append(Change(target, ("spec", "hard", key), text))
        parts.append(f"{key} of the quota {quota.name} to {text}")
    if not changes:
        return None
    title, price = f"Raise {listed(parts)}", "the namespace may take more of the cluster"
    edit = Edit(title, tuple(changes))
    return Suggestion(title, (edit,), price=price, intent=Intent.ADDS_CAPACITY)
