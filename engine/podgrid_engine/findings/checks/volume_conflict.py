from collections.abc import Iterator
from functools import partial

from msgspec.structs import replace

from podgrid_engine.editing.draft import Draft
from podgrid_engine.explain.storage_remedies import moving_replicas
from podgrid_engine.findings.check import OBSTACLE, Check, Topic
from podgrid_engine.findings.context import CheckContext
from podgrid_engine.findings.evidence.node_requirements import demands_of
from podgrid_engine.findings.evidence.pending import PendingWorkload, pending_workloads, raised_by
from podgrid_engine.findings.evidence.refusals import refusals_of
from podgrid_engine.findings.finding import Finding, Suggestions
from podgrid_engine.findings.fixes.creating import creating_claim, creating_storage_class
from podgrid_engine.findings.fixes.spelling import is_slip_of, nearest
from podgrid_engine.findings.fixes.suggesting import drafted, setting
from podgrid_engine.model.document import ObjectKey
from podgrid_engine.model.labels import HOSTNAME
from podgrid_engine.model.paths import FieldPath, value_at
from podgrid_engine.model.workload import Location
from podgrid_engine.scheduler.storage import ClaimKey, reach_of
from podgrid_engine.simulation.cordons import VOLUME_PLUGINS, CordonHold, being_emptied, cordon_hold
from podgrid_engine.support.text import listed
from podgrid_engine.whatif.nodes import CordonNodes
from podgrid_engine.whatif.proof import Intent, Suggestion

_VOLUMES = ("spec", "volumes")
_is_about_volumes = raised_by(
    "VolumeBinding", "VolumeZone", "VolumeRestrictions", "NodeVolumeLimits"
)


class VolumeConflict(Check):
    """A pod's volumes are missing, in use, or out of reach of the nodes that suit it.

    A zonal disk ties its pod to that zone for good, whatever the pod's rules say later. A claim
    that is unbound keeps its pod Pending too.

    To fix it, supply the claim, or let the pod use the nodes that can reach its volume.

    ```yaml
    nodeSelector: {class: high-memory}   # only in zone-b, while the claim's disk is in zone-a
    ```
    """

    id = "volume-conflict"
    topic = Topic.PENDING_PODS
    depth = OBSTACLE + 5

    def check(self, context: CheckContext) -> Iterator[Finding]:
        for stuck in pending_workloads(context):
            hold = cordon_hold(context.placement, stuck.pod, stuck.failures)
            if hold and hold.by_volume:
                yield self._of_cordoned_volume(stuck, hold)
                continue
            otherwise = stuck.open_without(_is_about_volumes)
            if not stuck.failures or not otherwise.any():
                continue
            position = stuck.closest(otherwise)
            served = stuck.passing(filter(_is_about_volumes, stuck.failures))
            cause, details = f"{context.nodes[position].name} would do", stuck.details(position)
            if not served.any():
                whole = any(each.ends_attempt for each in stuck.failures)
                cause = details if whole else f"{cause}, but {details}"
                yield (
                    self._of_missing_claim(stuck, cause)
                    or self._of_missing_class(stuck, cause)
                    or self._of_lost_volume(stuck)
                    or stuck.finding(self.id, cause)
                )
                continue
            beside = stuck.closest(served)
            cause = (
                f"{details}, and no node that can use the volume fits. The closest is "
                f"{context.nodes[beside].name}: {stuck.details(beside)}"
            )
            paths: list[FieldPath] = [each.path for each in stuck.objections(beside)]
            suggest = partial(_suggest, stuck, beside)
            yield stuck.finding(self.id, cause, next(iter(paths), ()), suggest)

    def _of_cordoned_volume(self, stuck: PendingWorkload, hold: CordonHold) -> Finding:
        nodes = stuck.context.nodes
        ties = list(filter(raised_by(*VOLUME_PLUGINS), stuck.failures))
        beside, names = stuck.closest(stuck.passing(ties)), nodes.names_where(hold.nodes)
        cause = ties[0].detail(int(ties[0].nodes.argmax()))
        if hold.is_total:
            cause += ", and every node that suits the pod and can use the volume is cordoned"
        else:
            rival = stuck.closest(stuck.passing(ties) & ~nodes.unschedulable)
            cause += (
                ", and no uncordoned node that can use the volume fits. The closest is "
                f"{nodes[rival].name}: {stuck.details(rival)}"
            )
        cause += f". It can run once {listed(names)} {'are' if names[1:] else 'is'} uncordoned"
        if (hold.nodes & being_emptied(stuck.context.placement)).any():
            return stuck.finding(self.id, cause, (), partial(_outlasting_drain, stuck, names))
        return stuck.finding(self.id, cause, (), partial(_suggest, stuck, beside))

    def _of_missing_claim(self, stuck: PendingWorkload, cause: str) -> Finding | None:
        context, workload = stuck.context, stuck.workload
        claims = [
            name for space, name in context.state.storage.claims if space == workload.namespace
        ]
        for index in range(len(value_at(workload.template, _VOLUMES, ()))):
            path = (*_VOLUMES, index, "persistentVolumeClaim", "claimName")
            name = value_at(workload.template, path)
            if name and name not in claims:
                meant = nearest(name, claims)[:1]
                cause += "".join(f"; the nearest is {each}" for each in meant)
                if homes := sorted(at for at, each in context.state.storage.claims if each == name):
                    cause += f"; a pod cannot use the one in the namespace {listed(homes)}"
                suggest = partial(_claiming, stuck, path, meant)
                return stuck.finding(self.id, cause, path, suggest)
        return None

    def _of_missing_class(self, stuck: PendingWorkload, cause: str) -> Finding | None:
        storage = stuck.context.state.storage
        for key, claim in storage.claims_of(stuck.pod):
            name = claim.class_name
            # Volumes that are made by hand may have a class for which there is no object.
            by_hand = any(each.class_name == name for each in storage.volumes.values())
            if name and not (claim.volume_name or by_hand or storage.class_of(claim)):
                at = _class_field(stuck, key, name)
                cause += f"; the input has {listed(sorted(storage.classes))}" * bool(
                    storage.classes
                )
                suggest = partial(_supplying_class, stuck, at, name)
                finding = stuck.finding(self.id, cause, (), suggest)
                refusals = refusals_of(stuck.context, "StorageClass", name)
                return replace(finding, location=at or finding.location, follows_from=refusals)
        return None

    def _of_lost_volume(self, stuck: PendingWorkload) -> Finding | None:
        nodes, storage = stuck.context.nodes, stuck.context.state.storage
        for (_, name), claim in storage.claims_of(stuck.pod):
            volume = storage.volumes.get(claim.volume_name)
            reach = volume and reach_of(volume)
            if not reach or stuck.context.cluster.nodes_assumed or nodes.matching(reach).any():
                continue
            needs = (each for term in reach.node_selector_terms for each in term.match_expressions)
            for need in needs:
                is_local = need.key == HOSTNAME or need.key.endswith(("/node", "/nodename"))
                if (
                    is_local
                    and need.operator == "In"
                    and nodes.position.keys().isdisjoint(need.values)
                ):
                    cause = (
                        f"the volume {claim.volume_name} of claim {name} is local to the node "
                        f"{listed(need.values)}, which is gone (no node has {need})"
                    )
                    return stuck.finding(self.id, cause)
        return None


