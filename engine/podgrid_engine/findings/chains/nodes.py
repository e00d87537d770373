"""One node differs from its peers, in a label, a taint or a resource that matters to the pod."""

from collections.abc import Iterator

from podgrid_engine.findings.chains.link import Link, needed_labels, node_field
from podgrid_engine.findings.chains.peers import (
    FEWEST_PEERS,
    likely_domain,
    misspelt_values,
    odd_ones,
)
from podgrid_engine.findings.evidence.pending import PendingWorkload, raised_by
from podgrid_engine.findings.fixes.spelling import is_slip_of
from podgrid_engine.model.labels import HOSTNAME
from podgrid_engine.model.node import Node, Taint
from podgrid_engine.model.podspec import tolerated
from podgrid_engine.model.quantity import format_amount
from podgrid_engine.model.selectors import Requirement
from podgrid_engine.multicluster.names import unqualified
from podgrid_engine.whatif.agents import SetAllocatable
from podgrid_engine.whatif.nodes import Relabel, SetTaint
from podgrid_engine.whatif.proof import Intent, Suggestion

# Each suspect costs a trial.
_MOST_SUSPECTS = 2


def node_links(stuck: PendingWorkload) -> Iterator[Link]:
    for requirement, asker in needed_labels(stuck):
        yield from _missing_label(stuck, requirement, asker)
        yield from _misspelt_label(stuck, requirement, asker)
        yield from _missing_domain(stuck, requirement, asker)
    yield from _other_taint(stuck)
    yield from _withheld_resource(stuck)


def _missing_label(stuck: PendingWorkload, requirement: Requirement, asker: str) -> Iterator[Link]:
    nodes, key = stuck.context.nodes, requirement.key
    holders = nodes.satisfying(Requirement(key, "Exists", ()))
    for odd, group in () if holders.all() else odd_ones(nodes, holders):
        value, *others = {each.labels[key] for each in nodes.where(group.members & holders)}
        if not others and requirement.admits(value):
            chain = (
                f"{asker} needs the label {key}, and {odd.name} is the only node "
                f"{group.description} without it"
            )
            yield _relabelling(stuck, chain, Relabel(odd.name, key, value))


def _misspelt_label(stuck: PendingWorkload, requirement: Requirement, asker: str) -> Iterator[Link]:
    key = requirement.key
    for odd, meant in misspelt_values(stuck.context.nodes, key):
        value = odd.labels[key]
        if requirement.operator == "Exists":
            chain = f"{odd.name} alone spells {key}={meant} as {value}, so {asker} counts it apart"
        elif requirement.admits(meant) and not requirement.admits(value):
            chain = f"{asker} needs {key}={meant}, which {odd.name} alone spells {value}"
        else:
            continue
        yield _relabelling(stuck, chain, Relabel(odd.name, key, meant))


def _missing_domain(stuck: PendingWorkload, requirement: Requirement, asker: str) -> Iterator[Link]:
    """The nodes differ in a topology key by design, so their peers cannot just be copied."""
    nodes, key = stuck.context.nodes, requirement.key
    present = nodes.topology(key).present
    is_domain = key.endswith("zone") or any(each.key == key for each in stuck.constraints)
    if not is_domain or (~present).sum() != 1 or present.sum() < FEWEST_PEERS:
        return
    odd = nodes[int(present.argmin())]
    value = odd.name if key == HOSTNAME else likely_domain(nodes, odd, key)
    if value and requirement.admits(value):
        chain = f"{asker} needs the label {key}, and {odd.name} is the only node without it"
        price = f"check that {odd.name} really is in {value}" * (key != HOSTNAME)
        yield _relabelling(stuck, chain, Relabel(odd.name, key, value), price)


def _other_taint(stuck: PendingWorkload) -> Iterator[Link]:
    """A node has a taint that the pod does not tolerate, in place of one that it does."""
    nodes, tolerations = stuck.context.nodes, stuck.pod.shape.spec.tolerations
    usual = [
        (taint, tainted)
        for taint, tainted in nodes.taints
        if tainted.sum() >= FEWEST_PEERS and tolerated(taint, tolerations)
    ]
    for taint, tainted in nodes.untolerated(tolerations):
        if tainted.sum() != 1 or taint.reports_condition:
            continue
        odd = nodes[int(tainted.argmax())]
        for meant, others in usual:
            is_peer = any(each is odd for each, _ in odd_ones(nodes, others))
            if meant not in odd.taints and _stands_for(taint, meant, among_peers=is_peer):
                yield _retainting(stuck, odd.name, taint, meant)


def _stands_for(taint: Taint, meant: Taint, *, among_peers: bool) -> bool:
    if taint.key == meant.key:
        is_slip = not taint.value or is_slip_of(taint.value, meant.value)
        return among_peers or is_slip or taint.value == meant.value
    return taint.value == meant.value and is_slip_of(taint.key, meant.key)


def _retainting(stuck: PendingWorkload, node: str, taint: Taint, meant: Taint) -> Link:
    tainting = f"kubectl taint node {unqualified(node)}"
    suggestion = Suggestion(
        f"Change the taint {taint} of {node} to {meant}",
        (SetTaint(node, taint, on=False), SetTaint(node, meant)),
        command=f"{tainting} {taint}- && {tainting} {meant}",
        node=node,
    )
    chain = f"it tolerates {meant}, but {node} alone has {taint} instead"
    return Link(chain, node_field(stuck, node, ("spec", "taints")), [suggestion])


def _withheld_resource(stuck: PendingWorkload) -> Iterator[Link]:
    """A node offers pods none of a resource, although it has some or the rest of its pool does."""
    nodes = stuck.context.nodes
    suitable = stuck.open_without(raised_by("NodeResourcesFit"))
    for resource, amount in {**stuck.pod.shape.requests, "pods": 1}.items():
        offered = nodes.allocatable(resource)
        if not amount or not (lacking := suitable & (offered <= 0)).any():
            continue
        suspects = [
            (node, node.capacity[resource], "its capacity is")
            for node in nodes.where(lacking)
            if node.capacity.get(resource, 0) >= amount
        ]
        for odd, group in odd_ones(nodes, offered > 0):
            least = int(offered[group.members & (offered > 0)].min())
            if lacking[nodes.position[odd.name]] and least >= amount:
                suspects.append((odd, least, f"every other node {group.description} has at least"))
        for node, usual, evidence in suspects[:_MOST_SUSPECTS]:
            yield _restoring(stuck, node, resource, usual, evidence)


def _restoring(
    stuck: PendingWorkload, node: Node, resource: str, amount: int, evidence: str
) -> Link:
    text = format_amount(resource, amount)
    reporter = "device plugin" if "/" in resource else "kubelet"
    title = f"Repair the {reporter} of {node.name}, so that it offers {text} {resource}"
    suggestion = Suggestion(
        title,
        (SetAllocatable(title, node.name, resource, amount),),
        price="you do this on the node, not in a file",
        intent=Intent.REPAIRS,
    )
    chain = f"{node.name} has no allocatable {resource}, although {evidence} {text}"
    return Link(chain, node_field(stuck, node.name, ("status", "allocatable")), [suggestion])


def _relabelling(stuck: PendingWorkload, chain: str, step: Relabel, price: str = "") -> Link:
    command = f"kubectl label --overwrite node {unqualified(step.node)} {step.key}={step.value}"
    change = Suggestion(
        step.title, (step,), price=price, intent=Intent.REPAIRS, command=command, node=step.node
    )
    return Link(chain, node_field(stuck, step.node, ("metadata", "labels")), [change])
