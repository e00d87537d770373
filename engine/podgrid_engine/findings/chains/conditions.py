"""Every node that suits a pod has a taint which says that the node is not fit for use.

To tolerate such a taint would only hide the trouble. The exception is the program that takes the
taint off, which has to run on the node first.
"""

from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import replace

from podgrid_engine.autoscaling.obstacle import Cause
from podgrid_engine.findings.chains.link import Link, node_field
from podgrid_engine.findings.context import CheckContext, anchor
from podgrid_engine.findings.evidence.pending import TOLERATIONS, PendingWorkload
from podgrid_engine.findings.fixes.spelling import words
from podgrid_engine.findings.fixes.suggesting import setting
from podgrid_engine.model.node import STARTUP_TAINT, Taint
from podgrid_engine.model.paths import value_at
from podgrid_engine.model.podspec import tolerated
from podgrid_engine.model.workload import Workload
from podgrid_engine.scheduler.nodes import Mask
from podgrid_engine.support.text import listed
from podgrid_engine.whatif.agents import ClearTaints
from podgrid_engine.whatif.proof import Intent, Suggestion


class _ConditionTaint(NamedTuple):
    meaning: str
    # What to do about it, in words that the names of the nodes follow.
    cure: str
    # The name of a workload that takes the taint off has all the words of one of these.
    agents: tuple[str, ...] = ()


_NETWORK_PLUGINS = ("cni", "calico", "cilium", "flannel", "weave", "antrea", "aws node")
# By the last part of the key. A node may have several, and then the earlier explains the later.
_CONDITIONS = {
    "uninitialized": _ConditionTaint(
        "no cloud controller manager has initialised the node",
        "Get the cloud controller manager to initialise",
        ("cloud controller", "cloud provider", "cloud node manager", "ccm", "cpi"),
    ),
    "shutdown": _ConditionTaint("the machine is shut down", "Start"),
    "out-of-service": _ConditionTaint("the node was marked as out of service", "Return to service"),
    "unreachable": _ConditionTaint(
        "the kubelet has stopped reporting", "Bring back the kubelet of"
    ),
    "network-unavailable": _ConditionTaint(
        "the node's network is not set up", "Repair the network plugin on", _NETWORK_PLUGINS
    ),
    "not-ready": _ConditionTaint(
        "the node is not ready, as when it has no working network plugin or container runtime",
        "Repair the network plugin or the runtime on",
        _NETWORK_PLUGINS,
    ),
    "disk-pressure": _ConditionTaint("the node is short of disk space", "Free disk space on"),
    "memory-pressure": _ConditionTaint("the node is short of memory", "Free memory on"),
    "pid-pressure": _ConditionTaint("the node is short of process ids", "End surplus processes on"),
}
_UNTELLING_WORDS = ("node", "io", "com", "k8s", "aws")


def condition_links(stuck: PendingWorkload) -> Iterator[Link]:
    context, nodes = stuck.context, stuck.context.nodes
    wanted = nodes.wanted_by(stuck.pod.shape)
    if (wanted & stuck.reach).any():
        return
    # To take back a rehearsed outage would answer a question that nobody asked.
    found = {taint for taint, _ in context.cluster.found.state.nodes.taints}
    known = [
        (taint, tainted, condition)
        for taint, tainted in nodes.untolerated(stuck.pod.shape.spec.tolerations)
        if taint in found and (tainted & wanted).any() and (condition := _condition(taint))
    ]
    order = {each: rank for rank, each in enumerate(_CONDITIONS.values())}
    for taint, tainted, condition in sorted(known, key=lambda e: order.get(e[2], len(order)))[:1]:
        names = nodes.names_where(tainted)
        where = listed(names, most=3)
        taints = tuple(each for each, _ in nodes.taints if _condition(each))
        step = ClearTaints(f"{condition.cure} {where}", tuple(names), taints)
        chain = f"{where} {'have' if names[1:] else 'has'} the taint {taint}: {condition.meaning}"
        for agent in _kept_off(context, condition, taint, tainted):
            yield _admitting(context, agent, taint, step, chain)
        # With no agent to blame, a node that Karpenter has just launched is only starting.
        if any(
            each.cause is Cause.STARTING for each in context.placement.pool_obstacles(stuck.pod)
        ):
            return
        price = "you do this in the cluster, not in a file"
        repair = Suggestion(step.title, (step,), price=price, intent=Intent.REPAIRS)
        yield Link(chain, node_field(stuck, names[0], ("spec", "taints")), [repair])


def _condition(taint: Taint) -> _ConditionTaint | None:
    domain, _, name = taint.key.partition("/")
    if name != STARTUP_TAINT:
        return _CONDITIONS.get(name) if taint.reports_condition else None
    agent = " ".join(each for each in words(domain) if each not in _UNTELLING_WORDS)
    meaning = f"the agent of {domain} has not started on the node"
    return _ConditionTaint(meaning, f"Start the agent of {domain} on", (agent,) if agent else ())


def _kept_off(
    context: CheckContext, condition: _ConditionTaint, taint: Taint, tainted: Mask
) -> Iterator[Workload]:
    """The workloads that would take the taint off, if it did not keep them off the node."""
    for workload in context.cluster.workloads.values():
        name = set(words(workload.name))
        is_agent = any(name.issuperset(each.split()) for each in condition.agents)
        sample = context.sample(workload) if is_agent else None
        if not sample or tolerated(taint, sample.shape.spec.tolerations):
            continue
        homes = context.nodes.mask_of(
            filter(None, (pod.node for pod in context.placement.placed(workload.id)))
        )
        # A cloud controller works from any node, while the other agents must be on each.
        is_absent = condition is _CONDITIONS["uninitialized"] and not homes.any()
        if is_absent or (workload.per_node and (tainted & ~homes).any()):
            yield workload


def _admitting(
    context: CheckContext, agent: Workload, taint: Taint, step: ClearTaints, chain: str
) -> Link:
    tolerations = [*value_at(agent.template, TOLERATIONS, ()), taint.toleration]
    title = f"Let {agent.title} tolerate {taint}"
    price = f"this takes it that {agent.title} then takes the taint off"
    change = setting(context, agent, title, {TOLERATIONS: tolerations}, price=price)
    return Link(
        f"{chain}. {agent.title} is there to mend that, but does not tolerate the taint itself",
        anchor(agent, TOLERATIONS, ("spec",)),
        [change and replace(change, steps=(*change.steps, step), intent=Intent.REPAIRS)],
    )
