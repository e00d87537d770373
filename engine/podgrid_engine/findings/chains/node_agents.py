"""A node lacks a label or a device, because the DaemonSet that supplies it does not run there."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from msgspec.structs import replace

from podgrid_engine.findings.chains.link import Link, needed_labels
from podgrid_engine.findings.context import CheckContext, anchor
from podgrid_engine.findings.evidence.node_requirements import demands_of
from podgrid_engine.findings.evidence.pending import TOLERATIONS, PendingWorkload
from podgrid_engine.findings.fixes.suggesting import setting
from podgrid_engine.model.node import Node
from podgrid_engine.model.paths import value_at
from podgrid_engine.model.pod import Pod
from podgrid_engine.model.podspec import tolerated
from podgrid_engine.model.selectors import Requirement
from podgrid_engine.model.workload import Workload
from podgrid_engine.scheduler.nodes import Mask
from podgrid_engine.support.memo import memo
from podgrid_engine.support.text import listed, uncapitalised
from podgrid_engine.whatif.agents import RegisterAgent
from podgrid_engine.whatif.proof import Intent

# They are in too many names to tie a DaemonSet to a label.
_COMMON_WORDS = frozenset(
    {"com", "io", "net", "org", "dev", "cloud", "k8s", "kubernetes", "node", "topology", "zone"}
)
# A DaemonSet that describes its node says so in its name or in that of an image.
_AGENT_WORDS = frozenset({"csi", "driver", "plugin", "discovery", "labeller", "labeler", "nfd"})


class _Lack(NamedTuple):
    """A label or a device that some nodes lack, and that they would get from an agent."""

    key: str
    # In words, as in "the volume of claim data needs the label example.com/site".
    need: str
    # The nodes that have it.
    holders: Mask
    # What each node that lacks it would get, by its name.
    labels: Mapping[str, Mapping[str, str]]
    devices: Mapping[str, Mapping[str, int]]


def agent_links(stuck: PendingWorkload) -> Iterator[Link]:
    context = stuck.context
    for lack in (*_lacking_labels(stuck), *_lacking_devices(stuck)):
        for agent, sample in _suppliers(context, lack):
            homes = {pod.node for pod in context.placement.placed(agent.id)}
            holders = context.nodes.names_where(lack.holders)
            missed = context.nodes.mask_of({*lack.labels, *lack.devices} - homes)
            if missed.any() and homes.issuperset(holders):
                node = context.nodes[stuck.closest(missed)]
                yield from _kept_off(context, agent, sample, node, lack)


def _lacking_labels(stuck: PendingWorkload) -> Iterator[_Lack]:
    nodes = stuck.context.nodes
    for requirement, asker in needed_labels(stuck):
        # A label without a domain is one that people set by hand.
        if "/" not in (key := requirement.key):
            continue
        holders = nodes.satisfying(Requirement(key, "Exists", ()))
        seen: dict[str, set[str]] = {}
        for node in nodes.where(holders) if not holders.all() else ():
            seen.setdefault(node.zone, set()).add(node.labels[key])
        labels = {}
        for node in nodes.where(~holders):
            # Storage drivers most often repeat the zone. Otherwise the zone's other nodes tell.
            values = {node.zone} if node.zone in requirement.values else seen.get(node.zone, set())
            if len(values) == 1 and requirement.admits(value := min(values)):
                labels[node.name] = {key: value}
        if labels:
            yield _Lack(key, f"{asker} needs the label {key}", holders, labels, {})


def _lacking_devices(stuck: PendingWorkload) -> Iterator[_Lack]:
    nodes = stuck.context.nodes
    for resource, amount in stuck.pod.shape.requests.items():
        if "/" in resource and amount:
            holders, words = nodes.allocatable(resource) > 0, _words(resource)
            devices = {
                node.name: {resource: amount}
                for node in nodes.where(~holders)
                # Only its labels and taints can show that a node has the hardware.
                if words & _words(*node.labels, *node.labels.values(), *map(str, node.taints))
            }
            if devices:
                yield _Lack(resource, f"it needs {resource}", holders, {}, devices)


def _words(*texts: str) -> set[str]:
    return set(re.findall(r"[a-z0-9]+", " ".join(texts).lower())) - _COMMON_WORDS


@memo
def _agents(context: CheckContext) -> list[tuple[Workload, set[str]]]:
    """The DaemonSets that describe their nodes, each with the words of its name and images."""
    found = []
    for workload in context.cluster.workloads.values():
        if workload.per_node:
            containers = value_at(workload.template, ("spec", "containers"), ())
            images = (str(each.get("image", "")).rpartition("/")[2] for each in containers)
            if (words := _words(workload.name, *images)) & _AGENT_WORDS:
                found.append((workload, words))
    return found


def _suppliers(context: CheckContext, lack: _Lack) -> Iterator[tuple[Workload, Pod]]:
    """No field says which agent sets a label, so it goes by the words that their names share."""
    wanted = _words(lack.key)
    for drivers in context.state.storage.attaching.drivers.values():
        for name in (name for name in drivers if lack.key in (drivers[name].topology_keys or ())):
            wanted |= _words(name, "csi")
    shared = [(len(words & wanted), agent) for agent, words in _agents(context)]
    most = max((count for count, _ in shared), default=0)
    for count, agent in shared:
        if count and count == most and (sample := context.sample(agent)):
            yield agent, sample


def _kept_off(
    context: CheckContext, agent: Workload, sample: Pod, node: Node, lack: _Lack
) -> Iterator[Link]:
    tolerations = sample.shape.spec.tolerations
    taints = [each for each in node.taints if each.repels and not tolerated(each, tolerations)]
    unmet = [
        each
        for each in demands_of(context, agent)
        if each.required and not each.requirement.admits(node.labels.get(each.requirement.key))
    ]
    if unmet:
        why, location = f"its {unmet[0].title} asks for {unmet[0].requirement}", unmet[0].location
        change = unmet[0].dropped()
    elif taints and not any(each.reports_condition for each in taints):
        names = listed(map(str, taints))
        why, location = f"it does not tolerate {names}", anchor(agent, TOLERATIONS, ("spec",))
        # Any node may need a volume, while only some have a device.
        added = [{"operator": "Exists"}] if lack.labels else [each.toleration for each in taints]
        written = value_at(agent.template, TOLERATIONS, ())
        title = f"Tolerate {'every taint' if lack.labels else names}"
        change = setting(context, agent, title, {TOLERATIONS: [*written, *added]})
    else:
        return
    if change is None:
        return
    step = RegisterAgent(f"{agent.title} reports {lack.key}", agent.id, lack.labels, lack.devices)
    suggestion = replace(
        change,
        title=f"In the DaemonSet {agent.title}, {uncapitalised(change.title)}",
        steps=(*change.steps, step),
        price=f"this takes it that {agent.title} then reports {lack.key} for {node.name}",
        intent=Intent.REPAIRS,
    )
    chain = (
        f"{lack.need}, which {node.name} lacks. It comes from the DaemonSet {agent.title}, "
        f"which does not run there because {why}"
    )
    yield Link(chain, location, [suggestion])
