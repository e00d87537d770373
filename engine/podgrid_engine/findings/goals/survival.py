"""Goals that limit how many replicas one zone or node may hold."""

from functools import partial
from itertools import count

from msgspec import Struct
from msgspec.structs import replace

from podgrid_engine.analysis.worst_case import worst_case
from podgrid_engine.editing.draft import Draft
from podgrid_engine.editing.one_key import is_empty, take_preset
from podgrid_engine.editing.presets import apart_rule, spread_rule
from podgrid_engine.editing.rule import Rule
from podgrid_engine.editing.writing import titled, write_rule
from podgrid_engine.findings.context import CheckContext
from podgrid_engine.findings.evidence.constraints import domain_noun
from podgrid_engine.findings.evidence.domains import domain_names, reachable_domains
from podgrid_engine.findings.finding import Suggestions
from podgrid_engine.findings.goals.goal import Goal
from podgrid_engine.model.labels import HOSTNAME, ZONE
from podgrid_engine.model.workload import Workload
from podgrid_engine.support.errors import InputError
from podgrid_engine.support.text import counted, listed
from podgrid_engine.whatif.proof import Suggestion


class _Outlasting(Goal, Struct, frozen=True):
    key: str = ZONE
    rank = 1

    def may_lose(self, replicas: int) -> int:
        raise NotImplementedError

    @property
    def fewest_domains(self) -> int:
        return next(each for each in count(1) if self.may_lose(each) >= 1)

    def proof(self, context: CheckContext, workload: Workload) -> str:
        total = workload.controller.replicas or len(context.placement.placed(workload.id))
        worst = worst_case(context.session, workload.id, self._key(context))
        # A rule that the next rollout breaks meets no goal.
        most = max(worst.most, worst.lasting)
        if not 0 < most <= self.may_lose(total):
            return ""
        return f"at most {most:,} of {total:,} replicas can share a {domain_noun(self.key)}"

    def lack(self, context: CheckContext, workload: Workload) -> str:
        key, noun = self._key(context), domain_noun(self.key)
        needed, usable = counted(self.fewest_domains, noun), self._domains(context, workload)
        if len(usable) >= self.fewest_domains:
            return ""
        if key not in context.nodes.label_keys:
            return f"The cluster lacks {noun}s: no node has the label {key}."
        existing = context.nodes.topology(key).values
        if len(existing) < self.fewest_domains:
            return f"The cluster lacks a {noun}: it takes {needed}, and has {listed(existing)}."
        others = listed(sorted({*existing} - {*usable}))
        return (
            f"It takes {needed}, but its node rules and the nodes' taints leave the pods "
            f"{listed(usable) or 'none'}: they lack a node that suits them in {others}."
        )

    def steps(self, context: CheckContext, workload: Workload) -> Suggestions:
        domains, now = len(self._domains(context, workload)), workload.controller.replicas
        if now is None or domains < self.fewest_domains:
            return
        replicas = next(n for n in count(max(now, 1)) if -(-n // domains) <= self.may_lose(n))
        session, key, noun = context.session, self._key(context), domain_noun(self.key)
        step = partial(_step, context, workload, replicas)
        yield step("", None)
        # With a skew of s, a domain that holds m leaves at least m − s to each of the others.
        too_many = self.may_lose(replicas) + 1
        loosest = too_many - (replicas - too_many) // (domains - 1) - 1
        zones = replace(self, key=ZONE)
        if self.key == HOSTNAME and len(zones._domains(context, workload)) >= self.fewest_domains:
            # What parts replicas over zones parts them over nodes, and leaves no zone to luck.
            by_zone = partial(spread_rule, session, workload, zones._key(context))
            yield step("spread evenly over zones", by_zone)
        even = partial(spread_rule, session, workload, key)
        yield step(f"spread evenly over {noun}s", even)
        if loosest > 1:
            yield step(
                f"spread over {noun}s with maxSkew {loosest}", partial(even, max_skew=loosest)
            )
        yield step(
            f"require a {noun} for each replica", partial(apart_rule, session, workload, None, key)
        )

    def _key(self, context: CheckContext) -> str:
        return context.placement.zone_key if self.key == ZONE else self.key

    def _domains(self, context: CheckContext, workload: Workload) -> list[str]:
        pod, key = context.sample(workload), self._key(context)
        return domain_names(context.nodes, key, reachable_domains(context, pod, key)) if pod else []


class Survive(_Outlasting, frozen=True):
    """Some replica is left, whichever domain is lost."""

    @property
    def title(self) -> str:
        return f"Survive the loss of a {domain_noun(self.key)}"

    def may_lose(self, replicas: int) -> int:
        return replicas - 1


class KeepQuorum(_Outlasting, frozen=True):
    """More than half of the replicas are left, whichever domain is lost."""

    rank = 0

    @property
    def title(self) -> str:
        return f"Keep a quorum through the loss of a {domain_noun(self.key)}"

    def may_lose(self, replicas: int) -> int:
        return (replicas - 1) // 2


def _step(
    context: CheckContext, workload: Workload, replicas: int, title: str, make: partial[Rule] | None
) -> Suggestion | None:
    location = workload.replicas_at if replicas != workload.controller.replicas else None
    titles = [f"set {location.path[-1]} to {replicas}"] if location else []
    if not (title := " and ".join(filter(None, [*titles, title]))):
        return None

    draft = Draft(context.session)
    try:
        for at, number in workload.recounted(replicas) if location else ():
            draft.put(at, number)
        if make:
            if is_empty(take_preset(context.session, rule := make())):
                return None
            title = titled(title, write_rule(draft, context.session, rule))
    except InputError:
        return None
    return Suggestion(title, (draft.edit(f"{workload.title}: {title}"),))
