"""Where a custom resource keeps the fields of its pods, and whether what is there is valid."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from difflib import get_close_matches
from functools import lru_cache
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from podgrid_engine.admission.validation import validate_created_pod, validate_pod_fields
from podgrid_engine.model.document import Document
from podgrid_engine.model.paths import FieldPath, format_path, value_at, with_value
from podgrid_engine.model.refusal import Fault, Violation
from podgrid_engine.model.version import Version
from podgrid_engine.workloads.expansion import Expander

LABELS = ("metadata", "labels")
AFFINITY = ("spec", "affinity")
SPREADS = ("spec", "topologySpreadConstraints")
RESOURCES = ("spec", "containers", 0, "resources")
CONTAINER_LISTS = ("containers", "initContainers")

# By the name that a pod gives them.
PLACEMENT_FIELDS: Mapping[str, FieldPath] = {
    "affinity": AFFINITY,
    **{name: (*AFFINITY, name) for name in ("nodeAffinity", "podAffinity", "podAntiAffinity")},
    "nodeSelector": ("spec", "nodeSelector"),
    "tolerations": ("spec", "tolerations"),
    "topologySpreadConstraints": SPREADS,
    "priorityClassName": ("spec", "priorityClassName"),
    "schedulerName": ("spec", "schedulerName"),
}
# What a layout or a WorkloadMapping can locate → its path in a pod template.
POD_FIELDS: Mapping[str, FieldPath] = {
    "template": (),
    "podSpec": ("spec",),
    "labels": LABELS,
    "annotations": ("metadata", "annotations"),
    **PLACEMENT_FIELDS,
    "resources": RESOURCES,
    "image": ("spec", "containers", 0, "image"),
    "volumes": ("spec", "volumes"),
    "hostNetwork": ("spec", "hostNetwork"),
    "runtimeClassName": ("spec", "runtimeClassName"),
}


class FieldLayout(Struct, frozen=True):
    # A path in the pod template → the path in the resource.
    fields: Mapping[FieldPath, FieldPath]
    # Whether it names every placement field that the resource has, so that any other is unknown.
    complete: bool = True
    # Fields that the resource adds to a spread constraint.
    spread_extras: tuple[str, ...] = ()

    @staticmethod
    def of(root: FieldPath, **paths: str) -> "FieldLayout":
        """Build a layout. Each keyword is in POD_FIELDS, and gives a dotted path below `root`."""
        return FieldLayout(
            {POD_FIELDS[name]: (*root, *path.split(".")) for name, path in paths.items()}
        )

    def locate(self, path: FieldPath) -> FieldPath | None:
        for length in range(len(path), -1, -1):
            if path[:length] in self.fields:
                return self.fields[path[:length]] + path[length:]
        return None


class Operator(Struct, frozen=True):
    """How one kind of custom resource becomes workloads."""

    # May raise RefusedError.
    layouts: Callable[[Document], Sequence[FieldLayout]]
    # Given only resources whose layouts hold no new violation.
    expand: Expander
    # The field that its scale subresource writes, if it has one.
    scale: FieldPath | None = None
    # Whether it deletes the Services that a change to a resource leaves over.
    prunes_services: bool = False

    def violations(self, document: Document, version: Version) -> list[Violation]:
        return list(_violations(self, document, version))


@lru_cache(maxsize=64)
def _violations(operator: Operator, document: Document, version: Version) -> Sequence[Violation]:
    """Every edit asks again about the resource as it was loaded, and about its neighbours."""
    layouts = operator.layouts(document)
    found = [each for layout in layouts for each in _of_values(document, layout, version)]
    return tuple(dict.fromkeys([*_of_holders(document, layouts), *found]))


def same_names(*names: str, under: str = "") -> dict[str, str]:
    """For `FieldLayout.of`: fields that the resource calls what a pod calls them."""
    return {name: f"{under}.{name}".removeprefix(".") for name in names}


def _of_values(document: Document, layout: FieldLayout, version: Version) -> Iterator[Violation]:
    for path, written_at in layout.fields.items():
        value = value_at(document.body, written_at)
        if value is None:
            continue
        if path == SPREADS and isinstance(value, list):
            for extra in layout.spread_extras:
                value = [with_value(constraint, (extra,), None) for constraint in value]
        for violation in _of_template(with_value({}, path, value), version):
            here = FieldLayout({path: written_at})
            meant = violation.meant
            yield replace(
                violation,
                path=here.locate(violation.path) or written_at,
                meant=meant and (here.locate(meant) or layout.locate(meant)),
            )


def _of_template(template: Any, version: Version) -> Iterator[Violation]:
    for path in ((), ("metadata",), LABELS, POD_FIELDS["annotations"]):
        if not isinstance(value_at(template, path, {}), dict):
            yield _not_a_mapping(path)
            return
    yield from validate_created_pod(value_at(template, LABELS, {}), {}, version)
    for each in validate_pod_fields(template.get("spec", {}), version):
        yield replace(each, path=("spec", *each.path), meant=each.meant and ("spec", *each.meant))


def _of_holders(document: Document, layouts: Sequence[FieldLayout]) -> Iterator[Violation]:
    """The mappings on the way to each field must be mappings, and hold no stray placement field."""
    known = {
        path[:length]
        for layout in layouts
        for path in _written_paths(layout)
        for length in range(1, len(path) + 1)
    }
    seen = set()
    for layout in layouts:
        for path in _written_paths(layout):
            for length in range(1, len(path)):
                holder, value = path[:length], value_at(document.body, path[:length])
                if holder in seen or value is None or isinstance(path[length], int):
                    continue
                seen.add(holder)
                if not isinstance(value, dict):
                    yield _not_a_mapping(holder)
                elif layout.complete:
                    strays = [name for name in value if (*holder, name) not in known]
                    # `spec` serves several layouts at once, so a stray there belongs to none.
                    alone = len(layouts) == 1 or length > 1
                    for name in strays:
                        yield from _stray(document, layout if alone else None, holder, name)


def _written_paths(layout: FieldLayout) -> list[FieldPath]:
    return [at if path else (*at, "spec") for path, at in layout.fields.items()]


def _stray(
    document: Document, layout: FieldLayout | None, holder: FieldPath, name: str
) -> Iterator[Violation]:
    kind, path = document.key.kind, (*holder, name)
    value = value_at(document.body, path)
    if name in ("spec", "template") and isinstance(value, dict):
        # Written as in a Deployment, a level or two too deep.
        for inner in value:
            yield from _stray(document, layout, path, inner)
    for intended in get_close_matches(str(name), PLACEMENT_FIELDS, n=1, cutoff=0.9):
        meant = layout.locate(PLACEMENT_FIELDS[intended]) if layout else None
        if meant:
            advice = f"{kind} takes it as {format_path(meant)}"
        elif layout:
            advice = f"{kind} has no {intended}"
        else:
            advice = f"{kind} takes no {intended} here"
        yield Violation(Fault.UNKNOWN_FIELD, path, f"unknown field: {advice}", meant)


def _not_a_mapping(path: FieldPath) -> Violation:
    return Violation(Fault.WRONG_TYPE, path, "must be a mapping")
