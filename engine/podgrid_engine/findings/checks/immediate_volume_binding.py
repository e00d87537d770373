from collections.abc import Iterator
from functools import partial

from podgrid_engine.findings.check import Check, Topic
from podgrid_engine.findings.context import CheckContext, anchor
from podgrid_engine.findings.finding import Finding, Severity, Suggestions
from podgrid_engine.model.document import Document, ObjectKey
from podgrid_engine.model.edits import Change, Edit
from podgrid_engine.model.workload import Location, Workload
from podgrid_engine.scheduler.provisioners import NODE_LOCAL_PROVISIONERS
from podgrid_engine.whatif.proof import Suggestion

_MODE, _WAITING = ("volumeBindingMode",), "WaitForFirstConsumer"


class ImmediateVolumeBinding(Check):
    """A new claim gets its volume before its pod has a node, in a zone that the provisioner picks.

    The provisioner knows nothing of the pod's rules, its other volumes or the room on the nodes,
    and the pod must follow the volume. A class with WaitForFirstConsumer lets the scheduler choose.
    There is no finding in a cluster of one zone, for a class that allows one zone, or for network
    storage such as NFS.

    The fix sets `volumeBindingMode: WaitForFirstConsumer`. A class that the cluster already has
    cannot change, so use another.

    ```yaml
    kind: StorageClass
    provisioner: ebs.csi.aws.com   # and no volumeBindingMode, which means Immediate
    ```
    """

    id = "immediate-volume-binding"
    topic = Topic.PENDING_PODS

    def check(self, context: CheckContext) -> Iterator[Finding]:
        storage = context.placement.store.state.storage
        immediate = any(not each.waits_for_pod for each in storage.classes.values())
        for workload in context.workloads if immediate else ():
            pods = context.placement.store.pods_of(workload.id).values()
            claims = (each for pod in pods if pod.claims for each in storage.immediate_claims(pod))
            first_of_class = {storage.class_name(each): name for name, each in [*claims][::-1]}
            for class_name, claim in sorted(first_of_class.items()):
                yield from self._about(context, workload, claim, class_name)

    def _about(
        self, context: CheckContext, workload: Workload, claim: str, name: str
    ) -> Iterator[Finding]:
        provisioner = context.placement.store.state.storage.classes[name].provisioner
        where = "on a node" if provisioner in NODE_LOCAL_PROVISIONERS else "in a zone"
        zones = {node.zone for node in context.nodes}
        zones.update(zone for pool in context.placement.pools for zone in pool.zones())
        if where == "in a zone" and len(zones) < 2:
            return
        document = context.cluster.inventory.documents.get(
            ObjectKey("storage.k8s.io", "StorageClass", "", name)
        )
        # The mode of a class that the cluster has cannot change.
        editable = document if document and not document.admitted else None
        cure = "Give the class" if editable else "Use a class with"
        yield Finding(
            self.id,
            Severity.WARNING,
            workload.id,
            f"Class {name} binds immediately, so the volume of claim {claim} lands {where} that is "
            f"chosen without regard to the pod, which must follow it or stay Pending. {cure} "
            f"volumeBindingMode: {_WAITING}.",
            Location(editable, _MODE) if editable else anchor(workload, ("spec", "volumes")),
            subject=name,
            suggest=partial(_suggest, editable) if editable else tuple,
        )


def _suggest(storage_class: Document) -> Suggestions:
    title = f"Set volumeBindingMode of {storage_class.key.name} to {_WAITING}"
    price = "a class that is applied already must be deleted and created again"
    yield Suggestion(
        title, (Edit(title, (Change(storage_class.key, _MODE, _WAITING),)),), price=price
    )
