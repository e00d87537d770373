"""Containers: names, ports, environment, mounts and probes."""

from podgrid_engine.admission.validation import names
from podgrid_engine.admission.validation.field import Field, check_unique, repeated
from podgrid_engine.admission.validation.resources import check_resources
from podgrid_engine.model import releases
from podgrid_engine.model.paths import FieldPath, Json
from podgrid_engine.model.refusal import Violation
from podgrid_engine.model.version import Version
from podgrid_engine.support import shortcuts
from podgrid_engine.support.memo import memo

PROTOCOLS = ("TCP", "UDP", "SCTP")

_PROBES = ("livenessProbe", "readinessProbe", "startupProbe")
_MOST_RESTART_RULES, _MOST_EXIT_CODES = 20, 255
_VARIABLE = names.Syntax(r"[ -<>-~]+", "a valid variable name: printable ASCII but =")
_OLD_VARIABLE = names.Syntax(
    r"(?!\.\Z|\.\.)[-._a-zA-Z][-._a-zA-Z0-9]*",
    "a valid variable name: letters, digits and -_. with no digit first",
)
_POD_FIELD = names.Syntax(
    r"metadata\.(name|namespace|uid|(labels|annotations)\['[^\n]+'\])"
    r"|spec\.(nodeName|host|serviceAccountName)|status\.(host|pod)IPs?",
    "a pod field that a variable can hold, such as metadata.name or spec.nodeName",
)


def all_containers(spec: Field) -> list[Field]:
    return [*spec["containers"], *spec["initContainers"]]


def check_containers(spec: Field) -> None:
    containers = all_containers(spec)
    for container in containers:
        if not (shortcuts.enabled and _is_sound(container.value, spec.version)):
            _check_container(container)
    check_unique(container["name"] for container in containers)
    if spec.version not in releases.RESTART_POLICY_FIELDS:
        for container in spec["containers"]:
            container["restartPolicy"].forbid("can be set on init containers only")
        for container in spec["initContainers"]:
            container["restartPolicy"].one_of("Always")
    for container in spec["initContainers"]:
        if container["restartPolicy"].text == "Always":
            _check_sidecar(container)
        else:
            _check_init_resize_policy(container)
            for key in ("lifecycle", *_PROBES):
                container[key].forbid("an init container needs restartPolicy: Always to have this")
    check_host_ports(spec, "hostPort")
    if spec["hostNetwork"]:
        for port in (port for container in spec["containers"] for port in container["ports"]):
            if port["hostPort"] and port["hostPort"].value != port["containerPort"].value:
                port["hostPort"].refuse("must equal containerPort when hostNetwork is true")


def _check_sidecar(sidecar: Field) -> None:
    version = sidecar.version
    if (
        version in releases.CONTAINER_RESTART_RULES
        and version not in releases.RESTART_ALL_CONTAINERS
    ):
        sidecar["restartPolicyRules"].if_set.forbid("cannot be set on a sidecar")


def _check_init_resize_policy(container: Field) -> None:
    if container.version in releases.INIT_RESIZE_POLICY_IS_CHECKED:
        for policy in container["resizePolicy"]:
            if policy["restartPolicy"].text == "RestartContainer":
                policy["restartPolicy"].refuse("must be NotRequired on a plain init container")


def check_host_ports(spec: Field, number_key: str) -> None:
    """Containers that run together may not share a port; init containers run alone."""
    for group in (list(spec["containers"]), *([each] for each in spec["initContainers"])):
        for number in repeated(
            (
                (port["protocol"].text or "TCP", port["hostIP"].text, port[number_key].value),
                port[number_key],
            )
            for container in group
            for port in container["ports"]
            if port[number_key]
        ):
            number.refuse(f"the pod already uses host port {number.value}")


def check_port(port: Field) -> None:
    """A port's number or name."""
    if isinstance(port.value, str):
        port.follows(names.PORT_NAME)
    else:
        port.between(1, 65535)


def check_security_context(context: Field) -> None:
    for key in ("runAsUser", "runAsGroup", "fsGroup"):
        context[key].between(0)
    for group in context["supplementalGroups"]:
        group.between(0)
    context["fsGroupChangePolicy"].one_of("OnRootMismatch", "Always")
    if (profile := context["seccompProfile"]).given:
        profile["type"].require_one_of("RuntimeDefault", "Localhost", "Unconfined")
    if context["privileged"] and context["allowPrivilegeEscalation"].value is False:
        context["allowPrivilegeEscalation"].refuse("cannot be false in a privileged container")


@memo(by_content=True)
def _is_sound(container: Json, version: Version) -> bool:
    violations: dict[FieldPath, Violation] = {}
    _check_container(Field(container, (), version, violations))
    return not violations


