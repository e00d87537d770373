"""The sessions in which a change to one app is previewed: before it, after it, and a control."""

from collections.abc import Callable, Collection, Sequence
from functools import reduce
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from podgrid_engine.admission.validation import validate_update
from podgrid_engine.cluster.build import demand_in
from podgrid_engine.cluster.cluster import Cluster
from podgrid_engine.cluster.options import Options
from podgrid_engine.cluster.pod_store import Event, EventType
from podgrid_engine.cluster.validated_objects import ValidatedObjects
from podgrid_engine.model.document import Document, ObjectKey
from podgrid_engine.model.hooks import is_hook
from podgrid_engine.model.inventory import Inventory
from podgrid_engine.model.paths import as_list, value_at
from podgrid_engine.model.refusal import Refusal
from podgrid_engine.multicluster.loading import load_cluster, update_running_cluster
from podgrid_engine.planning.diff.differences import placing_paths, selected_labels
from podgrid_engine.planning.diff.pairing import AppChange
from podgrid_engine.session import Session
from podgrid_engine.simulation.simulation import Simulation
from podgrid_engine.support.lazy import lazy
from podgrid_engine.support.text import listed
from podgrid_engine.whatif.rollout import Rollout, refusal_verdict, restart

# Opens an inventory with the user's options.
Opener = Callable[[Inventory], Session]

# A Job is left out, since it may be gone by the time that its next version is applied.
_LASTING = {("apps", kind) for kind in ("Deployment", "StatefulSet", "DaemonSet")}
_ASSUMED_IF_NONE = {"PriorityClass", "RuntimeClass"}


class PruningRollout(Rollout, frozen=True):
    """Applies objects and deletes others, as `helm upgrade` and a GitOps controller do."""

    removed: Sequence[ObjectKey] = ()
    name: str = "Apply the change"
    # The removed namespaces whose contents go with them.
    namespaces: Collection[str] = ()

    @property
    def title(self) -> str:
        return self.name

    def rehearse(self, simulation: Simulation) -> str:
        removed = [*self.removed, *_contents(simulation.cluster.inventory, self.namespaces)]
        deleted = _delete(simulation, dict.fromkeys(removed)) if removed else []
        refusals = list(filter(None, (_immutable(simulation.cluster, e) for e in self.documents)))
        simulation.state.refusals += refusals
        refused = {each.document.key for each in refusals}
        accepted = [each for each in self.documents if each.key not in refused]
        sentences = [f"Deletes {listed(deleted)}."] * bool(deleted) + [refusal_verdict(refusals)]
        if accepted or not (deleted or refusals):
            sentences.append(Rollout(accepted).rehearse(simulation))
        else:
            simulation.settle()
        return " ".join(filter(None, sentences))


def rollout_of(change: AppChange, revision: str, edited: Sequence[Document] = ()) -> PruningRollout:
    removed = [each.key for each in change.removed]
    documents = {each.key: each for each in (*change.applied, *edited) if each.key not in removed}
    emptied = [name for name, is_in_use in change.removed_namespaces.items() if not is_in_use]
    title = f"Apply the changes since {revision}"
    return PruningRollout([*documents.values()], removed, title, emptied)


def _contents(inventory: Inventory, namespaces: Collection[str]) -> list[ObjectKey]:
    """What has an owner goes with that."""
    return [
        key
        for key, document in (inventory.documents.items() if namespaces else ())
        if key.namespace in namespaces
        and not value_at(document.body, ("metadata", "ownerReferences"))
    ]


def _immutable(cluster: Cluster, document: Document) -> Refusal | None:
    """Building a cluster checks an update only against a version that a server has stored."""
    held = cluster.inventory.documents.get(document.key)
    if not held or held.admitted or document.key[:2] not in _LASTING or is_hook(document):
        return None
    if any(each.document.key == held.key for each in cluster.refusals):
        return None
    if ValidatedObjects([document], cluster.release).refusals:
        return None
    violations = validate_update(held.body, document.body, cluster.release)
    return Refusal(document, tuple(violations)) if violations else None


def _delete(simulation: Simulation, removed: Collection[ObjectKey]) -> list[str]:
    """Deletes the objects with all that they own, and returns the titles of their workloads."""
    cluster = simulation.cluster
    keys = _with_dependents(cluster.inventory, removed)
    gone = [e for e in cluster.workloads.values() if e.document and e.document.key in keys]
    for each in gone:
        pods = cluster.found.pods_of(each.id)
        keys.update(ObjectKey("", "Pod", each.namespace, name) for name in pods)
        keys.update(ObjectKey("apps", kind, each.namespace, name) for kind, name in each.parts)
    inventory = cluster.inventory.changed(dict.fromkeys(keys & cluster.inventory.documents.keys()))
    # Without its last object of a kind, a cluster would assume any that a pod names.
    if kinds := _ASSUMED_IF_NONE.intersection(key.kind for key in removed):
        inventory = replace(inventory, listed_kinds=inventory.listed_kinds | kinds)
    names = listed(f"{key.kind} {key.name}" for key in removed)
    # The events need a deleted workload to stay, but no selector may count on its labels.
    bare = {e.id: replace(e, template={"spec": e.template.get("spec", {})}) for e in gone}
    simulation.state.reconciler.cluster = replace(cluster, workloads={**cluster.workloads, **bare})
    simulation.switch_to(update_running_cluster(cluster, inventory), f"Deleted {names}")
    for each in gone:
        for pod in list(simulation.store.pods_of(each.id).values()):
            simulation.record(Event(EventType.DELETED, pod, "its workload is deleted"))
    return [each.title for each in gone]


