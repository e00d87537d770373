"""Argo Rollouts 1.9. Each step ends in a pause, where the sizes of the ReplicaSets are noted."""

import time
from collections import Counter
from itertools import groupby
from math import inf

from podgrid_engine.cluster.pod_store import EventType
from podgrid_engine.model.paths import value_at, with_value
from podgrid_engine.model.pod import PodState
from podgrid_engine.model.podspec import PREFERRED, REQUIRED
from podgrid_engine.workloads.controllers.argo import ROLLOUT_HASH
from tests.real_cluster.decisions.dice import given, manifest
from tests.real_cluster.decisions.stage import address
from tests.real_cluster.operators import fields
from tests.real_cluster.operators.cluster import LONGEST_SILENCE, is_terminating
from tests.real_cluster.operators.program import OperatorProgram

_API = "argoproj.io/v1alpha1"
_APP = {"app": "shop"}
_POD = "spec.template.spec"


class ArgoRolloutsProgram(OperatorProgram):
    name = "argo_rollouts"
    kinds = ((_API, "Rollout", "rollouts"),)
    quiet_seconds = 12

    def __init__(self):
        # By namespace and step: when a pause was last ended.
        self._ended_at = {}

    def start(self, cluster, binary, namespaces):
        """Its ports cannot be bound to an address, but the harness has only loopback."""
        options = [f"--kubeconfig={cluster.plane.kubeconfig}", "--leader-elect=false"]
        pace = ["--qps=200", "--burst=400", "--rollout-threads=4"]
        self.spawn(cluster, [binary, *options, *pace], POD_NAMESPACE="default", GOGC="400")
        self.await_log(cluster, "Started rollout workers")

    def is_busy(self, cluster):
        is_behind = any(
            value_at(each, ("status", "observedGeneration")) != str(each["metadata"]["generation"])
            for each in cluster.every("Rollout")
        )
        is_recent = time.monotonic() - cluster.changed_at < LONGEST_SILENCE
        return super().is_busy(cluster) or (is_behind and is_recent)

    def serve(self, cluster):
        """Note the sizes at each pause, and end it as `kubectl argo rollouts promote` does."""
        for rollout in cluster.every("Rollout"):
            status, namespace = rollout.get("status", {}), rollout["metadata"]["namespace"]
            pause = namespace, status.get("currentStepIndex")
            if status.get("pauseConditions") and pause not in self._ended_at:
                cluster.history[namespace].append(["paused", _sizes(cluster, rollout)])
            elif not (
                status.get("controllerPause")
                and time.monotonic() - self._ended_at.get(pause, inf) > self.quiet_seconds / 2
            ):
                continue
            self._ended_at[pause] = time.monotonic()
            # Argo may overwrite its cache with an older copy and miss this. Then it is said again.
            said = {"metadata": {"annotations": {"promoted": str(self._ended_at[pause])}}}
            latest = cluster.plane.request("PATCH", address(rollout), said)
            if latest["status"].get("currentStepIndex") == pause[1]:
                cluster.patch_status(rollout, {"pauseConditions": None})

    def own_differences(self, placement, step):
        """The new and the old revision must have their real sizes at each pause, and at the end."""
        (workload,) = (each for each in placement.workloads.values() if each.kind == "Rollout")
        paused = [sizes for what, sizes in step["history"] if what == "paused"]
        planned = ["{}+{}".format(*each) for each in workload.controller.steps]
        if paused != planned[: len(paused)]:
            yield f"steps: podgrid plans {planned}, really {paused}"
        passed = list(_sizes_passed(placement, workload)) if paused else []
        remaining = iter(passed)
        if not all(each in remaining for each, _ in groupby(paused)):
            yield f"steps: podgrid passes {passed}, really {paused}"

        current = _newest_hash(step["objects"])
        ours = Counter(
            _described(pod.revision == workload.revision, pod.node)
            for pod in placement.store.pods_of(workload.id).values()
            if not pod.status.terminating and pod.state is not PodState.LOST
        )
        real = Counter(
            _described(revision == current, each["spec"].get("nodeName"))
            for each in step["objects"]
            if each["kind"] == "Pod" and not is_terminating(each)
            if (revision := each["metadata"]["labels"].get(ROLLOUT_HASH))
        )
        if ours != real:
            yield f"revisions: podgrid {dict(ours)}, really {dict(real)}"

    def generate(self, dice, namespace):
        template = {
            f"{_POD}.affinity": (0.4, lambda: fields.affinity(dice, _APP)),
            f"{_POD}.nodeSelector": (0.15, lambda: fields.node_selector(dice)),
            f"{_POD}.tolerations": (0.15, lambda: fields.tolerations(dice)),
            f"{_POD}.topologySpreadConstraints": (0.3, lambda: fields.spreads(dice, _APP)),
            f"{_POD}.priorityClassName": (0.1, lambda: "high"),
        }
        count = {"spec.replicas": (1, lambda: dice.pick(0, 1, 2, 2, 3, 3, 4, 4, 5, 5, 7, 10))}
        spec = {
            "selector": {"matchLabels": _APP},
            "template": {
                "metadata": {"labels": _APP},
                "spec": {"containers": [fields.container(dice, "app")]},
            },
            "strategy": dice.pick(_blue_green, _canary, _canary, _routed, _routed)(dice),
        }
        first = manifest(_API, "Rollout", "shop", namespace, spec=spec)
        first = changed = fields.drawn(dice, first, template | (count if dice.chance(0.95) else {}))
        if dice.chance(0.9):
            changed = with_value(changed, (*_POD.split("."), "containers", 0, "image"), "app:2")
            if dice.chance(0.4):
                changed = fields.redrawn(dice, changed, template, list(template))
        if changed == first or dice.chance(0.15):
            changed = fields.redrawn(dice, changed, count, list(count) * 2)
        changed = fields.drawn(dice, changed, {"spec.paused": (0.07, lambda: True)})
        around = list(_surroundings(namespace, spec["strategy"]))
        if dice.chance(0.15):
            reference = given(scaleDown=dice.pick(None, "never", "onsuccess"))
            keeps_selector = dice.chance(0.5)
            return tuple(
                [*around, *_by_reference(each, reference, keeps_selector)]
                for each in (first, changed)
            )
        return [*around, first], [*around, changed]


