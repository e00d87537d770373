"""What turning an object into workloads takes and gives."""

import re
import sys
from bisect import bisect_left
from collections.abc import Callable, Container, Mapping, Sequence
from operator import attrgetter
from typing import Any

import msgspec
from msgspec import Struct

from podgrid_engine.model.api import Api, Metadata, decode
from podgrid_engine.model.document import Document, ObjectKey
from podgrid_engine.model.paths import FieldPath, Json, value_at
from podgrid_engine.model.refusal import invalid
from podgrid_engine.model.selectors import LabelSelector, Selector
from podgrid_engine.model.version import Version
from podgrid_engine.model.workload import Location, Workload
from podgrid_engine.support.errors import InputError

# Kubernetes' own limit for a whole cluster.
MOST_REPLICAS = 150_000
_KEY = attrgetter("key")


class ExpansionContext(Struct, frozen=True):
    """The rest of the input, for an object whose pods depend on it."""

    # By group and kind, sorted by namespace and name, without refused ones.
    documents: Mapping[tuple[str, str], Sequence[Document]]
    version: Version
    # From --assume.
    assumed: Mapping[str, str]
    # The node ids that each KafkaNodePool had before a what-if.
    node_ids: Mapping[ObjectKey, frozenset[int]] = {}
    refused: Container[ObjectKey] = frozenset()
    # Whether to see each object as it was first given.
    as_loaded: bool = False

    def every(self, group: str, kind: str) -> list[Document]:
        return self._seen(self.documents.get((group, kind), ()))

    def named_like(self, prefix: ObjectKey) -> list[Document]:
        """The objects of a kind and namespace whose names start with the key's."""
        documents = self.documents.get(prefix[:2], ())
        beyond = prefix._replace(name=prefix.name + chr(sys.maxunicode))
        first, last = (bisect_left(documents, end, key=_KEY) for end in (prefix, beyond))
        return self._seen(documents[first:last])

    def find(self, key: ObjectKey) -> Document | None:
        return next((each for each in self.named_like(key) if each.key == key), None)

    def pods_named(self, namespace: str, pattern: str) -> dict[int, Document]:
        """The unfinished pods whose names fit a pattern such as `orders-{}-0`, by their number."""
        before, _, after = pattern.rpartition("{}")
        numbers = re.compile(f"{re.escape(before)}([0-9]{{1,9}}){re.escape(after)}")
        return {
            int(found[1]): pod
            for pod in self.named_like(ObjectKey("", "Pod", namespace, before))
            if (found := numbers.fullmatch(pod.key.name))
            and value_at(pod.body, ("status", "phase")) not in ("Succeeded", "Failed")
        }

    def _seen(self, documents: Sequence[Document]) -> list[Document]:
        return [(self.as_loaded and each.baseline) or each for each in documents]


class Expansion(Struct, frozen=True):
    workloads: Sequence[Workload] = ()
    # Services and disruption budgets that an operator creates beside the pods.
    generated: Sequence[Json] = ()
    assumptions: Sequence[str] = ()


# May raise RefusedError, with paths within the document.
Expander = Callable[[Document, ExpansionContext], Expansion]


class _Template(Api, frozen=True):
    metadata: Metadata = msgspec.field(default_factory=Metadata)


def replica_count(document: Document, path: FieldPath, default: int = 1) -> int:
    replicas = decode(value_at(document.stored, path, default), int, path)
    if replicas < 0:
        raise invalid(path, f"must be at least 0, not {replicas}")
    if (bounds := document.bounds) and bounds.path == path:
        replicas = bounds.clamp(1 if _was_at_minimum(document, replicas, default) else replicas)
    check_pod_count(replicas, Location(document, path))
    return replicas


def _was_at_minimum(document: Document, replicas: int, default: int) -> bool:
    """Such a workload has little load, so it follows its autoscaler's minimum down."""
    first = document.baseline
    if first is None or first.bounds is None:
        return False
    is_same = replicas == value_at(first.body, first.bounds.path, default)
    return is_same and 0 < replicas <= first.bounds.least


def check_pod_count(pods: int, location: Location) -> None:
    if pods > MOST_REPLICAS:
        limit = f"{pods:,} replicas are over the limit of {MOST_REPLICAS:,}"
        raise InputError(f"{where(location)}: {limit}")


def where(location: Location) -> str:
    """`file:line`, to start a message with."""
    return ":".join(map(str, filter(None, [location.document.source.name, location.line])))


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
