"""Everything but nodes, pods and storage that admission and scheduling look up."""

from collections.abc import Mapping, Sequence

from msgspec import Struct, field

from podgrid_engine.model.devices import DeviceObjects
from podgrid_engine.model.labels import NAMESPACE_NAME, Labels
from podgrid_engine.model.platform import Platform
from podgrid_engine.model.podspec import DEFAULT_SCHEDULER
from podgrid_engine.model.policies import (
    Budget,
    LimitRange,
    PriorityClass,
    ResourceQuota,
    RuntimeClass,
)
from podgrid_engine.model.profile import Profile
from podgrid_engine.model.selectors import Selector, SelectorIndex
from podgrid_engine.model.version import ASSUMED, Version
from podgrid_engine.support.lazy import lazy


class Catalog(Struct, frozen=True, eq=False, weakref=True, dict=True):
    # The release whose rules apply.
    version: Version = ASSUMED
    # Kinds that the input holds or that were listed live: of these, a missing object is missing.
    known_kinds: frozenset[str] = frozenset()
    profiles: Mapping[str, Profile] = field(default_factory=lambda: {DEFAULT_SCHEDULER: Profile()})
    priority_classes: Mapping[str, PriorityClass] = {}
    runtime_classes: Mapping[str, RuntimeClass] = {}
    devices: DeviceObjects = field(default_factory=DeviceObjects)
    platform: Platform = field(default_factory=Platform)
    # For the pods of namespaces that have no node selector of their own.
    default_node_selector: str = ""
    # The rest are keyed by namespace.
    namespaces: Mapping[str, Labels] = {}
    namespace_annotations: Mapping[str, Labels] = {}
    service_selectors: Mapping[str, Sequence[Selector]] = {}
    limit_ranges: Mapping[str, Sequence[LimitRange]] = {}
    quotas: Mapping[str, Sequence[ResourceQuota]] = {}
    budgets: Mapping[str, Sequence[Budget]] = {}

    def namespace_labels(self, namespace: str) -> Labels:
        return self.namespaces.get(namespace) or {NAMESPACE_NAME: namespace}

    def services_over(self, namespace: str, labels: Labels) -> list[Selector]:
        """The selectors of the Services that select a pod."""
        if namespace not in self._service_indexes:
            selectors = self.service_selectors.get(namespace, ())
            self._service_indexes[namespace] = SelectorIndex((each, each) for each in selectors)
        return self._service_indexes[namespace].selecting(labels)

    def budgets_over(self, namespace: str, labels: Labels) -> list[Budget]:
        """The disruption budgets that select a pod. An empty selector selects every one."""
        if namespace not in self._budget_indexes:
            budgets = self.budgets.get(namespace, ())
            entries = ((each.selector, each) for each in budgets if each.selector is not None)
            self._budget_indexes[namespace] = SelectorIndex(entries)
        return self._budget_indexes[namespace].selecting(labels)

    @lazy
    def _service_indexes(self) -> dict[str, SelectorIndex[Selector]]:
        return {}

    @lazy
    def _budget_indexes(self) -> dict[str, SelectorIndex[Budget]]:
        return {}
