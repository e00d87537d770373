"""One run of Karpenter's scheduler: each pod goes to a node, a NodeClaim, or a new NodeClaim."""

from collections import Counter, deque
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from enum import Enum, auto
from functools import partial

from msgspec import Struct, field
from msgspec.structs import replace

from podgrid_engine.autoscaling.karpenter.existing_nodes import ExistingNodes
from podgrid_engine.autoscaling.karpenter.pod_needs import PodNeeds, tolerates, volume_alternatives
from podgrid_engine.autoscaling.karpenter.templates import ClaimTemplate, ExpectedDaemon
from podgrid_engine.autoscaling.karpenter.topology import (
    BatchTopology,
    GroupKind,
    TieBreaker,
    TopologyRule,
)
from podgrid_engine.autoscaling.karpenter.value_sets import (
    ANY_VALUE,
    CURRENT_KEYS,
    LabelSets,
    narrowed,
    one_of,
    suits,
)
from podgrid_engine.autoscaling.pool_options import PoolOptions, requests_of, share_a_port
from podgrid_engine.cluster.pools.pool import CAPACITY_TYPE, NODES
from podgrid_engine.model.labels import HOSTNAME
from podgrid_engine.model.pod import Pod
from podgrid_engine.model.selectors import Selector
from podgrid_engine.model.shape import PodShape
from podgrid_engine.scheduler.nodes import Mask, NodeTable
from podgrid_engine.support.interruption import checkpoint


class Miss(Enum):
    """Why a NodeClaim cannot take a pod, if it is not for a spread or a pod affinity."""

    # Its taints, labels, size or host ports. Further pods cannot change that.
    UNSUITED = auto()
    VOLUMES = auto()
    MIN_VALUES = auto()
    PLUGINS = auto()
    LIMIT = auto()
    # podgrid plans no more nodes.
    TOO_MANY = auto()


class DraftClaim(Struct, eq=False):
    """A NodeClaim that is still being filled. Every pod that joins narrows what it can become."""

    template: ClaimTemplate
    # Its number among the hosts, which begin with the existing nodes.
    host: int
    labels: LabelSets
    options: Mask
    min_values: Mapping[str, int]
    pods: list[Pod] = []
    requested: Counter[str] = field(default_factory=Counter)
    # The emptiest is tried first. Of equals, that is the one that grew last, or else the oldest.
    rank: tuple[int, int] = (0, 0)

    @property
    def is_valid(self) -> bool:
        """The API server refuses a NodeClaim that lists fewer values than its minValues.

        Karpenter misses that for zones and capacity types, since it counts all that the instance
        types have, and not those that the pool and the pods leave.
        """
        for key, least in self.min_values.items():
            values = self.labels[key]
            if key == CAPACITY_TYPE:
                # It always lists the capacity types that are left.
                values = one_of(self.template.pool.values(key, self.options, values.selector(key)))
            if not values.others and len(values.named) < least:
                return False
        return True


class _Try(Struct, frozen=True):
    """One attempt at a pod."""

    pod: Pod
    needs: PodNeeds
    requests: Counter[str]
    volumes: Sequence[LabelSets]
    rules: Sequence[TopologyRule]


class _Fit(Struct, frozen=True):
    labels: LabelSets
    options: Mask
    min_values: Mapping[str, int]


class BatchInputs(Struct, frozen=True):
    pool_options: PoolOptions
    # In the order in which they are tried.
    templates: Sequence[ClaimTemplate]
    daemons: Sequence[ExpectedDaemon]
    # The attempts at a pod, from the strictest on.
    attempts: Callable[[PodShape], Sequence[PodNeeds]]
    relaxes_min_values: bool
    ties: TieBreaker


def _queue_order(pod: Pod) -> tuple[int, int, float, str, str, int]:
    requests, status = pod.shape.requests, pod.status
    sizes = -requests.get("cpu", 0), -requests.get("memory", 0)
    return *sizes, status.created, status.uid, pod.workload, pod.ordinal


