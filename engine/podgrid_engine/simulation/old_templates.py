"""Pods that a controller makes from an earlier template, which only its pods still show."""

from collections.abc import Iterable, Mapping

from msgspec.structs import replace

from podgrid_engine.cluster.cluster import Cluster
from podgrid_engine.cluster.pod_store import PodStore
from podgrid_engine.model.paths import value_at
from podgrid_engine.model.pod import Pod, PodState, PodStatus
from podgrid_engine.model.quantity import QuantityError
from podgrid_engine.model.refusal import RefusedError
from podgrid_engine.model.workload import DesiredPod, Workload
from podgrid_engine.workloads.controllers.argo import RolloutController
from podgrid_engine.workloads.controllers.replica_set import ReplicaSetController
from podgrid_engine.workloads.controllers.stateful_set import StatefulSetController
from podgrid_engine.workloads.pod_factory import PodFactory


class OldTemplates:
    """Keeps a pod of each earlier template that new pods may need, by workload id.

    A running pod would do, but a workload can be left with none of that template.
    """

    def __init__(self, store: PodStore) -> None:
        self._store = store
        # The template that a partition or a pause keeps in force.
        self.in_force: dict[str, Pod] = {}
        # The stable revision of an Argo Rollout that has no pods. Argo scales that up too.
        self.stable: dict[str, Pod | None] = {}

    def fork(self, store: PodStore) -> "OldTemplates":
        fork = OldTemplates(store)
        fork.in_force, fork.stable = dict(self.in_force), dict(self.stable)
        return fork

    def note_departure(self, workload: Workload) -> None:
        """Call this before a pod goes, since it may be the last with the template in force."""
        if is_paused(workload) or partition_of(workload):
            pods = self._store.pods_of(workload.id).values()
            if model := oldest(pod for pod in pods if pod.revision != workload.revision):
                self.in_force[workload.id] = model

    def note_edit(self, before: Workload, cluster: Cluster, *, is_as_found: bool) -> None:
        """Call this with the workload and its cluster as they are before any change to it."""
        if self._store.pods_of(before.id):
            self.stable.pop(before.id, None)
        elif not (before.id in self.stable and is_paused(before)):
            self.stable[before.id] = _stable_model(before, cluster, is_as_found=is_as_found)

    def note_new_template(self, before: Workload) -> None:
        if not (is_paused(before) or partition_of(before)):
            self.in_force.pop(before.id, None)


def has_replica_sets(workload: Workload) -> bool:
    """Whether each of its revisions has a ReplicaSet that looks after its own pods."""
    return (
        isinstance(workload.controller, ReplicaSetController)
        and workload.revision_label is not None
    )


def is_paused(workload: Workload) -> bool:
    controller = workload.controller
    return (
        isinstance(controller, ReplicaSetController)
        and not controller.strategy
        and has_replica_sets(workload)
    )


def partition_of(workload: Workload) -> int:
    """How many pods come back with the old template. With OnDelete, none does."""
    controller, strategy = workload.controller, workload.strategy_at
    if isinstance(controller, StatefulSetController) and controller.partition and strategy:
        return controller.partition if value_at(strategy.value, ("rollingUpdate",)) else 0
    return 0


def rolls_at_once(workload: Workload, cluster: Cluster) -> bool:
    """Whether the objects as given start a rollout, with no what-if."""
    return workload.template_changed or _is_resumed(workload, cluster.found.pods_of(workload.id))


def roll_peers(id_: str, cluster: Cluster) -> list[Workload]:
    """The other workloads of a workload's `roll_group`."""
    workload = cluster.workloads.get(id_)
    if workload is None or not workload.roll_group:
        return []
    return [
        each
        for each in cluster.index.in_namespace(workload.namespace)
        if each.roll_group == workload.roll_group
        and each is not workload
        and each.id not in cluster.barred
    ]


def _is_resumed(workload: Workload, pods: Mapping[str, Pod]) -> bool:
    """Whether it was found in mid-rollout, and has had its strategy or its pause edited."""
    strategy = workload.strategy_at
    if strategy is None or (baseline := strategy.document.baseline) is None:
        return False
    paths = (strategy.path, ("spec", "paused"))
    return any(
        value_at(baseline.body, path) != value_at(strategy.document.body, path) for path in paths
    ) and any(pod.revision != workload.revision for pod in pods.values())


def keeps_old_template(member: DesiredPod, workload: Workload) -> bool:
    controller = workload.controller
    if isinstance(controller, StatefulSetController):
        return member.ordinal - controller.members[0].ordinal < partition_of(workload)
    return is_paused(workload)


def _stable_model(workload: Workload, cluster: Cluster, *, is_as_found: bool) -> Pod | None:
    """A pod that an Argo Rollout's stable ReplicaSet would make. None if it could make none.

    Until the Rollout has acted, the cluster's own word on the stable revision holds.
    """
    controller = workload.controller
    if not isinstance(controller, RolloutController) or workload.id in cluster.barred:
        return None
    if is_as_found and (template := controller.recorded.stable_template):
        revision = controller.recorded.stable
        workload = replace(workload, template=template, revision=revision)
    member = DesiredPod(workload.name, 0, controller.labels)
    try:
        return PodFactory(workload, cluster.catalog).make(member)
    except (RefusedError, QuantityError):
        return None


def oldest(pods: Iterable[Pod]) -> Pod | None:
    return min(pods, key=lambda pod: (pod.status.created, pod.ordinal), default=None)


def made_like(model: Pod, fresh: Pod, member: DesiredPod, workload: Workload) -> Pod:
    """`fresh`, as it would have come from the template that `model` came from."""
    name = fresh.name
    if has_replica_sets(workload):
        name = name.replace(workload.revision, model.revision or workload.revision)
    # A claim template is no part of the pod template, but an ephemeral volume is.
    claims = [use for use in fresh.claims if use.template and not use.ephemeral]
    for use in model.claims:
        if use.ephemeral:
            claims.append(replace(use, name=name + use.name.removeprefix(model.name)))
        elif not use.template:
            claims.append(use)
    return replace(
        model,
        name=name,
        labels=model.labels if has_replica_sets(workload) else {**model.labels, **member.labels},
        state=PodState.PENDING,
        node=fresh.node,
        message=None,
        ordinal=fresh.ordinal,
        claims=tuple(claims),
        status=PodStatus(),
    )
