"""The shapes of the Pods in the input. Replicas have one between them."""

from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from itertools import chain
from operator import attrgetter, itemgetter
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from podgrid_engine.admission.additions import with_namespace_rules, with_provider_rules
from podgrid_engine.admission.defaults import with_each_container
from podgrid_engine.admission.pod import admit
from podgrid_engine.cluster.shared_pod_fields import ReportedStatus, SharedPodFields
from podgrid_engine.model import releases
from podgrid_engine.model.catalog import Catalog
from podgrid_engine.model.podspec import Container, PodSpec, Resources
from podgrid_engine.model.quantity import Quantity, parse_quantity
from podgrid_engine.model.refusal import RefusedError
from podgrid_engine.model.requests import container_totals
from podgrid_engine.model.shape import PodShape, build_shape, merged_label_keys
from podgrid_engine.model.version import Version

_Requests = dict[str, Quantity]


class _PartialSpec(NamedTuple):
    """A spec without its node affinity, before admission."""

    spec: PodSpec
    # It stands for the spec, which cannot be hashed.
    key: Hashable
    label_keys: tuple[str, ...]


class FoundShapes:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._drafts: dict[Hashable, _PartialSpec] = {}
        self._untied: dict[Hashable, PodShape] = {}
        self._tied: dict[Hashable, PodShape] = {}

    def of(self, shared_fields: SharedPodFields) -> PodShape:
        draft, labels = self._draft(shared_fields), shared_fields.identity.labels
        key = (
            shared_fields.namespace,
            draft.key,
            shared_fields.is_admitted,
            *map(labels.get, draft.label_keys),
        )
        if (shape := self._untied.get(key)) is None:
            spec = self._as_admitted(draft.spec, shared_fields)
            shape = build_shape(spec, shared_fields.namespace, labels, self._catalog.version)
            self._untied[key] = shape
        if (tie := shared_fields.affinities.to_nodes) is None:
            return shape
        if (tied := self._tied.get((shape, shared_fields.affinities))) is None:
            tied = self._tied[shape, shared_fields.affinities] = shape.with_node_affinity(tie)
        return tied

    def _draft(self, shared_fields: SharedPodFields) -> _PartialSpec:
        health, images = shared_fields.health, shared_fields.volumes.images
        sizes = pod_size = None
        if shared_fields.is_bound:
            sizes = health.sizes
            pod_size = health.pod_size if shared_fields.spec.resources.requests else None
        key = (
            shared_fields.spec_key,
            shared_fields.affinities.to_pods_key,
            (sizes or pod_size) and health,
            images,
        )
        if (draft := self._drafts.get(key)) is None:
            version = self._catalog.version
            spec = replace(
                shared_fields.spec,
                affinity=shared_fields.affinities.to_pods,
                volumes=tuple({"image": {"reference": each}} for each in images),
            )
            if sizes and version in releases.IN_PLACE_RESIZE:
                spec = _as_resized(spec, sizes, version)
            if pod_size and version in releases.POD_LEVEL_RESIZE:
                spec = _as_resized_whole(spec, pod_size)
            # Pods that report different sizes may still reserve the same.
            likeness = msgspec.json.encode(spec) if sizes or pod_size else key
            draft = _PartialSpec(spec, likeness, merged_label_keys(spec))
            self._drafts[key] = draft
        return draft

    def _as_admitted(self, spec: PodSpec, shared_fields: SharedPodFields) -> PodSpec:
        if shared_fields.is_admitted:
            return spec
        if not shared_fields.is_bound:
            spec = admit(spec, shared_fields.namespace, self._catalog)
            spec = with_provider_rules(spec, self._catalog)
            return with_namespace_rules(spec, shared_fields.namespace, self._catalog)
        # It runs, whatever admission would say to it today.
        with suppress(RefusedError):
            return admit(spec, shared_fields.namespace, self._catalog)
        return spec


def _as_resized(spec: PodSpec, status: ReportedStatus, version: Version) -> PodSpec:
    """While a pod is being resized in place, the largest of its sizes is reserved."""
    reports = status.container_statuses + status.init_container_statuses
    reported = {each.name: each for each in reports if each.resources is not None}
    resizable = {each.name for each in spec.init_containers if each.restartable}
    resizable.update(each.name for each in spec.containers)

    def sizes(container: Container) -> Sequence[_Requests]:
        wanted, report = container.resources.requests, reported.get(container.name)
        if container.name not in resizable or report is None or report.resources is None:
            return wanted, wanted, wanted
        actual = report.resources.requests
        return {} if _is_infeasible(status) else wanted, actual, report.allocated_resources

    def with_requests(choose: Callable[[Sequence[_Requests]], _Requests]) -> PodSpec:
        return with_each_container(
            spec,
            lambda each: replace(
                each, resources=replace(each.resources, requests=choose(sizes(each)))
            ),
        )

    if version not in releases.RESIZE_COMPARES_TOTALS:
        return with_requests(_largest)
    totals = [
        container_totals(with_requests(itemgetter(which)), attrgetter("requests"))
        for which in range(3)
    ]
    # For each resource, all the containers count at the one of the three sizes that totals most.
    winners = {
        name: max(range(3), key=[total.get(name, -1) for total in totals].__getitem__)
        for name in chain(*totals)
    }
    return with_requests(
        lambda three: {name: three[at][name] for name, at in winners.items() if name in three[at]}
    )


def _as_resized_whole(spec: PodSpec, status: ReportedStatus) -> PodSpec:
    """The same for the requests of the pod as a whole."""
    wanted, actual = spec.resources.requests, status.resources or Resources()
    sizes = {} if _is_infeasible(status) else wanted, actual.requests, status.allocated_resources
    largest = _largest(sizes)
    requests = {name: largest.get(name, 0) for name in wanted}
    return replace(spec, resources=replace(spec.resources, requests=requests))


def _is_infeasible(status: ReportedStatus) -> bool:
    pending = status.condition("PodResizePending")
    return pending is not None and pending.reason == "Infeasible"


def _largest(sizes: Sequence[_Requests]) -> _Requests:
    return {
        name: max((each[name] for each in sizes if name in each), key=parse_quantity)
        for name in chain(*sizes)
    }
