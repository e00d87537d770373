from collections.abc import Iterator
from functools import partial
from itertools import islice

from podgrid.engine.findings.chances import Chance, chances_of, work_of_trying
from podgrid.engine.findings.finding import (
    Finding,
    Severity,
    Suggestions,
)
from podgrid.engine.findings.rule import OBSTACLE, FindingRule
from podgrid.engine.findings.scene import Scene, anchor
from podgrid.engine.findings.separation import spread_evenly
from podgrid.engine.findings.spanning import revising_all, with_fields
from podgrid.engine.findings.suggesting import adding, flipping
from podgrid.engine.model.labels import HOSTNAME
from podgrid.engine.rehearsal.worst_case import in_one, worst_case
from podgrid.engine.rules.presets import spread_rule
from podgrid.engine.text import counted

# In pods placed.
_WORK_FOR_ALL = 6000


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
        hopeful = [each for each in scene.workloads if chances_of(scene, each)]
        work, untried = 0.0, 0
        # The fewer the replicas, the more one of them matters, and the less the runs cost.
        hopeful.sort(key=lambda each: each.controller.replicas or 0)
        for workload in scene.announcing("Trying luck", hopeful):
            work += work_of_trying(scene, workload)
            if work > _WORK_FOR_ALL:
                untried += 1
                continue
            chances = chances_of(scene, workload)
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
        for chance in chances_of(after, after.cluster.workloads[id_]):
            if chance.key == key and not chance.crowded:
                return f"even in all {len(chance.outcomes)} runs, though not guaranteed"
        return ""

    def _warning(self, chance: Chance) -> Finding | None:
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

    def _note(self, chance: Chance) -> Finding | None:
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

    def _finding(self, chance: Chance, severity: Severity, message: str) -> Finding:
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


def _suggest(chance: Chance) -> Suggestions:
    scene, workload, preference = chance.scene, chance.workload, chance.preference
    over = "nodes" if chance.key == HOSTNAME else chance.key
    over = "zones" if chance.key == scene.placement.zone_key else over

    if chance.slack:
        tighten = with_fields(maxSkew=1)
        yield revising_all(scene, workload, "Set maxSkew to 1", chance.slack.path, tighten)
        return
    if not (preference and preference.is_spread):
        hard = partial(spread_evenly, scene.session, workload, chance.key)
        yield adding(scene, workload, f"Require a spread over {over}", hard)
    if preference:
        title = f"Make the {preference.title.removeprefix('preferred ')} required"
        yield flipping(scene, workload, title, preference.path)
    else:
        soft = partial(spread_rule, scene.session, workload, chance.key, required=False)
        yield adding(scene, workload, f"Prefer a spread over {over}", soft)
