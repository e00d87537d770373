"""Where only luck keeps replicas spread, and how they fare over many runs."""

from collections.abc import Iterator, Sequence
from itertools import islice

from msgspec import Struct

from podgrid_engine.analysis.domains import fullest
from podgrid_engine.analysis.odds import Odds, filling, odds_by_order, stands_still
from podgrid_engine.cluster.pod_store import PLACED
from podgrid_engine.findings.context import CheckContext
from podgrid_engine.findings.evidence.constraints import Constraint, constraints_of
from podgrid_engine.findings.evidence.domains import reachable_domains
from podgrid_engine.findings.finding import (
    SHARED_NODE,
    SHARED_ZONE,
)
from podgrid_engine.model.labels import HOSTNAME
from podgrid_engine.model.pod import Pod, PodState
from podgrid_engine.model.shape import Spread
from podgrid_engine.model.workload import Workload
from podgrid_engine.multicluster.cluster_set import cluster_set
from podgrid_engine.simulation.unknown_nodes import why_nodes_are_unknown
from podgrid_engine.support.lazy import lazy
from podgrid_engine.support.memo import memo

# Work is counted in pods placed, not in seconds, so that every machine gives the same findings.
_WORK_FOR_ONE = 200
_WORK_FOR_A_FIX = 600
_WORK_FOR_THE_SESSION = 2000
_WORK_FOR_ALL = 6000
_NODES_THAT_DOUBLE_IT = 2500
_BYSTANDERS_TO_A_POD = 400
_FEWEST_RUNS, _MOST_RUNS = 3, 50
_RUNS_TO_ONE_BY_ORDER = 5
# A domain is crowded at this many times its even share: 2 for 1 and 5 for 4, but not 21 for 20.
_CROWDED = 1.25


