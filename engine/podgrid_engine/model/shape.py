"""An admitted pod spec, worked out once for all the replicas that share it."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from podgrid_engine.model import releases, requests
from podgrid_engine.model.labels import Labels
from podgrid_engine.model.paths import FieldPath
from podgrid_engine.model.podspec import (
    PREFERRED,
    REQUIRED,
    NodeAffinitySpec,
    NodePreference,
    PodAffinityTerm,
    PodSpec,
    SpreadConstraint,
)
from podgrid_engine.model.selectors import (
    LabelSelector,
    NodeSelector,
    NodeSelectorTerm,
    Requirement,
    Selector,
)
from podgrid_engine.model.version import Version

ANY_ADDRESS = "0.0.0.0"


class HostPort(NamedTuple):
    port: int
    protocol: str
    address: str

    def clashes_with(self, other: "HostPort") -> bool:
        same_address = self.address == other.address or ANY_ADDRESS in (self.address, other.address)
        return self.port == other.port and self.protocol == other.protocol and same_address


class AffinityTerm(msgspec.Struct, frozen=True, cache_hash=True, kw_only=True):
    """One pod affinity or anti-affinity term, with its label keys merged in."""

    # Within the pod.
    path: FieldPath
    anti: bool
    # None for a required term.
    weight: int | None
    topology_key: str
    # None matches no pod.
    selector: Selector | None
    namespaces: frozenset[str]
    namespace_selector: Selector | None

    @property
    def required(self) -> bool:
        return self.weight is None


class Spread(msgspec.Struct, frozen=True, cache_hash=True, kw_only=True):
    """One topology spread constraint, with its label keys merged in."""

    # Within the pod; empty for one of the scheduler's defaults.
    path: FieldPath
    required: bool
    topology_key: str
    max_skew: int
    min_domains: int
    honors_affinity: bool
    honors_taints: bool
    selector: Selector | None

    @staticmethod
    def of(written: SpreadConstraint, selector: Selector | None, path: FieldPath) -> "Spread":
        return Spread(
            path=path,
            required=written.when_unsatisfiable == "DoNotSchedule",
            topology_key=written.topology_key,
            max_skew=written.max_skew,
            min_domains=written.min_domains,
            honors_affinity=written.node_affinity_policy == "Honor",
            honors_taints=written.node_taints_policy == "Honor",
            selector=selector,
        )


class PodShape(Struct, frozen=True, eq=False):
    # After admission. Its node name and volumes need not be those of any one replica.
    spec: PodSpec
    requests: Mapping[str, int]
    incoming_score_requests: Mapping[str, int]
    bound_score_requests: Mapping[str, int]
    host_ports: tuple[HostPort, ...]
    node_selector: Selector
    node_affinity: NodeSelector | None
    node_preferences: tuple[NodePreference, ...]
    terms: tuple[AffinityTerm, ...]
    spreads: tuple[Spread, ...]

    @property
    def priority(self) -> int:
        return self.spec.priority or 0

    @property
    def node_terms(self) -> tuple[NodeSelectorTerm, ...]:
        """The terms of the required node affinity. An absent and an empty one both give none."""
        return self.node_affinity.node_selector_terms if self.node_affinity else ()

    @property
    def pod_rules(self) -> tuple[AffinityTerm | Spread, ...]:
        """The rules that relate it to other pods."""
        return (*self.terms, *self.spreads)

    def with_node_affinity(self, rules: NodeAffinitySpec) -> "PodShape":
        """Spelt out, since each pod of a DaemonSet needs it and `replace` is slow."""
        return PodShape(
            replace(self.spec, affinity=replace(self.spec.affinity, node_affinity=rules)),
            self.requests,
            self.incoming_score_requests,
            self.bound_score_requests,
            self.host_ports,
            self.node_selector,
            rules.required,
            rules.preferred,
            self.terms,
            self.spreads,
        )


def build_shape(spec: PodSpec, namespace: str, labels: Labels, version: Version) -> PodShape:
    """`labels` matter only under the keys that `merged_label_keys` names."""
    reserved = requests.reservation(spec, version)
    return PodShape(
        spec=spec,
        requests=reserved.real,
        incoming_score_requests=reserved.incoming_score,
        bound_score_requests=reserved.bound_score,
        host_ports=_host_ports(spec, version),
        node_selector=Selector.of(spec.node_selector),
        node_affinity=spec.affinity.node_affinity.required,
        node_preferences=spec.affinity.node_affinity.preferred,
        terms=tuple(
            _terms(spec, namespace, labels if version in releases.AFFINITY_LABEL_KEYS else {})
        ),
        spreads=tuple(
            Spread.of(
                constraint,
                _merged(constraint.label_selector, labels, constraint.match_label_keys),
                ("spec", "topologySpreadConstraints", index),
            )
            for index, constraint in enumerate(spec.topology_spread_constraints)
        ),
    )


def merged_label_keys(spec: PodSpec) -> tuple[str, ...]:
    keys = [key for each in spec.topology_spread_constraints for key in each.match_label_keys]
    for _, _, _, term in _written_terms(spec):
        keys += term.match_label_keys + term.mismatch_label_keys
    return tuple(keys)


def _host_ports(spec: PodSpec, version: Version) -> tuple[HostPort, ...]:
    counted = version in releases.SIDECAR_HOST_PORTS
    sidecars = [each for each in spec.init_containers if each.restartable and counted]
    return tuple(
        HostPort(port.host_port, port.protocol or "TCP", port.host_ip or ANY_ADDRESS)
        for container in (*sidecars, *spec.containers)
        for port in container.ports
        if port.host_port > 0
    )


def _written_terms(spec: PodSpec) -> Iterator[tuple[FieldPath, bool, int | None, PodAffinityTerm]]:
    for name, rules, anti in (
        ("podAffinity", spec.affinity.pod_affinity, False),
        ("podAntiAffinity", spec.affinity.pod_anti_affinity, True),
    ):
        for index, term in enumerate(rules.required):
            yield ("spec", "affinity", name, REQUIRED, index), anti, None, term
        for index, weighted in enumerate(rules.preferred):
            path = ("spec", "affinity", name, PREFERRED, index, "podAffinityTerm")
            yield path, anti, weighted.weight, weighted.pod_affinity_term


def _terms(spec: PodSpec, namespace: str, labels: Labels) -> Iterator[AffinityTerm]:
    for path, anti, weight, term in _written_terms(spec):
        own_namespace_only = not term.namespaces and term.namespace_selector is None
        yield AffinityTerm(
            path=path,
            anti=anti,
            weight=weight,
            topology_key=term.topology_key,
            selector=_merged(
                term.label_selector, labels, term.match_label_keys, term.mismatch_label_keys
            ),
            namespaces=frozenset([namespace] if own_namespace_only else term.namespaces),
            namespace_selector=_merged(term.namespace_selector, {}, ()),
        )


def _merged(
    selector: LabelSelector | None,
    labels: Labels,
    match_keys: tuple[str, ...],
    mismatch_keys: tuple[str, ...] = (),
) -> Selector | None:
    if selector is None:
        return None
    added = tuple(
        Requirement(key, operator, (labels[key],))
        for operator, keys in (("In", match_keys), ("NotIn", mismatch_keys))
        for key in keys
        if key in labels
    )
    return selector.compile() & Selector(added)
