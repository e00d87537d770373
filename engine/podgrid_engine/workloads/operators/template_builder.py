"""A pod template in the making: the user's fields first, then what the operator adds."""

import json
from collections.abc import Callable
from typing import Any

from podgrid_engine.admission.settings_digest import place_name, settings_digests
from podgrid_engine.model.api import decode
from podgrid_engine.model.document import Document
from podgrid_engine.model.labels import (
    CONTROLLER_REVISION_HASH,
    HOSTNAME,
    POD_TEMPLATE_HASH,
    Labels,
)
from podgrid_engine.model.paths import FieldPath, Json, as_list, as_mapping, value_at, with_value
from podgrid_engine.model.podspec import NODE_TERMS, PREFERRED, REQUIRED, Container
from podgrid_engine.model.selectors import Selector
from podgrid_engine.model.storage import Claim
from podgrid_engine.model.template_parts import needed_metadata, needed_spec, needed_template
from podgrid_engine.model.workload import Location, OverriddenDefaults, Workload
from podgrid_engine.workloads.controllers.replica_set import (
    Recreate,
    ReplicaSetController,
    RollingUpdate,
)
from podgrid_engine.workloads.controllers.stateful_set import StatefulSetController
from podgrid_engine.workloads.operators.field_layout import (
    AFFINITY,
    CONTAINER_LISTS,
    LABELS,
    PLACEMENT_FIELDS,
    POD_FIELDS,
    FieldLayout,
)
from podgrid_engine.workloads.stateful_set import rollout_limits, stateful_members

_SPEC_FIELDS = [path[1] for path in POD_FIELDS.values() if len(path) == 2 and path[0] == "spec"]
# A snapshot would strip it, so like an env value it has no part in the names of pods.
_SETTINGS = ("metadata", "annotations", "settings-digests")
_LAST_APPLIED = ("metadata", "annotations", "kubectl.kubernetes.io/last-applied-configuration")