def _with_dependents(inventory: Inventory, removed: Collection[ObjectKey]) -> set[ObjectKey]:
    """Pods are left out, since their workloads know them without a look at each."""
    namespaces = {key.namespace for key in removed}
    owned: dict[tuple[str, str, str], list[ObjectKey]] = {}
    for key, document in inventory.documents.items():
        if key.kind != "Pod" and key.namespace in namespaces:
            for owner in as_list(value_at(document.body, ("metadata", "ownerReferences"))):
                kind, name = (str(value_at(owner, (field,))) for field in ("kind", "name"))
                owned.setdefault((kind, key.namespace, name), []).append(key)
    found = list(removed)
    for key in found:
        found += owned.pop(key[1:], ())
    return set(found)


class _Restarts(Struct, frozen=True):
    """Rolls workloads all at once, with the templates that they have."""

    workloads: Sequence[str]
    title = "Restart the changed workloads"

    def rehearse(self, simulation: Simulation) -> str:
        *others, last = self.workloads
        for id_ in others:
            restarted = simulation.state.reconciler.restarted(simulation.cluster.workloads[id_])
            simulation.switch_to(restarted, f"{id_} is restarted")
        restart(simulation, simulation.cluster.workloads[last])
        return ""


class Rehearsal(NamedTuple):
    """The three sessions under one seed."""

    before: Session
    # The old side, rolled as the change would roll it, but with nothing that bears on placement.
    # What goes wrong in it is due to luck, or was wrong before.
    control: Session
    after: Session


class ChangePreview:
    def __init__(self, change: AppChange, opener: Opener, revision: str) -> None:
        self.change, self._opener, self._revision = change, opener, revision
        self.applied, self.removed = change.applied, change.removed
        self._rehearsals: dict[int, Rehearsal] = {}

    @lazy
    def old_side(self) -> Session:
        """Any nodes that are made up for it know nothing of the change."""
        change, replaced = self.change, {each.key for each in self.applied}
        # An object that stays as it is takes its new place, where the user would now edit it.
        documents = [
            each if key in replaced else change.after.get(key, each)
            for key, each in change.before.items()
        ]
        inventory = change.latest.inventory_with(documents)
        return self._opener(replace(inventory, app=replace(change.latest.app, errors=())))

    @lazy
    def before(self) -> Session:
        """The old side on top of the cluster. If the cluster runs another, that is rolled first."""
        change, session = self.change, self.old_side
        options = options_for_both(
            session.loaded,
            lambda: load_cluster(
                change.latest.inventory_with([*change.after.values()]), session.options
            ),
        )
        return (
            session if options is session.options else session.with_options(demand=options.demand)
        )

    @lazy
    def after(self) -> Session:
        """The old side, with the change as its one step."""
        return self.before.apply(rollout_of(self.change, self._revision))

    @lazy
    def selected(self) -> set[str]:
        """The label keys that a selector may use, on either side."""
        return selected_labels([*self.before.loaded.inventory.documents.values(), *self.applied])

    @lazy
    def _control(self) -> Session:
        earlier = self.change.before
        neutral = [
            each
            for each in self.applied
            if each.key in earlier and not placing_paths(earlier[each.key], each, self.selected)
        ]
        if len(neutral) == len(self.applied) and not self.removed:
            return self.after
        session = self.before.apply(PruningRollout(neutral)) if neutral else self.before
        was, now = self.before.placement.workloads, self.after.placement.workloads
        rolled = [
            id_
            for id_, each in session.placement.workloads.items()
            if each.document and each.revision == was.get(id_, each).revision
            if each.revision != now.get(id_, each).revision
        ]
        return session.apply(_Restarts(rolled)) if rolled else session

    @property
    def touches_placement(self) -> bool:
        return self._control is not self.after

    def rehearsal(self, number: int = 0) -> Rehearsal:
        """The first has the user's seed, and is the one that is shown."""
        if number not in self._rehearsals:
            sessions = self.before, self._control, self.after
            first = self.before.with_options(seed=self.before.options.seed + number)
            # The others follow from the first, so that the old side is placed only once.
            taken = len(first.steps)
            seeded = {
                each: reduce(Session.apply, each.steps[taken:], first) if number else each
                for each in sessions
            }
            self._rehearsals[number] = Rehearsal(*map(seeded.__getitem__, sessions))
        return self._rehearsals[number]


def options_for_both(old: Cluster, new: Callable[[], Cluster]) -> Options:
    """Nodes that are made up must suit both sides, or the change would seem to alter them."""
    if not (old.nodes_assumed or old.nodes_from_pools or old.options.nodes):
        return old.options
    return replace(old.options, demand=(*demand_in(old), *demand_in(new())))
