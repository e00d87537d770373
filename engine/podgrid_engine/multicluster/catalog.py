"""What admission and scheduling look up, for several clusters at once."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from msgspec import Struct
from msgspec.structs import asdict, replace

from podgrid_engine.model.catalog import Catalog
from podgrid_engine.model.document import ObjectKey
from podgrid_engine.model.inventory import Inventory
from podgrid_engine.model.node import Node
from podgrid_engine.model.paths import as_mapping, value_at
from podgrid_engine.model.pod import Pod
from podgrid_engine.model.policies import Budget
from podgrid_engine.model.selectors import Selector
from podgrid_engine.model.workload import Location, Workload
from podgrid_engine.multicluster.election import (
    ANNOTATIONS,
    ELECT,
    KEPT_LABELS,
    Election,
    annotations_of,
    read_election,
)
from podgrid_engine.multicluster.names import SOURCE, cluster_of, qualified
from podgrid_engine.multicluster.targets import Target
from podgrid_engine.scheduler.cycle import Scheduler
from podgrid_engine.support.lazy import lazy

OPT_IN, ENABLED = "multicluster-scheduler", "enabled"
_KEPT_AT = (*ANNOTATIONS, KEPT_LABELS)


class MemberCluster(Struct, frozen=True, eq=False, dict=True):
    """One cluster, as its own scheduler sees it."""

    catalog: Catalog
    # Its namespaces, or None if the input may not hold them all.
    namespaces: frozenset[str] | None = None
    # Whether only its virtual node is known, which then stands in for all its nodes.
    opaque: bool = False

    @lazy
    def scheduler(self) -> Scheduler:
        return Scheduler(self.catalog)


class FleetCatalog(Catalog, frozen=True, eq=False, kw_only=True):
    """The source cluster's catalog, with the others' entries under qualified namespaces."""

    members: Mapping[str, MemberCluster]
    # Only the targets that take pods are listed.
    targets: Sequence[Target]
    # The source's namespaces that are known to lack Admiralty's label.
    opted_out: frozenset[str]
    # It maps a member's own budget to the same budget in its qualified namespace.
    joined_budgets: Mapping[Budget, Budget] = {}

    @property
    def own_name(self) -> str | None:
        """The name under which the source is a target of its own, if it is."""
        return next((target.name for target in self.targets if target.is_self), None)

    def member_of(self, node: Node) -> str:
        return node.cluster if node.cluster and node.cluster in self.members else SOURCE

    def serving(self, namespace: str) -> list[Target]:
        return [target for target in self.targets if target.serves(namespace)]

    def members_for(self, subject: Pod | Workload) -> set[str]:
        """The clusters in which the pod, or the workload's pods, can run."""
        if self.election_of(subject):
            return {target.member for target in self.serving(subject.namespace)}
        return {cluster_of(subject.namespace) or SOURCE}

    def election_of(self, subject: Pod | Workload) -> Election | None:
        """What the pod, or the workload's next pod, asks of Admiralty, if Admiralty places it."""
        annotations = subject.annotations if isinstance(subject, Pod) else annotations_of(subject)
        namespace = subject.namespace
        if ELECT not in annotations or namespace in self.opted_out or cluster_of(namespace):
            return None
        _, kind, _ = (subject.workload if isinstance(subject, Pod) else subject.id).split("/", 2)
        # Each of its pods is meant for one node of the source, so there is no cluster to choose.
        return None if kind == "DaemonSet" else read_election(annotations)


def opt_in_label(inventory: Inventory, namespace: str) -> Location | None:
    """Where the label belongs that switches Admiralty on. None if the input lacks the Namespace."""
    document = inventory.documents.get(ObjectKey("", "Namespace", "", namespace))
    return Location(document, ("metadata", "labels", OPT_IN)) if document else None


def join_catalogs(
    members: Mapping[str, MemberCluster], targets: Sequence[Target], inventory: Inventory
) -> FleetCatalog:
    source = members[SOURCE].catalog
    others = {name: member.catalog for name, member in members.items() if name != SOURCE}
    fields: dict[str, Any] = asdict(source)
    for table in ("namespaces", "service_selectors", "limit_ranges", "quotas", "budgets"):
        fields[table] = dict(fields[table]) | {
            qualified(name, namespace): entry
            for name, catalog in others.items()
            for namespace, entry in getattr(catalog, table).items()
        }
    for table in ("priority_classes", "runtime_classes"):
        for catalog in others.values():
            # Another cluster's default is not the source's.
            theirs = getattr(catalog, table).items()
            fields[table] = {key: _not_default(each) for key, each in theirs} | dict(fields[table])
    joined = {
        budget: _in_namespace(budget, namespace)
        for namespace, budgets in fields["budgets"].items()
        for budget in budgets
        if cluster_of(namespace)
    }
    fields["budgets"] = {
        namespace: [joined.get(budget, budget) for budget in budgets]
        for namespace, budgets in fields["budgets"].items()
    }
    followers = _followers(source, inventory)
    return FleetCatalog(
        **fields,
        members={name: _with_services(each, followers) for name, each in members.items()},
        targets=targets,
        opted_out=frozenset(
            namespace
            for namespace in source.namespaces
            if (label := opt_in_label(inventory, namespace)) and label.value != ENABLED
        ),
        joined_budgets=joined,
    )


def _not_default(entry: Any) -> Any:
    is_default = getattr(entry, "global_default", False)
    return replace(entry, global_default=False) if is_default else entry


def _in_namespace(budget: Budget, namespace: str) -> Budget:
    key = budget.document.key._replace(namespace=namespace)
    return replace(budget, document=replace(budget.document, key=key))


def _followers(source: Catalog, inventory: Inventory) -> dict[str, list[Selector]]:
    """By namespace: the selectors of the source's Services, as their copies in a target have them.

    Each key is renamed, unless the Service's own annotation exempts it.
    """
    exempting = {}
    for key, document in inventory.documents.items():
        if key[:2] == ("", "Service") and (kept := value_at(document.body, _KEPT_AT)):
            selector = Selector.of(as_mapping(value_at(document.body, ("spec", "selector"))))
            exempting[key.namespace, frozenset(selector.requirements)] = {KEPT_LABELS: str(kept)}

    def rerouted(namespace: str, selector: Selector) -> Iterator[Selector]:
        annotations = exempting.get((namespace, frozenset(selector.requirements)), {})
        if (election := read_election({ELECT: "", **annotations})) and not election.fault:
            labels = {each.key: each.values[0] for each in selector.requirements}
            yield Selector.of(election.delegate_labels(labels))

    return {
        namespace: [copy for each in selectors for copy in rerouted(namespace, each)]
        for namespace, selectors in source.service_selectors.items()
    }


def _with_services(member: MemberCluster, followers: Mapping[str, list[Selector]]) -> MemberCluster:
    """A Service follows its pods into a target, and there spreads them by default."""
    selectors = dict(member.catalog.service_selectors)
    for namespace, rerouted in followers.items():
        selectors[namespace] = [*selectors.get(namespace, ()), *rerouted]
    return replace(member, catalog=replace(member.catalog, service_selectors=selectors))
