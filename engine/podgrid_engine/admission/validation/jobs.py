"""Jobs and CronJobs."""

from podgrid_engine.admission.validation import names
from podgrid_engine.admission.validation.field import Field
from podgrid_engine.admission.validation.metadata import (
    check_namespaced,
    check_selector,
    check_selects,
    is_stored,
)
from podgrid_engine.admission.validation.pods import check_template
from podgrid_engine.model.wording import quoted

_LONGEST_LABEL = 63
_LONGEST_CRON_JOB_NAME = 52
_MOST_INDEXED_PODS = 100_000
_NAME_LABELS = ("job-name", "batch.kubernetes.io/job-name")
_UID_LABELS = ("controller-uid", "batch.kubernetes.io/controller-uid")
_SCHEDULE = names.Syntax(
    r"@(yearly|annually|monthly|weekly|daily|midnight|hourly|every [^\n]+)|\s*\S+(\s+\S+){4}\s*",
    'a schedule of five fields, such as "0 3 * * *", or one such as @daily',
)


def check_job(job: Field) -> None:
    check_namespaced(job)
    spec = job["spec"]
    # With neither set, the server defaults both to 1.
    _check_job_spec(
        spec, has_completions=spec["completions"].given or not spec["parallelism"].given
    )
    selector = spec["selector"]
    check_selector(selector)
    if spec["manualSelector"]:
        if not selector.given:
            selector.require("is required with manualSelector")
        check_selects(selector, spec["template"]["metadata"]["labels"])
    elif not is_stored(job):
        _check_generated_labels(job)


def check_cron_job(cron_job: Field) -> None:
    check_namespaced(cron_job)
    name, spec = cron_job["metadata"]["name"], cron_job["spec"]
    if len(name.text) > _LONGEST_CRON_JOB_NAME:
        name.refuse(f"must be at most {_LONGEST_CRON_JOB_NAME} characters")
    if "TZ" not in spec["schedule"].text:
        spec["schedule"].require().follows(_SCHEDULE)
    elif not is_stored(cron_job):
        spec["schedule"].refuse("cannot name a time zone: use timeZone")
    spec["concurrencyPolicy"].if_set.one_of("Allow", "Forbid", "Replace")
    for key in ("startingDeadlineSeconds", "successfulJobsHistoryLimit", "failedJobsHistoryLimit"):
        spec[key].at_least(0)
    job_spec = spec["jobTemplate"]["spec"]
    for field in (job_spec["selector"], job_spec["manualSelector"].if_set):
        field.forbid("cannot be set: each Job gets a selector of its own")
    _check_job_spec(job_spec, has_completions=job_spec["completions"].given)


def _check_job_spec(spec: Field, *, has_completions: bool) -> None:
    for key in (
        "parallelism",
        "completions",
        "activeDeadlineSeconds",
        "backoffLimit",
        "backoffLimitPerIndex",
        "maxFailedIndexes",
        "ttlSecondsAfterFinished",
    ):
        spec[key].at_least(0)
    spec["completionMode"].one_of("NonIndexed", "Indexed")
    if spec["completionMode"].text == "Indexed":
        if not has_completions:
            spec["completions"].require("is required when completionMode is Indexed")
        spec["parallelism"].between(0, _MOST_INDEXED_PODS)
        if spec["completions"].given:
            spec["maxFailedIndexes"].between(0, spec["completions"].value)
    elif spec["completionMode"].text in ("", "NonIndexed"):
        for key in ("backoffLimitPerIndex", "maxFailedIndexes"):
            spec[key].forbid("needs completionMode: Indexed")
    if not spec["backoffLimitPerIndex"].given:
        spec["maxFailedIndexes"].forbid("needs backoffLimitPerIndex beside it")
    restart_policy = spec["template"]["spec"]["restartPolicy"]
    if spec["podFailurePolicy"].given:
        restart_policy.require_one_of("Never")
        spec["podReplacementPolicy"].one_of("Failed")
    restart_policy.require_one_of("OnFailure", "Never")
    spec["podReplacementPolicy"].one_of("Failed", "TerminatingOrFailed")
    check_template(spec["template"])


def _check_generated_labels(job: Field) -> None:
    """The server labels the template with the Job's name and uid, and selects by the uid."""
    name, spec = job["metadata"]["name"], job["spec"]
    if len(name.text) > _LONGEST_LABEL:
        name.refuse(f"must be at most {_LONGEST_LABEL} characters, since it becomes a label")
    labels = spec["template"]["metadata"]["labels"]
    for key in _UID_LABELS:
        labels[key].forbid("is set by the server: remove it")
    for key in _NAME_LABELS:
        if labels[key].given and labels[key].text != name.text:
            labels[key].refuse(f"must be the Job's name, {quoted(name.text)}")
    selected = [key for key, _ in spec["selector"]["matchLabels"].entries()]
    selected += [
        expression["key"].text
        for expression in spec["selector"]["matchExpressions"]
        if expression["operator"].text in ("In", "Exists")
    ]
    if any(key not in _NAME_LABELS + _UID_LABELS for key in selected):
        spec["selector"].refuse("is set by the server: remove it, or set manualSelector: true")
