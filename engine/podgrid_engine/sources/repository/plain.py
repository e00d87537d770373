"""Reads the files of a repository that may be manifests, and passes over those that are not."""

import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from podgrid_engine.admission.validation import validate_object
from podgrid_engine.formats.manifests import ManifestFile, read_sources
from podgrid_engine.formats.objects import ObjectCollector
from podgrid_engine.formats.text_source import TextSource
from podgrid_engine.model.app import Problem
from podgrid_engine.model.document import Document
from podgrid_engine.model.kinds import BUILT_IN
from podgrid_engine.model.paths import FieldPath, as_list, value_at
from podgrid_engine.model.podless import makes_no_pods
from podgrid_engine.model.version import NEWEST
from podgrid_engine.sources.files import LARGEST_KEPT, sources_at
from podgrid_engine.sources.repository.boundary import is_outside
from podgrid_engine.sources.repository.kustomizations import kustomization_file
from podgrid_engine.sources.repository.located import Output, locate
from podgrid_engine.sources.repository.placeholders import (
    PLACEHOLDER,
    Substitute,
    has_placeholder,
    substituted,
    unfilled,
    why_template,
    why_unfilled,
)
from podgrid_engine.sources.repository.tree import Tree
from podgrid_engine.sources.repository.unread import has_pools
from podgrid_engine.support.errors import InputError

_TYPE_KEY = re.compile(r"""(?m)^(?:- |\{)?["']?(?:apiVersion|kind)["']?\s*:|"apiVersion"\s*:""")
_BODY_KEY = re.compile(r"""\b(?:metadata|items|profiles)["']?\s*:""")
_GITOPS = re.compile(r"""fluxcd\.io/|argoproj\.io/|kind["']?:\s*["']?ConfigMap""")
_CONTROLLERS = {"Deployment", "StatefulSet", "DaemonSet", "ReplicaSet"}
_POD_SPECS = {
    "Pod": ("spec",),
    "Job": ("spec", "template", "spec"),
    "CronJob": ("spec", "jobTemplate", "spec", "template", "spec"),
}
# Test tools such as kuttl and Chainsaw compare a cluster with the partial objects in these files.
_ASSERTIONS = re.compile(r"(?:^|[-_.])assert(?:s|ions?)?[-_.]|^\d+-errors?[-_.]")
_BUILT_IN_GROUPS = {kind.group for kind in BUILT_IN} | {"extensions"}
_BUILT_IN_KINDS = {kind.name for kind in BUILT_IN}
# These make no pods, but decide how many there are, where they fit, or when they may be evicted.
_GOVERNING_KINDS = {
    *("HorizontalPodAutoscaler", "ScaledObject", "PodDisruptionBudget", "ResourceQuota"),
    *("LimitRange", "PersistentVolumeClaim", "PriorityClass", "RuntimeClass"),
}
# These look like objects, but are the settings of tools, and no cluster takes them.
_SETTINGS_GROUPS = {"backstage.io", "eksctl.io", "k3d.io", "kind.x-k8s.io", "kpt.dev"}


class PlainFile(NamedTuple):
    output: Output
    # None unless it holds objects.
    file: ManifestFile | None = None


def read_plain(
    tree: Tree, path: Path, namespace: str, substitute: Substitute | None = None
) -> PlainFile:
    """Without `substitute`, Flux's variables take their defaults where that matters."""
    output = Output(inputs={path})
    if _ASSERTIONS.search(path.name):
        return PlainFile(output)
    try:
        source = _source(tree, path)
        head = bytes(source.data[: 2**20]).decode(source.encoding, errors="replace")
        if not _TYPE_KEY.search(head) or not _BODY_KEY.search(head):
            return PlainFile(output)
        file = _read(source, namespace, substitute)
    except (InputError, OSError) as error:
        _explain(tree, path, InputError(str(error)), output)
        return PlainFile(output)
    if not file or file.is_dump:
        return PlainFile(output, file)
    objects = [each for each in file.documents if _is_object(each)]
    if any(_is_patch(each, bool(kustomization_file(tree, path.parent))) for each in objects):
        return PlainFile(output)
    output.documents = objects
    set_aside_unfilled(output)
    if _GITOPS.search(head):
        with suppress(InputError):
            output.manifests = tree.documents_in(file.source, path)
    output.notes += file.notes
    return PlainFile(output, replace(file, documents=output.documents))


def set_aside_unfilled(output: Output) -> None:
    """An object with a placeholder would draw errors that the applied one does not have."""
    filled = []
    for document in output.documents:
        blank = None if document.admitted else unfilled(document.body) or _refused_blank(document)
        if not blank:
            filled.append(document)
        elif (is_pool := has_pools([document])) or _is_missed(document):
            what, at = f"{document.key.kind}/{document.key.name}", locate(document, blank[0])
            output.unchecked.append(Problem(what, why_unfilled(*blank), at, is_pool=is_pool))
    output.documents = filled


