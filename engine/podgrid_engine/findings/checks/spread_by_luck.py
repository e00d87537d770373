from collections.abc import Iterator
from functools import partial

from podgrid_engine.analysis.domains import in_one
from podgrid_engine.analysis.worst_case import worst_case
from podgrid_engine.editing.presets import spread_rule
from podgrid_engine.findings.check import OBSTACLE, Check, Topic
from podgrid_engine.findings.context import CheckContext, anchor
from podgrid_engine.findings.evidence.surroundings import surroundings
from podgrid_engine.findings.evidence.unguaranteed import UnguaranteedSpread, affordable, chances_of
from podgrid_engine.findings.finding import (
    Finding,
    Severity,
    Suggestions,
)
from podgrid_engine.findings.fixes.suggesting import adding
from podgrid_engine.model.labels import HOSTNAME
from podgrid_engine.model.workload import Location, Workload
from podgrid_engine.support.text import counted


class SpreadByLuck(Check):
    """The replicas are spread evenly, or can be, but no hard rule keeps them so.

    The workload has a spread or an anti-affinity of its own, but no hard rule keeps it even over
    zones, or over a key that it only prefers. Scores shift with load, so only a required rule is a
    guarantee.

    The check takes the first 3 to 50 runs of `podgrid place --runs`, fewer the more pods there are
    to place. A domain is crowded when it holds a quarter more than its even share. It is a warning
    if some runs are crowded. If none is, only the verdict `lucky` of `podgrid place` says so. Jobs
    and hooks are left alone. With many such workloads, the smallest are tried and a note counts
    the rest.

    Those runs draw each tie at random, as Kubernetes does up to 1.34. Later releases tend to go by
    the order of the nodes, so for them a fifth as many runs do that too.

    On three zones of two nodes, the example leaves two of three replicas in one zone in three of
    five runs with random ties.

    The fixes add a required or a preferred spread, or make the preference required. A `maxSkew` as
    large as the replica count is set to 1.

    ```yaml
    topologySpreadConstraints:
      - maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: DoNotSchedule
        labelSelector: {matchLabels: {app: ledger}}
    ```
    """

    id = "spread-by-luck"
    topic = Topic.LUCK_AND_OUTAGES
    depth = OBSTACLE
    rehearses = True

    def check(self, context: CheckContext) -> Iterator[Finding]:
        tried, untried = affordable(context)
        ahead = context.trying_ahead("Trying luck", tried, partial(_is_cleared, context))
        for workload, is_cleared in ahead:
            chance = _first_lucky(context, workload, bool(is_cleared))
            if chance and (finding := self._reported_already(chance) or self._counted(chance)):
                yield finding
        if untried:
            message = (
                f"Luck was not tried for {counted(untried, 'workload')}, to save time; "
                "podgrid place --runs gives the odds."
            )
            yield Finding(self.id, Severity.NOTE, None, message, None)

    def recheck(self, finding: Finding, context: CheckContext) -> Iterator[Finding]:
        """A proof needs no odds, and a fix that settles the finding's key needs no runs at all."""
        for workload in affordable(context)[0]:
            for chance in chances_of(context, workload):
                if chance.key == finding.subject and chance.is_luck:
                    yield self._warning(chance, "An even spread is luck.")

    def gain(self, finding: Finding, before: CheckContext, after: CheckContext) -> str:
        id_, key = finding.workload or "", str(finding.subject)
        worst = worst_case(after.session, id_, key)
        if worst.guaranteed:
            return f"at most {worst.most} {in_one(key)}, guaranteed"
        if worst.rule and not chances_of(after, after.cluster.workloads[id_]):
            return f"at most {worst.at_creation} {in_one(key)} at creation, though not guaranteed"
        for chance in chances_of(after, after.cluster.workloads[id_]):
            if chance.key == key and not (chance.crowded or chance.crowded_by_order):
                return f"even in all {len(chance.outcomes)} runs, though not guaranteed"
        return ""

    def _reported_already(self, chance: UnguaranteedSpread) -> Finding | None:
        """Apps that share a file share its finding, and the report gives the odds of the first."""
        earlier, here = chance.context.earlier, _location(chance)
        identity = self.id, chance.workload.id, chance.key
        for each in earlier.reported.get(identity, ()) if earlier and here else ():
            if each.location == here:
                return self._warning(chance, each.message)
        return None

    def _counted(self, chance: UnguaranteedSpread) -> Finding | None:
        drawn, by_order = chance.crowded, chance.crowded_by_order
        number, number_by_order = len(chance.outcomes), len(chance.outcomes_by_order)
        crowded = drawn + by_order
        # The odds start again if a replica gets stuck, so the first runs may not be among these.
        if not crowded or (len(crowded) == number + number_by_order and not chance.holds_today):
            return None
        least = min(crowded)
        most = f"{least}" if least == max(crowded) else f"{least} or more"
        runs = f"{len(drawn)} of {number} runs"
        if number_by_order:
            runs += f" with random ties and {len(by_order)} of {number_by_order} by node order"
        message = (
            f"An even spread is luck: {'created anew, ' * bool(chance.anew)}it has {most} of "
            f"{chance.replicas} replicas "
            f"{in_one(chance.key)} in {runs}, {chance.cause}."
        )
        return self._warning(chance, message)

    def _warning(self, chance: UnguaranteedSpread, message: str) -> Finding:
        return Finding(
            self.id,
            Severity.WARNING,
            chance.workload.id,
            message,
            _location(chance),
            subject=chance.key,
            explains=chance.symptoms,
            suggest=partial(_suggest, chance),
        )


def _is_cleared(context: CheckContext, workload: Workload) -> bool:
    """Whether runs of its own show no luck. Runs that several workloads share are not made here."""
    return all(each.anew and not each.is_luck for each in chances_of(context, workload))


def _first_lucky(
    context: CheckContext, workload: Workload, is_cleared: bool
) -> UnguaranteedSpread | None:
    """Later apps learn the same about the workload, whichever core has cleared it."""
    earlier = context.earlier
    around = earlier and surroundings(context, workload)
    if earlier and around in earlier.without_luck:
        return None
    chances = () if is_cleared else chances_of(context, workload)
    found = next((each for each in chances if each.is_luck), None)
    if earlier and around and not found:
        earlier.without_luck.add(around)
    return found


def _location(chance: UnguaranteedSpread) -> Location | None:
    return anchor(chance.workload, (chance.preference or chance.slack or chance.rules[0]).path)


def _suggest(chance: UnguaranteedSpread) -> Suggestions:
    context, workload, preference = chance.context, chance.workload, chance.preference
    over = "nodes" if chance.key == HOSTNAME else chance.key
    over = "zones" if chance.key == context.placement.zone_key else over

    if chance.slack:
        yield chance.slack.hardened()
        return
    if not (preference and preference.is_spread):
        hard = partial(spread_rule, context.session, workload, chance.key)
        yield adding(context, workload, f"Require a spread over {over}", hard)
    if preference:
        yield preference.hardened()
    else:
        soft = partial(spread_rule, context.session, workload, chance.key, required=False)
        yield adding(context, workload, f"Prefer a spread over {over}", soft)
