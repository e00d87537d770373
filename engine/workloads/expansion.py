"""What turning an object into workloads takes and gives."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec

from podgrid.engine.errors import InputError
from podgrid.engine.model.api import Api, Metadata, decode
from podgrid.engine.model.document import Document
from podgrid.engine.model.paths import FieldPath, Json, value_at
from podgrid.engine.model.selectors import LabelSelector, Selector
from podgrid.engine.model.version import Version
from podgrid.engine.model.workload import Location, Workload

# Kubernetes' own limit for a whole cluster.
MOST_REPLICAS = 150_000


@dataclass(frozen=True)
class Context:
    """The rest of the input, for an object whose pods depend on it."""

    # By group and kind, sorted by namespace and name, without refused ones.
    documents: Mapping[tuple[str, str], Sequence[Document]]
    version: Version
    # From --assume.
    assumed: Mapping[str, str]


@dataclass(frozen=True)
class Expansion:
    workloads: Sequence[Workload] = ()
    # Services and disruption budgets that an operator creates beside the pods.
    generated: Sequence[Json] = ()
    assumptions: Sequence[str] = ()


# May raise RefusedError, with paths within the document.
Expander = Callable[[Document, Context], Expansion]


class _Template(Api, frozen=True):
    metadata: Metadata = msgspec.field(default_factory=Metadata)


def replica_count(document: Document, path: FieldPath, default: int = 1) -> int:
    replicas = decode(value_at(document.stored, path, default), int, path)
    if replicas > MOST_REPLICAS:
        where = ":".join(map(str, filter(None, [document.source.name, document.line(path)])))
        raise InputError(f"{where}: {replicas:,} replicas are over the limit of {MOST_REPLICAS:,}")
    return max(replicas, 0)


def spec_selector(document: Document) -> Selector:
    path = ("spec", "selector")
    return decode(value_at(document.body, path, {}), LabelSelector, path).compile()


def templated(document: Document, at: FieldPath = ("spec", "template"), **fields: Any) -> Expansion:
    """The workload of an object that holds a whole pod template."""
    template = value_at(document.body, at, {})
    decode(template, _Template, at)
    key = document.key
    workload = Workload(
        namespace=key.namespace,
        kind=key.kind,
        name=key.name,
        document=document,
        template=template,
        locations={(): Location(document, at)},
        **fields,
    )
    return Expansion([workload])
