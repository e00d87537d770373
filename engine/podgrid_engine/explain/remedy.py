"""The smallest single change that admits a pending pod. Each is proved before it is offered."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from podgrid_engine.editing.draft import Draft
from podgrid_engine.editing.kinds import NODE_AFFINITY
from podgrid_engine.editing.listing import rules_at
from podgrid_engine.editing.requests import (
    LESS_RESERVED,
    is_plausible_cut,
    lowered_requests,
    rounded_down,
    spelt,
)
from podgrid_engine.editing.template_fields import editable, rule_at
from podgrid_engine.explain.distance import nearest_misses
from podgrid_engine.explain.node_models import node_models
from podgrid_engine.explain.storage_remedies import storage_changes
from podgrid_engine.model.labels import short_key
from podgrid_engine.model.paths import FieldPath
from podgrid_engine.model.pod import Pod, PodState
from podgrid_engine.model.podspec import Toleration
from podgrid_engine.model.quantity import format_amount
from podgrid_engine.model.selectors import Selector
from podgrid_engine.model.workload import Workload
from podgrid_engine.multicluster.names import unqualified
from podgrid_engine.scheduler.cycle import Attempt, Scheduler
from podgrid_engine.scheduler.plugin import Failure, pod_names
from podgrid_engine.scheduler.state import ClusterState
from podgrid_engine.session import Session, Step
from podgrid_engine.simulation.placement import Placement
from podgrid_engine.support.errors import InputError
from podgrid_engine.support.text import listed, uncapitalised
from podgrid_engine.whatif.nodes import AddNode, Cordon
from podgrid_engine.whatif.pods import ChangePods, DeletePods
from podgrid_engine.whatif.proof import Aim, Intent, Suggestion, Trial, from_scratch, prove, stuck

_MOST_SKEW_STEPS = 5
_MOST_EVICTIONS_WEIGHED = 50
# Other nodes make for a slow trial in a large cluster, so those that must fail are left out.
_SWAYED_BY_A_CORDON = {"NodeUnschedulable", "TaintToleration", "PodTopologySpread"}
_SAME_ON_A_COPY = {"VolumeBinding", "VolumeZone"}
_STORAGE_PLUGINS = (*_SAME_ON_A_COPY, "VolumeRestrictions")
_OTHER_NODES = "its pods may then use nodes that it ruled out"
_TOLERATIONS: FieldPath = ("spec", "tolerations")

# Writes a change into the manifest of a workload. It raises InputError if there is no field for it.
_Write = Callable[[Draft, Session, Workload], None]
# A suggestion, and the node that it opens to the pod if that is known before the trial.
_Candidates = Iterator[tuple[Suggestion, str | None]]
# For each placement, whether each edit was proved. The replicas of a workload share their edits.
_PROVED: WeakKeyDictionary[Placement, dict[str, bool]] = WeakKeyDictionary()


class Admission(Aim):
    """A pending pod gets a node. The other replicas of its workload need not."""

    def __init__(self, session: Session, pod: Pod) -> None:
        super().__init__(session)
        self._pod = pod

    def baseline(self, suggestion: Suggestion) -> Session | None:
        # A StatefulSet never replaces a pending pod, so an edit is judged on new pods.
        fresh = from_scratch(self.session) if suggestion.edit.changes else None
        return fresh if fresh and stuck(fresh)[self._pod.workload] else None

    def is_met(self, trial: Trial) -> bool:
        if not trial.suggestion.edit.changes:
            return self.node(trial) is not None
        return self.leaves_fewer_stuck(trial)

    def leaves_fewer_stuck(self, trial: Trial) -> bool:
        return stuck(trial.after)[self._pod.workload] < stuck(trial.before)[self._pod.workload]

    def node(self, trial: Trial) -> str | None:
        pod = trial.after.placement.store.pods_of(self._pod.workload).get(self._pod.name)
        if pod is None or pod.node is None:
            return None
        return pod.node if pod.node in self.session.placement.nodes.position else "the new node"


class NetAdmission(Admission):
    """A remedy must do more than admit the pod, since another replica may then be stuck instead."""

    def is_met(self, trial: Trial) -> bool:
        return super().is_met(trial) and self.leaves_fewer_stuck(trial)


class PendingPod(Struct, frozen=True):
    """A pod, and the attempt in which it found no node."""

    session: Session
    pod: Pod
    state: ClusterState
    attempt: Attempt
    scheduler: Scheduler

    def remedy(self) -> tuple[Suggestion, str] | None:
        """The first suggestion that is proved, and the node that the pod would get."""
        # From what keeps the author's intent, through what weakens it, to what costs money or data.
        for candidates in (
            _gates,
            _cordons,
            _spread_settings,
            _requests,
            _tolerations,
            _softened_rules,
            _evictions,
            _new_nodes,
            _storage,
        ):
            for suggestion, node in candidates(self):
                if admitting := self._proved(suggestion, node):
                    return suggestion, admitting
        return None

    def _proved(self, suggestion: Suggestion, node: str | None) -> str | None:
        """The node that the pod gets. None if the suggestion fails its trial."""
        aim = NetAdmission(self.session, self.pod)
        if not suggestion.edit.changes:
            trial = prove(suggestion, aim)
            return (node or aim.node(trial)) if trial else None
        known = _PROVED.setdefault(self.session.placement, {})
        key = repr((self.pod.workload, suggestion.edit.changes))
        if key not in known:
            known[key] = prove(suggestion, aim) is not None
        return node if known[key] else None

    def failing(self, plugin: str) -> list[Failure]:
        failures = self.attempt.failures
        return [each for each in failures if each.plugin == plugin and each.nodes.any()]

    def plugins_against(self, position: int) -> set[str]:
        return {each.plugin for each in self.attempt.failures if each.nodes[position]}

    def nearest_misses(self, failure: Failure) -> list[int]:
        nearest: list[int] = nearest_misses(self.attempt, failure.nodes, failure.plugin).tolist()
        return nearest

    def is_sibling(self, other: Pod) -> bool:
        return (other.workload, other.revision) == (self.pod.workload, self.pod.revision)

    def changing(
        self,
        title: str,
        write: _Write | None,
        *,
        siblings: bool = False,
        price: str = "",
        **fields: Any,
    ) -> _Candidates:
        """A change to the pod's spec, unless one attempt shows that it is not worth a trial.

        With `siblings`, the replicas that are not running yet change too.
        """
        shape, state = replace(self.pod.shape, **fields), self.state
        pods = [replace(self.pod, shape=shape)]
        if siblings:
            state = state.fork()
            for other in self.session.placement.placed(self.pod.workload):
                bound = other.node in state.nodes.position and other.state is PodState.PLACED
                if bound and other in state.pods_on[state.nodes.position[other.node or ""]]:
                    pods.append(replace(other, shape=shape))
                    state.remove(other)
                    state.add(pods[-1])
        if node := self.scheduler.attempt(pods[0], state).node:
            step = (write and self._edit(title, write)) or ChangePods(title, tuple(pods))
            yield Suggestion(title, (step,), price=price), node

    def _edit(self, title: str, write: _Write) -> Step | None:
        """None if the pod does not come from a manifest that can take the change."""
        workload = self.session.cluster.workloads.get(self.pod.workload)
        latest = self.session.placement.workloads[self.pod.workload]
        if not workload or not workload.document or workload.template != latest.template:
            return None
        with suppress(InputError):
            write(draft := Draft(self.session), self.session, workload)
            edit = draft.edit(f"{workload.title}: {uncapitalised(title)}")
            return edit if edit.changes else None
        return None


def _put(path: FieldPath, value: Any, draft: Draft, _: Session, workload: Workload) -> None:
    draft.put(editable(workload, path), value)


def _flip(path: FieldPath, draft: Draft, session: Session, workload: Workload) -> None:
    rule = rule_at(session, workload, path)
    draft.revise(rule, rule.kind.flipped(rule))


def _gates(case: PendingPod) -> _Candidates:
    spec = case.pod.shape.spec
    if spec.scheduling_gates:
        yield from case.changing(
            f"Remove the scheduling gate {listed(gate.name for gate in spec.scheduling_gates)}",
            partial(_put, ("spec", "schedulingGates"), None),
            spec=replace(spec, scheduling_gates=()),
        )


def _cordons(case: PendingPod) -> _Candidates:
    for failure in case.failing("NodeUnschedulable"):
        position = case.nearest_misses(failure)[0]
        if not case.plugins_against(position) - _SWAYED_BY_A_CORDON:
            step = Cordon(case.state.nodes[position].name, on=False)
            command, intent = f"kubectl uncordon {unqualified(step.node)}", Intent.ADDS_CAPACITY
            opening = Suggestion(
                step.title, (step,), intent=intent, command=command, node=step.node
            )
            yield opening, None


def _spread_settings(case: PendingPod) -> _Candidates:
    spreads = case.pod.shape.spreads
    failing = {failure.path for failure in case.failing("PodTopologySpread")}
    for spread in (each for each in spreads if each.path in failing):
        # The words, the field as it is written with its value, and the same in the pod's shape.
        settings: list[tuple[str, str, object, dict[str, Any]]] = [
            (f"Set {name}: Honor on", name, "Honor", {honors: True})
            for name, honors in (
                ("nodeTaintsPolicy", "honors_taints"),
                ("nodeAffinityPolicy", "honors_affinity"),
            )
            if not getattr(spread, honors)
        ]
        for n in range(min(spread.min_domains, _MOST_SKEW_STEPS * 2) - 1, 0, -1):
            settings.append((f"Lower minDomains to {n} in", "minDomains", n, {"min_domains": n}))
        for n in range(spread.max_skew + 1, spread.max_skew + 1 + _MOST_SKEW_STEPS):
            settings.append((f"Raise maxSkew to {n} in", "maxSkew", n, {"max_skew": n}))
        settings.append(("Set whenUnsatisfiable: ScheduleAnyway on", "", "", {"required": False}))
        for verb, name, value, fields in settings:
            changed, path = replace(spread, **fields), spread.path
            write = partial(_put, (*path, name), value) if name else partial(_flip, path)
            yield from case.changing(
                f"{verb} the {short_key(spread.topology_key)} spread",
                write if path else None,
                price="" if value == "Honor" else "a less even spread is allowed",
                spreads=tuple(changed if each is spread else each for each in spreads),
            )


def _requests(case: PendingPod) -> _Candidates:
    def lower(ceilings: dict[str, int], draft: Draft, _: Session, workload: Workload) -> None:
        for path, text in lowered_requests(workload, case.pod, ceilings, exact=True)[0].items():
            draft.put(editable(workload, path), text)

    requests = case.pod.shape.requests
    for resource, amount in requests.items():
        free = case.state.free(resource)
        shortage = f"Insufficient {resource}"
        others = [each.nodes for each in case.attempt.failures if each.reason != shortage]
        otherwise_fine = ~np.any([case.state.nodes.none, *others], axis=0)
        room = int(free[otherwise_fine].max()) if otherwise_fine.any() else 0
        if is_plausible_cut(amount, most := rounded_down(resource, room)):
            yield from case.changing(
                f"Lower the pod's {resource} request from {format_amount(resource, amount)} "
                f"to {spelt(resource, most)}",
                partial(lower, {resource: most}),
                price=LESS_RESERVED,
                requests={**requests, resource: most},
            )


def _tolerations(case: PendingPod) -> _Candidates:
    def add(toleration: object, draft: Draft, _: Session, workload: Workload) -> None:
        location = editable(workload, _TOLERATIONS)
        draft.put(location, [*(location.value or ()), toleration])

    spec = case.pod.shape.spec
    for taint in dict.fromkeys(each for each, _ in case.state.nodes.untolerated(spec.tolerations)):
        # Kubernetes' own taints mark a node in trouble, which is no place to send a pod.
        if taint.repels and not taint.reports_condition:
            added = (*spec.tolerations, Toleration(taint.key, "Equal", taint.value, taint.effect))
            changed = replace(spec, tolerations=added)
            yield from case.changing(
                f"Tolerate {taint}",
                partial(add, taint.toleration),
                price="it uses nodes that were set aside",
                spec=changed,
            )


def _softened_rules(case: PendingPod) -> _Candidates:
    shape = case.pod.shape
    for term in shape.terms:
        if term.required:
            kind = "anti-affinity" if term.anti else "affinity"
            yield from case.changing(
                f"Make the {short_key(term.topology_key)} pod {kind} preferred",
                partial(_flip, term.path),
                siblings=term.anti,
                price="it is no longer guaranteed",
                terms=tuple(each for each in shape.terms if each is not term),
            )
    for requirement in shape.node_selector.requirements:
        rest = tuple(each for each in shape.node_selector.requirements if each is not requirement)
        yield from case.changing(
            f"Drop {requirement} from nodeSelector",
            partial(_put, ("spec", "nodeSelector", requirement.key), None),
            price=_OTHER_NODES,
            node_selector=Selector(rest),
        )
    terms = shape.node_terms
    # A DaemonSet's pod names its node in a field, and is of no use elsewhere.
    if terms and not any(term.match_fields for term in terms):
        title = "Make the node affinity preferred"
        yield from case.changing(title, _prefer_nodes, price=_OTHER_NODES, node_affinity=None)
    for port in shape.host_ports:
        others = tuple(each for each in shape.host_ports if each != port)
        # Which other port will do is for the user to say, so there is no edit.
        yield from case.changing(f"Use a host port other than {port.port}", None, host_ports=others)


def _prefer_nodes(draft: Draft, session: Session, workload: Workload) -> None:
    # From the last term to the first, since each one that goes shifts those after it.
    for rule in reversed(rules_at(session, NODE_AFFINITY, workload, NODE_AFFINITY.required_home)):
        if rule.on:
            draft.revise(rule, rule.kind.flipped(rule))


def _evictions(case: PendingPod) -> _Candidates:
    for failure in case.attempt.failures:
        if failure.resolvable and failure.nodes.any():
            choices = map(failure.culprits, case.nearest_misses(failure)[:_MOST_EVICTIONS_WEIGHED])
            # To put one replica in another's place would gain nothing.
            useful = (each for each in choices if each and not any(map(case.is_sibling, each)))
            if culprits := min(useful, key=len, default=None):
                title = f"Move or remove {pod_names(culprits, case.pod)}"
                step = DeletePods(title, tuple(culprits))
                yield Suggestion(title, (step,), displaces=True, intent=Intent.DISCARDS), None


def _new_nodes(case: PendingPod) -> _Candidates:
    if not case.attempt.failures or case.attempt.failures[0].ends_attempt:
        return
    for model in node_models(case.session.placement, case.state, case.pod):
        if not case.plugins_against(case.state.nodes.position[model.name]) & _SAME_ON_A_COPY:
            step = AddNode(model.name)
            title = f"{step.title}{f' in {model.zone}' * bool(model.zone)}"
            yield Suggestion(title, (step,), intent=Intent.ADDS_CAPACITY), None


def _storage(case: PendingPod) -> _Candidates:
    if any(map(case.failing, _STORAGE_PLUGINS)):
        for suggestion in storage_changes(case.pod, case.state.storage):
            yield suggestion, None
