"""One view of the rules that pair a pod selector with a topology key."""

from collections.abc import Hashable, Iterator, Sequence
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from podgrid_engine.editing.draft import Draft
from podgrid_engine.editing.presets import completed, own_selector
from podgrid_engine.editing.rule import Rule
from podgrid_engine.editing.selector_fields import read_selector, write_selector
from podgrid_engine.editing.template_fields import rule_at
from podgrid_engine.findings.context import CheckContext, written
from podgrid_engine.findings.finding import SHARED_NODE, SHARED_ZONE
from podgrid_engine.findings.fixes.spanning import revising_all, with_fields
from podgrid_engine.findings.fixes.suggesting import (
    NO_GUARANTEE,
    drafted,
    flipping,
    removing,
    setting,
)
from podgrid_engine.model.labels import BETA_ZONE, HOSTNAME, REGION, ZONE, short_key
from podgrid_engine.model.paths import FieldPath, value_at
from podgrid_engine.model.pod import Pod
from podgrid_engine.model.selectors import Selector
from podgrid_engine.model.shape import AffinityTerm, Spread
from podgrid_engine.model.workload import Location, Workload
from podgrid_engine.scheduler.plugins.inter_pod_affinity import selection_of
from podgrid_engine.scheduler.queries import PodSelection
from podgrid_engine.support.errors import InputError
from podgrid_engine.support.lazy import lazy
from podgrid_engine.support.memo import memo
from podgrid_engine.whatif.proof import Suggestion


