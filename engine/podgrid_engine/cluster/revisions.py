"""Whether a workload differs from what its cluster runs, and the revision of its next pods."""

from collections.abc import Sequence
from operator import attrgetter

from msgspec.structs import replace

from podgrid_engine.admission.template_digest import Template
from podgrid_engine.cluster.workloads import Expanded
from podgrid_engine.model.chance import name_suffix
from podgrid_engine.model.document import Document
from podgrid_engine.model.labels import POD_TEMPLATE_HASH
from podgrid_engine.model.paths import Json, as_mapping, value_at, with_value
from podgrid_engine.model.pod import Pod
from podgrid_engine.model.precedent import Precedent
from podgrid_engine.model.workload import Workload
from podgrid_engine.workloads.controllers.argo import RolloutController

_TEMPLATE = ("spec", "template")
# In the status of a Deployment and of a DaemonSet: all its pods, and those that are up to date.
_PROGRESS = (("replicas", "updatedReplicas"), ("currentNumberScheduled", "updatedNumberScheduled"))


def revised(workload: Workload, expanded: Expanded, pods: Sequence[Pod]) -> Workload:
    if workload.parts and workload.selector and any(kind == "Job" for kind, _ in workload.parts):
        # The pod of an operator's Job says nothing about the template of its other pods.
        pods = [pod for pod in pods if workload.selector.matches(pod.labels)]
    baseline = expanded.baselines.get(workload.id)
    replica_sets = expanded.replica_sets.get(workload.document.key, ()) if workload.document else ()
    changed, revision = False, None
    if baseline or replica_sets or not pods:
        template = Template(_rolled_part(workload))
        changed = baseline is not None and not template.matches(_rolled_part(baseline))
        revision = _recorded_revision(template, replica_sets, workload.revision_label)
        if replica_sets and revision is None:
            # A dump may also have been edited before it reached podgrid.
            hashes = (_hash_of(each, workload.revision_label) for each in replica_sets)
            changed |= _newest_running(workload, pods) in hashes
        # An Argo Rollout keeps its revision while it has no pods.
        if isinstance(workload.controller, RolloutController) and not changed:
            revision = _named_revision(workload) or None
        if revision is None and (changed or not pods):
            identity = [workload.id, template.digest]
            # The digest leaves out env values, but pods that podgrid made must see those change.
            before = Template(_rolled_part(baseline)) if baseline and changed and not pods else None
            if before and before.digest == template.digest:
                identity.append("changed")
            suffix = name_suffix(10, *identity)
            revision = f"{workload.name}-{suffix}" if workload.kind == "StatefulSet" else suffix
    if revision is None:
        revision = expanded.update_revisions.get(workload.id) or _newest_running(workload, pods)
    return replace(
        workload,
        revision=revision,
        precedent=_precedent(baseline or workload, replica_sets, pods),
        template_changed=changed,
        replicas_changed=(
            baseline is not None and baseline.controller.replicas != workload.controller.replicas
        ),
    )


def _rolled_part(workload: Workload) -> Json:
    template = workload.template
    for path in workload.unrolled:
        template = with_value(template, path, None)
    return template


def _precedent(
    first: Workload, replica_sets: Sequence[Document], pods: Sequence[Pod]
) -> Precedent | None:
    """`first` is the workload as first given."""
    if not pods or first.document is None or first.kind == "Pod":
        return None
    templates = {
        _hash_of(each, first.revision_label): value_at(each.body, _TEMPLATE, {})
        for each in replica_sets
    }
    if not templates and (revision := _stored_revision(first, first.document, pods)) is not None:
        templates[revision] = first.template
    precedent = Precedent(pods, templates, first.template)
    if precedent.templates and isinstance(first.controller, RolloutController):
        submitted = first.controller.as_submitted(first, precedent.pod)
        return Precedent(pods, dict.fromkeys(templates, submitted), first.template)
    return precedent


def _stored_revision(first: Workload, document: Document, pods: Sequence[Pod]) -> str | None:
    """That of the pods which a cluster has made from exactly this template, if it can be told."""
    # A manifest may be ahead of its pods, and an operator's template is podgrid's reconstruction.
    if not document.admitted or (document.key.is_custom and first.kind != "Rollout"):
        return None
    if recorded := _named_revision(first):
        return recorded
    if value_at(document.body, ("spec", "paused")) or first.kind == "CronJob":
        return None
    # A rollout that has yet to make its first pod leaves only those of an earlier template.
    status = as_mapping(document.body.get("status"))
    is_behind = any(status.get(every) and not status.get(updated) for every, updated in _PROGRESS)
    if is_behind and first.revision_label:
        return None
    revisions = set(map(attrgetter("revision"), pods))
    return revisions.pop() if len(revisions) == 1 else None


def _hash_of(replica_set: Document, label: str | None) -> str:
    path = (*_TEMPLATE, "metadata", "labels", label or POD_TEMPLATE_HASH)
    return str(value_at(replica_set.body, path, ""))


def _recorded_revision(
    template: Template, replica_sets: Sequence[Document], label: str | None
) -> str | None:
    for replica_set in replica_sets:
        if template.matches(value_at(replica_set.body, _TEMPLATE, {})):
            return _hash_of(replica_set, label)
    return None


def _named_revision(workload: Workload) -> str:
    """The revision that the cluster says it is to run. Empty if it does not say."""
    if isinstance(workload.controller, RolloutController):
        return workload.controller.recorded.current
    if workload.document and workload.kind == "StatefulSet":
        return str(value_at(workload.document.stored, ("status", "updateRevision"), ""))
    return ""


def _newest_running(workload: Workload, pods: Sequence[Pod]) -> str:
    # In mid-rollout, the newest pod may well be a replacement of an old one.
    if recorded := _named_revision(workload):
        return recorded
    return max(pods, key=attrgetter("status.created")).revision if pods else ""