class TemplateBuilder:
    """Holds only what a snapshot keeps, so that a file compares equal to its own snapshot."""

    def __init__(self, document: Document, layout: FieldLayout, container: str = "") -> None:
        """`container` names the first container, for a layout that has no list of them."""
        self._document = document
        self.template: Json = {}
        self._settings: dict[str, str] = {}
        self.locations: dict[FieldPath, Location] = {}
        self.displaced: OverriddenDefaults | None = None
        for path in sorted(layout.fields, key=len):
            self.take(path, Location(document, layout.fields[path]))
        if container and not self.get(("spec", "containers", 0, "name")):
            self.put(("spec", "containers", 0, "name"), container)

    def get(self, path: FieldPath) -> Any:
        return value_at(self.template, path)

    def entries(self, path: FieldPath) -> list[Any]:
        return as_list(self.get(path))

    def put(self, path: FieldPath, value: Any) -> None:
        self.template = with_value(self.template, path, value)

    def default(self, path: FieldPath, value: Any) -> None:
        if self.get(path) is None:
            self.put(path, value)

    def append(self, path: FieldPath, entry: Json) -> FieldPath:
        """Gives the path of the new entry."""
        earlier = self.entries(path)
        self.put(path, [*earlier, entry])
        return (*path, len(earlier))

    def take(self, path: FieldPath, location: Location) -> None:
        """Copy a field that the user writes, and remember where."""
        value = location.value
        if path in ((), ("spec",)):
            self._locate_parts(path, location)
            value = _comparable(as_mapping(value)) if not path else needed_spec(value)
        else:
            self.locations[path] = location
            if path == POD_FIELDS["volumes"]:
                value = needed_spec({"volumes": value}).get("volumes")
            elif path == POD_FIELDS["annotations"]:
                value = needed_metadata({"annotations": value}, {}).get("annotations")
        if value is not None:
            self.put(path, value)

    def patch(self, path: FieldPath, location: Location) -> None:
        """Lay the user's override over what is there. Mappings merge key by key."""
        if isinstance(location.value, dict) and self.get(path):
            for name in location.value:
                self.patch((*path, name), location.below(name))
        elif location.value:
            self.take(path, location)

    def patch_containers(self, among: str, location: Location) -> None:
        """The user's containers join the operator's, or merge into those of the same name."""
        for index, entry in enumerate(as_list(needed_spec({among: location.value})[among])):
            path = self.container(entry.get("name", ""), among)
            self.put(path, merged(self.get(path), entry))
            if "resources" in entry or (*path, "resources") not in self.locations:
                self.locations[*path, "resources"] = location.below(index, "resources")

    def add_sidecars(self, location: Location) -> None:
        """Add the containers of a list that no layout has validated."""
        if decode(location.value or [], list[Container], location.path):
            self.patch_containers("containers", location)

    def keep_operator_rules(self, made: Document | None) -> None:
        """Copy the rules that come from the operator's settings, out of an object that it made.

        They are those that the resource has no field for.
        """
        template = value_at(made.body, ("spec", "template")) if made else None
        for path in PLACEMENT_FIELDS.values():
            if (
                path != AFFINITY
                and path not in self.locations
                and (rule := value_at(template, path))
            ):
                self.put(path, rule)

    def label(self, labels: Labels, *, overridable: bool = False) -> None:
        written = as_mapping(self.get(LABELS))
        self.put(LABELS, {**labels, **written} if overridable else {**written, **labels})

    def restart_on(self, value: Any, name: str = "version") -> None:
        """A new value replaces the pods, though their template has no field that shows it."""
        if value is not None:
            self.put(("metadata", "annotations", f"podgrid.io/{name}"), str(value))

    def restart_on_empty(self, path: FieldPath) -> None:
        """To a StatefulSet, an empty mapping is another template than none at all."""
        if self.get(path) == {}:
            self.put(("metadata", "annotations", f"podgrid.io/empty-{path[-1]}"), "true")

    def restart_on_settings(
        self, root: FieldPath, document: Document | None = None, unused: FieldPath = ()
    ) -> None:
        """A change of the env or args below `root`, but not below `unused`, replaces the pods.

        A second call adds only the places that the first had nothing in.
        """
        body = (document or self._document).body
        prefix, skipped = place_name(body, root), place_name(body, (*root, *unused))
        for place, digest in settings_digests(body).items():
            if place.startswith(prefix) and not (unused and place.startswith(skipped)):
                self._settings.setdefault(place.removeprefix(prefix), digest)
        if self._settings:
            self.put(_SETTINGS, str(sorted(self._settings.items())))

    def container(self, name: str, among: str = "containers") -> FieldPath:
        """The path of a container, which is added after the user's if they have none so named."""
        names = [value_at(each, ("name",)) for each in self.entries(("spec", among))]
        if name not in names:
            self.append(("spec", among), {"name": name})
            names.append(name)
        return ("spec", among, names.index(name))

    def keep_apart(
        self, key: str, selector: Json, weight: int | None = 100, key_at: Location | None = None
    ) -> None:
        """Add pod anti-affinity, which without a weight is required."""
        term = {"labelSelector": selector, "topologyKey": key}
        if weight is None:
            path = self.append((*AFFINITY, "podAntiAffinity", REQUIRED), term)
        else:
            weighted = {"weight": weight, "podAffinityTerm": term}
            path = self.append((*AFFINITY, "podAntiAffinity", PREFERRED), weighted)
            path += ("podAffinityTerm",)
        if key_at:
            self.locations[*path, "topologyKey"] = key_at

    def keep_apart_by_default(self, selector: Json) -> None:
        """Prefer a node for each pod, unless the user writes any affinity at all."""
        if self.get(AFFINITY) is None:
            self.keep_apart(HOSTNAME, selector)
        else:
            term = {"labelSelector": selector, "topologyKey": HOSTNAME}
            default = [{"weight": 100, "podAffinityTerm": term}]
            home = (*AFFINITY, "podAntiAffinity", PREFERRED)
            self.displaced = OverriddenDefaults(self.locations[AFFINITY], {home: default})

    def require_of_nodes(self, expression: Json, key_at: Location | None = None) -> None:
        """Terms are alternatives, so it must go into each."""
        for index in range(len(self.entries(NODE_TERMS)) or 1):
            path = self.append((*NODE_TERMS, index, "matchExpressions"), expression)
            if key_at:
                self.locations[*path, "key"] = key_at

    def workload(self, **fields: Any) -> Workload:
        key = self._document.key
        return Workload(
            namespace=key.namespace,
            kind=key.kind,
            name=key.name,
            document=self._document,
            template=self.template,
            locations=self.locations,
            displaced=self.displaced,
            **fields,
        )

    def stateful_set(
        self,
        name: str,
        replicas: int,
        selector: Labels,
        claims: dict[str, Claim],
        *,
        ordered: bool = False,
        controller: Callable[..., StatefulSetController] = StatefulSetController,
        update_strategy: FieldPath | None = None,
        **fields: Any,
    ) -> Workload:
        """The workload of an operator that runs its pods as one StatefulSet."""
        members = stateful_members(name, range(replicas), claims)
        partition, max_unavailable = 0, 1
        if update_strategy and value_at(self._document.body, update_strategy) is not None:
            fields["strategy_at"] = at = Location(self._document, update_strategy)
            partition, max_unavailable = rollout_limits(at, replicas)
        return self.workload(
            controller=controller(
                members=members,
                ordered=ordered,
                partition=partition,
                max_unavailable=max_unavailable,
            ),
            selector=Selector.of(selector),
            spreads_by_selector=True,
            parts=frozenset({("StatefulSet", name)}),
            revision_label=CONTROLLER_REVISION_HASH,
            **fields,
        )

    def deployment(
        self,
        name: str,
        replicas: int,
        selector: Labels,
        strategy: RollingUpdate | Recreate,
        **fields: Any,
    ) -> Workload:
        """The workload of an operator that runs its pods as one Deployment."""
        return self.workload(
            controller=ReplicaSetController(replicas=replicas, name_prefix=name, strategy=strategy),
            selector=Selector.of(selector),
            spreads_by_selector=True,
            parts=frozenset({("Deployment", name)}),
            revision_label=POD_TEMPLATE_HASH,
            **fields,
        )

    def _locate_parts(self, path: FieldPath, location: Location) -> None:
        """Field by field, so that a container that the operator adds leads nowhere."""
        if not path:
            self.locations["metadata",] = location.below("metadata")
            location = location.below("spec")
        spec = as_mapping(location.value)
        for name in dict.fromkeys([*_SPEC_FIELDS, *spec]):
            if name in CONTAINER_LISTS:
                for index in range(len(as_list(spec[name]))):
                    self.locations["spec", name, index] = location.below(name, index)
            else:
                self.locations["spec", name] = location.below(name)