class Batch:
    """Finds places for the pods, on at most `most` NodeClaims.

    Pods that have a node are taken off it first, and the nodes in `leaving` are as good as gone.
    """

    def __init__(
        self, inputs: BatchInputs, pods: Collection[Pod], most: int, leaving: Mask
    ) -> None:
        state, queue = inputs.pool_options.state.fork(), sorted(pods, key=_queue_order)
        for pod in queue:
            state.remove(pod)
        self.claims: list[DraftClaim] = []
        self.existing = ExistingNodes(inputs.pool_options, state, inputs.daemons, leaving)
        # The positions of the existing nodes on which pods are expected to fit.
        self.nominated: dict[Pod, int] = {}
        # For each pod that got no place, why each template in turn missed its last attempt.
        self.failed: dict[Pod, Sequence[Miss | TopologyRule]] = {}
        self._inputs, self._most, self._placed = inputs, min(most, len(pods)), 0
        first = [(pod, inputs.attempts(pod.shape)[0]) for pod in queue]
        hosts = len(state.nodes) + self._most + 1
        self._topology = BatchTopology(state, inputs.templates, first, hosts, inputs.ties, leaving)
        gone = NodeTable(state.nodes.where(leaving))
        self.usage = {
            each: each.pool.usage(state.nodes) - each.pool.usage(gone)
            for each in inputs.templates
            if each.pool.limits
        }
        # For each sort of attempt: how many NodeClaims it has met, and those that may yet take it.
        self._prospects: dict[Hashable, tuple[int, list[DraftClaim]]] = {}
        self._run(deque(queue))

    def _run(self, queue: deque[Pod]) -> None:
        """A pod that fails goes to the back, until a whole round of the queue places none."""
        failed_at: dict[Pod, int] = {}
        last_shape, last_failure = None, None
        while queue and failed_at.get(pod := queue.popleft()) != self._placed:
            checkpoint()
            if pod.shape is not last_shape:
                last_shape, self._prospects = pod.shape, {}
            # Unless luck had a part in it, a replica fails as the one before it did.
            twin = (pod.shape, pod.labels, pod.claims, self._placed, self._inputs.ties.ties)
            if last_failure and last_failure[0] == twin:
                misses: Sequence[Miss | TopologyRule] | None = last_failure[1]
            else:
                misses = self._schedule(pod)
            if misses is None:
                self.failed.pop(pod, None)
                continue
            self.failed[pod], failed_at[pod], last_failure = misses, self._placed, (twin, misses)
            queue.append(pod)

    def _schedule(self, pod: Pod) -> Sequence[Miss | TopologyRule] | None:
        """None if the pod has got a place."""
        volumes = volume_alternatives(pod, self._inputs.pool_options.state.storage) or [{}]
        misses: list[Miss | TopologyRule] = []
        for needs in self._inputs.attempts(pod.shape):
            attempt = _Try(pod, needs, requests_of(pod), volumes, self._topology.rules(pod, needs))
            if self._join_node(attempt) or self._join_claim(attempt):
                return None
            misses = []
            for template in self._inputs.templates:
                if (miss := self._start_claim(attempt, template)) is None:
                    return None
                misses.append(miss)
        return misses

    def _join_node(self, attempt: _Try) -> bool:
        pod, needs = attempt.pod, attempt.needs
        for position in self.existing.candidates(pod, needs, attempt.rules, attempt.volumes):
            own = self.existing.labels(position)
            labels = narrowed(own, needs.labels)
            for volume in attempt.volumes if suits(own, needs.labels) else ():
                if suits(labels, volume):
                    chosen = self._choose_domains(attempt, position, narrowed(labels, volume))
                    if not isinstance(chosen, TopologyRule):
                        self.existing.add(pod, position, chosen)
                        self.nominated[pod] = position
                        self._topology.record(pod, position, chosen, self.existing.taints(position))
                        self._placed += 1
                        return True
        return False

    def _join_claim(self, attempt: _Try) -> bool:
        sort = attempt.needs, *((each.group, each.selects_itself) for each in attempt.rules)
        met, claims = self._prospects.get(sort, (0, []))
        claims += self.claims[met:]
        claims.sort(key=lambda each: each.rank)
        self._prospects[sort] = len(self.claims), claims
        for claim in list(claims):
            fit = self._fit(attempt, claim, relax=False)
            if isinstance(fit, _Fit):
                self._add(attempt, claim, fit)
                return True
            if _is_final(fit):
                claims.remove(claim)
        return False

    def _start_claim(self, attempt: _Try, template: ClaimTemplate) -> Miss | TopologyRule | None:
        pool, host = template.pool, len(self.existing.nodes) + len(self.claims)
        labels = {**template.labels, HOSTNAME: one_of([f"(NodeClaim {host})"])}
        blank = DraftClaim(template, host, labels, template.options, pool.min_values)
        allowed = template.options & self.within_limits(template)
        relax = self._inputs.relaxes_min_values
        # A made-up shape is used only where no known one will do.
        known = [allowed & ~pool.generic] if pool.generic.any() else []
        for options in (*known, allowed):
            fit = self._fit(attempt, claim := replace(blank, options=options), relax)
            if isinstance(fit, _Fit):
                break
        else:
            if (allowed != template.options).any():
                fit = self._fit(attempt, blank, relax)
            return Miss.LIMIT if isinstance(fit, _Fit) else fit
        if len(self.claims) == self._most:
            return Miss.TOO_MANY
        self.claims.append(claim)
        self._add(attempt, claim, fit)
        # Until it is launched, it counts as the largest node that it could become. It does not
        # count towards a limit on nodes, so one batch can overshoot that.
        for name in pool.limits.keys() - {NODES}:
            self.usage[template][name] += int(pool.charges[name][claim.options].max())
        return None

    def within_limits(self, template: ClaimTemplate) -> Mask:
        pool, mask = template.pool, template.pool.table.all
        for name, limit in pool.limits.items():
            mask = mask & (pool.charges[name] <= limit - self.usage[template][name])
        return mask

    def _add(self, attempt: _Try, claim: DraftClaim, fit: _Fit) -> None:
        claim.labels, claim.options, claim.min_values = fit.labels, fit.options, fit.min_values
        claim.pods.append(attempt.pod)
        claim.requested += attempt.requests
        self._placed += 1
        claim.rank = len(claim.pods), -self._placed if len(claim.pods) > 1 else self._placed
        self._topology.record(attempt.pod, claim.host, claim.labels, claim.template.pool.taints)

    def _fit(self, attempt: _Try, claim: DraftClaim, relax: bool) -> _Fit | Miss | TopologyRule:
        """What the NodeClaim would become with the pod. With `relax`, minValues give way."""
        pod, needs, template = attempt.pod, attempt.needs, claim.template
        if not (
            tolerates(needs.tolerations, template.pool.taints)
            and suits(claim.labels, needs.labels, template.is_well_known)
        ) or (pod.shape.host_ports and any(share_a_port(pod, each) for each in claim.pods)):
            return Miss.UNSUITED
        labels = narrowed(claim.labels, needs.labels)
        options = template.narrow(claim.options, claim.labels, labels)
        options = options & template.holding(claim.requested + attempt.requests, pod)
        if not options.any():
            return Miss.UNSUITED
        misses = []
        for volume in attempt.volumes:
            if suits(labels, volume, template.is_well_known):
                near = narrowed(labels, volume)
                if (left := template.narrow(options, labels, near)).any():
                    fit = self._fit_topology(attempt, claim, near, left, relax)
                    if isinstance(fit, _Fit):
                        return fit
                    misses.append(fit)
        return misses[-1] if misses else Miss.VOLUMES

    def _fit_topology(
        self, attempt: _Try, claim: DraftClaim, labels: LabelSets, options: Mask, relax: bool
    ) -> _Fit | Miss | TopologyRule:
        template = claim.template
        chosen = self._choose_domains(attempt, claim.host, labels, template, options)
        if isinstance(chosen, TopologyRule):
            return chosen
        options = template.narrow(options, labels, chosen)
        if not options.any():
            return next(each for each in reversed(attempt.rules) if each.key != HOSTNAME)
        spans = template.spans(options, chosen, claim.min_values)
        if spans != claim.min_values and not relax:
            return Miss.MIN_VALUES
        accepting = self._inputs.pool_options.accepting
        options = accepting(attempt.pod, template.pool, options, claim.pods)
        return _Fit(chosen, options, spans) if options.any() else Miss.PLUGINS

    def _choose_domains(
        self,
        attempt: _Try,
        host: int,
        labels: LabelSets,
        template: ClaimTemplate | None = None,
        options: Mask | None = None,
    ) -> LabelSets | TopologyRule:
        """The host's labels once each rule has chosen its domains, or a rule that has none."""
        chosen = labels

        def promising(key: str) -> Collection[str]:
            if template is None or options is None:
                return ()
            values = template.pool.values(key, template.narrow(options, labels, chosen), Selector())
            return [each for each in values if each in chosen.get(key, ANY_VALUE)]

        for rule in attempt.rules:
            if rule.key == HOSTNAME and not rule.allows_host(host):
                return rule
        is_open = template.is_well_known if template else None
        deciding = {}
        for rule in (each for each in attempt.rules if each.key != HOSTNAME):
            # Each rule chooses as if it were the only one, so two on one key may disagree.
            possible = labels.get(rule.key, ANY_VALUE)
            domains = rule.domains(possible, self._inputs.ties, partial(promising, rule.key))
            if not domains:
                return rule
            key = CURRENT_KEYS.get(rule.key, rule.key)
            chosen, deciding[key] = narrowed(chosen, {key: domains}), rule
        unmet = (r for key, r in deciding.items() if not suits(labels, {key: chosen[key]}, is_open))
        return next(unmet, chosen)


def _is_final(miss: Miss | TopologyRule) -> bool:
    """Whether the NodeClaim will refuse the pod's replicas too, whatever else joins it."""
    if isinstance(miss, TopologyRule):
        return miss.key == HOSTNAME and miss.kind is not GroupKind.AFFINITY
    return miss is Miss.UNSUITED
