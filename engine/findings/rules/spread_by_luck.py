from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import islice

import numpy as np

from podgrid.engine.findings.constraints import Constraint, constraints_of
from podgrid.engine.findings.crowding import BATCH_KINDS
from podgrid.engine.findings.finding import (
    SHARED_NODE,
    SHARED_ZONE,
    Finding,
    Severity,
    Suggestions,
)
from podgrid.engine.findings.rule import OBSTACLE, FindingRule
from podgrid.engine.findings.scene import Scene, anchor, per_scene
from podgrid.engine.findings.spanning import revising_all, with_fields
from podgrid.engine.findings.suggesting import adding, flipping
from podgrid.engine.findings.usable import positions_of
from podgrid.engine.model.labels import HOSTNAME
from podgrid.engine.model.pod import Pod, PodState
from podgrid.engine.model.shape import Spread
from podgrid.engine.model.workload import Workload
from podgrid.engine.rehearsal.clusters.presence import election_of
from podgrid.engine.rehearsal.odds import runs
from podgrid.engine.rehearsal.worst_case import in_one, worst_case
from podgrid.engine.rules.presets import spread_rule
from podgrid.engine.rules.rule import Rule
from podgrid.engine.text import counted

# Work is counted in pods placed, not in seconds, so that every machine gives the same findings.
_WORK_FOR_ONE = 200
_WORK_FOR_ALL = 6000
_NODES_THAT_DOUBLE_IT = 2500
_BYSTANDERS_TO_A_POD = 400
_FEWEST_RUNS, _MOST_RUNS = 3, 50
# A domain is crowded at this many times its even share: 2 for 1 and 5 for 4, but not 21 for 20.
_CROWDED = 1.25


class SpreadByLuck(FindingRule):
    """The replicas are spread evenly, or can be, but no hard rule keeps them so.

    The workload is placed anew many times, with other tie-breaks. It is a warning if some runs
    crowd a zone, or a domain that it prefers to spread over. If the spread holds in every run, it
    is a note: scores shift with load, and only a required rule is a guarantee.
    """

    id = "spread-by-luck"
    depth = OBSTACLE
    rehearses = True

    def check(self, scene: Scene) -> Iterator[Finding]:
        hopeful = [each for each in scene.workloads if _chances(scene, each)]
        work, untried = 0.0, 0
        # The fewer the replicas, the more one of them matters, and the less the runs cost.
        hopeful.sort(key=lambda each: each.controller.replicas or 0)
        for workload in scene.announcing("Trying luck", hopeful):
            work += _number_of_runs(scene, workload) * _work_of_a_run(scene, workload)
            if work > _WORK_FOR_ALL:
                untried += 1
                continue
            chances = _chances(scene, workload)
            found = (judge(each) for judge in (self._warning, self._note) for each in chances)
            yield from islice(filter(None, found), 1)
        if untried:
            message = (
                f"Luck was not tried for {counted(untried, 'workload')} with the most replicas; "
                "podgrid place --runs gives the odds."
            )
            yield Finding(self.id, Severity.NOTE, None, message, None)

    def gain(self, finding: Finding, before: Scene, after: Scene) -> str:
        id_, key = finding.workload or "", str(finding.subject)
        worst = worst_case(after.session, id_, key)
        if worst.guaranteed:
            return f"at most {worst.most} {in_one(key)}, guaranteed"
        for chance in _chances(after, after.cluster.workloads[id_]):
            if chance.key == key and not chance.crowded:
                return f"even in all {len(chance.outcomes)} runs, though not guaranteed"
        return ""

    def _warning(self, chance: "_Chance") -> Finding | None:
        crowded, number = chance.crowded, len(chance.outcomes)
        if not crowded or (len(crowded) == number and not chance.holds_today):
            return None
        least = min(crowded)
        most = f"{least}" if least == max(crowded) else f"{least} or more"
        message = (
            f"An even spread is luck: created anew, it has {most} of {chance.replicas} replicas "
            f"{in_one(chance.key)} in {len(crowded)} of {number} runs, {chance.cause}."
        )
        return self._finding(chance, Severity.WARNING, message)

    def _note(self, chance: "_Chance") -> Finding | None:
        if chance.crowded or not chance.holds_today:
            return None
        worst = worst_case(chance.scene.session, chance.workload.id, chance.key)
        if not ((worst.exact or worst.needs_growth) and chance.is_crowded(worst.most)):
            return None
        hope = chance.preference.title if chance.preference else "even spread over zones"
        message = (
            f"The {hope} held in all {len(chance.outcomes)} runs, but is not "
            f"guaranteed: under another load, {worst.most} of {chance.replicas} replicas could be "
            f"{in_one(chance.key)}."
        )
        return self._finding(chance, Severity.NOTE, message)

    def _finding(self, chance: "_Chance", severity: Severity, message: str) -> Finding:
        workload, rule = chance.workload, chance.preference or chance.slack or chance.rules[0]
        return Finding(
            self.id,
            severity,
            workload.id,
            message,
            anchor(workload, rule.path),
            subject=chance.key,
            explains=chance.symptoms,
            suggest=partial(_suggest, chance),
        )


