"""Reads Karpenter's NodePools."""

from collections.abc import Mapping, Sequence

import msgspec
from msgspec import Struct

from podgrid_engine.admission.validation.names import LABEL_KEY
from podgrid_engine.cluster.pools.disruption_rules import DisruptionRules, read_disruption_rules
from podgrid_engine.cluster.pools.instance_types import CatalogType, ZoneLabels
from podgrid_engine.cluster.pools.node_classes import ClassReference, NodeClass, NodeClasses
from podgrid_engine.cluster.pools.pool import BETA_LABELS, CAPACITY_TYPE, NODE_POOL, NODES, Pool
from podgrid_engine.cluster.pools.reading import (
    KARPENTER,
    amounts,
    check_labels,
    check_syntax,
    check_taints,
)
from podgrid_engine.cluster.pools.supply import stated_zones, supply_of
from podgrid_engine.cluster.validated_objects import ValidatedObjects
from podgrid_engine.model.api import Api, Condition, Metadata, decode
from podgrid_engine.model.document import Document
from podgrid_engine.model.labels import BETA_ZONE, HOSTNAME, ZONE
from podgrid_engine.model.node import Taint
from podgrid_engine.model.paths import FieldPath, value_at
from podgrid_engine.model.quantity import Quantity
from podgrid_engine.model.refusal import invalid
from podgrid_engine.model.selectors import Requirement, Selector

POOL_LABEL = "karpenter.sh/nodepool"
# Karpenter sets these to "true" once a node has joined the cluster, and once it is ready for pods.
REGISTERED, INITIALIZED = "karpenter.sh/registered", "karpenter.sh/initialized"
_ALIASES = {**BETA_LABELS, BETA_ZONE: ZONE}
_MOST_MIN_VALUES = 50
_OPERATORS = ("In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt", "Gte", "Lte")


class _PoolRequirement(Requirement, frozen=True):
    min_values: int | None = None


class _NodeClaimSpec(Api, frozen=True):
    requirements: tuple[_PoolRequirement, ...] = ()
    taints: tuple[Taint, ...] = ()
    startup_taints: tuple[Taint, ...] = ()
    node_class_ref: ClassReference = ClassReference()


class _NodeClaimTemplate(Api, frozen=True):
    spec: _NodeClaimSpec
    metadata: Metadata = msgspec.field(default_factory=Metadata)


class _NodePoolSpec(Api, frozen=True):
    template: _NodeClaimTemplate
    limits: dict[str, Quantity] = {}
    weight: int | None = None
    replicas: int | None = None


class NodePool(Struct, frozen=True):
    """A NodePool as it was written, before it is known which nodes the cluster has."""

    document: Document
    requirements: Selector
    min_values: Mapping[str, int]
    taints: tuple[Taint, ...]
    startup_taints: tuple[Taint, ...]
    limits: Mapping[str, int]
    weight: int
    node_class: NodeClass
    # The number of its nodes, if it does not grow for pods.
    replicas: int | None
    # Karpenter leaves a pool aside while it is unready or being deleted.
    is_ready: bool
    disruption: DisruptionRules

    @property
    def stated_zones(self) -> list[str]:
        return stated_zones(self.node_class, self.requirements)

    def pool(self, zone_labels: ZoneLabels, catalog: Sequence[CatalogType]) -> Pool:
        name, nodes = self.document.key.name, zone_labels.nodes
        members = Selector.of({POOL_LABEL: name})
        present = nodes.where(nodes.selected_by(members))
        supply = supply_of(name, self.node_class, self.requirements, present, zone_labels, catalog)
        return Pool(
            kind=NODE_POOL,
            name=name,
            document=self.document,
            members=members,
            offers=supply.offers,
            requirements=supply.requirements & members,
            taints=self.taints,
            limits=self.limits,
            min_size=min(replicas := self.replicas or 0, self.limits.get(NODES, replicas)),
            written=self.requirements,
            min_values=self.min_values,
            startup_taints=self.startup_taints,
            replicas=self.replicas,
            disruption=self.disruption,
            guessed_resources=supply.guessed_resources,
            assumptions=supply.assumptions,
            known_labels=supply.known_labels,
            lists_every_type=supply.lists_every_type,
            disk=self.node_class.disk,
        )


