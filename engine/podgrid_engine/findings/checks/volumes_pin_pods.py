from collections import Counter
from collections.abc import Iterator

from podgrid_engine.explain.storage_remedies import moving_replicas
from podgrid_engine.findings.check import Check, Topic
from podgrid_engine.findings.context import CheckContext, anchor
from podgrid_engine.findings.evidence.constraints import constraints_of
from podgrid_engine.findings.evidence.domains import reachable_domains
from podgrid_engine.findings.evidence.pending import PendingWorkload, stuck_of
from podgrid_engine.findings.finding import SHARED_ZONE, Finding, Severity
from podgrid_engine.model.pod import Pod
from podgrid_engine.model.selectors import NodeSelector
from podgrid_engine.model.workload import Workload
from podgrid_engine.scheduler.plugin import Failure
from podgrid_engine.support.memo import memo
from podgrid_engine.support.text import listed

HOW_TO_MOVE = "To move a pod, delete its claim with it once its data is safe elsewhere"


class VolumesPinPods(Check):
    """Volumes that exist already hold pods in their zones, so a new rule cannot move them.

    A restarted pod gets its old claim back, and must go where that volume is. A preferred rule then
    changes nothing, and a required one leaves the pod Pending halfway through the rollout. The
    example does that if two of three brokers have their volumes in one zone. StatefulSets get this
    finding too.

    To move a pod, delete its claim with it, once its data is replicated elsewhere.

    ```yaml
    requiredDuringSchedulingIgnoredDuringExecution:
      - labelSelector: {matchLabels: {strimzi.io/name: events-kafka}}
        topologyKey: topology.kubernetes.io/zone
    ```
    """

    id = "volumes-pin-pods"
    topic = Topic.OPERATORS_AND_VOLUMES
    proves_from_scratch = False

    def check(self, context: CheckContext) -> Iterator[Finding]:
        for workload in context.workloads:
            stuck = stuck_of(context, workload) if workload.template_changed else None
            finding = self._stuck(stuck) if stuck else self._crowded(context, workload)
            yield from filter(None, [finding])

    def _stuck(self, stuck: PendingWorkload) -> Finding | None:
        pod, pin = stuck.pod, zonal_claim(stuck.context, stuck.pod)
        if pin is None or not stuck.open_without(_is_about_volumes).any():
            return None
        culprits = [each for each in stuck.constraints if stuck.open_without_rules(each).any()]
        # A pod that was Pending before the edit was not sent away by it.
        if not culprits and pod.key in stuck.context.cluster.found.pending:
            return None
        rule = f"the {culprits[0].title}" if culprits else "the new template"
        return stuck.finding(
            self.id,
            f"{rule} sends {pod.name} away from {pin[1]}, where its claim {pin[0]} holds it. "
            + HOW_TO_MOVE,
            culprits[0].path if culprits else (),
            lambda: (
                *(each.relaxed() for each in culprits),
                moving_replicas(stuck.context.session, stuck.workload.id),
            ),
        )

    def _crowded(self, context: CheckContext, workload: Workload) -> Finding | None:
        pods = context.placement.store.pods_of(workload.id).values()
        if len(pods) < 2 or not next(iter(pods)).claims or not (sample := context.sample(workload)):
            return None
        key = context.placement.zone_key
        rules = [
            each for each in constraints_of(context, workload) if each.key == key and each.separates
        ]
        if not rules:
            return None
        pinned = Counter(pin[1] for pod in pods if (pin := zonal_claim(context, pod)))
        usable = len(reachable_domains(context, sample, key))
        fair_share = -(-len(pods) // max(usable, 1))
        crowded = [zone for zone, count in pinned.items() if count > fair_share]
        if not crowded:
            return None
        held = listed(f"{pinned[zone]} in {zone}" for zone in sorted(crowded))
        return Finding(
            self.id,
            Severity.WARNING,
            workload.id,
            f"Of the {len(pods)} pods of {workload.title}, existing volumes hold {held}, so the "
            f"{rules[0].title} cannot even them out. {HOW_TO_MOVE}.",
            anchor(workload, rules[0].path),
            explains=(SHARED_ZONE,),
        )


def _is_about_volumes(failure: Failure) -> bool:
    return failure.plugin in ("VolumeBinding", "VolumeZone")


def zonal_claim(context: CheckContext, pod: Pod) -> tuple[str, str] | None:
    """A claim that the cluster has already, and the one zone in which its volume can be used."""
    storage = context.cluster.found.state.storage
    for use in pod.claims:
        claim = None if use.ephemeral else storage.claims.get((pod.namespace, use.name))
        volume = storage.volumes.get(claim.volume_name) if claim else None
        affinity = volume.node_affinity if volume else None
        if affinity and (zone := _only_zone(context, affinity)) is not None:
            return use.name, zone
    return None


@memo
def _only_zone(context: CheckContext, affinity: NodeSelector) -> str | None:
    zones = context.nodes.topology(context.placement.zone_key)
    codes = zones.codes[context.nodes.matching(affinity) & zones.present]
    return zones.values[codes[0]] if len(codes) and codes.min() == codes.max() else None
