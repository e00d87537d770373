"""Admiralty's two decisions for one pod: a candidate in each target, then the proxy among them."""

from collections.abc import Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from podgrid_engine.model.catalog import Catalog
from podgrid_engine.model.pod import Pod
from podgrid_engine.model.podspec import DEFAULT_SCHEDULER
from podgrid_engine.model.profile import Profile
from podgrid_engine.model.refusal import RefusedError
from podgrid_engine.model.version import Version
from podgrid_engine.multicluster.election import (
    ELECT,
    FROM_SPEC,
    Election,
    candidate_of,
    proxy_of,
    read_election,
)
from podgrid_engine.multicluster.names import SOURCE
from podgrid_engine.multicluster.targets import Target
from podgrid_engine.multicluster.views import Views
from podgrid_engine.scheduler.cycle import Attempt, Scheduler
from podgrid_engine.scheduler.framework import Framework
from podgrid_engine.scheduler.message import count_reasons, histogram
from podgrid_engine.scheduler.plugin import Failure
from podgrid_engine.scheduler.state import ClusterState

PROXY_PLUGIN = "proxy"
# Admiralty 0.17 builds both of its schedulers on this release, with the default profile.
_PROFILE = Profile(only_upstream=True)
_BUILT_ON = Catalog(version=Version(1, 30, 5), profiles={DEFAULT_SCHEDULER: _PROFILE})
_CANDIDATE_SCHEDULER = Scheduler(_BUILT_ON)
_WITHOUT_CONSTRAINTS = read_election({ELECT: "", FROM_SPEC: ""})


class ClusterAttempt(Struct, frozen=True):
    """One scheduler's attempt to place one pod, with the state that it saw."""

    pod: Pod
    state: ClusterState
    scheduler: Scheduler
    attempt: Attempt


class ClusterChoice(Struct, frozen=True):
    # A text says why no candidate can be created there.
    candidates: Mapping[Target, ClusterAttempt | str]
    proxy: ClusterAttempt

    @property
    def winner(self) -> Target | None:
        chosen = self.proxy.attempt.node
        return next((target for target in self.candidates if target.node_name == chosen), None)

    @property
    def trials(self) -> dict[Target, ClusterAttempt]:
        return {
            target: each
            for target, each in self.candidates.items()
            if isinstance(each, ClusterAttempt)
        }

    def objections(self, target: Target) -> list[tuple[Failure, str]]:
        """What the proxy's own rules and requests have against a target, each with its detail."""
        position = self.proxy.state.nodes.position[target.node_name]
        return [
            (failure, failure.detail(position))
            for failure in self.proxy.attempt.failures
            if failure.plugin != PROXY_PLUGIN and failure.nodes[position]
        ]


class _ProxyFramework(Framework):
    def __init__(self, vetoes: Sequence[Failure]) -> None:
        super().__init__(_PROFILE, Catalog(version=_BUILT_ON.version))
        self._vetoes = vetoes

    def filter(self, pod: Pod, state: ClusterState) -> list[Failure]:
        return [*self._vetoes, *super().filter(pod, state)]


class _ProxyScheduler(Scheduler):
    """The default profile, after a filter that drops the targets whose candidates have failed."""

    def __init__(self, vetoes: Sequence[Failure]) -> None:
        super().__init__(Catalog(version=_BUILT_ON.version, profiles={}))
        self._framework = _ProxyFramework(vetoes)

    def framework(self, pod: Pod) -> Framework:
        return self._framework


def own_trial(pod: Pod, views: Views, luck: int, start: int) -> tuple[str, ClusterAttempt]:
    """Try an ordinary pod in its own cluster. Return that cluster's name and the attempt."""
    member = views.member_holding(pod)
    scheduler = views.catalog.members[member].scheduler
    return member, _trial(views.seen_in(member, pod), member, views, scheduler, luck, start)


def choose(pod: Pod, election: Election, views: Views, luck: int, start: int) -> ClusterChoice:
    candidates = {
        target: _candidate(pod, election, target.member, views, luck, start)
        for target in views.catalog.serving(pod.namespace)
    }
    state, proxy = views.proxies, proxy_of(pod, election, views.catalog)

    def veto(target: Target, reason: str, detail: str) -> Failure:
        mask = state.nodes.mask_of([target.node_name])
        return Failure(PROXY_PLUGIN, reason, mask, lambda _: detail)

    vetoes = [
        veto(target, "target in different namespace", f"it serves only {target.namespace}")
        for target in views.catalog.targets
        if target not in candidates
    ]
    failed = {
        target.node_name: veto(target, "candidate is unschedulable", why)
        for target, candidate in candidates.items()
        if (why := why_not(candidate))
    }
    if election.reserves:
        vetoes += failed.values()
    while True:
        scheduler = _ProxyScheduler(vetoes)
        attempt = scheduler.attempt(proxy, state, luck, start)
        if attempt.node not in failed:
            return ClusterChoice(candidates, ClusterAttempt(proxy, state, scheduler, attempt))
        # Without reservations, a target is ruled out only after it has failed to bind the pod.
        vetoes = [*vetoes, failed[attempt.node]]


def why_not(candidate: ClusterAttempt | str) -> str:
    """Say why the candidate has no node. The text is empty if it has one."""
    if isinstance(candidate, str):
        return candidate
    attempt, nodes = candidate.attempt, candidate.state.nodes
    if attempt.node:
        return ""
    if attempt.message:
        return attempt.message.removesuffix(".")
    if attempt.failures[0].ends_attempt:
        return attempt.failures[0].reason
    return histogram(len(nodes), count_reasons(attempt.failures)).removesuffix(".")


def _candidate(
    pod: Pod, election: Election, name: str, views: Views, luck: int, start: int
) -> ClusterAttempt | str:
    member = views.catalog.members[name]
    if election.fault:
        return election.fault
    if member.namespaces is not None and pod.namespace not in member.namespaces:
        return f"the cluster has no namespace {pod.namespace}"
    if member.opaque and _WITHOUT_CONSTRAINTS:
        election, pod = _WITHOUT_CONSTRAINTS, replace(pod, claims=(), disks=())
    try:
        candidate = candidate_of(pod, election, member.catalog)
    except RefusedError as error:
        return f"the candidate is refused: {error}"
    if name != SOURCE:
        # A StatefulSet makes its claims in the source cluster, and claims do not follow a pod.
        uses = (use if use.ephemeral else replace(use, template=None) for use in candidate.claims)
        candidate = replace(candidate, claims=tuple(uses))
    scheduler = _CANDIDATE_SCHEDULER if election.reserves else member.scheduler
    return _trial(candidate, name, views, scheduler, luck, start)


def _trial(
    pod: Pod, name: str, views: Views, scheduler: Scheduler, luck: int, start: int
) -> ClusterAttempt:
    state = views.members[name]
    if name != SOURCE and any(
        (pod.namespace, u.name) not in state.storage.claims for u in pod.claims
    ):
        state = state.fork()
        state.storage.create_claims(pod)
    return ClusterAttempt(pod, state, scheduler, scheduler.attempt(pod, state, luck, start))