def _sizes(cluster, rollout):
    """They are read afresh, as the watch on ReplicaSets may be behind the one on Rollouts."""
    path = f"/apis/apps/v1/namespaces/{rollout['metadata']['namespace']}/replicasets"
    size_of = {
        each["metadata"]["labels"].get(ROLLOUT_HASH): each["spec"]["replicas"]
        for each in cluster.plane.request("GET", path)["items"]
    }
    return "+".join(str(size_of[rollout["status"][key]]) for key in ("currentPodHash", "stableRS"))


def _newest_hash(objects):
    """The status of a paused canary may still name the ReplicaSet before the newest."""
    numbered = [
        (int(metadata["annotations"]["rollout.argoproj.io/revision"]), revision)
        for each in objects
        if each["kind"] == "ReplicaSet"
        if (revision := (metadata := each["metadata"])["labels"].get(ROLLOUT_HASH))
    ]
    return max(numbered, default=(0, None))[1]


def _described(is_new, node):
    return f"{'new' if is_new else 'old'} {'running' if node else 'pending'}"


def _sizes_passed(placement, workload):
    """The numbers of new and old pods after each event of podgrid's last stage."""
    start = placement.stages[-1].events.start
    pods = dict(placement.at(start).store.pods_of(workload.id))

    def sizes():
        staying = [pod for pod in pods.values() if not pod.status.terminating]
        new = sum(pod.revision == workload.revision for pod in staying)
        return f"{new}+{len(staying) - new}"

    yield sizes()
    for event in placement.events[start:]:
        if event.pod and event.pod.workload == workload.id:
            pods[event.pod.name] = event.pod
            if event.what in (EventType.DELETED, EventType.EVICTED):
                del pods[event.pod.name]
            yield sizes()