def _is_missed(document: Document) -> bool:
    """Whether the results may be wrong without it."""
    if document.key.kind in _GOVERNING_KINDS:
        return True
    return not (makes_no_pods(*document.key[:2]) or _is_installer(document))


def _refused_blank(document: Document) -> tuple[FieldPath, str] | None:
    """A placeholder in any field for which the API server would refuse the object."""
    if not has_placeholder(document.body):
        return None
    for each in validate_object(document.body, NEWEST):
        value = value_at(document.body, each.path)
        if isinstance(value, str) and (found := PLACEHOLDER.search(value)):
            return each.path, found[0]
    return None


def report_broken(tree: Tree, path: Path, error: InputError, what: str, output: Output) -> None:
    """A file that does not parse is an error, unless it is a template for some script."""
    why, location = tree.explained(error, path)
    with suppress(InputError):
        if template := why_template(tree.text(path), location.line or 1):
            return output.unchecked.append(Problem(what, template, location))
    return output.errors.append(Problem(what, why, location))


def _is_installer(document: Document) -> bool:
    """It is an app of its own, which says what it lacks."""
    group, kind = document.key[:2]
    return group.endswith("fluxcd.io") or (group == "argoproj.io" and "Application" in kind)


def _source(tree: Tree, path: Path) -> TextSource:
    if tree.is_changed(path) or (path.suffix != ".gz" and path.stat().st_size <= LARGEST_KEPT):
        # A source without a file is never saved to.
        is_foreign = path.is_symlink() and is_outside(tree, path)
        return TextSource(tree.name(path), None if is_foreign else path, tree.read(path))
    return next(sources_at(tree.name(path), False, None))


def _read(source: TextSource, namespace: str, substitute: Substitute | None) -> ManifestFile | None:
    if len(source.data) > LARGEST_KEPT or "${" not in source.text:
        return _parsed(source, namespace)
    text = substitute(source.text) if substitute else substituted(source.text, {})
    # The file itself can be saved to, so it is preferred where its variables do not matter.
    with suppress(InputError):
        file = _parsed(source, namespace)
        documents = file.documents if file else ()
        is_read_by_flux = substitute and _GITOPS.search(text)
        if not is_read_by_flux and not any(unfilled(each.body) for each in documents):
            return file
    changed = TextSource(source.name, None, text.encode())
    return _parsed(source if text == source.text else changed, namespace)


def _parsed(source: TextSource, namespace: str) -> ManifestFile | None:
    try:
        return read_sources([source], source.name, ObjectCollector(namespace))[0]
    except InputError as error:
        if str(error).startswith(f"{source.name}: no Kubernetes objects"):
            return None
        raise


def _explain(tree: Tree, path: Path, error: InputError, output: Output) -> None:
    why, location = tree.explained(error, path)
    try:
        text = tree.read(path).decode(errors="replace")
    except InputError:
        output.unchecked.append(Problem(location.name, why, location))
        return
    kinds = set(re.findall(r"""(?m)^(?:\{? {0,4}")?kind"?:\s*["']?(\w+)""", text))
    has_version = re.search(r'(?m)^(?:\{? {0,4}")?apiVersion"?:', text)
    if not has_version and not kinds & _BUILT_IN_KINDS:
        return
    groups = {"", *re.findall(r"(?m)^apiVersion:\W*([\w.-]+)/", text)}
    is_podless = kinds and all(any(makes_no_pods(each, kind) for each in groups) for kind in kinds)
    if not (is_podless and why_template(text, location.line or 1)):
        report_broken(tree, path, error, location.name, output)


def _is_object(document: Document) -> bool:
    group, kind, _, name = document.key
    if kind in _BUILT_IN_KINDS or kind == "KubeSchedulerConfiguration":
        return True
    if "." not in group:
        return group in _BUILT_IN_GROUPS
    return group not in _SETTINGS_GROUPS and not name.startswith("<unnamed-")


def _is_patch(document: Document, beside_kustomization: bool) -> bool:
    """Some patches are named in no kustomization: they are optional, or for `kubectl patch`."""
    path = Path(document.source.name)
    is_called_patch = "patch" in path.name.lower() or path.parent.name in ("patch", "patches")
    if pod_spec := _POD_SPECS.get(document.key.kind):
        containers = as_list(value_at(document.body, (*pod_spec, "containers")))
        has_image = any(value_at(each, ("image",)) for each in containers)
        return not has_image and (beside_kustomization or is_called_patch)
    if document.key.kind not in _CONTROLLERS:
        return False
    containers = as_list(value_at(document.body, ("spec", "template", "spec", "containers")))
    has_image = any(value_at(each, ("image",)) for each in containers)
    has_selector = value_at(document.body, ("spec", "selector")) is not None
    if beside_kustomization or is_called_patch:
        return not (has_image and has_selector)
    return not has_image and not has_selector
