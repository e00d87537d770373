"""Traces a field of kustomize's output to the patch that sets it, or else to its base file."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from podgrid_engine.formats.yaml_text import ParseError
from podgrid_engine.model.document import FileLine
from podgrid_engine.model.paths import FieldPath, as_list, as_mapping, value_at
from podgrid_engine.sources.repository.kustomizations import (
    RESOURCE_FIELDS,
    Kustomization,
    is_inline,
    kustomization_in,
)
from podgrid_engine.sources.repository.located import Located
from podgrid_engine.sources.repository.tree import Tree, joined
from podgrid_engine.support.errors import InputError
from podgrid_engine.support.lazy import lazy

# The keys by which a strategic merge pairs the entries of a list.
_MERGE_KEYS = ("name", "topologyKey", "containerPort", "mountPath")


class KustomizeStage(NamedTuple):
    """A kustomization that an object passes through, and what its patches know the object as."""

    kustomization: Kustomization
    name: str
    namespace: str


class Lineage(NamedTuple):
    base: Located
    # From the base outwards.
    stages: tuple[KustomizeStage, ...]
    name: str
    namespace: str


class KustomizePatch(NamedTuple):
    # A mapping for a strategic merge patch, and a list for a JSON patch.
    content: Located
    target: Located
    # The string that holds it, unless it has a file of its own.
    inline: Located | None = None


class FromKustomization(Located, frozen=True, eq=False):
    lines: "KustomizeLines"
    # The object before Flux's variables were filled in.
    with_variables: Any


class KustomizeLines:
    def __init__(self, tree: Tree, top: Kustomization) -> None:
        self._tree, self.top = tree, top

    def traced(self, body: Any, with_variables: Any) -> FromKustomization:
        lineage = cache(lambda: self.lineage(body))
        return FromKustomization(
            body, lambda path: self._locate(body, lineage(), path), self, with_variables
        )

    def lineage(self, body: Any) -> Lineage | None:
        """None for an object that comes from a chart or a remote base."""
        built = Located(body, self.top.spec.locate)
        name, namespace = built.text("metadata", "name"), built.text("metadata", "namespace")
        same_kind = [
            each for each in self._lineages if each.base.text("kind") == built.text("kind")
        ]
        # Hashes, variables and replacements change names too.
        alike = [each for each in same_kind if each.name.partition("${")[0] in name]
        return max(
            alike or same_kind[: len(same_kind) == 1],
            key=lambda each: (each.name == name, each.namespace == namespace, len(each.name)),
            default=None,
        )

    def patches(self, lineage: Lineage) -> Iterator[tuple[KustomizeStage, KustomizePatch]]:
        """Those that apply to the object, the last one first."""
        for stage in reversed(lineage.stages):
            for patch in reversed(list(self._patches_of(stage.kustomization))):
                if _targets(patch.target, patch.content, lineage):
                    yield stage, patch

    def _locate(self, body: Any, lineage: Lineage | None, path: FieldPath) -> FileLine:
        if not lineage:
            return self.top.spec.location
        built, found = value_at(body, path), list[Located]()
        patches = list(self.patches(lineage)) if path else []
        for stage in reversed(lineage.stages):
            if setting := _setting(stage, lineage, path, built):
                return setting.location
            for patch in (patch for each, patch in patches if each is stage):
                found += within_patch(patch.content, body, path)
                if found and found[-1].value == built:
                    return found[-1].location
        steps = _counterpart(lineage.base.value, body, path)
        if len(steps) == len(path) or not found:
            return lineage.base.locate(steps)
        return found[0].location

    @lazy
    def _lineages(self) -> list[Lineage]:
        return self._gather(self.top, [])

    def _gather(self, kustomization: Kustomization, inherited: list[Lineage]) -> list[Lineage]:
        """A component inherits the objects of the kustomization that lists it."""
        folder, spec, _ = kustomization
        found = list(inherited)
        for entry in (each for field in RESOURCE_FIELDS for each in spec.entries(field)):
            with suppress(InputError):
                path = joined(folder, entry.text())
                if inner := kustomization_in(self._tree, path):
                    found += self._gather(inner, [])
                else:
                    found += map(_start, _objects(self._tree.documents(path)))
        for entry in spec.entries("configMapGenerator"):
            if entry.text("behavior") in ("merge", "replace"):
                found = [each for each in found if each.base.title != _generated_title(entry)]
            found.append(_start(self._generated(folder, entry)))
        for entry in spec.entries("components"):
            with suppress(InputError):
                if inner := kustomization_in(self._tree, joined(folder, entry.text())):
                    found = self._gather(inner, found)
        return [
            Lineage(
                each.base,
                (*each.stages, KustomizeStage(kustomization, each.name, each.namespace)),
                spec.text("namePrefix") + each.name + spec.text("nameSuffix"),
                spec.text("namespace") or each.namespace,
            )
            for each in found
        ]

    def _generated(self, folder: Path, entry: Located) -> Located:
        files: dict[FieldPath, Path] = {}
        for each in entry.entries("files"):
            key, _, name = each.text().rpartition("=")
            files["data", key or Path(name).name] = joined(folder, name)

        def locate(path: FieldPath) -> FileLine:
            return self._tree.location(files[path]) if path in files else entry.location

        metadata = {"name": entry.text("name"), "namespace": entry.text("namespace")}
        data = {path[1]: "" for path in files}
        return Located({"kind": "ConfigMap", "metadata": metadata, "data": data}, locate)

    def _patches_of(self, kustomization: Kustomization) -> Iterator[KustomizePatch]:
        """In the order that kustomize applies them."""
        folder, spec, _ = kustomization
        fields = ("patchesStrategicMerge", "patches", "patchesJson6902")
        entries = [each for field in fields for each in spec.entries(field)]
        for entry in spec.entries("transformers"):
            with suppress(InputError):
                plugins = self._tree.documents(joined(folder, entry.text()))
                entries += (each for each in plugins if each.text("kind") == "PatchTransformer")
        for entry in entries:
            given = entry if entry.text() else entry.at("path" if entry.text("path") else "patch")
            with suppress(InputError, ParseError):
                if entry.text("patch") or is_inline(given.text()):
                    yield KustomizePatch(given.embedded(), entry.at("target"), given)
                else:
                    for patch in self._tree.documents(joined(folder, given.text())):
                        yield KustomizePatch(patch, entry.at("target"))


def _generated_title(entry: Located) -> str:
    return f"ConfigMap/{entry.text('name')}"


def _objects(documents: list[Located]) -> Iterator[Located]:
    for each in documents:
        yield from each.entries("items") if each.text("kind").endswith("List") else (each,)


def _start(base: Located) -> Lineage:
    return Lineage(base, (), base.text("metadata", "name"), base.text("metadata", "namespace"))


def _targets(target: Located, patch: Located, lineage: Lineage) -> bool:
    """A patch may know an object by any name that it has had."""
    kind = lineage.base.text("kind")
    names = [each.name for each in lineage.stages] + [lineage.name]
    if not target.value:
        return patch.text("kind") == kind and patch.text("metadata", "name") in names
    try:
        is_named = any(re.fullmatch(target.text("name") or ".*", each) for each in names)
        return is_named and bool(re.fullmatch(target.text("kind") or ".*", kind))
    except re.error:
        return False


def _setting(
    stage: KustomizeStage, lineage: Lineage, path: FieldPath, built: Any
) -> Located | None:
    """The kustomization's own field, which acts after its patches."""
    spec = stage.kustomization.spec
    found = []
    if path == ("spec", "replicas"):
        names = (stage.name, lineage.base.text("metadata", "name"), lineage.name)
        found = [
            each.at("count") for each in spec.entries("replicas") if each.text("name") in names
        ]
    elif path == ("metadata", "namespace"):
        found = [spec.at("namespace")]
    elif len(path) > 1 and path[-2] in ("labels", "matchLabels"):
        found = [each.at("pairs", path[-1]) for each in spec.entries("labels")]
        found.append(spec.at("commonLabels", path[-1]))
    return next((each for each in found if built is not None and each.value == built), None)


