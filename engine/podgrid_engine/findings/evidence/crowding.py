"""Findings about replicas that are together, by the same definition as the verdict `exposed`."""

from collections.abc import Iterator, Sequence

from msgspec import Struct

from podgrid_engine.analysis.verdicts.crowding import Share, shares, worst_crowding
from podgrid_engine.findings.context import CheckContext, anchor
from podgrid_engine.findings.evidence.domains import domain_names, reachable_domains
from podgrid_engine.findings.evidence.pending import unplaced_by_workload
from podgrid_engine.findings.finding import Finding, Severity, Suggestions
from podgrid_engine.findings.fixes.separation import separating
from podgrid_engine.findings.fixes.unpinning import pins_of, unpinning
from podgrid_engine.model.labels import HOSTNAME
from podgrid_engine.model.pod import Pod, PodState, active_pods
from podgrid_engine.model.workload import Workload
from podgrid_engine.scheduler.plugins.inter_pod_affinity import selection_of
from podgrid_engine.support.lazy import lazy
from podgrid_engine.support.memo import memo
from podgrid_engine.support.text import uncapitalised
from podgrid_engine.workloads.controllers.stateful_set import keeps_names


class Crowd(Struct, frozen=True, eq=False, dict=True):
    """Too many replicas of a workload in one zone, or on one node."""

    context: CheckContext
    workload: Workload
    pods: Sequence[Pod]
    share: Share

    @property
    def is_about_quorum(self) -> bool:
        """Whether a zone holds most, but not all, of replicas that may well keep a quorum."""
        share = self.share
        may_vote = share.quorum or keeps_names(self.workload)
        return may_vote and share.key != HOSTNAME and share.most < share.total

    @property
    def statement(self) -> str:
        """As in "5 of 6 replicas are in eu-west-1a"."""
        share = self.share
        who = f"{share.most:,} of {share.total:,} {share.replica}s"
        if share.most == share.total:
            who = f"{'Both' if share.total == 2 else f'All {share.total:,}'} {share.replica}s"
        verb = "are" if all(pod.state is PodState.RUNNING for pod in self.pods) else "would be"
        return f"{who} {verb} {'on' if share.key == HOSTNAME else 'in'} {share.place}"

    @property
    def message(self) -> str:
        share = self.share
        left = share.total - share.most
        cost = f"leaves only {left:,}" if left else "takes the whole workload"
        held = f"; {self.holder}" if self.holder else ""
        return f"{self.statement}, so the loss of that {share.noun} {cost}{held}."

    @lazy
    def holder(self) -> str:
        """A clause on the rule that keeps the replicas together, if one does."""
        context, pod, key = self.context, self.pods[-1], self.share.key
        if pod.shape.spec.node_name and "nodeName" in self.workload.template.get("spec", {}):
            return "its nodeName allows no other"
        if not self.share.is_too_many(-(-self.share.total // max(self._choice(pod), 1))):
            for term in pod.shape.terms:
                binds = not term.anti and term.topology_key in (key, HOSTNAME)
                if binds and (
                    term.required or selection_of(term, context.cluster.catalog).matches(pod)
                ):
                    return "its pod affinity draws them together"
            return ""
        if self._choice(pod) >= self.share.domains:
            return ""
        few = "no other" if self._choice(pod) < 2 else f"too few {self.share.noun}s"
        if pins := pins_of(self.workload):
            return f"its {pins[0].rule} allows {few}"
        return f"its node rules and the nodes' taints leave it {few}"

    def _choice(self, pod: Pod) -> int:
        """How many zones or nodes its node rules and tolerations let it use."""
        context, placement = self.context, self.context.placement
        launchable = placement.reachable(pod, placement.zone_key) if placement.pools else ()
        if self.share.key == HOSTNAME:
            return int(context.reach(pod).sum()) + self.share.total * bool(launchable)
        codes = reachable_domains(context, pod, self.share.key)
        return len({*launchable, *domain_names(context.nodes, self.share.key, codes)})

    def finding(self, rule: str, message: str, symptom: str) -> Finding:
        context, workload = self.context, self.workload
        # On invented nodes a layout is chance, and says little about the real one.
        assumed = context.cluster.nodes_assumed
        pins = pins_of(workload) if self.holder else ()
        return Finding(
            rule,
            Severity.WARNING if self.share.is_exposed and not assumed else Severity.NOTE,
            workload.id,
            f"On the assumed nodes, {uncapitalised(message)}" if assumed else message,
            anchor(workload, *(each.path for each in pins)),
            explains=(symptom,),
            suggest=self.suggest,
        )

    def suggest(self) -> Suggestions:
        context, workload = self.context, self.workload
        if not self.share.is_exposed:
            return
        # A rule for zones parts them from a node as well, so it comes first.
        for share in shares(context.placement, workload):
            if self.share.key in (share.key, HOSTNAME):
                if self.holder:
                    yield unpinning(context, workload, share.key)
                yield from separating(context, workload, share.key)


def crowds(context: CheckContext) -> Iterator[Crowd]:
    return filter(None, (crowd_of(context, workload) for workload in context.in_scope))


@memo
def crowd_of(context: CheckContext, workload: Workload) -> Crowd | None:
    """Also a majority that no spread can avoid, where that may cost a quorum."""
    placement = context.placement
    if not workload.is_service or (workload.controller.replicas or 0) < 2:
        return None
    share = worst_crowding(placement, workload)
    if not (share or keeps_names(workload)):
        return None
    pods = active_pods(placement.placed(workload.id))
    known = all(pod.node in context.nodes.position for pod in pods)
    if len(pods) < 2 or not known or workload.id in unplaced_by_workload(context):
        return None
    if share:
        return Crowd(context, workload, pods, share)
    crowd = Crowd(context, workload, pods, share := shares(placement, workload)[0])
    return crowd if crowd.is_about_quorum and share.most * 2 > share.total else None
