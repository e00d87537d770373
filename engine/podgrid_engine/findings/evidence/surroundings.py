"""What a workload's odds depend on, so that apps which agree in it need only one set of runs."""

import json
from collections import Counter
from collections.abc import Hashable

import msgspec

from podgrid_engine.findings.context import CheckContext
from podgrid_engine.model.document import Document
from podgrid_engine.model.pod import Pod
from podgrid_engine.model.workload import Workload
from podgrid_engine.scheduler.plugins.inter_pod_affinity import terms_aimed_at
from podgrid_engine.scheduler.plugins.pod_topology_spread import spreads_of
from podgrid_engine.support.memo import memo

_STORAGE = {"PersistentVolume", "PersistentVolumeClaim", "StorageClass", "CSIDriver"}
_STEERING = {"KubeSchedulerConfiguration", "Namespace", "ResourceQuota"}


def surroundings(context: CheckContext, workload: Workload) -> Hashable | None:
    """Equal where a workload has the same odds. None if only runs of its own can tell.

    Assumed nodes have room for all. There, a neighbour that requests nothing and that no rule
    connects with the workload only breaks ties in another way, as another seed would.
    """
    cluster, pods = context.cluster, context.placement.pods_of(workload.id)
    framework = context.scheduler.framework(pods[0])
    if not (cluster.nodes_assumed and framework and workload.document) or cluster.pools:
        return None
    pod, state = pods[0], context.state
    spreads = [
        spread
        for required in (True, False)
        for spread in spreads_of(pod, state, framework.profile, required)
    ]
    selectors = [each.selector for each in spreads] + [each.selector for each in pod.shape.terms]
    aimed = set(terms_aimed_at(pod, state))

    def is_connected(other: Pod) -> bool:
        return (
            any(each and each.matches(other.labels) for each in selectors)
            or not aimed.isdisjoint(other.shape.terms)
            or bool(pod.shape.host_ports and other.shape.host_ports)
        )

    neighbours = Counter[Hashable]()
    for (sort, is_placed), (other, count) in _sorts_of_pods(context).items():
        if is_connected(other) or (is_placed and any(other.shape.requests.values())):
            neighbours[sort] += count
    documents = [workload.document, *_steering(context, workload.document, bool(pod.claims))]
    own = workload.id, _spec(pod), len(pods), repr(selectors)
    return own, frozenset(map(_text, documents)), frozenset(neighbours.items()), _nodes(context)


@memo
def _sorts_of_pods(context: CheckContext) -> dict[tuple[Hashable, bool], tuple[Pod, int]]:
    """For the pods that differ only in their names and nodes: one of them, and their number."""
    sorts: dict[tuple[Hashable, bool], tuple[Pod, int]] = {}
    specs = {pod.shape: pod for pod in context.placement.pods()}
    texts = {shape: _spec(pod) for shape, pod in specs.items()}
    for pod in context.placement.pods():
        sort = (pod.workload, texts[pod.shape], frozenset(pod.labels.items())), pod.is_placed
        sorts[sort] = pod, sorts.get(sort, (pod, 0))[1] + 1
    return sorts


def _steering(context: CheckContext, own: Document, has_claims: bool) -> list[Document]:
    """The objects that bear on its pods in ways that their specs do not show."""
    kinds = _STEERING | _STORAGE if has_claims else _STEERING
    found = [e for e in context.cluster.inventory.documents.values() if e.key.kind in kinds]
    naming = _text(own)
    for kind in ("PersistentVolumeClaim", "StorageClass"):
        unused = {
            each
            for each in found
            if each.key.kind == kind
            and f'"{each.key.name}"' not in naming
            and not (kind == "PersistentVolumeClaim" and own.key.name in each.key.name)
            and "is-default-class" not in _text(each)
        }
        found = [each for each in found if each not in unused]
        naming += "".join(_text(each) for each in found if each.key.kind == kind)
    return found


@memo
def _nodes(context: CheckContext) -> bytes:
    return msgspec.json.encode(list(context.nodes), order="sorted")


def _spec(pod: Pod) -> str:
    return repr(pod.shape.spec)


def _text(document: Document) -> str:
    return json.dumps(document.body, default=str)