class UnguaranteedSpread(Struct, frozen=True, dict=True):
    """A workload, and a topology key over which no hard rule of its own spreads it."""

    context: CheckContext
    workload: Workload
    key: str
    rules: Sequence[Constraint]
    pods: Sequence[Pod]

    @property
    def replicas(self) -> int:
        return len(self.pods)

    @property
    def preference(self) -> Constraint | None:
        return next((c for c in self.rules if c.key == self.key and not c.required), None)

    @property
    def slack(self) -> Constraint | None:
        """A required spread over the key, whose maxSkew is too large ever to bind."""
        return next((c for c in self.rules if c.key == self.key and c.required), None)

    @property
    def cause(self) -> str:
        if self.preference:
            return f"as the {self.preference.title} is only a score"
        if self.slack:
            return f"as the maxSkew of its {self.slack.title} lets them all go there"
        if spread := next((each for each in self.rules if each.is_spread), None):
            return f"as its {spread.title} ignores zones and switches off default spreading"
        return f"as its {self.rules[0].title} ignores zones"

    @property
    def symptoms(self) -> tuple[str, ...]:
        """Luck does not explain the crowding that even the best layout has."""
        if self.key == HOSTNAME and self.even == 1:
            return (SHARED_NODE,)
        minority = self.even == 1 or self.even * 2 < self.replicas
        return (SHARED_ZONE,) if self.key == self.context.placement.zone_key and minority else ()

    @property
    def even(self) -> int:
        return -(-self.replicas // self.domains)

    @lazy
    def domains(self) -> int:
        return len(reachable_domains(self.context, self.rules[0].pod, self.key))

    @lazy
    def holds_today(self) -> bool:
        return not self.is_crowded(fullest(self.context.nodes, self.pods, self.key))

    @lazy
    def is_luck(self) -> bool:
        """Whether it can be crowded and can be even. The runs stop once both have been seen."""
        for tally in self._tallies():
            crowded = set(map(self.is_crowded, tally.fullest(self.workload.id, self.key)))
            if True in crowded and (self.holds_today or False in crowded):
                return True
        crowded = set(map(self.is_crowded, self.outcomes + self.outcomes_by_order))
        return True in crowded and (self.holds_today or False in crowded)

    @lazy
    def outcomes(self) -> list[int]:
        """The most replicas in one domain, for each of all the runs."""
        *_, tally = self._tallies()
        return tally.fullest(self.workload.id, self.key)

    @lazy
    def outcomes_by_order(self) -> list[int]:
        """The same for a few runs whose ties go by node order, on a release where they can."""
        number = -(-_number_of_runs(self.context, self.anew) // _RUNS_TO_ONE_BY_ORDER)
        return _runs_by_order(self.context, self.anew, number).fullest(self.workload.id, self.key)

    def _tallies(self) -> Iterator[Odds]:
        number = _number_of_runs(self.context, self.anew)
        return _runs(self.context, self.anew, number).tallies()

    @lazy
    def anew(self) -> str | None:
        return _anew(self.context, self.workload)

    @property
    def crowded(self) -> list[int]:
        return list(filter(self.is_crowded, self.outcomes))

    @property
    def crowded_by_order(self) -> list[int]:
        return list(filter(self.is_crowded, self.outcomes_by_order))

    def is_crowded(self, most: int) -> bool:
        return most >= _CROWDED * self.even


@memo
def chances_of(context: CheckContext, workload: Workload) -> Sequence[UnguaranteedSpread]:
    """Only where the user has asked for a spread of some kind. Zones come first."""
    replicas = workload.controller.replicas or 0
    # Admiralty picks the cluster first, and no rule of the template has a say in that.
    if (
        replicas < 2
        or not workload.is_service
        or cluster_set(context.cluster).chooses_cluster(workload)
    ):
        return ()
    own = [c for c in constraints_of(context, workload) if c.separates]
    rules = [c for c in own if c.key in context.nodes.label_keys and c.is_users("topologyKey")]
    pods = context.placement.pods_of(workload.id) if rules else ()
    if not pods or not all(pod.is_placed for pod in pods):
        return ()
    if why_nodes_are_unknown(context.placement, workload.id):
        return ()
    keys = dict.fromkeys([context.placement.zone_key, *(each.key for each in rules)])
    settled = {
        each.key
        for each in own
        if each.required and not (isinstance(each.term, Spread) and each.term.max_skew >= replicas)
    }
    # Beside a required zone spread, a preferred spread over nodes only stands in for the
    # scheduler's default one, which any constraint switches off.
    if context.placement.zone_key in settled and all(
        c.is_spread for c in rules if c.key == HOSTNAME
    ):
        settled.add(HOSTNAME)
    chances = [
        UnguaranteedSpread(context, workload, key, rules, pods)
        for key in keys
        if key not in settled
    ]
    # Running pods that are crowded already are past luck, and other rules report them.
    running = any(pod.state is PodState.RUNNING for pod in pods)
    return [each for each in chances if each.domains > 1 and (each.holds_today or not running)]


def affordable(context: CheckContext) -> tuple[list[Workload], int]:
    """The workloads whose luck is tried, and how many more there is no time for."""
    hopeful = [each for each in context.workloads if chances_of(context, each)]
    # The fewer the replicas, the more one of them matters, and the less the runs cost.
    hopeful.sort(key=lambda each: each.controller.replicas or 0)
    tried, paid, work = [], set[str | None](), 0.0
    for workload in hopeful:
        anew = _anew(context, workload)
        cost = 0 if anew in paid else _number_of_runs(context, anew) * _work_of_a_run(context, anew)
        if work + cost <= _WORK_FOR_ALL:
            work += cost
            paid.add(anew)
            tried.append(workload)
    return tried, len(hopeful) - len(tried)


def _anew(context: CheckContext, workload: Workload) -> str | None:
    """Its id if it takes runs of its own. Otherwise it shares those of the whole session."""
    return workload.id if stands_still(context.placement, workload.id) else None


class _Runs:
    """Runs that are made only when they are asked for, and that several workloads may share."""

    def __init__(self, coming: Iterator[Odds]) -> None:
        self._coming, self._tally = coming, Odds()

    def tallies(self) -> Iterator[Odds]:
        """The odds so far, and then after each further run."""
        yield self._tally
        for tally in self._coming:
            self._tally = tally
            yield tally


@memo
def _runs(context: CheckContext, anew: str | None, number: int) -> _Runs:
    return _Runs(islice(filling(context.session, anew=anew), number))


@memo
def _runs_by_order(context: CheckContext, anew: str | None, number: int) -> Odds:
    return odds_by_order(context.session, number, anew=anew)


@memo
def _work_of_a_run(context: CheckContext, anew: str | None) -> float:
    workloads = context.cluster.workloads
    if anew:
        pods = workloads[anew].controller.replicas or 0
    else:
        pods = sum(event.what is PLACED for event in context.placement.events)
    placing = pods * (1 + len(context.nodes) / _NODES_THAT_DOUBLE_IT)
    return placing + len(workloads) / _BYSTANDERS_TO_A_POD


def _number_of_runs(context: CheckContext, anew: str | None) -> int:
    # Each fix is proved with its workload alone in scope, and a check may have many to prove.
    alone = len(list(islice(context.in_scope, 2))) == 1
    work = _WORK_FOR_ONE if anew else _WORK_FOR_A_FIX if alone else _WORK_FOR_THE_SESSION
    return max(_FEWEST_RUNS, min(_MOST_RUNS, round(work / _work_of_a_run(context, anew))))
