"""The cluster autoscaler's flags, as a ClusterAutoscaler object gives them."""

import re
from collections.abc import Mapping, Sequence
from typing import Literal

from msgspec import Struct

from podgrid_engine.cluster.pools.reading import OWN_GROUP, StrictApi, own_spec
from podgrid_engine.cluster.validated_objects import ValidatedObjects
from podgrid_engine.formats.yaml_text import parse_yaml
from podgrid_engine.model.api import decode
from podgrid_engine.model.document import Document
from podgrid_engine.model.kinds import PRIORITY_EXPANDER
from podgrid_engine.model.paths import value_at
from podgrid_engine.model.refusal import RefusedError, invalid
from podgrid_engine.support.errors import InputError

Expander = Literal["least-waste", "most-pods", "least-nodes", "priority", "random"]
Priorities = Mapping[int, Sequence[re.Pattern[str]]]


class _AutoscalerSpec(StrictApi, frozen=True):
    expanders: tuple[Expander, ...] = ("least-waste",)
    balance_similar_node_groups: bool = False
    balancing_labels: tuple[str, ...] = ()
    balancing_ignore_labels: tuple[str, ...] = ()


class Settings(Struct, frozen=True):
    expanders: Sequence[Expander] = _AutoscalerSpec().expanders
    balances: bool = False
    priorities: Priorities = {}
    # If there are any, groups are similar exactly when they agree in these labels.
    balancing_labels: Sequence[str] = ()
    balancing_ignore_labels: Sequence[str] = ()

    def priority(self, group: str) -> int:
        """-2 for a group that no pattern matches. The expander overlooks priorities below -1."""
        ranks = self.priorities.items()
        return max([-2, *(rank for rank, each in ranks if any(p.search(group) for p in each))])


def read_settings(validated: ValidatedObjects) -> Settings:
    found = validated.read(
        OWN_GROUP, "ClusterAutoscaler", lambda each: own_spec(each, _AutoscalerSpec)
    )
    specs = [spec for _, spec in found]
    if not specs:
        return Settings()
    spec, priorities = specs[-1], {}
    for document in validated.documents.get(("", "ConfigMap"), ()):
        if document.key.name == PRIORITY_EXPANDER and "priority" in spec.expanders:
            with validated.refusing(document):
                priorities = _priorities(document)
    return Settings(
        spec.expanders,
        spec.balance_similar_node_groups,
        priorities,
        spec.balancing_labels,
        spec.balancing_ignore_labels,
    )


def _priorities(document: Document) -> dict[int, list[re.Pattern[str]]]:
    at = ("data", "priorities")
    try:
        (written,) = parse_yaml(str(value_at(document.body, at, "")))
        patterns = decode(written, dict[str | int, list[str]])
        return {int(rank): list(map(re.compile, each)) for rank, each in patterns.items()}
    except (InputError, RefusedError, ValueError, re.error):
        raise invalid(at, "must map numbers to lists of regular expressions") from None
