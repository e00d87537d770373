"""Goals about the distance to another workload."""

from functools import partial

from msgspec import Struct

from podgrid_engine.editing.presets import apart_rule, near_rule
from podgrid_engine.findings.context import CheckContext
from podgrid_engine.findings.evidence.constraints import Constraint, constraints_of, domain_noun
from podgrid_engine.findings.evidence.domains import positions_of, reachable_domains
from podgrid_engine.findings.finding import Suggestions
from podgrid_engine.findings.fixes.suggesting import adding
from podgrid_engine.findings.goals.goal import Goal
from podgrid_engine.model.labels import HOSTNAME, REGION, ZONE
from podgrid_engine.model.workload import Workload
from podgrid_engine.support.errors import InputError

# From the smallest to the largest: pods in different zones are on different nodes too.
_NESTED = (HOSTNAME, ZONE, REGION)


class _Relation(Goal, Struct, frozen=True):
    # A workload's id.
    other: str
    key: str
    rank = -1

    @property
    def other_name(self) -> str:
        return self.other.split("/", 2)[-1]

    def other_in(self, context: CheckContext) -> Workload:
        if self.other not in context.cluster.workloads:
            raise InputError(f"There is no workload {self.other}")
        return context.cluster.workloads[self.other]

    def shared_and_free(
        self, context: CheckContext, workload: Workload
    ) -> tuple[set[int], set[int]]:
        """The domains in the pods' reach that hold pods of the other workload, and the rest."""
        pod, nodes = context.sample(workload), context.nodes
        reachable = set(reachable_domains(context, pod, self.key).tolist() if pod else ())
        theirs = positions_of(nodes, context.placement.placed(self.other))
        taken = set(nodes.topology(self.key).codes[theirs].tolist())
        return reachable & taken, reachable - taken


class ApartFrom(_Relation, frozen=True):
    key: str = HOSTNAME

    @property
    def title(self) -> str:
        return f"Never share a {domain_noun(self.key)} with {self.other_name}"

    def proof(self, context: CheckContext, workload: Workload) -> str:
        other = self.other_in(context)
        # Either one's rule binds both.
        terms = [*_aimed(context, workload, other), *_aimed(context, other, workload)]
        if any(not each.attracts and _holds(each, self.key, each.key) for each in terms):
            return f"no replica can share a {domain_noun(self.key)} with {other.title}"
        return ""

    def lack(self, context: CheckContext, workload: Workload) -> str:
        noun = domain_noun(self.key)
        if self.key not in context.nodes.label_keys:
            return f"The cluster lacks {noun}s: no node has the label {self.key}."
        if self.shared_and_free(context, workload)[1]:
            return ""
        return f"The cluster lacks a {noun}: {self.other_name} is in each that the pods can reach."

    def steps(self, context: CheckContext, workload: Workload) -> Suggestions:
        other = self.other_in(context)
        title = f"require a {domain_noun(self.key)} without {other.title}"
        rule = partial(apart_rule, context.session, workload, other, self.key)
        yield adding(context, workload, title, rule)


class Near(_Relation, frozen=True):
    key: str = ZONE

    @property
    def title(self) -> str:
        return f"Share a {domain_noun(self.key)} with {self.other_name}"

    def proof(self, context: CheckContext, workload: Workload) -> str:
        other = self.other_in(context)
        for each in _aimed(context, workload, other):
            only_them = list(context.owners(each.selection)) == [other.id]
            if each.attracts and only_them and _holds(each, each.key, self.key):
                return f"each replica needs a {domain_noun(self.key)} that has {other.title}"
        return ""

    def lack(self, context: CheckContext, workload: Workload) -> str:
        if self.shared_and_free(context, workload)[0]:
            return ""
        noun = domain_noun(self.key)
        return f"The cluster lacks a pod of {self.other_name} in a {noun} that the pods can reach."

    def steps(self, context: CheckContext, workload: Workload) -> Suggestions:
        other = self.other_in(context)
        title = f"require a {domain_noun(self.key)} with {other.title}"
        rule = partial(near_rule, context.session, workload, other, self.key)
        yield adding(context, workload, title, rule)


def _aimed(context: CheckContext, workload: Workload, target: Workload) -> list[Constraint]:
    """The required affinity terms of one workload that pick every pod of another."""
    pods = context.placement.pods_of(target.id) or list(filter(None, [context.sample(target)]))
    return [
        each
        for each in constraints_of(context, workload)
        if each.required and not each.is_spread and pods and all(map(each.selection.matches, pods))
    ]


def _holds(term: Constraint, inner: str, outer: str) -> bool:
    """Whether each `inner` domain lies in one `outer`, and the term works wherever pods may go."""
    nested = {inner, outer} <= {*_NESTED} and _NESTED.index(inner) < _NESTED.index(outer)
    unlabelled = term.context.reach(term.pod) & ~term.context.nodes.topology(term.key).present
    return (inner == outer or nested) and (term.attracts or not unlabelled.any())
