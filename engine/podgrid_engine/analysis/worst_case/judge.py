"""From the proofs about each cluster to one sentence that nothing on show contradicts."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from podgrid_engine.analysis.domains import in_one
from podgrid_engine.analysis.worst_case.candidates import CandidateCluster
from podgrid_engine.analysis.worst_case.ceiling import Ceiling
from podgrid_engine.analysis.worst_case.cluster_bound import ClusterBound, prove
from podgrid_engine.analysis.worst_case.history import History, any_rollout, histories
from podgrid_engine.analysis.worst_case.roomy import RoomyProofs
from podgrid_engine.model.labels import HOSTNAME
from podgrid_engine.model.pod import PodState
from podgrid_engine.model.workload import Workload
from podgrid_engine.session import Session
from podgrid_engine.simulation.placement import Placement
from podgrid_engine.support.lazy import lazy


class Guarantee(NamedTuple):
    most: int
    text: str
    guaranteed: bool = False
    # A clause on what breaks the limit that holds at creation, if anything does.
    breach: str = ""


class Proofs:
    """What the rules prove about each cluster in which the replicas could land."""

    def __init__(
        self, placement: Placement, key: str, candidates: Sequence[CandidateCluster], searches: bool
    ) -> None:
        self._placement, self._key, self._candidates = placement, key, candidates
        self.clusters = [prove(candidate, key, searches) for candidate in candidates]
        self.total = len(candidates[0].layout_state.pods)
        self.rationed = any(each.rationed for each in candidates)

    def with_new_nodes(self) -> Iterable[int]:
        """For each cluster, the bound at creation if an autoscaler has a say there, or else 0."""
        ceiling = Ceiling(self._placement, self._key, History())
        return (
            ceiling.of(each) if each.provisioning or each.layout_state.state.nodes.planned else 0
            for each in self._candidates
        )

    def after(self, history: History) -> Iterable[int]:
        """For each cluster, the bound under any load."""
        return map(Ceiling(self._placement, self._key, history).of, self._candidates)

    def counts_other_pods(self) -> bool:
        ceiling = Ceiling(self._placement, self._key, History())
        return any(ceiling.counts_other_pods(each.layout_state) for each in self._candidates)

    @lazy
    def immediate_claim(self) -> str:
        """A claim whose volume is made before its pod is placed, whatever the pod's rules say."""
        if self._key == HOSTNAME or self.total < 2:
            return ""
        layouts = (each.layout_state for each in self._candidates)
        claims = (each.state.storage.immediate_claims(pod) for each in layouts for pod in each.pods)
        return next((name for found in claims for name, _ in found), "")


