"""Whether a pod's requests fit, and how full it would leave the node."""

from collections.abc import Iterator, Sequence

import numpy as np

from podgrid_engine.model import releases
from podgrid_engine.model.pod import Pod
from podgrid_engine.model.profile import Profile, ShapePoint
from podgrid_engine.model.quantity import format_amount
from podgrid_engine.scheduler.nodes import Mask, NodeTable, Numbers, Positions
from podgrid_engine.scheduler.plugin import Failure, Plugin, Shortcut, pod_names
from podgrid_engine.scheduler.scoring import MAX_SCORE, ByLoad, Load, PlainLoad, Scoring, uniform
from podgrid_engine.scheduler.state import ClusterState
from podgrid_engine.support.lazy import lazy
from podgrid_engine.support.memo import memo

_ON_EVERY_NODE = ("cpu", "memory", "ephemeral-storage")
# As arrays, which NumPy takes sooner than plain numbers.
_ZERO, _FULL = np.array(0), np.array(MAX_SCORE)


def counts_in_score(resource: str, pod: Pod) -> bool:
    """An extended resource counts only for pods that ask for it."""
    return resource in _ON_EVERY_NODE or pod.shape.requests.get(resource, 0) > 0


def _needs(resource: str, amount: int) -> str:
    return f"the pod needs {format_amount(resource, amount)} {resource}"


class NodeResourcesFit(Plugin):
    shortcuts = Shortcut.ALL

    def filter(self, pod: Pod, state: ClusterState) -> Iterator[Failure]:
        slots = state.nodes.allocatable("pods")
        held, limits = state.pod_count.data, slots.data
        yield Failure(
            self.name,
            "Too many pods",
            state.short_of("pods", 1),
            lambda at: f"the node already holds its limit of {slots[at]} pods",
            resolvable=True,
            cumulative=True,
            recompute=lambda: state.short_of("pods", 1),
            on_node=lambda at: held[at] >= limits[at],
            needs=("pods", 1),
        )
        for resource, amount in pod.shape.requests.items():
            if amount > 0 and not self._ignores(resource):
                for failure in self._shortages(resource, amount, pod, state):
                    if resource in self.catalog.devices.extended_resources:
                        # Where a node does not list it, DynamicResources looks for devices.
                        failure.nodes = failure.nodes & (state.nodes.allocatable(resource) > 0)
                    yield failure

    def _ignores(self, resource: str) -> bool:
        group, slash, _ = resource.partition("/")
        if not slash or group.endswith("kubernetes.io"):
            return False
        fit = self.profile.fit
        return resource in fit.ignored_resources or group in fit.ignored_resource_groups

    def _shortages(
        self, resource: str, amount: int, pod: Pod, state: ClusterState
    ) -> Iterator[Failure]:
        allocatable, used = state.nodes.allocatable(resource), state.used(resource)

        def biggest_user(position: int) -> list[Pod]:
            users = [each for each in state.pods_on[position] if each.shape.requests.get(resource)]
            return sorted(users, key=lambda each: (-each.shape.requests[resource], each.key))[:1]

        def detail(position: int) -> str:
            needs = _needs(resource, amount)
            total = int(allocatable[position])
            if amount > total:
                has = f"only {format_amount(resource, total)}" if total else "none"
                return f"{needs}, but the node has {has}"
            left = format_amount(resource, max(0, total - int(used[position])))
            users = biggest_user(position)
            held = format_amount(resource, sum(each.shape.requests[resource] for each in users))
            return (
                f"{needs}, but {left} of {format_amount(resource, total)} is free "
                f"({pod_names(users, pod)} holds {held})"
            )

        def summary(positions: Positions) -> str:
            needs, largest = _needs(resource, amount), int(allocatable[positions].max())
            if amount > largest:
                return f"{needs}, but the largest has only {format_amount(resource, largest)}"
            left = format_amount(resource, max(0, int((allocatable - used)[positions].max())))
            return f"{needs}, but at most {left} is free"

        def failure(nodes: Mask, resolvable: bool) -> Failure:
            reason, path = f"Insufficient {resource}", ("spec", "containers")
            return Failure(
                self.name,
                reason,
                nodes,
                detail,
                path,
                resolvable,
                biggest_user,
                True,
                summary=summary,
            )

        tells_apart = self.version in releases.SMALL_NODE_IS_UNRESOLVABLE
        too_small = _too_small(state.nodes, resource, amount) if tells_apart else None
        least_size = 0 if too_small is None else amount

        def short() -> Mask:
            nodes = state.short_of(resource, amount)
            return nodes if too_small is None else nodes > too_small

        if too_small is not None:
            yield failure(too_small, resolvable=False)
        shortage = failure(short(), resolvable=True)
        shortage.recompute = short
        sizes, held = allocatable.data, used.data
        shortage.on_node = lambda at: least_size <= sizes[at] < held[at] + amount
        shortage.needs = resource, amount
        yield shortage

    def score(self, pod: Pod, state: ClusterState) -> Scoring:
        nodes, strategy = state.nodes, self._strategy
        loads = [
            (
                nodes.allocatable(name),
                state.score_requested.get(name, state.requested(name)),
                pod.shape.incoming_score_requests.get(name, 0),
                weight,
                nodes.all_have(name),
            )
            for name, weight in strategy.weights
            if counts_in_score(name, pod)
        ]
        return ByLoad(loads, strategy.scores, strategy.score) if loads else uniform(nodes, 0)

    @lazy
    def _strategy(self) -> "_MeanShare":
        return _MeanShare(self.profile)


