"""A pod must be near another workload's pods, and those are where it cannot go, or nowhere."""

from collections.abc import Iterator

from msgspec.structs import replace

from podgrid_engine.findings.chains.link import Link
from podgrid_engine.findings.context import anchor
from podgrid_engine.findings.evidence.constraints import Constraint
from podgrid_engine.findings.evidence.domains import positions_of
from podgrid_engine.findings.evidence.node_requirements import NODE_SELECTOR
from podgrid_engine.findings.evidence.pending import TOLERATIONS, PendingWorkload
from podgrid_engine.findings.fixes.suggesting import scaling, setting
from podgrid_engine.model.labels import HOSTNAME
from podgrid_engine.model.paths import FieldPath, value_at
from podgrid_engine.model.podspec import tolerated
from podgrid_engine.model.selectors import Requirement
from podgrid_engine.model.workload import Workload
from podgrid_engine.scheduler.nodes import Mask
from podgrid_engine.support.text import listed
from podgrid_engine.whatif.proof import Intent, Suggestion

_MOST_PARTNERS, _MOST_LABELS = 3, 2


def partner_links(stuck: PendingWorkload) -> Iterator[Link]:
    context = stuck.context
    ties = [each for each in stuck.constraints if each.attracts]
    if not ties or stuck.workload.per_node or not (free := stuck.open_without_rules(*ties)).any():
        return
    for tie in ties:
        ids = [each for each in context.owners(tie.selection) if each != stuck.workload.id]
        for partner in filter(None, map(context.cluster.workloads.get, ids[:_MOST_PARTNERS])):
            if partner.controller.replicas == 0:
                yield _scaled_to_zero(stuck, tie, partner)
            elif not partner.per_node:
                yield from _misplaced(stuck, tie, partner, free)


def _scaled_to_zero(stuck: PendingWorkload, tie: Constraint, partner: Workload) -> Link:
    change = scaling(stuck.context, partner, 1)
    title = f"Give {partner.title} one replica"
    chain = f"its {tie.title} needs a pod of {partner.title}, which is scaled to zero"
    return Link(chain, anchor(partner), [change and replace(change, title=title)])


def _misplaced(
    stuck: PendingWorkload, tie: Constraint, partner: Workload, free: Mask
) -> Iterator[Link]:
    context, near = stuck.context, ~stuck.ruled_out_by(tie)
    could_hold = stuck.reach
    for resource, amount in stuck.pod.shape.requests.items():
        could_hold = could_hold & (context.nodes.allocatable(resource) >= amount)
    # Where the pod merely finds no room, the partner is not in the wrong place.
    if not near.any() or (near & could_hold).any():
        return
    # Nor is it where a cordon has closed its node, which a drain would move it from.
    if any(
        context.nodes.unschedulable[
            positions_of(context.nodes, context.placement.placed(partner.id))
        ]
    ):
        return
    position, target = stuck.closest(near), stuck.closest(free)
    chain = (
        f"its {tie.title} ties it to {partner.title}, which is where it cannot go "
        f"({context.nodes[position].name}: {stuck.details(position)}). Nothing sends "
        f"{partner.title} to a node that suits both, such as {context.nodes[target].name}"
    )
    location = anchor(partner, NODE_SELECTOR, ("spec", "affinity"), ("spec",))
    labels = _labels_within(stuck, target, could_hold)[:_MOST_LABELS]
    yield Link(chain, location, [_steering(stuck, partner, target, key) for key in labels])


def _labels_within(stuck: PendingWorkload, target: int, suitable: Mask) -> list[str]:
    """The keys of the node's labels that only suitable nodes share, the best to select by first."""
    nodes, own = stuck.context.nodes, stuck.pod.shape.spec.node_selector
    sharing = {
        key: nodes.satisfying(Requirement(key, "In", (value,)))
        for key, value in nodes[target].labels.items()
    }
    keys = [key for key, mask in sharing.items() if not (mask & ~suitable).any()]
    return sorted(keys, key=lambda key: (key == HOSTNAME, key not in own, -sharing[key].sum(), key))


def _steering(stuck: PendingWorkload, partner: Workload, at: int, key: str) -> Suggestion | None:
    context, node = stuck.context, stuck.context.nodes[at]
    if (sample := context.sample(partner)) is None:
        return None
    label = f"{key}={node.labels[key]}"
    title = f"Give {partner.title} the nodeSelector {label}"
    change: dict[FieldPath, object] = {(*NODE_SELECTOR, key): node.labels[key]}
    tolerations = sample.shape.spec.tolerations
    if taints := [each for each in node.taints if each.repels and not tolerated(each, tolerations)]:
        written = value_at(partner.template, TOLERATIONS, ())
        change[TOLERATIONS] = [*written, *(each.toleration for each in taints)]
        title += f", and a toleration for {listed(map(str, taints))}"
    price = f"{partner.title} then runs only on nodes with {label}"
    suggestion = setting(context, partner, title, change, price=price)
    return suggestion and replace(suggestion, intent=Intent.REPAIRS, family="steering")
