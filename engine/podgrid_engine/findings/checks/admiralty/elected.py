"""The workloads that Admiralty places, as the checks about several clusters see them."""

from collections import Counter
from collections.abc import Iterator, Sequence

from msgspec import Struct

from podgrid_engine.editing.admiralty.levels import transfer
from podgrid_engine.editing.draft import Draft
from podgrid_engine.editing.listing import uncounted_rules
from podgrid_engine.editing.rule import Level, Rule
from podgrid_engine.findings.context import CheckContext
from podgrid_engine.findings.fixes.suggesting import drafted
from podgrid_engine.model.paths import FieldPath
from podgrid_engine.model.pod import Pod
from podgrid_engine.model.workload import Workload
from podgrid_engine.multicluster.election import Election, proxy_of
from podgrid_engine.multicluster.state import FleetState
from podgrid_engine.multicluster.targets import Target
from podgrid_engine.multicluster.views import Views
from podgrid_engine.scheduler.nodes import NodeTable
from podgrid_engine.support.lazy import lazy
from podgrid_engine.support.memo import memo
from podgrid_engine.whatif.proof import Suggestion


class Elected(Struct, frozen=True, eq=False, dict=True):
    context: CheckContext
    workload: Workload
    election: Election
    # As its controller asks for it.
    pod: Pod
    views: Views

    @lazy
    def proxy(self) -> Pod:
        return proxy_of(self.pod, self.election, self.views.catalog)

    @lazy
    def targets(self) -> Sequence[Target]:
        return self.views.catalog.serving(self.workload.namespace)

    @lazy
    def rules(self) -> Sequence[Rule]:
        """The editor's view of those that are on, and belong to a level."""
        rules = uncounted_rules(self.context.session, self.workload)
        return [rule for rule in rules if rule.level and rule.on]

    def nodes(self, target: Target) -> NodeTable:
        return self.views.members[target.member].nodes

    def virtual_label(self, target: Target, key: str) -> str | None:
        node = self.views.proxies.nodes.named(target.node_name)
        return node.labels.get(key) if node else None

    def rule_at(self, path: FieldPath, *, of_proxy: bool) -> Rule | None:
        """The rule that holds a field of the proxy, or of the pod as it was asked for."""
        seen: Counter[FieldPath] = Counter()
        for rule in self.rules:
            if rule.level is Level.CLUSTER if of_proxy else not rule.annotated:
                own = (*rule.home, seen[rule.home]) if rule.kind.listed else rule.home
                seen[rule.home] += 1
                if path[: len(own)] == own:
                    return rule
        return None

    def transferring(
        self, title: str, rule: Rule | None, *, keep: bool, price: str = ""
    ) -> Suggestion | None:
        if rule is None:
            return None

        def write(draft: Draft) -> None:
            transfer(draft, self.context.session, rule, keep=keep)

        return drafted(self.context, self.workload, title, write, price=price)


def elected_in(context: CheckContext) -> Iterator[Elected]:
    if isinstance(context.state, FleetState):
        yield from filter(None, (_elected(context, workload) for workload in context.in_scope))


@memo
def _elected(context: CheckContext, workload: Workload) -> Elected | None:
    state = context.state
    if not isinstance(state, FleetState):
        return None
    election = state.catalog.election_of(workload)
    if not election or election.refusal:
        return None
    pod = context.sample(workload)
    return Elected(context, workload, election, pod, state.views) if pod else None


def change_of_clusters(workload: str | None, before: CheckContext, after: CheckContext) -> str:
    """As in "clusters eu 2, us 3 → eu 5"."""

    def spread_counts(context: CheckContext) -> str:
        nodes = (context.nodes.named(pod.node) for pod in context.placement.placed(workload or ""))
        counts = Counter(node.cluster or "source" for node in nodes if node)
        return ", ".join(f"{name} {count}" for name, count in sorted(counts.items())) or "none"

    old, new = spread_counts(before), spread_counts(after)
    return f"clusters stay {new}" if old == new else f"clusters {old} → {new}"
