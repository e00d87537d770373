"""nodeSelector and node affinity: the pod's own, and what the profile adds."""

from collections.abc import Hashable, Iterator, Sequence

import numpy as np

from podgrid_engine.model.node import Node
from podgrid_engine.model.pod import Pod
from podgrid_engine.model.podspec import REQUIRED, NodePreference
from podgrid_engine.model.selectors import NodeSelector, NodeSelectorTerm, Requirement
from podgrid_engine.model.shape import PodShape
from podgrid_engine.scheduler.nodes import NodeTable, Numbers
from podgrid_engine.scheduler.plugin import Concern, Failure, Plugin, SchedulerError, Shortcut
from podgrid_engine.scheduler.scoring import Relative, scaled_to_max
from podgrid_engine.scheduler.state import ClusterState
from podgrid_engine.support.memo import memo
from podgrid_engine.support.text import listed

REQUIRED_NODE_AFFINITY = ("spec", "affinity", "nodeAffinity", REQUIRED)
_MISMATCH = "node(s) didn't match Pod's node affinity/selector"


class NodeAffinity(Plugin):
    shortcuts = Shortcut.ALL
    concern = Concern.NODES

    def inputs(self, shape: PodShape) -> Hashable:
        return shape.node_selector, shape.node_affinity, shape.node_preferences

    def prefilter(self, pod: Pod, state: ClusterState) -> Iterator[Failure]:
        names = named_nodes(pod.shape.node_affinity)
        if names:
            yield self.narrowing(state, names, _only_for(names), REQUIRED_NODE_AFFINITY)
        elif names is not None:
            detail = "its matchFields ask for two node names at once"
            reason = "pod affinity terms conflict"
            yield self.rejection(state, reason, detail, REQUIRED_NODE_AFFINITY)

    def filter(self, pod: Pod, state: ClusterState) -> Iterator[Failure]:
        nodes = state.nodes
        if added := self.profile.node_affinity.added_affinity.required:
            yield Failure(
                self.name,
                "node(s) didn't match scheduler-enforced node affinity",
                ~nodes.matching(added),
                lambda at: f"the scheduler's profile {describe_mismatch(added, nodes[at])}",
            )
        for requirement in pod.shape.node_selector.requirements:
            yield self._unselected(requirement, nodes)
        if affinity := pod.shape.node_affinity:
            yield Failure(
                self.name,
                _MISMATCH,
                ~nodes.matching(affinity),
                lambda at: _unwanted(affinity, nodes[at]),
                REQUIRED_NODE_AFFINITY,
                summary=lambda _: f"node affinity needs {_wanted(affinity)}",
            )

    def _unselected(self, requirement: Requirement, nodes: NodeTable) -> Failure:
        return Failure(
            self.name,
            _MISMATCH,
            ~nodes.satisfying(requirement),
            lambda at: f"nodeSelector needs {_unmet(requirement, nodes[at])}",
            ("spec", "nodeSelector", requirement.key),
            summary=lambda _: f"nodeSelector needs {requirement}",
        )

    def prescore(self, pod: Pod) -> None:
        errors = [
            f'[{term}].matchExpressions[{index}].values[0]: Invalid value: "{value}": '
            "for 'Gt', 'Lt' operators, the value must be an integer"
            for term, each in enumerate(pod.shape.node_preferences)
            for index, requirement in enumerate(each.preference.match_expressions)
            if not requirement.well_formed
            for value in requirement.values[:1]
        ]
        if errors:
            text = errors[0] if len(errors) == 1 else f"[{', '.join(errors)}]"
            raise SchedulerError(f'running PreScore plugin "{self.name}": {text}')

    def score(self, pod: Pod, state: ClusterState) -> Relative | None:
        added = self.profile.node_affinity.added_affinity.preferred
        preferences = pod.shape.node_preferences + added
        if not preferences:
            return None
        weights = _preferred_weight(state.nodes, preferences)
        return Relative(lambda nodes: scaled_to_max(weights[nodes]))


@memo(lasting=True)
def _preferred_weight(nodes: NodeTable, preferences: Sequence[NodePreference]) -> Numbers:
    total = np.zeros(len(nodes), dtype=np.int64)
    for each in preferences:
        total += each.weight * nodes.matching_term(each.preference)
    return total


def named_nodes(affinity: NodeSelector | None) -> set[str] | None:
    """Return the nodes that the terms name, if all do. The scheduler then looks at no others."""
    if not affinity or not affinity.node_selector_terms:
        return None
    names: set[str] = set()
    for term in affinity.node_selector_terms:
        choices = [set(field.values) for field in term.match_fields if field.operator == "In"]
        if not choices:
            return None
        names |= set.intersection(*choices)
    return names


def pinned_node(shape: PodShape) -> str | None:
    """Return the node, if the affinity names one and asks nothing else, as a DaemonSet's does."""
    terms = shape.node_terms
    if len(terms) != 1 or terms[0].match_expressions or len(terms[0].match_fields) != 1:
        return None
    pin = terms[0].match_fields[0]
    return pin.values[0] if pin.operator == "In" and len(pin.values) == 1 else None


def _only_for(names: set[str]) -> str:
    return f"the pod is only for {listed(sorted(names))}"


def _unwanted(affinity: NodeSelector, node: Node) -> str:
    names = named_nodes(affinity)
    by_label = any(term.match_expressions for term in affinity.node_selector_terms)
    if names and node.name not in names and not by_label:
        return _only_for(names)
    return f"node affinity {describe_mismatch(affinity, node)}"


def _wanted(affinity: NodeSelector) -> str:
    terms = (
        " and ".join(map(str, (*term.match_expressions, *term.match_fields)))
        for term in affinity.node_selector_terms
    )
    return ", or ".join(filter(None, terms))


def describe_mismatch(selector: NodeSelector, node: Node) -> str:
    """Say why the node does not match, as in "needs disk=ssd (node has hdd)"."""
    ways = dict.fromkeys(_unmet_in(term, node) for term in selector.node_selector_terms)
    return f"needs {' or '.join(ways)}"


def _unmet_in(term: NodeSelectorTerm, node: Node) -> str:
    unmet = [
        _unmet(each, node)
        for each in term.match_expressions
        if not each.admits(node.labels.get(each.key))
    ]
    unmet += [str(field) for field in term.match_fields if not field.admits(node.name)]
    return " and ".join(unmet) or "an empty term, which no node matches"


def _unmet(requirement: Requirement, node: Node) -> str:
    value = node.labels.get(requirement.key)
    return f"{requirement} (node {'lacks the label' if value is None else f'has {value}'})"
