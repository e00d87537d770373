"""Workloads for pods that no object in the input accounts for."""

from collections.abc import Hashable, Sequence

from podgrid.engine.model.document import Document, ObjectKey
from podgrid.engine.model.paths import Json, value_at, with_value
from podgrid.engine.model.pod_parts import PodParts
from podgrid.engine.model.workload import Location, Member, Workload
from podgrid.engine.workloads.controllers.roster import Roster


def _template(pod: Document) -> Json:
    body = pod.body
    metadata = {"labels": value_at(body, ("metadata", "labels"), {})}
    return {"metadata": metadata, "spec": with_value(body.get("spec", {}), ("nodeName",), None)}


def bare_pod(document: Document) -> Workload:
    """A pod with no owner is its own workload. Changing it means deleting it and making it anew."""
    key = document.key
    return Workload(
        namespace=key.namespace,
        kind=key.kind,
        name=key.name,
        document=document,
        controller=Roster(members=[Member(key.name, 0)], recreates=False),
        template=_template(document),
        locations={(): Location(document, ())},
    )


def absent_owner(owner: ObjectKey, component: str, pods: Sequence[Document]) -> Workload:
    """Pods whose owner is not in the input. It is taken to replace each just as it was."""
    templates: dict[Hashable, Json] = {}
    members = []
    for ordinal, pod in enumerate(pods):
        likeness = pod.content.likeness if isinstance(pod.content, PodParts) else pod
        if likeness not in templates:
            templates[likeness] = _template(pod)
        members.append(Member(pod.key.name, ordinal, template=templates[likeness]))
    return Workload(
        namespace=owner.namespace,
        kind=owner.kind,
        name=owner.name,
        component=component,
        document=None,
        controller=Roster(members=members),
        template=_template(pods[0]),
    )
