from collections.abc import Iterator
from functools import partial

import numpy as np

from podgrid.engine.findings.blockage import Blockage, blockages
from podgrid.engine.findings.constraints import Constraint
from podgrid.engine.findings.finding import Finding, Suggestions
from podgrid.engine.findings.node_demands import NODE_SELECTOR
from podgrid.engine.findings.rule import OBSTACLE, FindingRule
from podgrid.engine.findings.scene import Scene
from podgrid.engine.findings.suggesting import setting
from podgrid.engine.findings.usable import domain_names, domains_in
from podgrid.engine.text import listed


class NoRoomNearPartner(FindingRule):
    """A required pod affinity ties a pod to a zone or a node that cannot take it.

    The first pod of a group with affinity to itself may go anywhere, and the scheduler does not
    look ahead to see whether the rest will fit there.
    """

    id = "no-room-near-partner"
    depth = OBSTACLE + 4

    def check(self, scene: Scene) -> Iterator[Finding]:
        for blockage in blockages(scene):
            ties = [each for each in blockage.constraints if each.attracts]
            if (
                not ties
                or blockage.workload.per_node
                or not blockage.open_without_rules(*ties).any()
            ):
                continue
            tie = max(ties, key=lambda each: int(blockage.ruled_out_by(each).sum()))
            near = ~np.any([blockage.ruled_out_by(each) for each in ties], axis=0)
            if not near.any():
                continue
            position = blockage.closest(near)
            places = listed(
                domain_names(scene.nodes, tie.key, domains_in(scene.nodes, tie.key, near))
            )
            roomy = _with_room_for_all(blockage, tie) if tie.selects_itself else []
            if tie.selects_itself:
                cause = f"the first pod of the group was free to go anywhere and took {places}"
            else:
                cause = f"the pods with {tie.selector} are only in {places}"
            cause += (
                f", so the {tie.title} ties the rest to it "
                if tie.selects_itself
                else f", where the {tie.title} finds no room "
            )
            cause += f"({scene.nodes[position].name}: {blockage.details(position)})"
            if roomy:
                cause += f"; {roomy[0]} has room for the whole group"
            yield blockage.finding(
                self.id, cause, tie.path, partial(_suggest, blockage, tie, roomy)
            )


def _with_room_for_all(blockage: Blockage, tie: Constraint) -> list[str]:
    """Going by requests alone, the roomiest first."""
    scene = blockage.scene
    slots = np.maximum(scene.state.free("pods"), 0) * blockage.open_without_rules(tie)
    for resource, amount in blockage.pod.shape.requests.items():
        if amount > 0:
            slots = np.minimum(slots, np.maximum(scene.state.free(resource), 0) // amount)
    totals = scene.nodes.topology(tie.key).totals(slots)[:-1]
    order = np.argsort(-totals, kind="stable")
    fitting = order[totals[order] >= len(scene.selected(tie.selection))]
    return domain_names(scene.nodes, tie.key, fitting[:2])


def _suggest(blockage: Blockage, tie: Constraint, roomy: list[str]) -> Suggestions:
    for value in roomy:
        title, price = f"Add the nodeSelector {tie.key}={value}", f"it then depends on {value}"
        change = {(*NODE_SELECTOR, tie.key): value}
        yield setting(blockage.scene, blockage.workload, title, change, price=price)
    yield tie.relaxed()
    yield blockage.fewer_replicas()
