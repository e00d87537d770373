"""Job, and CronJob as one run of its Job."""

from uuid import UUID

from msgspec.structs import replace

from podgrid_engine.model.api import Api, Condition, decode
from podgrid_engine.model.chance import draw
from podgrid_engine.model.document import Document
from podgrid_engine.model.paths import FieldPath, value_at, with_value
from podgrid_engine.model.selectors import Selector
from podgrid_engine.model.workload import Location
from podgrid_engine.workloads.controllers.replica_set import ReplicaSetController
from podgrid_engine.workloads.expansion import (
    Expansion,
    ExpansionContext,
    replica_count,
    spec_selector,
    templated,
)

_PREFIX = "batch.kubernetes.io/"


class _JobSpec(Api, frozen=True):
    completions: int | None = None
    completion_mode: str = ""
    manual_selector: bool = False
    suspend: bool = False


class _JobStatus(Api, frozen=True):
    succeeded: int = 0
    conditions: tuple[Condition, ...] = ()


def expand_job(document: Document, context: ExpansionContext) -> Expansion:
    status = decode(document.stored.get("status", {}), _JobStatus, ("status",))
    ends = ("Complete", "Failed", "FailureTarget", "SuccessCriteriaMet")
    over = any(each.type in ends and each.status == "True" for each in status.conditions)
    selector = spec_selector(document)
    if not selector.requirements:
        selector = Selector.of({"job-name": document.key.name})
    return _expand(document, ("spec",), document.key.name, selector, status.succeeded, over)


def expand_cron_job(document: Document, context: ExpansionContext) -> Expansion:
    suspended = value_at(document.body, ("spec", "suspend")) is True
    job_name = f"{document.key.name}-next"
    return _expand(document, ("spec", "jobTemplate", "spec"), job_name, None, 0, suspended)


def _expand(
    document: Document,
    at: FieldPath,
    job_name: str,
    selector: Selector | None,
    succeeded: int,
    stopped: bool,
) -> Expansion:
    spec = decode(value_at(document.body, at, {}), _JobSpec, at)
    replicas = replica_count(document, (*at, "parallelism"))
    if spec.completions is not None:
        replicas = min(replicas, max(0, spec.completions - succeeded))
    # Without completions, the first success ends the Job's need for new pods.
    if stopped or spec.suspend or (spec.completions is None and succeeded):
        replicas = 0
    is_cron = document.key.kind == "CronJob"
    uid = None if is_cron else value_at(document.stored, ("metadata", "uid"))
    labels = {"job-name": job_name, "controller-uid": str(uid or UUID(int=draw(document.key)))}
    labels |= {_PREFIX + key: value for key, value in labels.items()}
    indexed = spec.completion_mode == "Indexed"
    expansion = templated(
        document,
        (*at, "template"),
        controller=ReplicaSetController(
            replicas=replicas,
            name_prefix=job_name,
            labels={} if spec.manual_selector else labels,
            index_label=f"{_PREFIX}job-completion-index" if indexed else None,
            idle=is_cron and document.admitted,
        ),
        replicas_at=Location(document, (*at, "parallelism")),
        selector=selector,
    )
    if not value_at(document.body, (*at, "scheduling")):
        return expansion
    [workload] = expansion.workloads
    # The controller puts the pods in a group, which marks them as a gang.
    group = {"podGroupName": job_name}
    template = with_value(workload.template, ("spec", "schedulingGroup"), group)
    return replace(expansion, workloads=[replace(workload, template=template)])
