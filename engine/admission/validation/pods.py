"""Pods and the templates that they are made from."""

from collections.abc import Collection

from podgrid.engine.admission.validation import names
from podgrid.engine.admission.validation.containers import (
    all_containers,
    check_containers,
    check_host_ports,
    check_security_context,
)
from podgrid.engine.admission.validation.field import Field, check_unique
from podgrid.engine.admission.validation.metadata import (
    check_annotations,
    check_labels,
    check_namespaced,
    is_stored,
)
from podgrid.engine.admission.validation.placement import check_merged_label_keys, check_placement
from podgrid.engine.admission.validation.resources import (
    check_defaulted_pod_resources,
    check_overhead,
    check_pod_resources,
)
from podgrid.engine.admission.validation.volumes import check_mounted_volumes_exist, check_volumes

PREEMPTION_POLICIES = ("PreemptLowerPriority", "Never")


def check_pod(pod: Field) -> None:
    check_namespaced(pod)
    _check_pod_spec(pod["spec"])
    if not is_stored(pod):
        check_creation(pod)


def check_template(template: Field, claim_names: Collection[str] = ()) -> None:
    """`claim_names` are a StatefulSet's claim templates, which add or replace volumes."""
    check_template_metadata(template)
    _check_pod_spec(template["spec"], claim_names)
    template["spec"]["ephemeralContainers"].if_set.forbid("cannot be set in a template")


def check_template_metadata(template: Field) -> None:
    check_labels(template["metadata"]["labels"])
    check_annotations(template["metadata"]["annotations"])


def check_pod_fields(spec: Field, claim_names: Collection[str] = ()) -> None:
    """The rules for whichever fields are there."""
    check_placement(spec)
    check_containers(spec)
    check_volumes([each for each in spec["volumes"] if each["name"].text not in claim_names])
    check_pod_resources(spec)
    check_overhead(spec["overhead"])
    check_security_context(spec["securityContext"])
    for key in ("nodeName", "priorityClassName"):
        spec[key].if_set.follows(names.SUBDOMAIN)
    (spec["serviceAccountName"] or spec["serviceAccount"]).if_set.follows(names.SUBDOMAIN)
    spec["runtimeClassName"].follows(names.SUBDOMAIN)
    for key in ("hostname", "subdomain"):
        spec[key].if_set.follows(names.DNS_LABEL)
    spec["preemptionPolicy"].one_of(*PREEMPTION_POLICIES)
    spec["restartPolicy"].if_set.one_of("Always", "OnFailure", "Never")
    spec["activeDeadlineSeconds"].between(1)
    spec["dnsPolicy"].if_set.one_of("ClusterFirst", "ClusterFirstWithHostNet", "Default", "None")
    if spec["dnsPolicy"].text == "None":
        spec["dnsConfig"]["nameservers"].require("is required when dnsPolicy is None")
    if spec["hostPID"]:
        spec["shareProcessNamespace"].if_set.forbid("cannot be combined with hostPID")
    if spec["os"].given:
        spec["os"]["name"].require_one_of("linux", "windows")
    for gate in spec["schedulingGates"]:
        gate["name"].require().follows(names.LABEL_KEY)
    check_unique(gate["name"] for gate in spec["schedulingGates"])
    for gate in spec["readinessGates"]:
        gate["conditionType"].require().follows(names.LABEL_KEY)


def check_creation(pod: Field) -> None:
    """The rules that a new pod must meet, but a template need not."""
    spec = pod["spec"]
    check_merged_label_keys(spec, pod["metadata"]["labels"].value or ())
    check_defaulted_pod_resources(spec)
    if spec["hostNetwork"]:
        check_host_ports(spec, "containerPort")
    if spec["schedulingGates"]:
        spec["nodeName"].if_set.forbid("cannot be set while the pod has schedulingGates")
    spec["ephemeralContainers"].if_set.forbid("cannot be set on a new pod")
    for container in all_containers(spec):
        if container["image"].text != container["image"].text.strip():
            container["image"].refuse("must not start or end with white space")


def _check_pod_spec(spec: Field, claim_names: Collection[str] = ()) -> None:
    spec["containers"].require("needs at least one container")
    for container in all_containers(spec):
        container["name"].require()
        container["image"].require()
    check_pod_fields(spec, claim_names)
    check_mounted_volumes_exist(spec, claim_names)
