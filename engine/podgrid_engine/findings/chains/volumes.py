"""A pod's volumes are out of its reach, because of where or when their class makes them."""

from collections.abc import Iterator
from functools import partial

from msgspec.structs import replace

from podgrid_engine.findings.chains.link import Link, changing
from podgrid_engine.findings.context import anchor
from podgrid_engine.findings.evidence.domains import domain_names, domains_in
from podgrid_engine.findings.evidence.pending import PendingWorkload, raised_by
from podgrid_engine.findings.fixes.spelling import is_slip_of, meant_keys
from podgrid_engine.model.document import ObjectKey
from podgrid_engine.model.edits import Change, Edit
from podgrid_engine.model.selectors import Requirement
from podgrid_engine.model.storage import NO_PROVISIONER
from podgrid_engine.model.workload import Location
from podgrid_engine.multicluster.names import unqualified
from podgrid_engine.scheduler.nodes import Mask
from podgrid_engine.scheduler.storage import ClaimKey, Storage, reach_of
from podgrid_engine.session import Step
from podgrid_engine.support.text import listed
from podgrid_engine.whatif.pods import ChangeStorage
from podgrid_engine.whatif.proof import Intent, Suggestion

_MODE, _WAITING = ("volumeBindingMode",), "WaitForFirstConsumer"


def class_links(stuck: PendingWorkload) -> Iterator[Link]:
    context, storage = stuck.context, stuck.context.state.storage
    reached: dict[ClaimKey, Mask] = {}
    by_class: dict[str, list[ClaimKey]] = {}
    together = context.nodes.all
    for key, claim in storage.claims_of(stuck.pod):
        volume, made_by = storage.volumes.get(claim.volume_name), storage.class_of(claim)
        if volume and (reach := reach_of(volume)):
            reached[key] = context.nodes.matching(reach)
            together = together & reached[key]
            if made_by and not made_by.waits_for_pod and made_by.provisioner != NO_PROVISIONER:
                by_class.setdefault(made_by.name, []).append(key)
    # A volume that no node reaches has lost its nodes, which is not the fault of its class.
    if (together & stuck.reach).any() or not all(mask.any() for mask in reached.values()):
        return
    places = listed(
        f"{name} in {_place(stuck, mask)}" for (_, name), mask in sorted(reached.items())
    )
    split = not together.any()
    trouble = "no node reaches all its volumes" if split else "its nodes cannot reach its storage"
    for name, keys in by_class.items():
        class_key = _class_key(name)
        document = context.cluster.inventory.documents.get(class_key)
        # The mode of a class that the cluster has cannot change.
        editable = document is not None and not document.admitted
        yield Link(
            f"{trouble} ({places}). The class {name} binds immediately, so it chose where to make "
            "each volume without regard to the pod",
            Location(document, _MODE) if document else anchor(stuck.workload),
            [_remaking(stuck, class_key, keys, editable=editable, split=split)],
        )


def topology_links(stuck: PendingWorkload) -> Iterator[Link]:
    """A class allows volumes only where the pod cannot go."""
    context, storage, nodes = stuck.context, stuck.context.state.storage, stuck.context.nodes
    suitable = stuck.open_without(raised_by("VolumeBinding"))
    for (_, name), claim in storage.claims_of(stuck.pod) if suitable.any() else ():
        made_by = None if claim.volume_name else storage.class_of(claim)
        allowed = made_by and made_by.allowed_topologies
        document = made_by and context.cluster.inventory.documents.get(_class_key(made_by.name))
        if not (allowed and document) or (nodes.matching(allowed) & suitable).any():
            continue
        node = nodes[stuck.closest(suitable)]
        for index, need in enumerate(allowed.node_selector_terms[0].match_expressions):
            if not need.admits(node.labels.get(need.key)):
                at = Location(document, ("allowedTopologies", 0, "matchLabelExpressions", index))
                exists = nodes.satisfying(need).any()
                where = "the pod's own rules keep it out of" if exists else "there are none of"
                chain = (
                    f"the allowedTopologies of class {document.key.name} confine the volume of "
                    f"claim {name} to nodes with {need}, and {where} those"
                )
                yield Link(chain, at, list(_allowing(stuck, at, need)))


def _allowing(stuck: PendingWorkload, at: Location, need: Requirement) -> Iterator[Suggestion]:
    nodes, name, key = stuck.context.nodes, at.document.key.name, need.key
    for meant in () if key in nodes.label_keys else meant_keys(key, nodes.label_keys)[:1]:
        yield changing(f"Set the key in class {name} to {meant}", at.below("key"), meant)
    real = domain_names(nodes, key, domains_in(nodes, key, stuck.reach))
    slips = {
        old: new
        for old in need.values
        if old not in nodes.topology(key).code_of
        for new in real
        if is_slip_of(old, new)
    }
    if slips:
        title = f"Change {listed(f'{old} to {new}' for old, new in slips.items())} in class {name}"
        yield changing(title, at.below("values"), [slips.get(each, each) for each in need.values])
    elif added := [each for each in real if each not in need.values]:
        title = f"Add {listed(added)} to the allowedTopologies of class {name}"
        price = "check that its provisioner can make volumes there"
        yield changing(title, at.below("values"), sorted({*need.values, *added}), price)


def _class_key(name: str) -> ObjectKey:
    return ObjectKey("storage.k8s.io", "StorageClass", "", name)


def _place(stuck: PendingWorkload, mask: Mask) -> str:
    nodes = stuck.context.nodes.where(mask)
    return listed(sorted({node.zone or node.name for node in nodes}), most=2)


def _remaking(
    stuck: PendingWorkload, key: ObjectKey, claims: list[ClaimKey], *, editable: bool, split: bool
) -> Suggestion:
    names = [name for _, name in claims]
    mode = f"Set volumeBindingMode of {key.name} to {_WAITING}"
    again = f"make the claim{'s' * (len(names) > 1)} {listed(names)} again"
    steps: list[Step] = [Edit(mode, (Change(key, _MODE, _WAITING),))] if editable else []
    steps.append(ChangeStorage(again.capitalize(), (partial(_remake, key.name, claims),)))
    namespace = stuck.pod.namespace
    return Suggestion(
        f"{mode}, and {again}",
        tuple(steps),
        price="a class that is applied already must be deleted and created again; "
        "whatever is on the volumes is lost, so copy it first",
        # No pod can have run with volumes that are split, so nothing less would do.
        intent=Intent.REPAIRS if split else Intent.DISCARDS,
        command=f"kubectl delete -n {unqualified(namespace)} "
        + " ".join([*(f"pvc/{name}" for name in names), f"pod/{stuck.pod.name}"]),
        namespace=namespace,
    )


def _remake(class_name: str, claims: list[ClaimKey], storage: Storage) -> None:
    waiting = replace(storage.classes[class_name], waits_for_pod=True)
    storage.classes = {**storage.classes, class_name: waiting}
    for key in filter(storage.claims.__contains__, claims):
        claim = storage.claims[key]
        storage.volumes.pop(claim.volume_name, None)
        storage.claims[key] = replace(claim, volume_name="", bound=False, selected_node="")
