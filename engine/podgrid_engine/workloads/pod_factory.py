"""Turns a controller's request for a pod into the pod that the API server would store."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple
from weakref import WeakKeyDictionary

from msgspec import Struct
from msgspec.structs import replace

from podgrid_engine.admission.additions import with_namespace_rules, with_provider_rules
from podgrid_engine.model.catalog import Catalog
from podgrid_engine.model.labels import POD_TEMPLATE_HASH, Labels
from podgrid_engine.model.paths import Json
from podgrid_engine.model.pod import Pod, SetupJob
from podgrid_engine.model.podspec import PodSpec
from podgrid_engine.model.selectors import NodeSelector, NodeSelectorTerm, Requirement, Selector
from podgrid_engine.model.shape import PodShape, build_shape, merged_label_keys
from podgrid_engine.model.storage import InlineDisk, claim_uses, inline_disks, uses_empty_dir
from podgrid_engine.model.workload import DesiredPod, Workload
from podgrid_engine.support import shortcuts
from podgrid_engine.workloads.stored_pod import stored_pod


class _Mounts(NamedTuple):
    claiming: Sequence[Json]
    disks: tuple[InlineDisk, ...]
    uses_empty_dir: bool


class _AdmittedTemplate(Struct):
    """One template, admitted."""

    # Kept so that its id stays its own.
    template: Json
    spec: PodSpec
    merged_keys: tuple[str, ...]
    labels: Labels
    annotations: Labels
    # Shared by the replicas that have equal values under `merged_keys`.
    shapes: dict[Hashable, PodShape] = {}
    # By the names of the volumes that claim templates take the place of.
    mounts: dict[tuple[str | None, ...], _Mounts] = {}


class _Admission(NamedTuple):
    """An admitted template, and what it came from besides the catalog."""

    admitted: _AdmittedTemplate
    precedent: object
    document: object


class _Admissions(Struct):
    # Of each workload's own template as it was loaded, by the workload's id.
    loaded: dict[Hashable, _Admission] = {}
    # Of the latest few other templates, since edits make new ones without end.
    latest: dict[Hashable, _Admission] = {}


_ADMISSIONS: WeakKeyDictionary[Catalog, _Admissions] = WeakKeyDictionary()
_MOST_LATEST = 128


def owner_selector(workload: Workload, revision: str) -> Selector:
    """The selector of a pod's direct owner. A Deployment's ReplicaSets each have one revision."""
    if not workload.spreads_by_selector or workload.selector is None:
        return Selector()
    label = workload.revision_label or ""
    if revision and label.endswith(POD_TEMPLATE_HASH):
        return workload.selector & Selector.of({label: revision})
    return workload.selector


class PodFactory:
    """Makes one workload's pods. A RefusedError has paths within the template."""

    def __init__(self, workload: Workload, catalog: Catalog) -> None:
        self._workload = workload
        self._catalog = catalog
        self._admitted_templates: dict[int, _AdmittedTemplate] = {}
        self._owner_selector = owner_selector(workload, workload.revision)
        labelled = workload.revision_label and workload.revision
        self._revision = {workload.revision_label or "": workload.revision} if labelled else {}
        # A pod that others can copy but for its name, and the labels that its member had.
        self._plain: tuple[Labels, Pod] | None = None

    def sample(self) -> Pod:
        """A pod of the template as such, before the controller's word on any one replica."""
        return self.make(DesiredPod(self._workload.name, 0))

    def make(self, member: DesiredPod) -> Pod:
        is_plain = not (member.claims or member.template or member.owner_selector or member.setup)
        if is_plain and (last := self._plain) and last[0] == member.labels:
            pod = replace(last[1], name=member.name, ordinal=member.ordinal)
        else:
            pod = self._make(member)
            if is_plain and not pod.claims and shortcuts.enabled:
                self._plain = member.labels, pod
        if member.pinned_to:
            shape = self._confined(pod.shape)
            return replace(pod, shape=_pinned(shape, member.pinned_to), node=None)
        return pod

    def _confined(self, shape: PodShape) -> PodShape:
        """With what the namespace and the provider add."""
        catalog = self._catalog
        spec = with_provider_rules(shape.spec, catalog)
        # Where the plugins may be off, the pods that run show for themselves what is added.
        if catalog.platform.applies_namespace_rules or not self._workload.precedent:
            spec = with_namespace_rules(spec, self._workload.namespace, catalog)
        if spec is shape.spec:
            return shape
        return replace(shape, spec=spec, node_selector=Selector.of(spec.node_selector))

    def _make(self, member: DesiredPod) -> Pod:
        workload = self._workload
        template = member.template or workload.template
        admitted = self._admitted(template)
        labels = {**admitted.labels, **member.labels, **self._revision}
        shape = self._shape(admitted, labels)
        claims, mounts = member.claims, _mounts(admitted, member)
        job = member.setup
        if mounts.claiming:
            claims += tuple(claim_uses(member.name, mounts.claiming))
        return Pod(
            namespace=workload.namespace,
            name=member.name,
            labels=labels,
            annotations=admitted.annotations,
            shape=shape,
            workload=workload.id,
            node=admitted.spec.node_name or None,
            ordinal=member.ordinal,
            revision=workload.revision,
            owner_selector=member.owner_selector or self._owner_selector,
            claims=claims,
            disks=mounts.disks,
            uses_empty_dir=mounts.uses_empty_dir,
            setup=SetupJob(job.labels, self._shape(admitted, job.labels), job.ordinal)
            if job
            else None,
        )

    def _admitted(self, template: Json) -> _AdmittedTemplate:
        if id(template) not in self._admitted_templates:
            admitted = _admitted_template(template, self._workload, self._catalog)
            self._admitted_templates[id(template)] = admitted
        return self._admitted_templates[id(template)]

    def _shape(self, admitted: _AdmittedTemplate, labels: Labels) -> PodShape:
        key = tuple(map(labels.get, admitted.merged_keys))
        if key not in admitted.shapes:
            namespace, version = self._workload.namespace, self._catalog.version
            shape = build_shape(admitted.spec, namespace, labels, version)
            # A DaemonSet picks nodes by its template, before admission has added to it.
            confined = self._confined(shape)
            admitted.shapes[key] = shape if self._workload.per_node else confined
        return admitted.shapes[key]