def _by_reference(rollout, reference, keeps_selector):
    """A Deployment without pods that holds the template, and the Rollout that refers to it."""
    spec, namespace = dict(rollout["spec"]), rollout["metadata"]["namespace"]
    held = {"replicas": 0, "selector": spec["selector"], "template": spec.pop("template")}
    spec["workloadRef"] = {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "name": "base",
    } | reference
    if not keeps_selector:
        del spec["selector"]
    return manifest("apps/v1", "Deployment", "base", namespace, spec=held), rollout | {"spec": spec}


def _shared(dice, stable, new):
    rule = dice.pick({REQUIRED: {}}, {PREFERRED: {"weight": dice.randint(1, 100)}})
    marks = {f"{each}Metadata": {"labels": {"role": each}} for each in dice.some([stable, new])}
    return given(antiAffinity=dice.maybe(0.3, rule)) | (marks if dice.chance(0.3) else {})


def _shared_by_canaries(dice, steps):
    enough = dice.pick({"type": "Percent", "value": 50}, {"type": "Pods", "value": 2})
    paused = [each for step in steps for each in (step, {"pause": {}})]
    own = given(steps=paused or None, replicaProgressThreshold=dice.maybe(0.15, enough))
    return own | _shared(dice, "stable", "canary")


def _weights(dice, whole=100):
    weights = dice.several(lambda: dice.pick(dice.randint(0, whole), whole // 4, whole // 2), 0, 3)
    return [{"setWeight": each} for each in (sorted(weights) if dice.chance(0.8) else weights)]


def _blue_green(dice):
    preview = dice.maybe(0.5, dice.randint(1, 3))
    own = given(activeService="stable", previewReplicaCount=preview, scaleDownDelaySeconds=1)
    return {"blueGreen": own | {"autoPromotionEnabled": False} | _shared(dice, "active", "preview")}


def _canary(dice):
    surge, unavailable = dice.pick((None, None), (0, 1), (1, 0), (2, 1), ("50%", "30%"), (0, "50%"))
    own = given(maxSurge=surge, maxUnavailable=unavailable)
    return {"canary": own | _shared_by_canaries(dice, _weights(dice))}


def _routed(dice):
    whole = dice.maybe(0.2, 1000)
    steps, is_dynamic = _weights(dice, whole or 100), dice.chance(0.4)
    if dice.chance(0.4):
        scale = dice.pick({"replicas": dice.randint(1, 3)}, {"weight": dice.randint(1, 99)})
        steps.insert(dice.randint(0, len(steps)), {"setCanaryScale": scale})
        steps += dice.some([{"setCanaryScale": {"matchTrafficWeight": True}}], 0)
    own = given(
        canaryService="canary",
        stableService="stable",
        trafficRouting=given(nginx={"stableIngress": "shop"}, maxTrafficWeight=whole),
        dynamicStableScale=is_dynamic,
        scaleDownDelaySeconds=None if is_dynamic else 1,
        minPodsPerReplicaSet=dice.maybe(0.2, 2),
    )
    return {"canary": own | _shared_by_canaries(dice, steps)}


def _surroundings(namespace, strategy):
    """The Services and the Ingress that the strategy names."""
    is_routed = "trafficRouting" in strategy.get("canary", ())
    for name in ["stable", "canary"] if is_routed else ["stable"] * ("blueGreen" in strategy):
        spec = {"selector": _APP, "clusterIP": "None", "ports": [{"port": 80}]}
        yield manifest("v1", "Service", name, namespace, spec=spec)
    if is_routed:
        backend = {"service": {"name": "stable", "port": {"number": 80}}}
        paths = [{"path": "/", "pathType": "Prefix", "backend": backend}]
        spec = {"ingressClassName": "nginx", "rules": [{"http": {"paths": paths}}]}
        yield manifest("networking.k8s.io/v1", "Ingress", "shop", namespace, spec=spec)


PROGRAM = ArgoRolloutsProgram()
