"""Kafka's node ids, which are unique across the pools of one cluster and end its pods' names."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, count, islice

from podgrid.engine.model.document import Document
from podgrid.engine.model.paths import as_list, value_at
from podgrid.engine.workloads.deployment import REPLICAS
from podgrid.engine.workloads.expansion import Context, replica_count
from podgrid.engine.workloads.operators.strimzi.release import annotation

_RANGE = r"[0-9]{1,9}(?:-[0-9]{1,9})?"
_RANGES = re.compile(rf"\[{_RANGE}(?:,{_RANGE})*\]")


def assign_ids(
    cluster: str, pools: Sequence[Document], context: Context
) -> Mapping[str, list[int]]:
    """By pool name. Pools take free ids in the order that the API server lists them: by name."""
    current = {pool.key.name: _current_ids(cluster, pool, context) for pool in pools}
    used = {node for ids in current.values() for node in ids}
    assigned = {}
    for pool in pools:
        ids, wanted = current[pool.key.name], replica_count(pool, REPLICAS, 0)
        if len(ids) > wanted:
            named = (node for span in _ranges(pool, "remove-node-ids") for node in _in(span, ids))
            leaving = list(dict.fromkeys(chain(named, sorted(ids, reverse=True))))
            ids = ids - set(leaving[: len(ids) - wanted])
        else:
            offered = chain(*_ranges(pool, "next-node-ids"), count())
            ids = ids | set(islice(_claim_free(offered, used), wanted - len(ids)))
        assigned[pool.key.name] = sorted(ids)
    return assigned


def _current_ids(cluster: str, pool: Document, context: Context) -> set[int]:
    recorded = as_list(value_at(pool.stored, ("status", "nodeIds")))
    ids = {node for node in recorded if type(node) is int}
    return ids or set(context.pods_named(pool.key.namespace, f"{cluster}-{pool.key.name}-{{}}"))


def _claim_free(offered: Iterator[int], used: set[int]) -> Iterator[int]:
    for node in offered:
        if node not in used:
            used.add(node)
            yield node


def _in(span: range, ids: set[int]) -> list[int]:
    return sorted((node for node in ids if node in span), key=span.index)


def _ranges(pool: Document, name: str) -> list[range]:
    """`[3, 10-20]`; a range may run downwards. Strimzi ignores an annotation it cannot read."""
    text = "".join(annotation(pool, name).split())
    if not _RANGES.fullmatch(text):
        return []
    spans = []
    for part in text[1:-1].split(","):
        ends = [int(end) for end in part.split("-")]
        step = 1 if ends[0] <= ends[-1] else -1
        spans.append(range(ends[0], ends[-1] + step, step))
    return spans
