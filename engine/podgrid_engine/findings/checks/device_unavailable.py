from collections.abc import Hashable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from podgrid_engine.findings.check import CAUSE, Check, Topic
from podgrid_engine.findings.context import CheckContext
from podgrid_engine.findings.evidence.pending import PendingWorkload, pending_workloads, raised_by
from podgrid_engine.findings.evidence.refusals import objections, refusals_of
from podgrid_engine.findings.finding import Finding, Severity, Suggestions, respelling
from podgrid_engine.findings.fixes.spelling import nearest
from podgrid_engine.findings.fixes.suggesting import setting
from podgrid_engine.model.document import ObjectKey
from podgrid_engine.model.edits import Change, Edit
from podgrid_engine.model.paths import FieldPath, as_list, as_mapping, value_at
from podgrid_engine.model.workload import Location
from podgrid_engine.scheduler.devices.claims import (
    DeviceClaims,
    PodClaim,
    claims_of,
    missing_classes,
)
from podgrid_engine.scheduler.devices.reports import why_devices_are_unknown
from podgrid_engine.scheduler.devices.supply import layout_of
from podgrid_engine.scheduler.nodes import Mask
from podgrid_engine.support.text import counted, uncapitalised
from podgrid_engine.whatif.proof import Intent, Suggestion

_SLICE_NODE = ("spec", "nodeName")
_IS_ABOUT_DEVICES = raised_by("DynamicResources")


class _ExcessCount(NamedTuple):
    """The `count` of a request that asks for more devices than any node has."""

    location: Location
    wanted: int
    most: int


class DeviceUnavailable(Check):
    """No node that suits a pod can serve its resource claims.

    The finding names the device that is missing, or the pods that hold it. Preemption never frees
    a device. A selector that reads an attribute which one device lacks is an error, and it keeps
    the pod off every node. Where podgrid cannot tell, the finding is only a note.

    To fix it, correct the claim or its selector, add devices, or run fewer replicas.

    ```yaml
    resourceClaims:
      - {name: gpu, resourceClaimTemplateName: one-gpu}
    ```
    """

    id = "device-unavailable"
    topic = Topic.PENDING_PODS
    depth = CAUSE

    def check(self, context: CheckContext) -> Iterator[Finding]:
        for stuck in pending_workloads(context):
            otherwise = stuck.open_without(_IS_ABOUT_DEVICES)
            failures = [
                each
                for each in filter(_IS_ABOUT_DEVICES, stuck.failures)
                if each.ends_attempt or (each.nodes & otherwise).any()
            ]
            if not failures:
                continue
            first = failures[0]
            positions = np.flatnonzero(first.nodes & (otherwise | first.ends_attempt))
            cause = first.summary(positions) if first.summary else first.detail(int(positions[0]))
            unknown = why_devices_are_unknown(stuck.pod, context.state)
            excess = None if unknown else next(_excess_counts(stuck), None)
            finding = stuck.finding(
                self.id,
                f"{cause}; but {unknown}" if unknown else cause,
                first.path,
                partial(_suggest, stuck, excess),
                Severity.NOTE if unknown else None,
            )
            if excess:
                finding = replace(finding, location=excess.location)
            yield replace(finding, follows_from=tuple(_refused_parts(stuck, otherwise)))


def _refused_parts(stuck: PendingWorkload, suitable: Mask) -> Iterator[Hashable]:
    """The findings about objects that the pod lacks only because they are refused."""
    context, catalog = stuck.context, stuck.context.state.catalog
    for claim in claims_of(stuck.pod, catalog):
        if claim.spec is None:
            yield from refusals_of(context, claim.kind, claim.name)
        for _, name in missing_classes(claim, catalog):
            yield from refusals_of(context, "DeviceClass", name)
    for document in (each.document for each in objections(context)):
        if document.key.kind == "ResourceSlice":
            position = context.nodes.position.get(str(value_at(document.body, _SLICE_NODE)))
            if position is None or suitable[position]:
                yield from refusals_of(context, "ResourceSlice", document.key.name)


