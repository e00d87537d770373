"""What stands between a pending pod and each node, for the rules that look for the cause."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from podgrid_engine.findings.context import CheckContext, anchor
from podgrid_engine.findings.evidence.constraints import Constraint
from podgrid_engine.findings.finding import PENDING, Finding, Severity, Suggestions
from podgrid_engine.findings.fixes.suggesting import scaling, setting
from podgrid_engine.model.node import Taint
from podgrid_engine.model.paths import FieldPath
from podgrid_engine.model.pod import Pod, PodState
from podgrid_engine.model.podspec import tolerated
from podgrid_engine.model.workload import Workload
from podgrid_engine.scheduler.nodes import Mask
from podgrid_engine.scheduler.plugin import Failure
from podgrid_engine.support.lazy import lazy
from podgrid_engine.support.memo import memo
from podgrid_engine.support.text import counted, listed
from podgrid_engine.whatif.proof import Intent, Suggestion
from podgrid_engine.workloads.controllers.cloudnative_pg import JOB_ROLE

# The plugins whose verdict on a node does not depend on other pods.
NODE_RULES = ("NodeAffinity", "TaintToleration", "NodeUnschedulable", "Cluster")
TOLERATIONS: FieldPath = ("spec", "tolerations")


class PendingWorkload(Struct, frozen=True, eq=False, dict=True):
    """A workload's first pending pod stands for the rest."""

    context: CheckContext
    workload: Workload
    pod: Pod
    # How many of its pods are pending, and how many wait behind them.
    pending: int
    waiting: int

    @lazy
    def failures(self) -> Sequence[Failure]:
        attempt = self.context.scheduler.attempt(self.pod, self.context.state)
        return [failure for failure in attempt.failures if failure.nodes.any()]

    @lazy
    def constraints(self) -> Sequence[Constraint]:
        """The pod's required ones."""
        return [
            Constraint(self.context, self.workload, self.pod, t)
            for t in self.pod.shape.pod_rules
            if t.required
        ]

    @property
    def reach(self) -> Mask:
        """The nodes that pass the pod's node rules."""
        return self.passing(each for each in self.failures if each.plugin in NODE_RULES)

    def passing(self, failures: Iterable[Failure]) -> Mask:
        mask = self.context.nodes.all
        for failure in failures:
            mask = mask & ~failure.nodes
        return mask

    def open_without(self, lifted: Callable[[Failure], bool]) -> Mask:
        """The nodes that would take the pod but for some of its obstacles."""
        return self.passing(each for each in self.failures if not lifted(each))

    def open_without_rules(self, *constraints: Constraint) -> Mask:
        paths = {each.path for each in constraints}
        return self.open_without(lambda failure: failure.path in paths)

    def ruled_out_by(self, constraint: Constraint) -> Mask:
        return ~self.passing(each for each in self.failures if each.path == constraint.path)

    def closest(self, among: Mask) -> int:
        """The position of the node with the fewest obstacles."""
        # A node that the pod's own node rules exclude is no near miss.
        distance = sum(
            (each.nodes * (10 if each.plugin in NODE_RULES else 1) for each in self.failures),
            np.zeros(len(among), dtype=np.int64),
        )
        positions = np.flatnonzero(among)
        return int(positions[distance[positions].argmin()])

    def details(self, position: int) -> str:
        """Everything that is in the way on one node."""
        objections = self.objections(position)
        # Each replica's anti-affinity repels the next, which repeats the pod's own term.
        own = [each for each in objections if each.path or not is_anti_affinity(each)]
        repeated = any(map(is_anti_affinity, own))
        shown = own if repeated else objections
        return "; ".join(dict.fromkeys(each.detail(position) for each in shown))

    def tolerating(self, position: int) -> Suggestion | None:
        return self.tolerating_taints(self.context.nodes[position].taints)

    def tolerating_taints(self, taints: Sequence[Taint]) -> Suggestion | None:
        """Unless they say that a node is out of order."""
        tolerations = self.pod.shape.spec.tolerations
        taints = [each for each in taints if each.repels and not tolerated(each, tolerations)]
        if not taints or any(each.reports_condition for each in taints):
            return None
        added = [each.toleration for each in taints]
        location = self.workload.locate(TOLERATIONS)
        change = {TOLERATIONS: [*((location and location.value) or ()), *added]}
        title, price = f"Tolerate {listed(map(str, taints))}", "it uses nodes that were set aside"
        suggestion = setting(self.context, self.workload, title, change, price=price)
        # A pod that selects only tainted nodes was meant for them.
        nodes = self.context.nodes
        meant = not (nodes.wanted_by(self.pod.shape) & nodes.tolerated_by(tolerations)).any()
        return suggestion and replace(suggestion, intent=Intent.REPAIRS if meant else None)

    def fewer_replicas(self) -> Suggestion | None:
        placed = len(self.context.placement.placed(self.workload.id))
        suggestion = scaling(self.context, self.workload, placed)
        return suggestion and replace(suggestion, intent=Intent.LOOSENS)

    def objections(self, position: int) -> list[Failure]:
        return [failure for failure in self.failures if failure.nodes[position]]

    @property
    def pending_phrase(self) -> str:
        """A phrase such as "2 pods stay Pending"."""
        text = f"{counted(self.pending, 'pod')} {'stays' if self.pending == 1 else 'stay'} Pending"
        if self.waiting:
            text += f", with {self.waiting} more waiting"
        if maker := self.context.cluster.catalog.platform.unseen_nodes(self.workload.namespace):
            return f"Unless {maker} starts a node, {text}"
        return f"On the assumed nodes, {text}" if self.context.cluster.nodes_assumed else text

    def finding(
        self,
        rule: str,
        cause: str,
        path: FieldPath = (),
        suggest: Callable[[], Suggestions] = tuple,
        severity: Severity | None = None,
    ) -> Finding:
        """`cause` follows "2 pods stay Pending:". On invented nodes, that is only a risk."""
        cluster = self.context.cluster
        unseen = cluster.catalog.platform.unseen_nodes(self.workload.namespace)
        usual = Severity.WARNING if cluster.nodes_assumed or unseen else Severity.ERROR
        return Finding(
            rule,
            severity or usual,
            self.workload.id,
            f"{self.pending_phrase}: {cause}.",
            anchor(self.workload, path),
            explains=(PENDING,),
            suggest=suggest,
        )