def within_patch(patch: Located, body: Any, path: FieldPath) -> Iterator[Located]:
    """Where a strategic merge patch or a JSON patch sets the field."""
    if isinstance(patch.value, dict):
        steps = _counterpart(patch.value, body, path)
        # A patch repeats the object's name, and does not set it.
        if len(steps) == len(path) and path[0] != "kind" and path != ("metadata", "name"):
            yield patch.at(*steps)
    for operation in patch.entries():
        pointer = operation.text("path").split("/")[1:]
        pointer = [each.replace("~1", "/").replace("~0", "~") for each in pointer]
        pairs = zip(pointer, path, strict=False)
        if len(pointer) <= len(path) and all(a in (str(b), "-") for a, b in pairs):
            given, start = operation.at("value"), path[: len(pointer)]
            if pointer[-1:] == ["-"] and given.value != value_at(body, start):
                continue
            steps = _counterpart(given.value, value_at(body, start), path[len(start) :])
            if len(start + steps) == len(path):
                yield given.at(*steps)


def _counterpart(written: Any, built: Any, path: FieldPath) -> FieldPath:
    """As much of the path as is written there. An entry of a list may have another index."""
    steps: list[str | int] = []
    for step in path:
        built = value_at(built, (step,))
        own = _index(as_list(written), built, step) if isinstance(step, int) else step
        if own is None or (isinstance(own, str) and own not in as_mapping(written)):
            break
        steps.append(own)
        written = written[own]
    return tuple(steps)


def _index(entries: list[Any], built: Any, index: int) -> int | None:
    if built in entries:
        return entries.index(built)
    if key := next((each for each in _MERGE_KEYS if each in as_mapping(built)), None):
        return next((n for n, e in enumerate(entries) if value_at(e, (key,)) == built[key]), None)
    return index if index < len(entries) else None
