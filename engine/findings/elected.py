"""The workloads that Admiralty places, as the rules about several clusters see them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from podgrid.engine.findings.finding import Suggestion
from podgrid.engine.findings.scene import Scene, per_scene
from podgrid.engine.findings.suggesting import drafted
from podgrid.engine.lazy import lazy
from podgrid.engine.model.paths import FieldPath
from podgrid.engine.model.pod import Pod
from podgrid.engine.model.workload import Workload
from podgrid.engine.rehearsal.clusters.election import Election, proxy_of
from podgrid.engine.rehearsal.clusters.presence import election_of
from podgrid.engine.rehearsal.clusters.state import FleetState
from podgrid.engine.rehearsal.clusters.targets import Target
from podgrid.engine.rehearsal.clusters.views import Views
from podgrid.engine.rules.draft import Draft
from podgrid.engine.rules.levels import transfer
from podgrid.engine.rules.listing import uncounted_rules
from podgrid.engine.rules.rule import Level, Rule
from podgrid.engine.scheduler.nodes import NodeTable


@dataclass(frozen=True, eq=False)
class Elected:
    scene: Scene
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
        rules = uncounted_rules(self.scene.session, self.workload)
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
            transfer(draft, self.scene.session, rule, keep=keep)

        return drafted(self.scene, self.workload, title, write, price=price)


def elected_in(scene: Scene) -> Iterator[Elected]:
    if isinstance(scene.state, FleetState):
        yield from filter(None, (_elected(scene, workload) for workload in scene.in_scope))


@per_scene
def _elected(scene: Scene, workload: Workload) -> Elected | None:
    election, state = election_of(workload, scene.cluster.catalog), scene.state
    if not election or election.refusal or not isinstance(state, FleetState):
        return None
    pod = scene.sample(workload)
    return Elected(scene, workload, election, pod, state.views) if pod else None


def change_of_clusters(workload: str | None, before: Scene, after: Scene) -> str:
    """As in "clusters eu 2, us 3 → eu 5"."""

    def tally(scene: Scene) -> str:
        nodes = (scene.nodes.named(pod.node) for pod in scene.placement.placed(workload or ""))
        counts = Counter(node.cluster or "source" for node in nodes if node)
        return ", ".join(f"{name} {count}" for name, count in sorted(counts.items())) or "none"

    old, new = tally(before), tally(after)
    return f"clusters stay {new}" if old == new else f"clusters {old} → {new}"