def raised_by(*plugins: str) -> Callable[[Failure], bool]:
    return lambda failure: failure.plugin in plugins


def is_anti_affinity(failure: Failure) -> bool:
    """The pod's own, which has a path, or that of the pods in place."""
    return failure.plugin == "InterPodAffinity" and failure.resolvable


@memo
def stuck_of(context: CheckContext, workload: Workload) -> PendingWorkload | None:
    pods = unplaced_by_workload(context).get(workload.id, ())
    pending = [pod for pod in pods if pod.state is PodState.PENDING]
    if not pending:
        return None
    pod = next((each for each in pending if each.revision == workload.revision), pending[0])
    if JOB_ROLE in pod.labels:
        # The pod of a setup Job has the rules of its instance, which select an instance's labels.
        pod = replace(pod, labels={**pod.labels, **workload.labels})
    return PendingWorkload(context, workload, pod, len(pending), len(pods) - len(pending))


def pending_workloads(context: CheckContext) -> list[PendingWorkload]:
    stuck = unplaced_by_workload(context)
    found = (stuck_of(context, each) for each in context.workloads if each.id in stuck)
    return [each for each in found if each]


@memo
def unplaced_by_workload(context: CheckContext) -> dict[str, list[Pod]]:
    pods: dict[str, list[Pod]] = {}
    for pod in context.placement.unplaced:
        pods.setdefault(pod.workload, []).append(pod)
    return pods
