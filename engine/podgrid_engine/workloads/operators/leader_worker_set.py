"""A LeaderWorkerSet: groups of one leader and its workers, which are replaced together."""

from hashlib import sha1
from typing import Annotated

from msgspec import Meta
from msgspec.structs import replace

from podgrid_engine.model.api import Api, decode
from podgrid_engine.model.document import Document
from podgrid_engine.model.labels import CONTROLLER_REVISION_HASH
from podgrid_engine.model.paths import Json, as_list, value_at, with_value
from podgrid_engine.model.pod import active_pods
from podgrid_engine.model.podspec import REQUIRED
from podgrid_engine.model.policies import CountOrPercent, resolve_count
from podgrid_engine.model.refusal import invalid
from podgrid_engine.model.selectors import Requirement, Selector
from podgrid_engine.model.workload import DesiredPod, Location, ObservedState, SyncPlan, Workload
from podgrid_engine.workloads.controllers.owned_pods import OwnedPods
from podgrid_engine.workloads.controllers.stateful_set import StatefulSetController
from podgrid_engine.workloads.deployment import REPLICAS
from podgrid_engine.workloads.expansion import (
    Expansion,
    ExpansionContext,
    check_pod_count,
    replica_count,
)
from podgrid_engine.workloads.operators.companions import claim_templates, service
from podgrid_engine.workloads.operators.field_layout import AFFINITY, FieldLayout, Operator
from podgrid_engine.workloads.operators.template_builder import TemplateBuilder, exists, is_in
from podgrid_engine.workloads.stateful_set import stateful_members

_PREFIX = "leaderworkerset.sigs.k8s.io/"
_NAME, _GROUP, _GROUP_KEY, _WORKER = (
    f"{_PREFIX}{each}" for each in ("name", "group-index", "group-key", "worker-index")
)
_TEMPLATES = ("spec", "leaderWorkerTemplate")
_PACE = ("spec", "rolloutStrategy", "rollingUpdateConfiguration")


class _GroupPace(Api, frozen=True):
    max_unavailable: CountOrPercent = 1
    partition: Annotated[int, Meta(ge=0)] = 0


class GroupController(StatefulSetController, frozen=True, kw_only=True):
    """Replaces whole groups, from the highest down, while few enough of them are unready."""

    most_groups_down: int
    # Groups below this one keep their old template.
    first_rolled: int

    def _roll(self, owned: OwnedPods, observed: ObservedState) -> SyncPlan:
        old: set[int] = set()
        down: set[int] = set()
        for part in observed.group:
            if isinstance(controller := part.workload.controller, GroupController):
                pods = OwnedPods.of(part)
                for member in controller.members:
                    group, pod = int(member.labels[_GROUP]), pods.by_name.get(member.name)
                    if pod is None or not pod.is_healthy:
                        down.add(group)
                    if member.name in pods.outdated and group >= self.first_rolled:
                        old.add(group)
        # A group that is down already costs nothing more.
        spare = max(0, self.most_groups_down - len(down))
        due = {str(each) for each in [*old & down, *sorted(old - down, reverse=True)[:spare]]}
        outdated = active_pods(observed.outdated(owned))
        return SyncPlan(delete=[pod for pod in outdated if pod.labels.get(_GROUP) in due])


def _layouts(document: Document) -> list[FieldLayout]:
    """The leaders' and the workers'. Leaders without a template take that of the workers."""
    has_own = value_at(document.body, (*_TEMPLATES, "leaderTemplate")) is not None
    names = ("leaderTemplate" if has_own else "workerTemplate", "workerTemplate")
    return [FieldLayout.of(_TEMPLATES, template=each) for each in names]


def _expand(document: Document, context: ExpansionContext) -> Expansion:
    name, groups = document.key.name, replica_count(document, REPLICAS)
    size = replica_count(document, (*_TEMPLATES, "size"))
    check_pod_count(groups * size, Location(document, REPLICAS))
    leaders, workers = (TemplateBuilder(document, each) for each in _layouts(document))
    leaders.label({_NAME: name, _WORKER: "0"})
    workers.label({_NAME: name})
    claims = claim_templates(document, (*_TEMPLATES, "volumeClaimTemplates"))
    leading, following = [], []
    for leader in stateful_members(name, range(groups), claims):
        key = sha1(f"{document.key.namespace}/{leader.name}".encode(), usedforsecurity=False)
        labels = {_GROUP: str(leader.ordinal), _GROUP_KEY: key.hexdigest()}
        own, theirs = _exclusive(document, key.hexdigest(), leaders.template, workers.template)
        leading.append(replace(leader, labels={**leader.labels, **labels}, template=own))
        following += [
            replace(
                worker,
                ordinal=leader.ordinal * size + worker.ordinal,
                labels={**worker.labels, **labels, _WORKER: str(worker.ordinal)},
                template=theirs,
                owner_selector=Selector.of({_NAME: name, **labels}),
            )
            for worker in stateful_members(leader.name, range(1, size), claims)
        ]
    count_at = Location(document, REPLICAS)
    workloads = [replace(_workload(document, leaders, leading, "In"), replicas_at=count_at)]
    if size > 1:
        workloads.append(_workload(document, workers, following, "NotIn"))
    return Expansion(workloads, [service(name, {_NAME: name})])


def _workload(
    document: Document, builder: TemplateBuilder, members: list[DesiredPod], operator: str
) -> Workload:
    """`operator` says whether these pods are in or not in the first place of their groups."""
    name, is_leader = document.key.name, operator == "In"
    pace = decode(value_at(document.body, _PACE, {}), _GroupPace, _PACE)
    groups = replica_count(document, REPLICAS)
    try:
        most = resolve_count(pace.max_unavailable, groups, round_up=False)
    except ValueError:
        raise invalid((*_PACE, "maxUnavailable"), "must be a number or a percentage") from None
    return builder.workload(
        component="leaders" if is_leader else "workers",
        controller=GroupController(
            members=members, most_groups_down=max(1, most), first_rolled=pace.partition
        ),
        roll_group=f"LeaderWorkerSet/{name}",
        selector=Selector.of({_NAME: name}) & Selector((Requirement(_WORKER, operator, ("0",)),)),
        spreads_by_selector=True,
        parts=frozenset(("StatefulSet", each.name.rpartition("-")[0]) for each in members),
        revision_label=CONTROLLER_REVISION_HASH,
    )


def _exclusive(
    document: Document, group_key: str, leader: Json, worker: Json
) -> tuple[Json | None, Json | None]:
    """One group's two templates, if each group is to have a domain to itself.

    Workers really get a node selector for their leader's domain. An affinity does the same.
    """
    key = value_at(document.body, ("metadata", "annotations", f"{_PREFIX}exclusive-topology"))
    if not key:
        return None, None

    def ruled(template: Json, kind: str, *expressions: Json) -> Json:
        path = (*AFFINITY, kind, REQUIRED)
        term = {"labelSelector": {"matchExpressions": list(expressions)}, "topologyKey": key}
        changed: Json = with_value(template, path, [*as_list(value_at(template, path)), term])
        return changed

    own = is_in(_GROUP_KEY, group_key)
    leader = ruled(leader, "podAffinity", own)
    leader = ruled(leader, "podAntiAffinity", exists(_GROUP_KEY), own | {"operator": "NotIn"})
    return leader, ruled(worker, "podAffinity", own, is_in(_WORKER, "0"))


LEADER_WORKER_SET = Operator(_layouts, _expand, REPLICAS)
