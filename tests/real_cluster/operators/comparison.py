"""Asks podgrid about each step of a recorded case, and says where the operator did otherwise.

The creation and the change are foreseen from the manifests alone. The change, the drain and the
outage are also foreseen from what the real cluster held just before them.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass
from unittest import mock

import msgspec

from podgrid_engine.cluster.pod_store import EventType
from podgrid_engine.formats.manifests import documents_from
from podgrid_engine.model.document import Generated
from podgrid_engine.model.pod import PodState
from podgrid_engine.model.quantity import to_amounts
from podgrid_engine.model.template_parts import is_needed_annotation
from podgrid_engine.simulation.budgets import budget_status
from podgrid_engine.simulation.scheduling import SchedulingLoop
from podgrid_engine.simulation.simulation import place
from podgrid_engine.whatif.drain import Drain
from podgrid_engine.whatif.outage import FailZone
from podgrid_engine.whatif.rollout import Rollout
from tests.real_cluster.operators.recorder import DRAINED_NODE, FAILED_ZONE, NODES, SURROUNDINGS
from tests.support.recordings import RECORDED_VERSION
from tests.support.sessions import open_objects

# A real cluster breaks ties by chance, so podgrid gets so many tries, all but the first shuffled.
TRIES = 12
_SELECTED_NODE = "volume.kubernetes.io/selected-node"
_HASHES = frozenset({"controller-revision-hash", "pod-template-hash", "rollouts-pod-template-hash"})
_JOB_LABELS = frozenset(
    prefix + key
    for prefix in ("", "batch.kubernetes.io/")
    for key in ("job-name", "controller-uid")
)
_JOB_FIELDS = ("labels", "node selector", "node affinity", "pod rules", "tolerations", "requests")
_ASSUMED = {"kubernetes": RECORDED_VERSION}
_SURROUNDINGS = [
    *SURROUNDINGS,
    {
        "apiVersion": "kubescheduler.config.k8s.io/v1",
        "kind": "KubeSchedulerConfiguration",
        "profiles": [{"schedulerName": "default-scheduler"}, {"schedulerName": "second"}],
    },
]


@dataclass
class StepResult:
    name: str
    differences: list
    real: dict
    follows_ties: bool = False

    @property
    def counts(self):
        return {
            "compared": 1,
            "agree": not self.differences,
            "after ties": self.follows_ties and not self.differences,
            "with a pod replaced": bool(self.real["gone"]),
            "with a Pending pod": "pending" in self.real["states"].values(),
        }


def compare(program, case):
    created, changed, drained, failed = case["steps"]
    ignored = _HASHES | program.unknown_labels(case)
    rollout = Rollout(documents_from(case["changed"], Generated("the change"), "default"))
    manifests = [*NODES, *case["first"]]
    steps = [
        ("create", manifests, None, created),
        ("change, from manifests", manifests, rollout, changed),
        ("change", created["objects"], rollout, changed),
        ("drain", changed["objects"], Drain(DRAINED_NODE), drained),
        ("outage", drained["objects"], FailZone(FAILED_ZONE), failed),
    ]
    results = []
    for name, objects, what_if, after in steps:
        if program.has_lost_track(after["objects"]):
            break
        cluster = open_objects(*_SURROUNDINGS, *objects, assume=_ASSUMED).cluster
        real = _real(program, after, ignored)
        attempt = (program, cluster, [what_if] if what_if else [], after, real, ignored, name)
        differences = _fewest_differences(*attempt)
        if follows_ties := bool(differences):
            with _following_ties([created, after] if objects is manifests else [after]):
                differences = min(differences, _fewest_differences(*attempt), key=len)
        results.append(StepResult(name, differences, real, follows_ties))
    return results


def _fewest_differences(program, cluster, what_ifs, after, real, ignored, step):
    tries = []
    while len(tries) < TRIES and all(tries):
        placement = place(cluster, what_ifs, seed=len(tries), shuffled=bool(tries))
        shared = _differences(program, placement, real, ignored, step)
        tries.append([*shared, *program.own_differences(placement, after)])
    return min(tries, key=len)


def _following_ties(steps):
    """Where podgrid finds several nodes equally good, it takes the one that was really taken.

    A node that is not among its best is never taken, and the order of events stays its own.
    """
    decide = SchedulingLoop.decide

    def follow(loop, pod, store, cluster):
        node, start = decide(loop, pod, store, cluster)
        if not isinstance(node, str):
            return node, start
        state = store.state
        tied = [state.nodes.names[at] for at in loop._scheduler.attempt(pod, state).tied]
        taken = Counter(
            each.node
            for each in store.pods_of(pod.workload).values()
            if each.revision == pod.revision and not _has_own_name(each)
        )
        really = (each for step in steps for each in _real_nodes(pod, step["objects"]) - taken)
        return next((each for each in really if each in tied), node), start

    return mock.patch.multiple(SchedulingLoop, decide=follow, decide_replicas=lambda *_: ())


def _real_nodes(pod, objects):
    """Where a pod or its like went. A Job's pod is gone, but its claim names its node."""
    if "cnpg.io/jobRole" in pod.labels:
        return Counter(
            obj["metadata"].get("annotations", {}).get(_SELECTED_NODE)
            for obj in objects
            if (obj["kind"], obj["metadata"]["name"]) == ("PersistentVolumeClaim", pod.name)
        )
    generated = 0 if _has_own_name(pod) else 2
    return Counter(
        obj["spec"].get("nodeName")
        for obj in objects
        if obj["kind"] == "Pod"
        and obj["metadata"]["name"].rsplit("-", generated)[0] == pod.name.rsplit("-", generated)[0]
    )


