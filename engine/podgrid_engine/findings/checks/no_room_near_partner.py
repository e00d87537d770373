from collections.abc import Iterator
from functools import partial

import numpy as np
from msgspec.structs import replace

from podgrid_engine.findings.check import OBSTACLE, Check, Topic
from podgrid_engine.findings.context import CheckContext
from podgrid_engine.findings.evidence.constraints import Constraint
from podgrid_engine.findings.evidence.domains import domain_names, domains_in
from podgrid_engine.findings.evidence.node_requirements import NODE_SELECTOR
from podgrid_engine.findings.evidence.pending import PendingWorkload, pending_workloads
from podgrid_engine.findings.finding import Finding, Suggestions
from podgrid_engine.findings.fixes.suggesting import setting
from podgrid_engine.support.text import listed
from podgrid_engine.whatif.proof import Intent


class NoRoomNearPartner(Check):
    """A required pod affinity ties a pod to a zone or a node that cannot take it.

    The first pod of a group with affinity to itself may go anywhere, and the scheduler does not
    look ahead to see whether the rest will fit there. For such a group, the finding names a zone
    that has room for all of it.

    To fix it, send the group to that zone, or make the affinity a preference.

    ```yaml
    podAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        - labelSelector: {matchLabels: {app: web}}   # the first pod took a zone that is nearly full
          topologyKey: topology.kubernetes.io/zone
    ```
    """

    id = "no-room-near-partner"
    topic = Topic.PENDING_PODS
    depth = OBSTACLE + 4

    def check(self, context: CheckContext) -> Iterator[Finding]:
        for stuck in pending_workloads(context):
            ties = [each for each in stuck.constraints if each.attracts]
            if not ties or stuck.workload.per_node or not stuck.open_without_rules(*ties).any():
                continue
            tie = max(ties, key=lambda each: int(stuck.ruled_out_by(each).sum()))
            near = ~np.any([stuck.ruled_out_by(each) for each in ties], axis=0)
            if not near.any():
                continue
            position = stuck.closest(near)
            places = listed(
                domain_names(context.nodes, tie.key, domains_in(context.nodes, tie.key, near))
            )
            roomy = _with_room_for_all(stuck, tie) if tie.selects_itself else []
            if tie.selects_itself:
                cause = f"the first pod of the group was free to go anywhere and took {places}"
            else:
                cause = f"the pods with {tie.selector} are only in {places}"
            cause += (
                f", so the {tie.title} ties the rest to it "
                if tie.selects_itself
                else f", where the {tie.title} finds no room "
            )
            cause += f"({context.nodes[position].name}: {stuck.details(position)})"
            if roomy:
                cause += f"; {roomy[0]} has room for the whole group"
            yield stuck.finding(self.id, cause, tie.path, partial(_suggest, stuck, tie, roomy))


def _with_room_for_all(stuck: PendingWorkload, tie: Constraint) -> list[str]:
    """Going by requests alone, the roomiest first."""
    context = stuck.context
    slots = np.maximum(context.state.free("pods"), 0) * stuck.open_without_rules(tie)
    for resource, amount in stuck.pod.shape.requests.items():
        if amount > 0:
            slots = np.minimum(slots, np.maximum(context.state.free(resource), 0) // amount)
    totals = context.nodes.topology(tie.key).totals(slots)[:-1]
    order = np.argsort(-totals, kind="stable")
    fitting = order[totals[order] >= len(context.selected(tie.selection))]
    return domain_names(context.nodes, tie.key, fitting[:2])


def _suggest(stuck: PendingWorkload, tie: Constraint, roomy: list[str]) -> Suggestions:
    for value in roomy:
        title, price = f"Add the nodeSelector {tie.key}={value}", f"it then depends on {value}"
        change = {(*NODE_SELECTOR, tie.key): value}
        if suggestion := setting(stuck.context, stuck.workload, title, change, price=price):
            yield replace(suggestion, intent=Intent.REPAIRS)
    yield tie.relaxed()
    yield stuck.fewer_replicas()
