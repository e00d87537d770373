"""The scheduler's hard rules as of Kubernetes 1.33, checked the slow and obvious way.

It reads plain manifests, and on purpose shares no code with the engine.
"""

import math
from collections import Counter
from typing import NamedTuple

from kubernetes.utils import parse_quantity

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
CORDON = {"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"}


class Resident(NamedTuple):
    namespace: str
    labels: dict
    spec: dict
    node: str


class HardRules:
    def __init__(self, objects):
        self.nodes = {o["metadata"]["name"]: o for o in objects if o["kind"] == "Node"}
        self.namespaces = {
            o["metadata"]["name"]: _labels(o) for o in objects if o["kind"] == "Namespace"
        }

    def broken(self, pod, others):
        """The names of the rules that `pod` would break by joining `others`."""
        node = self.nodes[pod.node]
        neighbours = [other for other in others if other.node == pod.node]
        cordon = [CORDON] if node["spec"].get("unschedulable") else []
        kept = {
            "cordon": _tolerates(pod, cordon),
            "taints": _tolerates(pod, node["spec"].get("taints", [])),
            "node affinity": _wants(pod, node),
            "resources": _has_room(node, pod, neighbours),
            "ports": not any(_ports_clash(pod, other) for other in neighbours),
            "affinity": self._has_partners(pod, others),
            "anti-affinity": not any(self._repels(pod, other) for other in others),
            "others' anti-affinity": not any(self._repels(other, pod) for other in others),
            "spread": self._is_even(pod, others),
        }
        return {rule for rule, holds in kept.items() if not holds}

    def _domain(self, pod, rule):
        return _labels(self.nodes[pod.node]).get(rule["topologyKey"])

    def _together(self, pod, other, term):
        domain = self._domain(pod, term)
        return domain is not None and domain == self._domain(other, term)

    def _picks(self, owner, term, other):
        chooser = term.get("namespaceSelector")
        named = term.get("namespaces", [owner.namespace] if chooser is None else [])
        labels = self.namespaces[other.namespace] | {"kubernetes.io/metadata.name": other.namespace}
        in_scope = other.namespace in named or (chooser is not None and _selects(chooser, labels))
        return in_scope and _selects(_selector(term, owner), other.labels)

    def _repels(self, pod, other):
        return any(
            self._together(pod, other, term) and self._picks(pod, term, other)
            for term in _required(pod, "podAntiAffinity") or []
        )

    def _has_partners(self, pod, others):
        terms = _required(pod, "podAffinity") or []
        if any(self._domain(pod, term) is None for term in terms):
            return False
        partners = [
            other
            for other in others
            if all(self._picks(pod, term, other) for term in terms)
            and any(self._domain(other, term) is not None for term in terms)
        ]
        if not partners:
            return all(self._picks(pod, term, pod) for term in terms)
        return all(any(self._together(pod, other, term) for other in partners) for term in terms)

    def _is_even(self, pod, others):
        constraints = pod.spec.get("topologySpreadConstraints", [])
        hard = [each for each in constraints if each["whenUnsatisfiable"] == "DoNotSchedule"]
        if any(self._domain(pod, each) is None for each in hard):
            return False
        keys = {each["topologyKey"] for each in hard}
        return all(self._skew(pod, each, keys, others) <= each["maxSkew"] for each in hard)

    def _skew(self, pod, constraint, keys, others):
        selector, counts = _selector(constraint, pod), Counter()
        counted = [
            other.node
            for other in others
            if selector and other.namespace == pod.namespace and _selects(selector, other.labels)
        ]
        for name, node in self.nodes.items():
            wanted = constraint.get("nodeAffinityPolicy") == "Ignore" or _wants(pod, node)
            taints = node["spec"].get("taints", [])
            tolerated = constraint.get("nodeTaintsPolicy") != "Honor" or _tolerates(pod, taints)
            if keys <= _labels(node).keys() and wanted and tolerated:
                counts[_labels(node)[constraint["topologyKey"]]] += counted.count(name)
        least = min(counts.values()) if len(counts) >= constraint.get("minDomains", 1) else 0
        return counts[self._domain(pod, constraint)] + _selects(selector, pod.labels) - least