def _real(program, step, ignored):
    """Without the custom resources, podgrid only reads what the operator made."""
    made = [
        obj for obj in step["objects"] if obj["kind"] not in {kind for _, kind, _ in program.kinds}
    ]
    cluster = open_objects(*_SURROUNDINGS, *made).cluster
    real = _described(program, cluster, cluster.found, ignored)
    gone = [name for what, name in step["history"] if what == "deleted"]
    return real | {"history": step["history"], "gone": gone}


def _differences(program, placement, real, ignored, step):
    ours = _described(program, placement.cluster, placement.store, ignored)
    yield from (f"podgrid refuses it: {each.message}" for each in placement.cluster.refusals)
    if step in ("create", "change, from manifests"):
        # Which of several equal pods is left without a node depends on where the others went.
        states = [
            (side["states"].keys(), Counter(side["states"].values())) for side in (ours, real)
        ]
        is_same = states[0] == states[1]
    else:
        is_same = ours["states"] == real["states"]
    if not is_same:
        yield f"pods: podgrid {ours['states']}, really {real['states']}"
    for name in ours["pods"].keys() & real["pods"].keys():
        for field, value in real["pods"][name].items():
            if (foreseen := ours["pods"][name].get(field, value)) != value:
                yield f"{name}, {field}: podgrid {foreseen}, really {value}"
    for name in _budgets_of_unmade_pods(placement) - real["budgets"].keys():
        del ours["budgets"][name]
    if ours["budgets"] != real["budgets"] and not step.startswith(("drain", "outage")):
        yield f"budgets: podgrid {ours['budgets']}, really {real['budgets']}"
    if step != "create":
        yield from _differences_in_order(placement, real, step)


def _budgets_of_unmade_pods(placement):
    """Those that cover only pods yet to be created. An operator may make both at once."""

    def covering(pods):
        budgets = placement.cluster.catalog.budgets
        return {
            each.document.key.name
            for pod in pods
            for each in budgets.get(pod.namespace, ())
            if each.selector is not None and each.selector.matches(pod.labels)
        }

    unmade = (pod for pods in placement.waiting.values() for pod in pods)
    return covering(unmade) - covering(placement.store.pods())


def _differences_in_order(placement, real, step):
    """Of the pods that ran before: which go, and in a change, which go before another is ready."""
    start = placement.stages[-1].events.start
    before = placement.at(start)
    earlier = {
        pod.name: before.workloads[pod.workload].roll_group or pod.workload
        for pod in before.store.pods()
        # A Job's pod completes where podgrid deletes it.
        if _has_own_name(pod) and "job-name" not in pod.labels
    }
    history = [
        ("ready" if event.what is EventType.PLACED else "deleted", event.pod.name)
        for event in placement.events[start:]
        if event.pod
        and (
            event.what in (EventType.PLACED, EventType.DELETED, EventType.EVICTED)
            or event.pod.status.terminating
        )
    ]
    ours, theirs = (_waves(each, earlier) for each in (history, real["history"]))
    if not step.startswith("change"):
        ours, theirs = (
            sorted(n for waves in each.values() for w in waves for n in w)
            for each in (ours, theirs)
        )
    if ours != theirs:
        yield f"order: podgrid {ours}, really {theirs}"


def _waves(history, earlier):
    """A wave of deletions ends when a pod that it took is ready again.

    `earlier` gives each pod's workload, or its group where several workloads roll as one.
    """
    waves, is_open, remaining = defaultdict(list), {}, dict(earlier)
    for what, name in history:
        if what == "ready" and name in earlier:
            is_open[earlier[name]] = False
        elif what == "deleted" and (group := remaining.pop(name, None)):
            if not is_open.get(group):
                waves[group].append([])
            is_open[group] = True
            waves[group][-1] = sorted([*waves[group][-1], name])
    return dict(waves)


