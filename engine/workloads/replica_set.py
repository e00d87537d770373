"""ReplicaSet and ReplicationController. Neither replaces a pod when its template changes."""

from podgrid.engine.model.api import decode
from podgrid.engine.model.document import Document
from podgrid.engine.model.paths import value_at
from podgrid.engine.model.selectors import Selector
from podgrid.engine.model.workload import Location
from podgrid.engine.workloads.controllers.pool import Pool
from podgrid.engine.workloads.deployment import REPLICAS
from podgrid.engine.workloads.expansion import (
    Context,
    Expansion,
    replica_count,
    spec_selector,
    templated,
)


def expand_replica_set(document: Document, context: Context) -> Expansion:
    return _expand(document, spec_selector(document))


def expand_replication_controller(document: Document, context: Context) -> Expansion:
    path = ("spec", "selector")
    labels = value_at(document.body, ("spec", "template", "metadata", "labels"), {})
    selector = decode(value_at(document.body, path) or labels, dict[str, str], path)
    return _expand(document, Selector.of(selector))


def _expand(document: Document, selector: Selector) -> Expansion:
    return templated(
        document,
        controller=Pool(replicas=replica_count(document, REPLICAS), name_prefix=document.key.name),
        replicas_at=Location(document, REPLICAS),
        selector=selector,
        spreads_by_selector=True,
    )