def read_node_pools(validated: ValidatedObjects) -> list[NodePool]:
    """Read the NodePools, in the order in which Karpenter tries them."""
    classes = NodeClasses(validated)
    found = validated.read(KARPENTER, NODE_POOL, lambda document: _read(document, classes))
    pools = [pool for _, pool in found]
    return sorted(pools, key=lambda pool: (pool.weight, pool.document.key.name), reverse=True)


def _read(document: Document, classes: NodeClasses) -> NodePool:
    body, at = document.stored, ("spec", "template", "spec")
    spec = decode(body.get("spec", {}), _NodePoolSpec, ("spec",))
    claim, labels = spec.template.spec, spec.template.metadata.labels
    if spec.weight is not None and not 1 <= spec.weight <= 100:
        raise invalid(("spec", "weight"), "must be between 1 and 100")
    _check_static(spec)
    check_labels(labels, ("spec", "template", "metadata", "labels"))
    for key in labels:
        _check_key(key, ("spec", "template", "metadata", "labels", key))
    check_taints(claim.taints, (*at, "taints"))
    check_taints(claim.startup_taints, (*at, "startupTaints"))
    requirements = tuple(
        _requirement(each, (*at, "requirements", index))
        for index, each in enumerate(claim.requirements)
    )
    min_values: dict[str, int] = {}
    for written, each in zip(claim.requirements, requirements, strict=True):
        if written.min_values:
            min_values[each.key] = max(written.min_values, min_values.get(each.key, 0))
    limits = amounts(spec.limits, ("spec", "limits"))
    path = ("status", "conditions")
    conditions = decode(value_at(body, path, ()), tuple[Condition, ...], path)
    unready = any(each.type == "Ready" and each.status != "True" for each in conditions)
    node_class = classes.named(claim.node_class_ref)
    is_idle = (
        unready or not node_class.is_ready or value_at(body, ("metadata", "deletionTimestamp"))
    )
    return NodePool(
        document,
        Selector(requirements) & Selector.of(labels),
        min_values,
        claim.taints,
        claim.startup_taints,
        limits,
        spec.weight or 0,
        node_class,
        spec.replicas,
        is_ready=not is_idle,
        disruption=read_disruption_rules(body),
    )


def _check_static(spec: _NodePoolSpec) -> None:
    if spec.replicas is None:
        return
    if spec.replicas < 0:
        raise invalid(("spec", "replicas"), "must not be negative")
    if spec.weight is not None:
        raise invalid(("spec", "weight"), "a pool with replicas cannot have a weight")
    if spec.limits.keys() - {NODES}:
        raise invalid(("spec", "limits"), "a pool with replicas can limit only its nodes")


def _check_key(key: str, at: FieldPath) -> None:
    is_reserved = key.partition("/")[0].endswith(KARPENTER) and key != CAPACITY_TYPE
    if is_reserved or key == HOSTNAME:
        raise invalid(at, f"the label {key} is restricted")


def _requirement(written: _PoolRequirement, at: FieldPath) -> Requirement:
    key, operator, values = _ALIASES.get(written.key, written.key), written.operator, written.values
    check_syntax(key, LABEL_KEY, (*at, "key"))
    _check_key(key, (*at, "key"))
    if operator not in _OPERATORS:
        raise invalid((*at, "operator"), f"must be one of {', '.join(_OPERATORS)}")
    if operator == "In" and not values:
        raise invalid((*at, "values"), "In needs at least one value")
    if written.min_values is not None:
        most = min(len(values), _MOST_MIN_VALUES) if operator == "In" else _MOST_MIN_VALUES
        if not 1 <= written.min_values <= most:
            raise invalid((*at, "minValues"), f"must be between 1 and {most}")
    if operator not in ("Gt", "Lt", "Gte", "Lte"):
        return Requirement(key, operator, values)
    if not Requirement(key, "Gt", values).well_formed or int(values[0]) < 0:
        raise invalid((*at, "values"), f"{operator} needs one integer that is not negative")
    bound = int(values[0]) + {"Gte": -1, "Lte": 1}.get(operator, 0)
    return Requirement(key, operator[:2], (str(bound),))