def _admitted_template(template: Json, workload: Workload, catalog: Catalog) -> _AdmittedTemplate:
    """Every trial makes a new factory, and admission is most of the cost of its first pod."""
    admissions = (
        _ADMISSIONS.setdefault(catalog, _Admissions()) if shortcuts.enabled else _Admissions()
    )
    key: Hashable
    if template is workload.template and not workload.is_edited:
        kept, key = admissions.loaded, workload.id
    else:
        kept, key = admissions.latest, (workload.id, id(template))
    # A restart makes another workload of the same template, precedent and document.
    if (
        (known := kept.get(key))
        and known.admitted.template is template
        and known.precedent is workload.precedent
        and known.document is workload.document
    ):
        return known.admitted
    if len(admissions.latest) >= _MOST_LATEST:
        admissions.latest.clear()
    spec, labels, annotations = stored_pod(template, workload, catalog)
    admitted = _AdmittedTemplate(template, spec, merged_label_keys(spec), labels, annotations)
    kept[key] = _Admission(admitted, workload.precedent, workload.document)
    return admitted


def _mounts(admitted: _AdmittedTemplate, member: DesiredPod) -> _Mounts:
    """A claim template takes the place of a volume of the same name."""
    replaced = tuple([use.volume for use in member.claims])
    if replaced not in admitted.mounts:
        volumes = [each for each in admitted.spec.volumes if each.get("name") not in replaced]
        claiming = [each for each in volumes if any(claim_uses(member.name, [each]))]
        disks = tuple(inline_disks(volumes))
        admitted.mounts[replaced] = _Mounts(claiming, disks, uses_empty_dir(volumes))
    return admitted.mounts[replaced]


def _pinned(shape: PodShape, node: str) -> PodShape:
    term = NodeSelectorTerm(match_fields=(Requirement("metadata.name", "In", (node,)),))
    return replace(shape, node_affinity=NodeSelector((term,)))