def _claiming(stuck: PendingWorkload, path: FieldPath, names: list[str]) -> Suggestions:
    """Never safe: a claim of nearly the same name may hold another workload's data."""
    for name in names:
        yield setting(stuck.context, stuck.workload, f"Set claimName to {name}", {path: name})
    missing, storage = value_at(stuck.workload.template, path), stuck.context.state.storage
    yield creating_claim(stuck.workload.namespace, missing, storage)


def _class_field(stuck: PendingWorkload, claim: ClaimKey, name: str) -> Location | None:
    """Where the class is named: in the claim, or else in the object that has it made."""
    documents = stuck.context.cluster.inventory.documents
    document = documents.get(
        ObjectKey("", "PersistentVolumeClaim", *claim), stuck.workload.document
    )
    path = next(_class_paths(document.body, name), None) if document else None
    return Location(document, path) if document and path else None


def _class_paths(value: object, name: str, path: FieldPath = ()) -> Iterator[FieldPath]:
    if isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _class_paths(inner, name, (*path, key))
    elif value == name and path[-1] in ("storageClassName", "storageClass"):
        yield path


def _supplying_class(stuck: PendingWorkload, at: Location | None, name: str) -> Suggestions:
    """A name that just misses a class is put right. Any other is likelier to want a new class."""
    context, storage = stuck.context, stuck.context.state.storage
    slips = [each for each in storage.classes if is_slip_of(name, each)]
    usual = [each.name for each in storage.classes.values() if each.default] or sorted(
        storage.classes
    )
    for other in (slips or usual)[:2]:
        if at is None:
            break
        write = partial(Draft.put, location=at, value=other)
        price = f"its volumes are not of the class {name} that was asked for" * (not slips)
        yield drafted(context, stuck.workload, f"Use the storage class {other}", write, price=price)
    if not slips:
        yield creating_storage_class(name, storage)


def _outlasting_drain(stuck: PendingWorkload, cordoned: list[str]) -> Suggestions:
    """A looser rule would only put the pod on another node of the zone that is being emptied."""
    step = CordonNodes(tuple(cordoned), on=False)
    title, price = f"{step.title} when the work is done", "the pod is down until then"
    yield Suggestion(title, (step,), price=price, family="node", intent=Intent.ADDS_CAPACITY)
    yield moving_replicas(stuck.context.session, stuck.workload.id)


def _suggest(stuck: PendingWorkload, beside: int) -> Suggestions:
    """The volume cannot move, so either it has to go, or whatever keeps the pod from it."""
    context = stuck.context
    for each in demands_of(context, stuck.workload):
        if each.required and not context.nodes.satisfying(each.requirement)[beside]:
            yield each.dropped()
    for constraint in stuck.constraints:
        if stuck.ruled_out_by(constraint)[beside]:
            yield constraint.relaxed()
    yield stuck.tolerating(beside)
    yield moving_replicas(context.session, stuck.workload.id)