def _comparable(template: Json) -> Json:
    """A snapshot keeps a digest of what it strips only from a template that has containers."""
    if isinstance(value_at(template, ("spec", "containers")), list):
        return template
    return needed_template(template)


def merged(base: Any, patch: Any) -> Any:
    """Mappings merge key by key; anything else in the patch replaces what was there."""
    if isinstance(base, dict) and isinstance(patch, dict):
        return {**base, **{key: merged(base.get(key), value) for key, value in patch.items()}}
    return base if patch is None else patch


def exists(key: str) -> Json:
    return {"key": key, "operator": "Exists"}


def is_in(key: str, *values: str) -> Json:
    return {"key": key, "operator": "In", "values": list(values)}


def applied_over(document: Document) -> Document | None:
    """The earlier version that a manifest is merged into. An edit to an object merges nothing."""
    first = document.baseline
    if first is None or value_at(document.body, ("metadata", "uid")):
        return None
    return None if (first.source, first.address) == (document.source, document.address) else first


def last_applied(document: Document) -> object:
    """What the user wrote before. Applying a manifest removes only fields that were written."""
    if not document.admitted:
        return document.body
    try:
        return json.loads(value_at(document.body, _LAST_APPLIED, ""))
    except (TypeError, ValueError):
        return None


def applied(document: Document, path: FieldPath) -> Any:
    """A field that its operator fills in. Applying a file that omits it leaves it as it is."""
    value = value_at(document.body, path)
    if value is None and document.baseline and document.admitted:
        return value_at(document.baseline.body, path)
    return value