class _MeanShare:
    """The weighted mean, over the resources that a node has, of the share that is free or used."""

    def __init__(self, profile: Profile) -> None:
        strategy = profile.fit.scoring_strategy
        self.weights = [(each.name, each.weight or 1) for each in strategy.resources]
        self._by_room = strategy.type == "LeastAllocated"
        by_ratio = strategy.type == "RequestedToCapacityRatio"
        self._curve = score_curve(strategy.requested_to_capacity_ratio.shape) if by_ratio else None

    def scores(self, loads: Sequence[Load], at: Positions | slice) -> Numbers:
        weighted: list[Numbers] = []
        weights: Numbers | int = 0
        for sizes, held, incoming, weight, is_everywhere in loads:
            size = sizes[at]
            room = np.maximum(size - held[at] - incoming, _ZERO)
            scores = (room if self._by_room else size - room) * _FULL
            scores //= size if is_everywhere else np.maximum(size, 1)
            counted = is_everywhere or size > 0
            if self._curve is not None:
                scores = self._curve[scores] * counted
                counted = scores > 0
            weighted.append(scores if weight == 1 else scores * weight)
            weights = weights + counted * weight
        total = sum(weighted[1:], weighted[0])
        weights = weights + (weights == 0)
        # The ratio's mean is rounded to the nearest; the others' is cut.
        return total // weights if self._curve is None else (2 * total + weights) // (2 * weights)

    def score(self, loads: Sequence[PlainLoad], at: int) -> int:
        total = weights = 0
        curve = self._curve
        for sizes, held, incoming, weight in loads:
            if size := sizes[at]:
                used = held[at] + incoming
                if used > size:
                    used = size
                score = (size - used if self._by_room else used) * MAX_SCORE // size
                if curve is None or (score := curve.item(score)) > 0:
                    total += score * weight
                    weights += weight
        if not weights:
            return 0
        return total // weights if curve is None else (2 * total + weights) // (2 * weights)


@memo(lasting=True)
def _too_small(nodes: NodeTable, resource: str, amount: int) -> Mask | None:
    mask = nodes.allocatable(resource) < amount
    return mask if mask.any() else None


def score_curve(shape: Sequence[ShapePoint]) -> Numbers:
    """The score at each whole percentage of utilisation."""
    points = [(point.utilization, point.score * 10) for point in shape]

    def score_at(x: int) -> int:
        for index, (x1, y1) in enumerate(points):
            if x <= x1:
                x0, y0 = points[index - 1]
                # Go's division cuts toward zero, which matters on a falling segment.
                return y0 + int((y1 - y0) * (x - x0) / (x1 - x0)) if index else y1
        return points[-1][1]

    return np.array([score_at(x) for x in range(MAX_SCORE + 1)], dtype=np.int64)