def _check_container(container: Field) -> None:
    container["name"].if_set.follows(names.DNS_LABEL)
    container["imagePullPolicy"].if_set.one_of("Always", "IfNotPresent", "Never")
    container["terminationMessagePolicy"].if_set.one_of("File", "FallbackToLogsOnError")
    check_resources(container["resources"])
    for port in container["ports"]:
        port["name"].if_set.follows(names.PORT_NAME)
        check_port(port["containerPort"].require())
        check_port(port["hostPort"].if_set)
        port["protocol"].if_set.one_of(*PROTOCOLS)
    check_unique(port["name"] for port in container["ports"])
    if container.version in releases.CONTAINER_RESTART_RULES:
        _check_restart_rules(container)
    _check_environment(container)
    _check_mounts(container)
    for key in _PROBES:
        if container[key].given:
            _check_probe(container[key], is_readiness=key == "readinessProbe")
    for key in ("postStart", "preStop"):
        if (hook := container["lifecycle"][key]).given:
            _check_handler(hook, "sleep")
    if container["securityContext"]:
        check_security_context(container["securityContext"])


def _check_restart_rules(container: Field) -> None:
    policy, rules = container["restartPolicy"], container["restartPolicyRules"]
    policy.one_of("Always", "OnFailure", "Never")
    if not rules:
        return
    policy.require("is required beside restartPolicyRules")
    if len(rules.value) > _MOST_RESTART_RULES:
        rules.refuse(f"can have at most {_MOST_RESTART_RULES} rules")
    restarts_all = container.version in releases.RESTART_ALL_CONTAINERS
    for rule in rules:
        rule["action"].require_one_of("Restart", *["RestartAllContainers"] * restarts_all)
        codes = rule["exitCodes"].require()
        codes["operator"].require_one_of("In", "NotIn")
        if len(codes["values"].value or ()) > _MOST_EXIT_CODES:
            codes["values"].refuse(f"can have at most {_MOST_EXIT_CODES} exit codes")


def _check_environment(container: Field) -> None:
    syntax = _VARIABLE if container.version in releases.ANY_VARIABLE_NAME else _OLD_VARIABLE
    for variable in container["env"]:
        variable["name"].require().follows(syntax)
        if variable["valueFrom"].given:
            variable["value"].if_set.forbid("cannot be combined with valueFrom")
            _check_variable_source(variable["valueFrom"])
    for source in container["envFrom"]:
        source["prefix"].if_set.follows(syntax)
        source.only_one_of("configMapRef", "secretRef")
        for reference in (source["configMapRef"], source["secretRef"]):
            # The server reads this name as a prefix, which may end in a dash.
            if reference.given and not reference["name"].require().text.endswith("-"):
                reference["name"].follows(names.SUBDOMAIN)


def _check_variable_source(source: Field) -> None:
    if not source["fileKeyRef"].given:
        source.only_one_of("fieldRef", "resourceFieldRef", "configMapKeyRef", "secretKeyRef")
    if source["fieldRef"].given:
        source["fieldRef"]["apiVersion"].if_set.one_of("v1")
        source["fieldRef"]["fieldPath"].require().follows(_POD_FIELD)
    if source["resourceFieldRef"].given:
        source["resourceFieldRef"]["resource"].require()
    for reference in (source["configMapKeyRef"], source["secretKeyRef"]):
        if reference.given:
            reference["name"].require().follows(names.SUBDOMAIN)
            reference["key"].require().follows(names.DATA_KEY)


def _check_mounts(container: Field) -> None:
    for mount in container["volumeMounts"]:
        mount["name"].require()
        mount["mountPath"].require()
        mount["subPath"].follows(names.RELATIVE_PATH)
        mount["subPathExpr"].follows(names.RELATIVE_PATH)
        if mount["subPath"]:
            mount["subPathExpr"].if_set.forbid("cannot be combined with subPath")
        propagation = mount["mountPropagation"]
        propagation.one_of("None", "HostToContainer", "Bidirectional")
        if propagation.text == "Bidirectional" and not container["securityContext"]["privileged"]:
            propagation.refuse("can be Bidirectional only in a privileged container")
    check_unique(mount["mountPath"] for mount in container["volumeMounts"])


def _check_probe(probe: Field, *, is_readiness: bool) -> None:
    _check_handler(probe, "grpc")
    for key in ("initialDelaySeconds", "timeoutSeconds", "periodSeconds", "failureThreshold"):
        probe[key].at_least(0)
    probe["successThreshold"].at_least(0)
    probe["terminationGracePeriodSeconds"].at_least(1)
    if is_readiness:
        probe["terminationGracePeriodSeconds"].forbid("cannot be set on a readiness probe")
    elif (probe["successThreshold"].value or 1) != 1:
        probe["successThreshold"].refuse("must be 1, except on a readiness probe")


def _check_handler(handler: Field, own_action: str) -> None:
    handler.only_one_of("exec", "httpGet", "tcpSocket", own_action)
    if handler["exec"].given:
        handler["exec"]["command"].require()
    for action in (handler["httpGet"], handler["tcpSocket"], handler["grpc"]):
        if action.given:
            check_port(action["port"].require())
    handler["httpGet"]["scheme"].if_set.one_of("HTTP", "HTTPS")
