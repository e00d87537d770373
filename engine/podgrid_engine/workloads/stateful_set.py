"""StatefulSet."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import lru_cache

from podgrid_engine.model.api import Api, decode
from podgrid_engine.model.document import Document
from podgrid_engine.model.labels import CONTROLLER_REVISION_HASH
from podgrid_engine.model.paths import Json, value_at
from podgrid_engine.model.policies import resolve_count
from podgrid_engine.model.storage import Claim, ClaimUse, read_claim_template
from podgrid_engine.model.workload import DesiredPod, Location
from podgrid_engine.workloads.controllers.stateful_set import StatefulSetController
from podgrid_engine.workloads.deployment import REPLICAS
from podgrid_engine.workloads.expansion import (
    Expansion,
    ExpansionContext,
    replica_count,
    spec_selector,
    templated,
)


class _Ordinals(Api, frozen=True):
    start: int = 0


class _Rolling(Api, frozen=True):
    partition: int = 0
    max_unavailable: int | str | None = None


class _Strategy(Api, frozen=True):
    type: str = "RollingUpdate"
    rolling_update: _Rolling = _Rolling()


class _StatefulSetSpec(Api, frozen=True):
    ordinals: _Ordinals = _Ordinals()
    pod_management_policy: str = "OrderedReady"
    volume_claim_templates: tuple[Json, ...] = ()


def stateful_members(
    name: str, ordinals: range, claims: Mapping[str, Claim]
) -> Sequence[DesiredPod]:
    """`claims` are the claim templates, by name."""
    return _members(name, ordinals, tuple(claims.items()))


@lru_cache(maxsize=32)
def _members(
    name: str, ordinals: range, claims: tuple[tuple[str, Claim], ...]
) -> Sequence[DesiredPod]:
    """Few edits change these."""
    return [
        DesiredPod(
            f"{name}-{ordinal}",
            ordinal,
            {
                "statefulset.kubernetes.io/pod-name": f"{name}-{ordinal}",
                "apps.kubernetes.io/pod-index": str(ordinal),
            },
            tuple(
                ClaimUse(f"{template}-{name}-{ordinal}", claim, volume=template)
                for template, claim in claims
            ),
        )
        for ordinal in ordinals
    ]


def rollout_limits(update_strategy: Location, replicas: int) -> tuple[int, int]:
    """How many of the first pods a rollout leaves as they are, and how many it may have down."""
    document, at = update_strategy
    strategy = decode(value_at(document.body, at, {}), _Strategy, at)
    rolling, most = strategy.rolling_update, 1
    # A release that drops the field accepts any text in it.
    with suppress(ValueError):
        most = max(1, resolve_count(rolling.max_unavailable or 1, replicas, round_up=False))
    return replicas if strategy.type == "OnDelete" else rolling.partition, most


def expand_stateful_set(document: Document, context: ExpansionContext) -> Expansion:
    spec = decode(document.body.get("spec", {}), _StatefulSetSpec, ("spec",))
    replicas, first = replica_count(document, REPLICAS), spec.ordinals.start
    claims = {
        str(value_at(template, ("metadata", "name"))): read_claim_template(
            template, ("spec", "volumeClaimTemplates", index)
        )
        for index, template in enumerate(spec.volume_claim_templates)
    }
    strategy = Location(document, ("spec", "updateStrategy"))
    partition, max_unavailable = rollout_limits(strategy, replicas)
    return templated(
        document,
        controller=StatefulSetController(
            members=stateful_members(document.key.name, range(first, first + replicas), claims),
            ordered=spec.pod_management_policy != "Parallel",
            partition=partition,
            max_unavailable=max_unavailable,
        ),
        replicas_at=Location(document, REPLICAS),
        strategy_at=strategy,
        selector=spec_selector(document),
        spreads_by_selector=True,
        revision_label=CONTROLLER_REVISION_HASH,
    )
