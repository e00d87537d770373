"""A WorkloadMapping: the user's own description of how a kind makes pods."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from msgspec import Struct

from podgrid_engine.admission.validation import validate_created_pod
from podgrid_engine.model.api import Api, decode
from podgrid_engine.model.document import Document
from podgrid_engine.model.labels import POD_TEMPLATE_HASH
from podgrid_engine.model.paths import FieldPath, Json, as_list, as_mapping, value_at
from podgrid_engine.model.refusal import RefusedError, invalid
from podgrid_engine.model.selectors import Selector
from podgrid_engine.model.version import NEWEST
from podgrid_engine.model.wording import field_hint
from podgrid_engine.model.workload import Location, Workload
from podgrid_engine.support.errors import InputError
from podgrid_engine.workloads.controllers.replica_set import ReplicaSetController, RollingUpdate
from podgrid_engine.workloads.expansion import Expansion, ExpansionContext, replica_count, where
from podgrid_engine.workloads.operators.companions import claim_of, service
from podgrid_engine.workloads.operators.field_layout import (
    LABELS,
    POD_FIELDS,
    FieldLayout,
    Operator,
)
from podgrid_engine.workloads.operators.template_builder import TemplateBuilder

MAPPING_KIND = ("podgrid.io", "WorkloadMapping")

_PATH = re.compile(r"[\w-]+(?:\.[\w-]+|\[[0-9]{1,3}\])*")
_PLACEHOLDER = re.compile(r"\{(.*?)\}")


class _Claim(Api, frozen=True):
    name: str
    size: str
    storage_class_name: str | None = None


class _MappingSpec(Api, frozen=True):
    group: str
    kind: str
    fields: dict[str, str]
    each: str | None = None
    replicas: str | None = None
    labels: dict[str, str] = {}
    stateful_set: str | None = None
    ordered: bool = False
    claims: tuple[_Claim, ...] = ()
    service: bool = False


class _Mapped(Struct, frozen=True):
    spec: _MappingSpec

    def layouts(self, document: Document) -> list[FieldLayout]:
        return [self._layout(root) for _, root in self._components(document)]

    def expand(self, document: Document, context: ExpansionContext) -> Expansion:
        workloads = [self._workload(document, *each) for each in self._components(document)]
        services = [
            service("-".join(filter(None, (each.name, each.component))), selected)
            for each in workloads
            if self.spec.service and (selected := self._labels(document, each.component))
        ]
        notes = []
        paths = [path for each in self.layouts(document) for path in each.fields.values()]
        if not any(value_at(document.body, path) is not None for path in paths):
            notes.append(f"{document.key} has none of the fields that its WorkloadMapping names.")
        if self.spec.replicas and any(
            not w.replicas_at or w.replicas_at.value is None for w in workloads
        ):
            notes.append(f"{document.key} has no {self.spec.replicas}, so one pod is assumed.")
        return Expansion(workloads, services, notes)

    def _components(self, document: Document) -> Iterator[tuple[str, FieldPath]]:
        """Each one's name, and what the mapping's paths start from."""
        if self.spec.each is None:
            yield "", ()
            return
        at, names = _path(self.spec.each), set()
        for index, item in enumerate(decode(value_at(document.body, at, []), list[Json], at)):
            name = str(item.get("name", index))
            if name in names:
                raise invalid((*at, index, "name"), "is used twice")
            names.add(name)
            yield name, (*at, index)

    def _layout(self, root: FieldPath) -> FieldLayout:
        fields = {POD_FIELDS[name]: root + _path(path) for name, path in self.spec.fields.items()}
        return FieldLayout(fields, complete=False)

    def _labels(self, document: Document, component: str) -> dict[str, str]:
        return {key: _filled(text, document, component) for key, text in self.spec.labels.items()}

    def _workload(self, document: Document, component: str, root: FieldPath) -> Workload:
        spec = self.spec
        builder = TemplateBuilder(document, self._layout(root), container="main")
        if "podSpec" in spec.fields:
            builder.restart_on_settings(root + _path(spec.fields["podSpec"]))
        builder.label(labels := self._labels(document, component))
        selected = labels or as_mapping(builder.get(LABELS))
        at = Location(document, root + _path(spec.replicas)) if spec.replicas else None
        replicas = replica_count(document, at.path) if at else 1
        if spec.stateful_set is None:
            prefix = "-".join(filter(None, (document.key.name, component)))
            return builder.workload(
                component=component,
                controller=ReplicaSetController(
                    replicas=replicas, name_prefix=prefix, strategy=RollingUpdate()
                ),
                replicas_at=at,
                selector=Selector.of(selected),
                spreads_by_selector=True,
                revision_label=POD_TEMPLATE_HASH,
            )
        claims = {
            each.name: claim_of(
                document,
                root + _path(each.size),
                root + _path(each.storage_class_name) if each.storage_class_name else None,
            )
            for each in spec.claims
            if value_at(document.body, root + _path(each.size)) is not None
        }
        name = _filled(spec.stateful_set, document, component)
        return builder.stateful_set(
            name,
            replicas,
            selected,
            claims,
            ordered=spec.ordered,
            component=component,
            replicas_at=at,
        )


def read_mappings(documents: Iterable[Document]) -> dict[tuple[str, str], Operator]:
    """Read the mappings, by the group and kind that each describes. A bad one is an InputError."""
    operators: dict[tuple[str, str], Operator] = {}
    for document in documents:
        try:
            spec = _read(document)
            if (spec.group, spec.kind) in operators:
                raise _bad(("kind",), f"another mapping describes {spec.kind} too")
        except RefusedError as error:
            violation = error.violations[0]
            place = where(Location(document, violation.path))
            raise InputError(f"{place}: WorkloadMapping {document.key.name}: {violation}") from None
        mapped = _Mapped(spec)
        scale = _path(spec.replicas) if spec.replicas and spec.each is None else None
        operators[spec.group, spec.kind] = Operator(mapped.layouts, mapped.expand, scale)
    return operators


def _read(document: Document) -> _MappingSpec:
    if document.body.get("apiVersion") != "podgrid.io/v1":
        raise invalid(("apiVersion",), "must be podgrid.io/v1")
    written = document.body.get("spec", {})
    _check_names((), written, _MappingSpec.__struct_encode_fields__)
    _check_names(("fields",), value_at(written, ("fields",)), POD_FIELDS)
    for index, claim in enumerate(as_list(value_at(written, ("claims",)))):
        _check_names(("claims", index), claim, _Claim.__struct_encode_fields__)
    spec = decode(written, _MappingSpec, ("spec",))
    if "." not in spec.group or "/" in spec.group:
        raise _bad(("group",), "must be the group of a custom resource, such as example.com")
    for at, text in _paths(spec):
        if not _PATH.fullmatch(text):
            raise _bad(at, "must be a path, such as spec.pod.affinity or spec.containers[0].image")
    if spec.stateful_set is None and (spec.ordered or spec.claims):
        raise _bad(("ordered" if spec.ordered else "claims",), "needs statefulSet beside it")
    if spec.service and not spec.labels:
        raise _bad(("service",), "needs labels for the Service to select")
    _check_patterns(spec)
    return spec


def _check_names(at: FieldPath, written: Any, known: Iterable[str]) -> None:
    for name in as_mapping(written):
        if name not in known:
            raise _bad((*at, name), f"unknown field; {field_hint(name, list(known))}")


def _paths(spec: _MappingSpec) -> Iterator[tuple[FieldPath, str]]:
    written: dict[FieldPath, str | None] = {("each",): spec.each, ("replicas",): spec.replicas}
    written |= {("fields", name): path for name, path in spec.fields.items()}
    for index, claim in enumerate(spec.claims):
        written["claims", index, "size"] = claim.size
        written["claims", index, "storageClassName"] = claim.storage_class_name
    return ((at, path) for at, path in written.items() if path is not None)


def _check_patterns(spec: _MappingSpec) -> None:
    known = ["name", "component"] if spec.each else ["name"]
    patterns: dict[FieldPath, str] = {("labels", key): text for key, text in spec.labels.items()}
    for at, text in (patterns | {("statefulSet",): spec.stateful_set or ""}).items():
        for word in _PLACEHOLDER.findall(text):
            if word not in known:
                choices = " or ".join(f"{{{each}}}" for each in known)
                raise _bad(at, f"{{{word}}} stands for nothing: use {choices}")
    for word in known if spec.stateful_set is not None else ():
        if f"{{{word}}}" not in (spec.stateful_set or ""):
            raise _bad(("statefulSet",), f"must hold {{{word}}}, or pods would share their names")
    sample = {key: _PLACEHOLDER.sub("x", text) for key, text in spec.labels.items()}
    for violation in validate_created_pod(sample, {}, NEWEST):
        raise _bad(violation.path[1:], violation.message)


def _bad(at: FieldPath, message: str) -> RefusedError:
    return invalid(("spec", *at), message)


def _path(text: str) -> FieldPath:
    return tuple(
        int(index) if index else name for index, name in re.findall(r"\[(\d+)\]|([\w-]+)", text)
    )


def _filled(pattern: str, document: Document, component: str) -> str:
    return pattern.replace("{name}", document.key.name).replace("{component}", component)