class Judge:
    def __init__(
        self, session: Session, workload: Workload, key: str, proofs: Proofs | RoomyProofs
    ) -> None:
        self._session, self._workload, self._key, self._proved = session, workload, key, proofs
        self.proofs, self._total = proofs.clusters, proofs.total

    @lazy
    def worst(self) -> ClusterBound:
        return max(self.proofs, key=lambda each: (each.most, each.reached))

    @lazy
    def at_creation(self) -> int:
        return self._added_up(self._proved.with_new_nodes())

    @lazy
    def lasting(self) -> int:
        if self._proved.immediate_claim:
            return self._total
        return max(self._under_any_load, self._after(self._rollout))

    @property
    def is_exact(self) -> bool:
        return self.at_creation == self.worst.reached and not self._is_rationed

    @property
    def needs_provisioning(self) -> bool:
        shared = self._domains < sum(len(each.domains) for each in self.proofs)
        return self.at_creation > self.worst.most and not (shared or self._is_rationed)

    def verdict(self, shown: int, seen: int) -> Guarantee:
        """The most in one domain is `shown` in the session's own layout, and `seen` in any run."""
        even = self.lasting <= -(-self._total // max(self._domains, 1))
        even = even and self.lasting < self._total
        promised = self.lasting if even else self.at_creation
        most, breach = self._breach(promised, shown, seen)
        if claim := self._proved.immediate_claim:
            why = f"a provisioner picks the zone of the claim {claim}, and the pod must follow it"
            return Guarantee(self._total, f"Not guaranteed: {why}.", breach=why)
        if even and not breach:
            assumed = " on the assumed nodes" * self._session.cluster.nodes_assumed
            is_tight = self.lasting == self.at_creation
            text = (
                f"Guaranteed{assumed} by {self.worst.rule if is_tight else 'its hard rules'}: "
                f"at most {self._share(most)}, at creation and after every finished rollout."
            )
            return Guarantee(most if seen > self.at_creation else self.at_creation, text, True)
        if not breach and self.lasting > self._under_any_load:
            breach = self._by_a_rollout(self.lasting)
        if not breach:
            loose = self._under_any_load > self.at_creation
            breach = self._by_other_pods(self._under_any_load) if loose else ""
            return Guarantee(most, self._about_creation(), breach=breach)
        limit = f"at most {self._share(self.at_creation)} at creation"
        by = f", by {self.worst.rule}" * (self.at_creation < self._total)
        return Guarantee(most, f"Not guaranteed: {limit}{by}, but {breach}.", breach=breach)

    def _breach(self, promised: int, shown: int, seen: int) -> tuple[int, str]:
        """The most that the session can leave in one domain, and why, if that is over the limit."""
        placement, workload = self._session.placement, self._workload
        most, why = promised, ""
        for cause, history in histories(self._session, workload, self._total):
            if (bound := self._after(history)) > most:
                most, why = bound, f"{cause} can leave up to {bound}"
                if bound == self._under_any_load:
                    why = self._by_other_pods(bound)
                elif bound == self.lasting and history == self._rollout:
                    why = self._by_a_rollout(bound)
        if seen <= most:
            return most, why
        pods = placement.placed(workload.id)
        if shown == seen and all(pod.state is PodState.RUNNING for pod in pods):
            return seen, f"{seen} run {in_one(self._key)} now, and running pods never move"
        if seen <= self._under_any_load:
            return self._under_any_load, self._by_other_pods(self._under_any_load)
        if placement.stages or any(pod.revision != workload.revision for pod in pods):
            return seen, f"pods that are left from before, as in a stuck rollout, make it {seen}"
        return seen, f"some runs have {seen}, as other pods land elsewhere"

    def _by_a_rollout(self, bound: int) -> str:
        if self._rollout.partitioned:
            return f"a rollout that a partition stops can leave up to {bound}"
        how = " without matchLabelKeys" if self._rollout.old_pods else ""
        return f"a rollout{how} can leave up to {bound}"

    def _by_other_pods(self, bound: int) -> str:
        if self._proved.counts_other_pods():
            return f"the other pods that its spread counts can make it {bound}"
        return f"under another load it could be {bound}"

    def _about_creation(self) -> str:
        most, worst = self.at_creation, self.worst
        share = self._share(most)
        if self._is_rationed:
            return f"Only a bound: at most {share}; the proxy pod's rules may allow fewer."
        if self.needs_provisioning:
            return (
                f"Not guaranteed: these nodes allow {self._share(worst.most)}, "
                f"but with an autoscaler it could be {most}."
            )
        if most > worst.most:
            return f"Only a bound: at most {share}, since clusters have one in common."
        if not self.is_exact:
            return (
                f"Only a bound: at most {share}; the search was cut short, "
                f"having found a layout with {worst.reached}."
            )
        if self._total == 1:
            return "It has a single replica."
        if most == self._total:
            return f"Not guaranteed: the hard rules allow all {most} replicas {in_one(self._key)}."
        if most < self._under_any_load:
            return (
                f"Not guaranteed: at most {share} by {worst.rule} under today's load, "
                f"but {self._by_other_pods(self._under_any_load)}."
            )
        return f"Not guaranteed: the hard rules allow {share}; more is barred by {worst.rule}."

    def _share(self, most: int) -> str:
        return f"{most} of {self._total} replicas {in_one(self._key)}"

    def _after(self, history: History) -> int:
        return self._added_up(self._proved.after(history))

    def _added_up(self, bounds: Iterable[int]) -> int:
        """Clusters may have a zone in common."""
        if len(self.proofs) == 1:
            return min(self._total, max(self.worst.most, *(bounds if self.worst.domains else [0])))
        totals = Counter[str | None]()
        for proof, bound in zip(self.proofs, bounds, strict=True):
            totals.update(dict.fromkeys(proof.domains, max(proof.most, bound)))
        return min(self._total, max([self.worst.most, *totals.values()]))

    @lazy
    def _under_any_load(self) -> int:
        return self._after(History())

    @lazy
    def _rollout(self) -> History:
        return any_rollout(self._workload, self._total)

    @lazy
    def _domains(self) -> int:
        first, *others = (each.domains for each in self.proofs)
        return len(first.union(*others) if others else first)

    @property
    def _is_rationed(self) -> bool:
        return self._proved.rationed and self.at_creation > 1