def _has_own_name(pod):
    return not any(key.endswith("pod-template-hash") for key in pod.labels)


def _described(program, cluster, store, ignored):
    pods, states, counts = {}, {}, Counter()
    described = [(pod, _pod(program, pod, cluster, store, ignored)) for pod in store.pods()]
    for pod, fields in sorted(described, key=lambda each: (_state(each[0]), str(each[1]))):
        name = pod.name
        if pod.setup or "job-name" in pod.labels:
            # podgrid shows an instance's own pod where its setup Job's pod would wait.
            name = name if pod.setup else name.rsplit("-", 2)[0]
            fields = _pod(program, pod.as_scheduled, cluster, store, ignored | _JOB_LABELS)
            fields = {"is a Job": True} | {key: fields[key] for key in _JOB_FIELDS}
        elif not _has_own_name(pod):
            stem = name.rsplit("-", 2)[0]
            counts[stem] += 1
            name = f"{stem}-#{counts[stem]}"
        pods[name], states[name] = fields, _state(pod)
    budgets = {
        each.document.key.name: _budget(each, store, cluster)
        for namespace in cluster.catalog.budgets.values()
        for each in namespace
        if each.selector is not None
    }
    return {"pods": pods, "states": dict(sorted(states.items())), "budgets": budgets}


def _budget(budget, store, cluster):
    """ECK moves a minAvailable as its pods go, so it is the one that evictions are held to now."""
    least = budget.min_available
    if isinstance(least, int):
        least = budget_status(budget, store, cluster).desired
    return _selector(budget.selector), least, budget.max_unavailable


def _state(pod):
    if pod.status.terminating or pod.state is PodState.LOST:
        return "lost"
    return "running" if pod.node else "pending"


def _pod(program, pod, cluster, store, ignored):
    if _state(pod) == "lost":
        return {}
    shape, spec, storage = pod.shape, pod.shape.spec, store.state.storage
    early = {key: text for key, text in pod.labels.items() if key not in program.late_labels}
    services = cluster.catalog.service_selectors.get(pod.namespace, ())
    fields = {
        "is a Job": False,
        "labels": _without(pod.labels if pod.node else early, ignored),
        "annotations": {
            key: text
            for key, text in sorted(pod.annotations.items())
            if is_needed_annotation(key)
            and not key.startswith(("podgrid.io/", "rabbitmq.com/", "strimzi.io/"))
        },
        "node selector": dict(sorted(spec.node_selector.items())),
        "node affinity": spec.affinity.node_affinity,
        "pod rules": sorted({_rule(each) for each in shape.pod_rules}),
        "tolerations": sorted(map(str, spec.tolerations)),
        "classes": (spec.priority_class_name, shape.priority, spec.runtime_class_name),
        "scheduler": spec.scheduler_name or "default-scheduler",
        "requests": dict(sorted(shape.requests.items())),
        "containers": _resources(spec.containers),
        "init containers": _resources(spec.init_containers),
        "host ports": sorted(shape.host_ports),
        "emptyDir": pod.uses_empty_dir,
        "claims": sorted(
            (
                name,
                storage.class_name(claim),
                claim.size,
                sorted(claim.access_modes),
                claim.volume_mode,
            )
            for (_, name), claim in storage.claims_of(pod)
        )
        if _has_own_name(pod)
        else len(pod.claims),
    }
    # It counts only while a pod is scheduled, so podgrid need not know it for a surplus one.
    if pod.owner_selector.requirements or pod.name not in cluster.found.pods_of(pod.workload):
        fields["owner's selector"] = _selector(pod.owner_selector)
    # A Service may come only once its first pod is ready.
    if pod.node:
        fields["services"] = sorted({str(_selector(e)) for e in services if e.matches(early)})
    return fields


def _without(labels, ignored):
    return {key: text for key, text in sorted(labels.items()) if key not in ignored}


def _selector(selector):
    return selector and sorted(
        {str(each) for each in selector.requirements if each.key not in _HASHES}
    )


def _rule(rule):
    fields = msgspec.structs.asdict(rule) | {"selector": _selector(rule.selector), "path": None}
    return str([sorted(each) if isinstance(each, frozenset) else each for each in fields.values()])


def _resources(containers):
    return sorted(
        [
            sorted(to_amounts(part).items())
            for part in (each.resources.requests, each.resources.limits)
        ]
        for each in containers
    )
