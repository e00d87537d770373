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
from podgrid_engine.model.selectors import Selector
from podgrid_engine.model.version import ASSUMED, Version


class Catalog(Struct, frozen=True, eq=False, weakref=True):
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