def _excess_counts(stuck: PendingWorkload) -> Iterator[_ExcessCount]:
    """It counts the devices, free or not, of the nodes that pass the pod's node rules."""
    context, catalog = stuck.context, stuck.context.state.catalog
    layout, suitable = layout_of(context.nodes, catalog.devices), stuck.reach
    for claim in claims_of(stuck.pod, catalog):
        key = ObjectKey("resource.k8s.io", claim.kind, stuck.pod.namespace, claim.name)
        document = context.cluster.inventory.documents.get(key)
        if not (document and claim.spec) or any(missing_classes(claim, catalog)):
            continue
        spec = ("spec",) if claim.kind == "ResourceClaim" else ("spec", "spec")
        for index, request in enumerate(claim.spec.requests):
            # A request with alternatives has no single count to blame.
            if not (choice := request.exactly) or choice.wants_all or choice.count < 2:
                continue
            searches = (
                DeviceClaims().search([claim], reach, catalog)
                for position, reach in layout.at.items()
                if suitable[position]
            )
            try:
                most = max((len(each.all_matching(choice)) for each in searches), default=0)
            except NotImplementedError:
                # podgrid cannot evaluate a selector, so it cannot count the devices.
                continue
            if 0 < most < choice.count:
                path: FieldPath = (*spec, "devices", "requests", index)
                # The API's version v1beta1 has the count in the request itself.
                if value_at(document.body, (*path, "exactly")):
                    path = (*path, "exactly")
                yield _ExcessCount(Location(document, (*path, "count")), choice.count, most)


def _lower_count(excess: _ExcessCount) -> Suggestion:
    (document, path), wanted, most = excess
    title = f"Lower count of {document.key.kind} {document.key.name} to {most}"
    edit = Edit(title, (Change(document.key, path, most),))
    price = f"the claim gets {counted(most, 'device')} instead of {wanted}"
    return Suggestion(title, (edit,), price=price, intent=Intent.LOOSENS)


def _suggest(stuck: PendingWorkload, excess: _ExcessCount | None) -> Suggestions:
    for claim in claims_of(stuck.pod, stuck.context.state.catalog):
        yield from map(respelling, _respelt(stuck, claim))
    yield stuck.fewer_replicas()
    # The spec of one that the cluster has cannot change.
    if excess and not excess.location.document.admitted:
        yield _lower_count(excess)


def _respelt(stuck: PendingWorkload, claim: PodClaim) -> Suggestions:
    """The name of a claim, a template or a class, if the input has a similar one."""
    context, namespace = stuck.context, stuck.pod.namespace
    documents, catalog = context.cluster.inventory.documents, context.state.catalog
    if claim.spec is None:
        field = f"{uncapitalised(claim.kind)}Name"
        names = [k.name for k in documents if (k.kind, k.namespace) == (claim.kind, namespace)]
        for name in nearest(claim.name, names)[:1]:
            change = {(*claim.path, field): name}
            yield setting(context, stuck.workload, f"Set {field} to {name}", change)
    key = ObjectKey("resource.k8s.io", claim.kind, namespace, claim.name)
    # The spec of one that the cluster has cannot change.
    if (document := documents.get(key)) and not document.admitted:
        for written in dict.fromkeys(name for _, name in missing_classes(claim, catalog)):
            for name in nearest(written, catalog.devices.classes)[:1]:
                title = f"Set deviceClassName of {claim.kind} {claim.name} to {name}"
                paths = _class_fields(document.body, written)
                edit = Edit(title, tuple(Change(key, path, name) for path in paths))
                yield Suggestion(title, (edit,), intent=Intent.REPAIRS)


def _class_fields(value: object, name: str, at: FieldPath = ()) -> Iterator[FieldPath]:
    """Where a class is named. That depends on the kind, and on the version of its API."""
    if value == name and at[-1] == "deviceClassName":
        yield at
    for key, inner in as_mapping(value).items():
        yield from _class_fields(inner, name, (*at, key))
    for index, inner in enumerate(as_list(value)):
        yield from _class_fields(inner, name, (*at, index))