@dataclass(frozen=True)
class _Chance:
    """A workload, and a topology key over which no hard rule of its own spreads it."""

    scene: Scene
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
        return (SHARED_ZONE,) if self.key == self.scene.placement.zone_key and minority else ()

    @property
    def even(self) -> int:
        return -(-self.replicas // self.domains)

    @cached_property
    def domains(self) -> int:
        topology = self.scene.nodes.topology(self.key)
        codes = topology.codes[self.scene.reach(self.rules[0].pod) & topology.present]
        return int(np.count_nonzero(np.bincount(codes)))

    @cached_property
    def holds_today(self) -> bool:
        return not self.is_crowded(self._most(self.pods))

    @cached_property
    def outcomes(self) -> list[int]:
        """The most replicas in one domain, for each run."""
        return list(map(self._most, _layouts(self.scene, self.workload)))

    @property
    def crowded(self) -> list[int]:
        return list(filter(self.is_crowded, self.outcomes))

    def is_crowded(self, most: int) -> bool:
        return most >= _CROWDED * self.even

    def _most(self, pods: Sequence[Pod]) -> int:
        nodes = self.scene.nodes
        positions = positions_of(nodes, pods)
        topology = nodes.topology(self.key)
        totals = np.bincount(topology.codes[positions], minlength=len(topology.values) + 1)
        return int(totals[:-1].max())


@per_scene
def _chances(scene: Scene, workload: Workload) -> Sequence[_Chance]:
    """Only where the user has asked for a spread of some kind. Zones come first."""
    replicas = workload.controller.replicas or 0
    # Admiralty picks the cluster first, and no rule of the template has a say in that.
    if replicas < 2 or workload.kind in BATCH_KINDS or election_of(workload, scene.cluster.catalog):
        return ()
    own = [c for c in constraints_of(scene, workload) if not c.attracts and c.selects_itself]
    rules = [c for c in own if c.key in scene.nodes.label_keys and c.is_users("topologyKey")]
    pods = scene.placement.pods_of(workload.id) if rules else ()
    if not pods or not all(pod.is_placed for pod in pods):
        return ()
    keys = dict.fromkeys([scene.placement.zone_key, *(each.key for each in rules)])
    settled = {
        each.key
        for each in own
        if each.required and not (isinstance(each.term, Spread) and each.term.max_skew >= replicas)
    }
    chances = [_Chance(scene, workload, key, rules, pods) for key in keys if key not in settled]
    # Running pods that are crowded already are past luck, and other rules report them.
    running = any(pod.state is PodState.RUNNING for pod in pods)
    return [each for each in chances if each.domains > 1 and (each.holds_today or not running)]


@per_scene
def _layouts(scene: Scene, workload: Workload) -> list[list[Pod]]:
    placements = islice(runs(scene.session, anew=workload.id), _number_of_runs(scene, workload))
    return [placement.placed(workload.id) for placement in placements]


def _work_of_a_run(scene: Scene, workload: Workload) -> float:
    placing = (workload.controller.replicas or 0) * (1 + len(scene.nodes) / _NODES_THAT_DOUBLE_IT)
    return placing + len(scene.cluster.workloads) / _BYSTANDERS_TO_A_POD


def _number_of_runs(scene: Scene, workload: Workload) -> int:
    affordable = round(_WORK_FOR_ONE / _work_of_a_run(scene, workload))
    return max(_FEWEST_RUNS, min(_MOST_RUNS, affordable))


def _suggest(chance: _Chance) -> Suggestions:
    scene, workload, preference = chance.scene, chance.workload, chance.preference
    over = "nodes" if chance.key == HOSTNAME else chance.key
    over = "zones" if chance.key == scene.placement.zone_key else over

    def spread(required: bool) -> Rule:
        rule = spread_rule(scene.session, workload, chance.key, required=required)
        if not required:
            return rule
        # Without these, it would strand replacements in an outage, and be skewed by a rollout.
        label = workload.revision_label if workload.kind == "Deployment" else None
        extra = {"nodeTaintsPolicy": "Honor", **({"matchLabelKeys": [label]} if label else {})}
        return replace(rule, value={**rule.value, **extra})

    if chance.slack:
        tighten = with_fields(maxSkew=1)
        yield revising_all(scene, workload, "Set maxSkew to 1", chance.slack.path, tighten)
        return
    if not (preference and preference.is_spread):
        yield adding(scene, workload, f"Require a spread over {over}", partial(spread, True))
    if preference:
        title = f"Make the {preference.title.removeprefix('preferred ')} required"
        yield flipping(scene, workload, title, preference.path)
    else:
        yield adding(scene, workload, f"Prefer a spread over {over}", partial(spread, False))
