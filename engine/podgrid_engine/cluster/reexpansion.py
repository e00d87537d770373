"""Expands again only what a change to some workloads can affect."""

import re
from collections.abc import Collection, Mapping
from typing import NamedTuple
from weakref import WeakKeyDictionary

from podgrid_engine.cluster.cluster import Cluster
from podgrid_engine.cluster.validated_objects import ValidatedObjects
from podgrid_engine.cluster.workloads import Expanded, expand_all, expand_custom
from podgrid_engine.model.document import Document, ObjectKey
from podgrid_engine.model.inventory import Inventory
from podgrid_engine.model.scaler import SCALER_KINDS, target_of
from podgrid_engine.workloads.expansion import ExpansionContext
from podgrid_engine.workloads.kinds import BUILT_IN
from podgrid_engine.workloads.operators.known import operators_in
from podgrid_engine.workloads.operators.mapping import MAPPING_KIND
from podgrid_engine.workloads.operators.strimzi.release import may_be_the_operator

# What operators look up beyond the namespace of their resource.
_READ_ANYWHERE = frozenset({MAPPING_KIND[1], "Deployment", "ConfigMap"})


class Reexpansion(NamedTuple):
    validated: ValidatedObjects
    expanded: Expanded
    # The objects that were judged again.
    keys: Collection[ObjectKey]


class _OperatorInputs(NamedTuple):
    """What the custom resources of some namespaces read, and decide besides their workloads."""

    keys: Collection[ObjectKey]
    effects: object


# Finding the keys means going through every object, which no edit after the first need do.
_KNOWN_INPUTS: WeakKeyDictionary[Inventory, dict[object, _OperatorInputs]] = WeakKeyDictionary()


def expand_again(
    cluster: Cluster,
    inventory: Inventory,
    changed: Mapping[ObjectKey, Document],
    *,
    exact: bool = True,
) -> Reexpansion | None:
    """Expand the changed objects again. Return None if more than their workloads may differ.

    Unless it must be `exact`, what they do to other objects is left out instead.
    """
    makers = {_maker(each, cluster) for each in changed.values()}
    if not all(key[:2] in BUILT_IN for key in makers):
        redone = _custom_again(cluster, inventory, makers, exact)
        return redone and redone._replace(keys={*redone.keys, *changed})
    earlier = [cluster.workloads.get(str(key)) for key in makers]
    if not all(earlier) or (exact and not cluster.index.template_inputs.isdisjoint(makers)):
        return None
    keys = makers.union(changed, *(each.scaler_keys for each in earlier if each))
    if not all(key in inventory.documents for key in keys):
        return None
    validated = ValidatedObjects(map(inventory.documents.__getitem__, keys), cluster.release)
    expanded = expand_all(validated, inventory, context_of(cluster, validated))
    expanded.replica_sets |= {key: list(cluster.replica_sets.get(key, ())) for key in makers}
    return (
        Reexpansion(validated, expanded, keys) if len(expanded.workloads) == len(makers) else None
    )


def _maker(changed: Document, cluster: Cluster) -> ObjectKey:
    """The object to expand again: itself, or the target that an autoscaler had before and keeps."""
    before = cluster.inventory.documents.get(changed.key)
    if before is None or changed.key[:2] not in SCALER_KINDS:
        return changed.key
    target, *others = {target_of(each) for each in (changed, before, before.baseline) if each}
    return target if target and not others else changed.key


def _custom_again(
    cluster: Cluster, inventory: Inventory, changed: Collection[ObjectKey], exact: bool
) -> Reexpansion | None:
    if not all(key in cluster.inventory.documents and "." in key.group for key in changed):
        return None
    namespaces = frozenset(key.namespace for key in changed)
    question = namespaces, cluster.release, *cluster.options.assume.items()
    known_inputs = _KNOWN_INPUTS.setdefault(cluster.inventory, {})
    if question not in known_inputs:
        known_inputs[question] = _operator_inputs(cluster, namespaces)
    keys, effects = known_inputs[question]
    validated = ValidatedObjects(map(inventory.documents.__getitem__, keys), cluster.release)
    operators = operators_in(context_of(cluster, validated))
    if not all(key[:2] in operators for key in changed):
        return None
    after = expand_custom(validated, inventory, context_of(cluster, validated))
    if effects == _effects(after):
        _KNOWN_INPUTS[inventory] = {question: known_inputs[question]}
    elif exact:
        return None
    return Reexpansion(validated, after, {key for key in keys if key[:2] in operators})


def _operator_inputs(cluster: Cluster, namespaces: Collection[str]) -> _OperatorInputs:
    inventory = cluster.inventory
    keys = _neighbourhood(inventory, namespaces)
    validated = ValidatedObjects(map(inventory.documents.__getitem__, keys), cluster.release)
    return _OperatorInputs(
        keys, _effects(expand_custom(validated, inventory, context_of(cluster, validated)))
    )


def _neighbourhood(inventory: Inventory, namespaces: Collection[str]) -> list[ObjectKey]:
    """All that the custom resources of some namespaces can depend on."""
    near = [
        key
        for key in inventory.documents
        if key.namespace in namespaces
        or (key.kind in _READ_ANYWHERE and (key.kind != "Deployment" or may_be_the_operator(key)))
    ]
    # An operator's pods are named after its resource, or for a pool after cluster and resource.
    names = {f"{key.name}-" for key in near if "." in key.group}
    is_operated = re.compile("|".join(map(re.escape, names))).search
    return [key for key in near if key.kind != "Pod" or is_operated(key.name)]


def _effects(expanded: Expanded) -> object:
    """What an expansion decides besides the workloads' own fields."""
    return {id_: each.parts for id_, each in expanded.workloads.items()}, expanded.effects


def context_of(cluster: Cluster, validated: ValidatedObjects) -> ExpansionContext:
    options, version = cluster.options, cluster.catalog.version
    return ExpansionContext(validated.documents, version, options.assume, options.node_ids)
