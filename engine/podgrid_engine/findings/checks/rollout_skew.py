from collections.abc import Iterator, Mapping
from functools import partial

from podgrid_engine.editing.kinds import SPREAD
from podgrid_engine.editing.presets import revision_key
from podgrid_engine.findings.check import Check, Topic
from podgrid_engine.findings.context import CheckContext, anchor
from podgrid_engine.findings.evidence.constraints import Constraint, constraints_of
from podgrid_engine.findings.evidence.next_rollouts import failure_of, rolled_ahead
from podgrid_engine.findings.finding import Finding, Severity, Suggestions
from podgrid_engine.findings.fixes.suggesting import setting
from podgrid_engine.model.paths import value_at
from podgrid_engine.model.shape import Spread
from podgrid_engine.model.workload import Workload
from podgrid_engine.support import shortcuts
from podgrid_engine.support.text import layout

_MOST_DOMAINS_SHOWN = 8


class RolloutSkew(Check):
    """A rollout would leave the replicas less evenly spread than maxSkew allows.

    A spread constraint counts old and new pods together, so each new pod is placed by a balance
    that changes as soon as old pods leave. Nothing moves pods afterwards. Ties matter, so a small
    workload is rolled up to eight times in a row. It is a warning for `DoNotSchedule`, and a note
    for `ScheduleAnyway`, which promised nothing.

    The fix adds the revision's label to `matchLabelKeys`, so that only pods of one revision count.

    ```yaml
    - maxSkew: 1
      topologyKey: topology.kubernetes.io/zone
      whenUnsatisfiable: DoNotSchedule   # needs matchLabelKeys: [pod-template-hash]
    ```
    """

    id = "rollout-skew"
    topic = Topic.ROLLOUTS_AND_DRAINS
    rehearses = True

    def check(self, context: CheckContext) -> Iterator[Finding]:
        find = partial(self._findings, context)
        for workload in rolled_ahead(context, "Looking for rollouts that skew", find):
            yield from find(workload)

    def _findings(self, context: CheckContext, workload: Workload) -> list[Finding]:
        spreads = [each for each in constraints_of(context, workload) if _mixes_revisions(each)]
        if shortcuts.enabled and all(map(_is_slack, spreads)):
            return []
        if not (spreads and (failure := failure_of(context, workload))):
            return []
        skewed = (each for each in spreads if each.path in failure.skewed)
        return [self._finding(each, failure.skewed[each.path], failure.number) for each in skewed]

    def gain(self, finding: Finding, before: CheckContext, after: CheckContext) -> str:
        return "old pods no longer count in a rollout"

    def _finding(self, spread: Constraint, counts: Mapping[str, int], rollouts: int) -> Finding:
        workload, pods = spread.workload, counts.values()
        lead = "The next rollout" if rollouts == 1 else f"A run of {rollouts} rollouts"
        where = " on the assumed nodes" if spread.context.cluster.nodes_assumed else ""
        shape = layout(pods) if len(pods) <= _MOST_DOMAINS_SHOWN else f"{min(pods)} to {max(pods)}"
        max_skew = value_at(workload.template, (*spread.path, "maxSkew"))
        return Finding(
            self.id,
            Severity.WARNING if spread.required else Severity.NOTE,
            workload.id,
            f"{lead} can leave the {spread.title} at {shape}{where}, though it allows a "
            f"difference of {max_skew}: it counts old pods that are about to go, because "
            f"matchLabelKeys lacks {workload.revision_label}.",
            anchor(workload, spread.path),
            subject=(spread.key, spread.required),
            suggest=partial(_suggest, spread),
        )


def _label_keys(spread: Constraint) -> list[str]:
    return list(value_at(spread.workload.template, (*spread.path, "matchLabelKeys"), []))


def _mixes_revisions(each: Constraint) -> bool:
    label = each.workload.revision_label
    return (
        each.is_spread
        and each.selects_itself
        and label is not None
        and label not in _label_keys(each)
    )


def _is_slack(spread: Constraint) -> bool:
    """Whether it counts too few pods for any layout to exceed its maxSkew."""
    context, workload, term = spread.context, spread.workload, spread.term
    pods = len(context.placement.store.pods_of(workload.id))
    return (
        isinstance(term, Spread)
        and not workload.per_node
        and max(pods, workload.controller.replicas or 0) <= term.max_skew
        and list(context.owners(spread.selection)) == [workload.id]
    )


def _suggest(spread: Constraint) -> Suggestions:
    workload = spread.workload
    label = revision_key(spread.context.session, workload, SPREAD)
    # Workloads that share a spread have a revision each, and would stop counting each other.
    if label is None or spread.shared_as:
        return
    keys = {(*spread.path, "matchLabelKeys"): [*_label_keys(spread), label]}
    yield setting(spread.context, workload, f"Add {label} to matchLabelKeys", keys)
