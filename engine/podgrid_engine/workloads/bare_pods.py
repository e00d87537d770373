"""Workloads for pods that no object in the input accounts for."""

from collections.abc import Hashable, Sequence

from podgrid_engine.model.document import Document, ObjectKey
from podgrid_engine.model.paths import Json, value_at, with_value
from podgrid_engine.model.pod_parts import PodParts
from podgrid_engine.model.workload import DesiredPod, Location, Workload
from podgrid_engine.workloads.controllers.stateful_set import StatefulSetController


def _template(pod: Document) -> Json:
    body = pod.body
    metadata = {"labels": value_at(body, ("metadata", "labels"), {})}
    return {"metadata": metadata, "spec": with_value(body.get("spec", {}), ("nodeName",), None)}


def bare_pod(document: Document) -> Workload:
    """A pod with no owner is its own workload. Changing it means deleting and recreating it."""
    key = document.key
    return Workload(
        namespace=key.namespace,
        kind=key.kind,
        name=key.name,
        document=document,
        controller=StatefulSetController(members=[DesiredPod(key.name, 0)], recreates=False),
        template=_template(document),
        locations={(): Location(document, ())},
    )


def absent_owner(owner: ObjectKey, component: str, pods: Sequence[Document]) -> Workload:
    """Pods whose owner is not in the input. It is taken to replace each just as it was."""
    templates: dict[Hashable, Json] = {}
    members = []
    for ordinal, pod in enumerate(pods):
        likeness = pod.content.texts if isinstance(pod.content, PodParts) else pod
        if likeness not in templates:
            templates[likeness] = _template(pod)
        members.append(DesiredPod(pod.key.name, ordinal, template=templates[likeness]))
    return Workload(
        namespace=owner.namespace,
        kind=owner.kind,
        name=owner.name,
        component=component,
        document=None,
        controller=StatefulSetController(members=members),
        template=_template(pods[0]),
    )
