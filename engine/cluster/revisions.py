"""Whether a workload differs from what its cluster runs, and the revision of its next pods."""

from collections.abc import Sequence
from dataclasses import replace
from operator import attrgetter

from podgrid.engine.admission.template_digest import Template
from podgrid.engine.cluster.workloads import Expanded
from podgrid.engine.model.chance import name_suffix
from podgrid.engine.model.document import Document
from podgrid.engine.model.labels import POD_TEMPLATE_HASH
from podgrid.engine.model.paths import value_at
from podgrid.engine.model.pod import Pod
from podgrid.engine.model.workload import Workload

_TEMPLATE = ("spec", "template")


def revised(workload: Workload, expanded: Expanded, pods: Sequence[Pod]) -> Workload:
    baseline = expanded.baselines.get(workload.id)
    replica_sets = expanded.replica_sets.get(workload.document.key, ()) if workload.document else ()
    changed, revision = False, None
    if baseline or replica_sets or not pods:
        template = Template(workload.template)
        changed = baseline is not None and not template.matches(baseline.template)
        revision = _recorded_revision(template, replica_sets, workload.revision_label)
        if replica_sets and revision is None:
            # A dump may also have been edited before it reached podgrid.
            hashes = (_hash_of(each, workload.revision_label) for each in replica_sets)
            changed |= _newest_running(workload, pods) in hashes
        if revision is None and (changed or not pods):
            suffix = name_suffix(10, workload.id, template.digest)
            revision = f"{workload.name}-{suffix}" if workload.kind == "StatefulSet" else suffix
    return replace(
        workload,
        revision=_newest_running(workload, pods) if revision is None else revision,
        template_changed=changed,
        replicas_changed=(
            baseline is not None and baseline.controller.replicas != workload.controller.replicas
        ),
    )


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


def _newest_running(workload: Workload, pods: Sequence[Pod]) -> str:
    stored = workload.document.stored if workload.document else {}
    if workload.kind == "StatefulSet" and (
        recorded := value_at(stored, ("status", "updateRevision"))
    ):
        return str(recorded)
    return max(pods, key=attrgetter("status.created")).revision if pods else ""
