from collections.abc import Iterator
from functools import partial

from msgspec.structs import replace

from podgrid_engine.findings.check import Check, Topic
from podgrid_engine.findings.context import CheckContext, anchor, written
from podgrid_engine.findings.evidence.pending import TOLERATIONS
from podgrid_engine.findings.finding import Finding, Severity, Suggestions
from podgrid_engine.findings.fixes.suggesting import setting
from podgrid_engine.model.api import decode
from podgrid_engine.model.labels import UNREACHABLE_TAINT
from podgrid_engine.model.node import Taint
from podgrid_engine.model.paths import Json
from podgrid_engine.model.pod import PodState
from podgrid_engine.model.podspec import Toleration
from podgrid_engine.model.workload import Workload
from podgrid_engine.support.text import counted, listed
from podgrid_engine.whatif.proof import Intent
from podgrid_engine.whatif.taints import outlasts
from podgrid_engine.workloads.controllers.stateful_set import keeps_names

_UNREACHABLE = Taint(UNREACHABLE_TAINT, effect="NoExecute")
# What the API server gives a pod that says nothing about unreachable nodes.
_USUAL_SECONDS = 300


class PodToleratesDeadNode(Check):
    """A pod on a failed node is never replaced, because it tolerates an unreachable node for ever.

    Kubernetes evicts pods from a silent node by tainting it. A toleration without a key covers
    that taint too. The pod stays on the dead node, and its controller goes on counting it.

    To fix it, tolerate only the taints that are meant, or set tolerationSeconds.

    ```yaml
    tolerations: [{operator: Exists}]   # in a Deployment
    ```
    """

    id = "pod-tolerates-dead-node"
    topic = Topic.LUCK_AND_OUTAGES

    def check(self, context: CheckContext) -> Iterator[Finding]:
        masks = (mask for taint, mask in context.nodes.taints if taint == _UNREACHABLE)
        dead = {name for mask in masks for name in context.nodes.names_where(mask)}
        for workload in context.workloads if dead else ():
            # Eviction would bring no successor for these either.
            if workload.per_node or keeps_names(workload) or not workload.controller.recreates:
                continue
            nodes = [
                pod.node or ""
                for pod in context.placement.store.pods_of(workload.id).values()
                if pod.node in dead and pod.state is PodState.LOST and outlasts(pod, _UNREACHABLE)
            ]
            if not nodes:
                continue
            entries = written(workload, TOLERATIONS)
            own = decode(entries.value if entries else [], list[Toleration])
            index = next((at for at, each in enumerate(own) if each.tolerates(_UNREACHABLE)), None)
            why = "a toleration without a key" if index is not None and not own[index].key else ""
            yield Finding(
                self.id,
                Severity.ERROR,
                workload.id,
                f"Nothing replaces {counted(len(nodes), 'pod')} on {listed(sorted(set(nodes)))}: "
                f"{why or 'a toleration'} covers the taint {_UNREACHABLE} for ever.",
                anchor(workload, () if index is None else (*TOLERATIONS, index)),
                suggest=partial(_suggest, context, workload, own),
            )


def _suggest(context: CheckContext, workload: Workload, own: list[Toleration]) -> Suggestions:
    """A toleration without a key gives way to one for each taint that it is of use for today."""
    entries = written(workload, TOLERATIONS)
    if entries is None:
        return
    taints = dict.fromkeys(
        each for node in context.nodes for each in node.taints if not each.reports_condition
    )
    mended: list[Json] = []
    title, price = f"Set tolerationSeconds to {_USUAL_SECONDS}", ""
    for entry, toleration in zip(entries.value, own, strict=True):
        if not toleration.key and toleration.operator == "Exists":
            meant = [each for each in taints if toleration.tolerates(each)]
            mended += [each.toleration for each in meant]
            title = f"Tolerate only {listed(map(str, meant))}"
            title = title if meant else "Remove the toleration that has no key"
            price = "a taint that is added later keeps it away"
        elif toleration.tolerates(_UNREACHABLE) and toleration.toleration_seconds is None:
            mended.append({**entry, "effect": "NoExecute", "tolerationSeconds": _USUAL_SECONDS})
        else:
            mended.append(entry)
    suggestion = setting(context, workload, title, {TOLERATIONS: mended or None}, price=price)
    yield suggestion and replace(suggestion, intent=Intent.REPAIRS)