class Constraint(Struct, frozen=True, eq=False, dict=True):
    """A pod affinity term, a pod anti-affinity term or a spread constraint."""

    context: CheckContext
    workload: Workload
    pod: Pod
    term: AffinityTerm | Spread

    @property
    def key(self) -> str:
        return self.term.topology_key

    @property
    def path(self) -> FieldPath:
        return self.term.path

    @property
    def required(self) -> bool:
        return self.term.required

    @property
    def is_spread(self) -> bool:
        return isinstance(self.term, Spread)

    @property
    def attracts(self) -> bool:
        return isinstance(self.term, AffinityTerm) and not self.term.anti

    @property
    def repels(self) -> bool:
        """Whether it is a required anti-affinity."""
        return self.required and not (self.is_spread or self.attracts)

    @property
    def needs_key(self) -> bool:
        """Whether it rules out a node that lacks its topology key."""
        return self.required and not self.repels

    @property
    def noun(self) -> str:
        return "spread" if self.is_spread else "pod affinity" if self.attracts else "anti-affinity"

    @property
    def title(self) -> str:
        """Its name in messages, such as "required zone spread"."""
        strength, place = "required" if self.required else "preferred", short_key(self.key)
        if place == self.key:
            return f"{strength} {self.noun} on {place}"
        return f"{strength} {place} {self.noun}"

    @lazy
    def selector(self) -> Selector | None:
        """The selector as it was written, before any label keys are merged into it."""
        return read_selector(value_at(self.workload.template, (*self.path, "labelSelector")))

    @lazy
    def selection(self) -> PodSelection:
        """The pods that the scheduler counts."""
        if isinstance(self.term, AffinityTerm):
            return selection_of(self.term, self.context.cluster.catalog)
        selector = self.term.selector
        namespaces = frozenset([self.pod.namespace] if selector and selector.requirements else [])
        return PodSelection(namespaces, selector or Selector())

    @property
    def selects_itself(self) -> bool:
        return self.selection.matches(self.pod)

    @property
    def separates(self) -> bool:
        """Whether it is a spread or an anti-affinity among the workload's own replicas."""
        return not self.attracts and self.selects_itself

    @property
    def crowding(self) -> tuple[str, ...]:
        """The symptoms that follow if it has no effect."""
        if self.attracts:
            return ()
        # Any spread constraint also replaces the default spreading over zones.
        by_node_alone = self.key == HOSTNAME and not self.is_spread
        return (SHARED_NODE,) if by_node_alone else (SHARED_NODE, SHARED_ZONE)

    @property
    def subject(self) -> Hashable:
        """Tells it from the workload's other rules, whatever its selector and strength."""
        return self.noun, self.key

    @property
    def domain_noun(self) -> str:
        return domain_noun(self.key)

    @property
    def shared_as(self) -> Hashable:
        """For a spread over several workloads, what their copies have in common. Else None."""
        shared = (
            self.is_spread and self.selects_itself and len(self.context.owners(self.selection)) > 1
        )
        return (self.selection, self.key) if shared else None

    def location(self, field: str) -> Location | None:
        return written(self.workload, (*self.path, field)) or written(self.workload, self.path)

    def is_users(self, field: str) -> bool:
        """Whether a slip in this field is the author's, and not the operator's."""
        return self.workload.document is None or self.location(field) is not None

    def relaxed(self) -> Suggestion | None:
        how = "ScheduleAnyway" if self.is_spread else "preferred"
        title = f"Make the {self.title.removeprefix('required ')} {how}"
        context, workload = self.context, self.workload
        if sum(each.title == self.title for each in constraints_of(context, workload)) > 1:
            title = f"Make the {self.title.removeprefix('required ')} for {self.selector} {how}"
        if not self.is_spread:
            return flipping(context, workload, title, self.path, price=NO_GUARANTEE)

        def relax(rule: Rule) -> Rule:
            return completed(context.session, rule.kind.flipped(rule))

        return revising_all(context, workload, title, self.path, relax, price=NO_GUARANTEE)

    def as_preference(self, title: str, **fields: Any) -> Suggestion | None:
        """Suggest changing these fields and making the rule a preference."""

        def write(draft: Draft) -> None:
            rule = rule_at(self.context.session, self.workload, self.path)
            draft.revise(rule, rule.kind.flipped(replace(rule, value={**rule.value, **fields})))

        title = f"{title}, as a preference"
        return drafted(self.context, self.workload, title, write, price=NO_GUARANTEE)

    def hardened(self) -> Suggestion | None:
        """Suggest making the rule required and, if it is a spread, giving it maxSkew 1."""
        how = "DoNotSchedule" if self.is_spread else "required"
        title = f"Make the {self.title.removeprefix('preferred ')} {how}"
        if isinstance(self.term, Spread) and self.term.max_skew > 1:
            title = "Set maxSkew to 1" if self.required else f"{title}, with maxSkew 1"
        elif self.required:
            return None

        def harden(rule: Rule) -> Rule:
            rule = rule if self.required else rule.kind.flipped(rule)
            rule = with_fields(maxSkew=1)(rule) if self.is_spread else rule
            return completed(self.context.session, rule)

        return revising_all(self.context, self.workload, title, self.path, harden)

    def with_field(
        self, field: str, value: Any, *, safe: bool = False, price: str = ""
    ) -> Suggestion | None:
        title, change = f"Set {field} to {value}", {(*self.path, field): value}
        context, workload = self.context, self.workload
        if self.shared_as:
            revise = with_fields(**{field: value})
            return revising_all(context, workload, title, self.path, revise, safe=safe, price=price)
        return setting(context, workload, title, change, safe=safe, price=price)

    def selecting(self, selector: Selector, *, safe: bool = False) -> Suggestion | None:
        path = (*self.path, "labelSelector")
        change = {path: write_selector(selector, value_at(self.workload.template, path))}
        return setting(self.context, self.workload, f"Select {selector}", change, safe=safe)

    def selecting_own_pods(self, *, safe: bool = False) -> Suggestion | None:
        if self.is_spread and self.workload.spread_selector:
            return self.selecting(self.workload.spread_selector, safe=safe)
        try:
            return self.selecting(own_selector(self.context.session, self.workload), safe=safe)
        except InputError:
            return None

    def removed(self) -> Suggestion | None:
        return removing(self.context, self.workload, f"Remove the {self.title}", self.path)


def domain_noun(key: str) -> str:
    nouns = {HOSTNAME: "node", ZONE: "zone", BETA_ZONE: "zone", REGION: "region"}
    return nouns.get(key, "domain")


@memo
def constraints_of(context: CheckContext, workload: Workload) -> Sequence[Constraint]:
    spec = workload.template.get("spec", {})
    if not spec.get("affinity") and not spec.get("topologySpreadConstraints"):
        return ()
    pod = context.sample(workload)
    if pod is None:
        return ()
    return [Constraint(context, workload, pod, term) for term in pod.shape.pod_rules]


def all_constraints(context: CheckContext) -> Iterator[Constraint]:
    for workload in context.workloads:
        yield from constraints_of(context, workload)