def _labels(obj):
    return obj["metadata"].get("labels", {})


def _required(pod, kind):
    return pod.spec.get("affinity", {}).get(kind, {}).get(REQUIRED)


def _holds(expression, labels):
    value, values = labels.get(expression["key"]), expression.get("values", [])
    match expression["operator"]:
        case "In":
            return value in values
        case "NotIn":
            return value not in values
        case "Exists":
            return value is not None
        case "DoesNotExist":
            return value is None
        case "Gt":
            return (value or "").isdigit() and int(value) > int(values[0])
        case "Lt":
            return (value or "").isdigit() and int(value) < int(values[0])


def _selects(selector, labels):
    return (
        selector is not None
        and selector.get("matchLabels", {}).items() <= labels.items()
        and all(_holds(each, labels) for each in selector.get("matchExpressions", []))
    )


def _selector(rule, owner):
    selector = rule.get("labelSelector")
    for field, operator in (("matchLabelKeys", "In"), ("mismatchLabelKeys", "NotIn")):
        for key in owner.labels.keys() & rule.get(field, []):
            added = {"key": key, "operator": operator, "values": [owner.labels[key]]}
            expressions = [*selector.get("matchExpressions", []), added]
            selector = selector | {"matchExpressions": expressions}
    return selector


def _tolerates(pod, taints):
    def covers(toleration, taint):
        return (
            toleration.get("key", taint["key"]) == taint["key"]
            and toleration.get("effect", taint["effect"]) == taint["effect"]
            and (
                toleration.get("operator") == "Exists"
                or toleration.get("value") == taint.get("value")
            )
        )

    return all(
        any(covers(toleration, taint) for toleration in pod.spec.get("tolerations", []))
        for taint in taints
        if taint["effect"] != "PreferNoSchedule"
    )


def _wants(pod, node):
    labels, fields = _labels(node), {"metadata.name": node["metadata"]["name"]}
    if not pod.spec.get("nodeSelector", {}).items() <= labels.items():
        return False
    affinity = _required(pod, "nodeAffinity")
    return affinity is None or any(
        term
        and all(_holds(each, labels) for each in term.get("matchExpressions", []))
        and all(_holds(each, fields) for each in term.get("matchFields", []))
        for term in affinity["nodeSelectorTerms"]
    )


def _request(pod):
    """In thousandths."""

    def of(container):
        resources = container.get("resources", {})
        amounts = resources.get("limits", {}) | resources.get("requests", {})
        return Counter({name: math.ceil(parse_quantity(q) * 1000) for name, q in amounts.items()})

    sidecars, peak = Counter(), Counter()
    for container in pod.spec.get("initContainers", []):
        peak |= sidecars + of(container)
        if container.get("restartPolicy") == "Always":
            sidecars += of(container)
    return (sum(map(of, pod.spec["containers"]), sidecars) | peak) + Counter(pods=1000)


def _has_room(node, pod, neighbours):
    room = node["status"].get("allocatable", node["status"]["capacity"])
    used = sum(map(_request, [pod, *neighbours]), Counter())
    return all(used[name] <= parse_quantity(room.get(name, 0)) * 1000 for name in _request(pod))


def _ports_clash(pod, other):
    def ports(spec):
        return [
            (port["containerPort"], port.get("protocol", "TCP"), port.get("hostIP", "0.0.0.0"))
            for container in spec["containers"]
            for port in container.get("ports", [])
            if "hostPort" in port or spec.get("hostNetwork")
        ]

    return any(
        ours[:2] == theirs[:2] and (ours[2] == theirs[2] or "0.0.0.0" in (ours[2], theirs[2]))
        for ours in ports(pod.spec)
        for theirs in ports(other.spec)
    )
