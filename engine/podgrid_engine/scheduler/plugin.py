"""What a plugin is given, and what it answers. Each answer covers all the nodes at once."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from enum import Flag, IntEnum, auto
from itertools import groupby
from typing import ClassVar

import numpy as np
from msgspec import Struct

from podgrid_engine.model.catalog import Catalog
from podgrid_engine.model.paths import FieldPath
from podgrid_engine.model.pod import Pod
from podgrid_engine.model.profile import Profile
from podgrid_engine.model.shape import PodShape
from podgrid_engine.scheduler.nodes import Mask, NodeTable, Positions
from podgrid_engine.scheduler.plugin_state import PluginState
from podgrid_engine.scheduler.queries import Query
from podgrid_engine.scheduler.scoring import Scoring
from podgrid_engine.scheduler.state import ClusterState
from podgrid_engine.support.text import listed


def _nobody(position: int) -> Sequence[Pod]:
    return ()


class Failure(Struct):
    """One rule, and the nodes that it rules out. Its callables read the state as it is then."""

    plugin: str
    # The scheduler's own words.
    reason: str
    nodes: Mask
    # podgrid's words for the node at a position, naming the culprit.
    detail: Callable[[int], str]
    # The field of the pod that states the rule, if the pod does.
    path: FieldPath = ()
    # Whether evicting pods could help.
    resolvable: bool = False
    # The pods in the way on the node at a position.
    culprits: Callable[[int], Sequence[Pod]] = _nobody
    # Whether the scheduler reports it even where the same plugin has already given a reason.
    cumulative: bool = False
    # Whether it rejects the pod as a whole, before any node is looked at.
    ends_attempt: bool = False
    # Whether it is an error, which ends the attempt as soon as the scheduler gets to one of its
    # nodes. `reason` is then the whole message.
    is_error: bool = False
    # Whether the scheduler never looks at these nodes, having been told the names of the others.
    narrows: bool = False
    # Works out `nodes` again after pods have come or gone. A plugin that allows batching must set
    # it if other pods can change the answer, unless its concern is volumes.
    recompute: Callable[[], Mask] | None = None
    # Does the same for the node at one position. Set it too if only that node's pods matter.
    on_node: Callable[[int], bool] | None = None
    # podgrid's words for several nodes at once. Set it if `detail` differs from node to node.
    summary: Callable[[Positions], str] | None = None
    # A resource and an amount, if the rule is that a node must have so much of it free.
    needs: tuple[str, int] | None = None


FilterPhase = Callable[[Pod, ClusterState], Iterable[Failure]]


class Shortcut(Flag):
    """The ways to avoid asking a plugin again. Each is a promise that the plugin makes."""

    NONE = 0
    # Replicas with one template get the same answers. Every Failure that other pods can change
    # sets `recompute`, and `score` returns the kind of Scoring that says what it depends on.
    # A change to the nodes' taints counts like one to their pods, unless the concern is NODES.
    BATCHING = auto()
    # Evicting a pod changes the answer only by freeing the resources that the pod requests, and
    # then the Failure sets `needs`. `rivals` names the pods for which this is not so.
    PREEMPTION = auto()
    # The odds and the worst-case search know the plugin's rules. They can tell which nodes and
    # replicas are interchangeable, and which failures last wherever other pods go.
    ANALYSIS = auto()
    # The autoscalers apply the plugin's rules themselves when they fill nodes that they plan.
    PACKING = auto()
    ALL = BATCHING | PREEMPTION | ANALYSIS | PACKING


class Concern(IntEnum):
    """What a plugin that allows batching looks at. It says when a batch must ask again."""

    TEMPLATE = auto()
    # The nodes, and the parts of the pod that `inputs` returns. Other pods do not matter, so all
    # the workloads with equal inputs share one answer.
    NODES = auto()
    # Where the pod's own volumes are, or can be made. Other pods do not change that.
    VOLUME_PLACES = auto()
    # What other pods' volumes leave possible.
    VOLUME_USE = auto()


# For the code that every workload goes through, since getting a member of an enum is slow.
TEMPLATE, NODES, VOLUME_PLACES, VOLUME_USE = Concern


class SchedulerError(Exception):
    """The scheduler gives up on the pod with an error, not with a verdict."""


class Plugin:
    """A subclass bears its upstream name, and overrides the phases that it takes part in."""

    name: ClassVar[str]
    # The class of what it remembers between pods. It reads that with `state.plugin_state`.
    state_type: ClassVar[type[PluginState] | None] = None
    # With none, the plugin is asked afresh about every pod, which is slower but always right.
    shortcuts: ClassVar[Shortcut] = Shortcut.NONE
    concern: ClassVar[Concern] = Concern.TEMPLATE

    def __init_subclass__(cls) -> None:
        cls.name = cls.__name__

    def __init__(self, profile: Profile, catalog: Catalog) -> None:
        self.profile = profile
        self.catalog = catalog
        self.version = catalog.version
        self.applies_to_all = type(self).applies_to is Plugin.applies_to

    def applies_to(self, pod: Pod) -> bool:
        """Whether the plugin has a say. If not, its phases are skipped and no shortcut is lost."""
        return True

    def inputs(self, shape: PodShape) -> Hashable:
        """Everything that it reads of a pod. It is asked only if the concern is NODES."""
        return shape

    def prefilter(self, pod: Pod, state: ClusterState) -> Iterable[Failure]:
        return ()

    def filter(self, pod: Pod, state: ClusterState) -> Iterable[Failure]:
        """Yield a failure for each rule, in the scheduler's order. Its mask may be empty."""
        return ()

    def postfilter(self, pod: Pod, state: ClusterState, failures: Sequence[Failure]) -> str:
        """What it adds to the message for a pod that fits nowhere."""
        return ""

    def rivals(self, pod: Pod, state: ClusterState) -> Iterable[Query]:
        """The pods whose leaving can change what `filter` says, other than by making room."""
        return ()

    def prescore(self, pod: Pod) -> None:
        """May raise SchedulerError, even where the plugin's score is switched off."""

    def score(self, pod: Pod, state: ClusterState) -> Scoring | None:
        """Return how to score the nodes for this pod, or None to be skipped."""
        return None

    def rejection(self, state: ClusterState, reason: str, detail: str, path: FieldPath) -> Failure:
        return Failure(
            self.name, reason, state.nodes.all, lambda _: detail, path, ends_attempt=True
        )

    def narrowing(
        self, state: ClusterState, names: Iterable[str], detail: str, path: FieldPath
    ) -> Failure:
        reason = f"node(s) didn't satisfy plugin(s) [{self.name}]"
        others = ~state.nodes.mask_of(names)
        return Failure(self.name, reason, others, lambda _: detail, path, narrows=True)


def reported(failures: Sequence[Failure]) -> Iterator[tuple[Failure, Mask]]:
    """Each failure with the nodes for which the scheduler, stopping at the first, reports it."""
    if not failures:
        return
    failed = np.zeros_like(failures[0].nodes)
    for _, group in groupby(failures, key=lambda failure: failure.plugin):
        failed_earlier = failed
        for failure in group:
            yield failure, failure.nodes & ~(failed_earlier if failure.cumulative else failed)
            failed = failed | failure.nodes


def passing(ruled_out: Iterable[Mask], nodes: NodeTable) -> Mask:
    failed = nodes.none.copy()
    for mask in ruled_out:
        failed |= mask
    return ~failed


def pod_names(pods: Iterable[Pod], seen_from: Pod) -> str:
    return listed(sorted(pod.name_from(seen_from.namespace) for pod in pods), most=2)
