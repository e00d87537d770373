"""The changes that may improve a verdict, in the order in which an expert would try them."""

from collections.abc import Iterator
from functools import partial

from msgspec.structs import replace

from podgrid_engine.analysis.verdicts import Verdict, VerdictLevel
from podgrid_engine.analysis.verdicts.crowding import shares
from podgrid_engine.editing.presets import completed
from podgrid_engine.editing.template_fields import rule_at
from podgrid_engine.explain.node_models import node_models
from podgrid_engine.findings.context import CheckContext
from podgrid_engine.findings.evidence.constraints import Constraint, constraints_of
from podgrid_engine.findings.evidence.pending import stuck_of
from podgrid_engine.findings.finding import Suggestions
from podgrid_engine.findings.fixes.amending import amended
from podgrid_engine.findings.fixes.capacity import adding_nodes
from podgrid_engine.findings.fixes.first import cures_for_pending
from podgrid_engine.findings.fixes.separation import separating
from podgrid_engine.findings.fixes.spanning import revising_all
from podgrid_engine.findings.fixes.unpinning import unpinning
from podgrid_engine.findings.goals.survival import KeepQuorum, Survive
from podgrid_engine.findings.run import check
from podgrid_engine.model.labels import HOSTNAME, ZONE
from podgrid_engine.model.workload import Workload
from podgrid_engine.support.errors import InputError
from podgrid_engine.support.text import listed
from podgrid_engine.whatif.proof import Suggestion
from podgrid_engine.workloads.controllers.stateful_set import keeps_names
from podgrid_engine.workloads.quorum import keeps_quorum


def candidates(context: CheckContext, workload: Workload, found: Verdict) -> Suggestions:
    if found.level is VerdictLevel.STUCK:
        # In the order of `check`, so that both give the same advice.
        for cure in cures_for_pending(context.session, workload.id):
            yield from (fix.suggestion for fix in cure.ranked(amended))
        yield from _from_findings(context, workload)
        yield from _more_nodes(context, workload)
    elif found.level is VerdictLevel.SINGLE:
        yield from _more_replicas(context, workload)
    else:
        yield from _from_findings(context, workload)
        yield from _stricter_rules(context, workload)
        if keeps_quorum(workload):
            yield from _for_goal(context, workload, KeepQuorum)
        yield from _more_nodes(context, workload)


def _from_findings(context: CheckContext, workload: Workload) -> Suggestions:
    for finding in check(context.session, rehearse=False, only=[workload.id]):
        if finding.workload == workload.id:
            yield from finding.suggest()


def _stricter_rules(context: CheckContext, workload: Workload) -> Suggestions:
    spreads = [c for c in constraints_of(context, workload) if c.is_spread and c.separates]
    for share in shares(context.placement, workload):
        present = [each for each in spreads if each.required and each.key == share.key]
        yield from map(_completing, present)
        yield from separating(context, workload, share.key)
        yield unpinning(context, workload, share.key)


def _completing(spread: Constraint) -> Suggestion | None:
    """A required spread, with the fields that make it outlast a rollout and an outage."""
    context, workload = spread.context, spread.workload
    try:
        rule = rule_at(context.session, workload, spread.path)
    except InputError:
        return None
    complete = completed(context.session, rule).value
    added = [name for name, value in complete.items() if rule.value.get(name) != value]
    if not added:
        return None
    names = listed(name + ": Honor" * (name == "nodeTaintsPolicy") for name in added)
    title, revise = f"Add {names} to the {spread.title}", partial(completed, context.session)
    suggestion = revising_all(context, workload, title, spread.path, revise)
    return suggestion and replace(suggestion, family=f"hard {spread.key}")


def _more_replicas(context: CheckContext, workload: Workload) -> Suggestions:
    """Not for a pod with an identity or a volume: a second one is no copy of the first."""
    pod = context.sample(workload)
    if pod and not pod.claims and not keeps_names(workload):
        price = "the program must be able to run twice"
        for each in filter(None, _for_goal(context, workload, Survive)):
            yield replace(each, price=price, family="replicas")


def _for_goal(
    context: CheckContext, workload: Workload, goal: type[Survive | KeepQuorum]
) -> Suggestions:
    for share in shares(context.placement, workload)[:1]:
        key = HOSTNAME if share.key == HOSTNAME else ZONE
        for each in filter(None, goal(key).steps(context, workload)):
            yield replace(each, title=each.title[:1].upper() + each.title[1:])


def _more_nodes(context: CheckContext, workload: Workload) -> Iterator[Suggestion]:
    pending = stuck_of(context, workload)
    pod = pending.pod if pending else context.sample(workload)
    # A node more among invented ones is nothing that the user could go and do.
    if pod is None or context.cluster.nodes_assumed:
        return
    for model in node_models(context.placement, context.state, pod):
        yield adding_nodes([model])
