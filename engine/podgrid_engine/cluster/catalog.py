"""Reads what admission and scheduling look up."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from itertools import chain
from operator import attrgetter
from typing import TypeVar

from podgrid_engine.cluster.devices import has_unreadable_slices, read_devices
from podgrid_engine.cluster.platform import default_node_selector, scheduler_profiles
from podgrid_engine.cluster.validated_objects import ValidatedObjects
from podgrid_engine.model.api import decode
from podgrid_engine.model.catalog import Catalog
from podgrid_engine.model.document import Document
from podgrid_engine.model.labels import NAMESPACE_NAME, Labels
from podgrid_engine.model.paths import FieldPath, as_mapping, value_at
from podgrid_engine.model.platform import Platform
from podgrid_engine.model.pod_parts import PodParts
from podgrid_engine.model.policies import (
    PriorityClass,
    RuntimeClass,
    read_budget,
    read_limit_range,
    read_quota,
)
from podgrid_engine.model.selectors import Selector
from podgrid_engine.model.version import Version

T = TypeVar("T")


def read_catalog(
    validated: ValidatedObjects,
    known_kinds: frozenset[str],
    version: Version,
    platform: Platform,
    in_use: Iterable[str] = (),
) -> Catalog:
    """`in_use` are the namespaces of any objects that `validated` was not given."""

    def by_namespace(group: str, kind: str, reader: Callable[[Document], T]) -> dict[str, list[T]]:
        found = defaultdict(list)
        for document, value in validated.read(group, kind, reader):
            found[document.key.namespace].append(value)
        return dict(found)

    def by_name(group: str, kind: str, model: type[T]) -> dict[str, T]:
        found = validated.read(group, kind, lambda document: decode(document.body, model))
        return {document.key.name: value for document, value in found}

    priority_classes = by_name("scheduling.k8s.io", "PriorityClass", PriorityClass)
    if "PriorityClass" not in known_kinds:
        priority_classes = _classes_of_running_pods(validated.documents.get(("", "Pod"), ()))
    if has_unreadable_slices(validated):
        known_kinds -= {"ResourceSlice"}
    return Catalog(
        version=version,
        known_kinds=known_kinds,
        profiles=scheduler_profiles(validated, platform),
        platform=platform,
        default_node_selector=default_node_selector(validated),
        priority_classes=priority_classes,
        runtime_classes=by_name("node.k8s.io", "RuntimeClass", RuntimeClass),
        devices=read_devices(validated, version),
        namespaces=_namespaces(validated, in_use),
        namespace_annotations={
            each.key.name: {
                key: str(text)
                for key, text in as_mapping(
                    value_at(each.body, ("metadata", "annotations"))
                ).items()
            }
            for each in validated.documents.get(("", "Namespace"), ())
        },
        service_selectors=by_namespace(
            "", "Service", lambda service: Selector.of(_strings(service, ("spec", "selector")))
        ),
        limit_ranges=by_namespace("", "LimitRange", read_limit_range),
        quotas=by_namespace("", "ResourceQuota", read_quota),
        budgets=by_namespace("policy", "PodDisruptionBudget", read_budget),
    )


def _strings(document: Document, path: FieldPath) -> Labels:
    return decode(value_at(document.body, path, {}), dict[str, str], path)


def _namespaces(validated: ValidatedObjects, others: Iterable[str]) -> dict[str, Labels]:
    documents = chain.from_iterable(validated.documents.values())
    in_use = {*others, *map(attrgetter("key.namespace"), documents)} - {""}
    labels: dict[str, Labels] = {name: {} for name in sorted(in_use)}
    found = validated.read("", "Namespace", lambda each: _strings(each, ("metadata", "labels")))
    labels |= {document.key.name: written for document, written in found}
    return {name: {**written, NAMESPACE_NAME: name} for name, written in labels.items()}


def _classes_of_running_pods(pods: Iterable[Document]) -> dict[str, PriorityClass]:
    """A dump without PriorityClasses still shows the value of each that is in use."""
    classes = {}
    # One pod stands for all that share its spec.
    samples: dict[bytes | Document, Document] = {}
    for pod in pods:
        parts = pod.content
        samples.setdefault(parts.texts.spec if type(parts) is PodParts else pod, pod)
    for text, pod in samples.items():
        if isinstance(text, bytes) and b'"priorityClassName"' not in text:
            continue
        name = value_at(pod.body, ("spec", "priorityClassName"))
        if isinstance(name, str) and name and name not in classes and pod.admitted:
            spec = pod.body["spec"]
            if isinstance(spec.get("priority"), int):
                policy = str(spec.get("preemptionPolicy", "PreemptLowerPriority"))
                classes[name] = PriorityClass(spec["priority"], preemption_policy=policy)
    return classes
