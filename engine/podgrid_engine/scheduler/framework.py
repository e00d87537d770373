"""Runs the plugins of one profile, phase by phase."""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Sequence
from itertools import chain

from msgspec.structs import replace

from podgrid_engine.model.catalog import Catalog
from podgrid_engine.model.pod import Pod
from podgrid_engine.model.profile import Profile
from podgrid_engine.model.shape import PodShape
from podgrid_engine.scheduler.nodes import Numbers, Positions
from podgrid_engine.scheduler.plugin import (
    VOLUME_PLACES,
    VOLUME_USE,
    Concern,
    Failure,
    FilterPhase,
    Plugin,
    Shortcut,
)
from podgrid_engine.scheduler.plugin_state import PluginState, PluginStates
from podgrid_engine.scheduler.plugins import PLUGINS
from podgrid_engine.scheduler.queries import Query
from podgrid_engine.scheduler.sampling import nodes_to_find
from podgrid_engine.scheduler.scoring import Scoring
from podgrid_engine.scheduler.state import ClusterState
from podgrid_engine.support import shortcuts


def new_plugin_states(*given: PluginState) -> PluginStates:
    """A state for each plugin that keeps one: one of those given, or else a new one."""
    return {
        state_type: next((each for each in given if isinstance(each, state_type)), None)
        or state_type()
        for plugin in PLUGINS
        if (state_type := plugin.state_type)
    }


def _applying(plugins: Sequence[Plugin], pod: Pod) -> list[Plugin]:
    return [each for each in plugins if each.applies_to_all or each.applies_to(pod)]


class Framework:
    def __init__(self, profile: Profile, catalog: Catalog) -> None:
        self.profile = profile = profile.with_plugins([plugin.name for plugin in PLUGINS])
        plugins = {plugin.name: plugin(profile, catalog) for plugin in PLUGINS}

        def extending(phase: str, names: Sequence[str]) -> list[Plugin]:
            known = [plugins[name] for name in names if name in plugins]
            unused = getattr(Plugin, phase)
            return [each for each in known if getattr(type(each), phase) is not unused]

        self._prefilters = extending("prefilter", profile.prefilters)
        self._filters = extending("filter", profile.filters)
        self._postfilters = extending("postfilter", profile.post_filters)
        self._prescorers = extending("prescore", profile.prescores)
        self.scorers = extending("score", list(profile.weights))
        self._weights = {each.name: max(profile.weights[each.name], 1) for each in self.scorers}
        self._about_nodes = [each for each in plugins.values() if each.concern is Concern.NODES]
        # It stands for the framework in keys, which must not keep the catalog alive.
        self._identity = object()
        # Even one that this profile disables counts, as the pod may go on to another cluster.
        self.restricting = [each for each in plugins.values() if each.shortcuts is not Shortcut.ALL]
        self._checks = {
            concern: [
                *((each, each.prefilter) for each in self._prefilters if each.concern is concern),
                *((each, each.filter) for each in self._filters if each.concern is concern),
            ]
            for concern in Concern
        }
        self._scorers_by_concern = {
            concern: (
                [each for each in self._prescorers if each.concern is concern],
                [each for each in self.scorers if each.concern is concern],
            )
            for concern in Concern
        }
        self._volume_scorers = [
            each for each in self.scorers if each.concern in (VOLUME_PLACES, VOLUME_USE)
        ]

    def forbidding(self, shortcut: Shortcut, pod: Pod) -> Collection[str]:
        """The names of the plugins that apply to the pod and have not opted into the shortcut."""
        plugins = _applying(self.restricting, pod)
        return [each.name for each in plugins if shortcut not in each.shortcuts]

    def allows(self, shortcut: Shortcut, pod: Pod) -> bool:
        for each in self.restricting:
            if each.applies_to(pod) and shortcut not in each.shortcuts:
                return False
        return shortcuts.enabled

    def prefilter(self, pod: Pod, state: ClusterState) -> list[Failure]:
        """A rejection of the whole pod comes first."""
        plugins = _applying(self._prefilters, pod)
        found = [each for plugin in plugins for each in plugin.prefilter(pod, state)]
        return sorted(found, key=lambda failure: not failure.ends_attempt)

    def filter(self, pod: Pod, state: ClusterState) -> list[Failure]:
        failures = self._beside_nominees(pod, state) if state.nominated else []
        return failures + self._filter(pod, state)

    def failures(self, pod: Pod, state: ClusterState) -> list[Failure]:
        """Those of both phases. The filters run even if the whole pod is rejected."""
        return self.prefilter(pod, state) + self.filter(pod, state)

    def failures_by(
        self, is_asked: Callable[[Plugin], bool], pod: Pod, state: ClusterState
    ) -> list[Failure]:
        """Those of the plugins that pass a test. They do not look at nominated pods."""
        return [
            failure
            for each, phase in chain(*self._checks.values())
            if is_asked(each) and (each.applies_to_all or each.applies_to(pod))
            for failure in phase(pod, state)
        ]

    def _filter(self, pod: Pod, state: ClusterState) -> list[Failure]:
        plugins = _applying(self._filters, pod)
        return [each for plugin in plugins for each in plugin.filter(pod, state)]

    def checks(self, concern: Concern, pod: Pod) -> Sequence[FilterPhase]:
        """The phases of the plugins with one concern. They do not look at nominated pods."""
        checks = self._checks[concern]
        return [phase for each, phase in checks if each.applies_to_all or each.applies_to(pod)]

    def node_inputs(self, shape: PodShape) -> Hashable:
        """Equal for pods that get the same answers from the plugins whose concern is NODES."""
        return self._identity, *[each.inputs(shape) for each in self._about_nodes]

    def _beside_nominees(self, pod: Pod, state: ClusterState) -> list[Failure]:
        """A node must also suit the pod once the pods that preempted there have arrived."""
        nominees = defaultdict(list)
        for other in state.nominated.values():
            if other.key != pod.key and other.shape.priority >= pod.shape.priority:
                nominees[other.status.nominated_node].append(other)
        failures = []
        for node, others in nominees.items():
            trial, here = state.fork(), state.nodes.mask_of([node])
            trial.arriving = [replace(other, node=node) for other in others]
            for other in trial.arriving:
                trial.add(other)
            failures += [
                replace(each, nodes=each.nodes & here) for each in self._filter(pod, trial)
            ]
        return failures

    def remarks(self, pod: Pod, state: ClusterState, failures: Sequence[Failure]) -> list[str]:
        """What the plugins add to the message, whether or not they apply to the pod."""
        return [
            text for each in self._postfilters if (text := each.postfilter(pod, state, failures))
        ]

    def rivals(self, pod: Pod, state: ClusterState) -> list[Query]:
        plugins = _applying(self._filters, pod)
        return [query for plugin in plugins for query in plugin.rivals(pod, state)]

    def enough(self, scanned: int) -> int:
        """How many feasible nodes end a scan."""
        percentage = self.profile.percentage_of_nodes_to_score
        return nodes_to_find(scanned, percentage) if self.scorers else 1

    def scorings(
        self, pod: Pod, state: ClusterState, concern: Concern | None = None
    ) -> dict[str, tuple[int, Scoring]]:
        """Return the weight and scoring of each plugin by its name, or of those with a concern."""
        prescorers, scorers = (
            self._scorers_by_concern[concern] if concern else (self._prescorers, self.scorers)
        )
        for plugin in _applying(prescorers, pod) if prescorers else ():
            plugin.prescore(pod)
        return {
            plugin.name: (self._weights[plugin.name], scoring)
            for plugin in _applying(scorers, pod)
            if (scoring := plugin.score(pod, state)) is not None
        }

    def volume_scorings(self, pod: Pod, state: ClusterState) -> list[tuple[int, Scoring]]:
        """Those that depend on the pod's own claims, each with its weight."""
        return [
            (self._weights[each.name], scoring)
            for each in self._volume_scorers
            if (each.applies_to_all or each.applies_to(pod)) and (scoring := each.score(pod, state))
        ]

    def score(self, pod: Pod, state: ClusterState, nodes: Positions) -> dict[str, Numbers]:
        return {
            name: scores * weight
            for name, (weight, scoring) in self.scorings(pod, state).items()
            if (scores := scoring.of(nodes)) is not None
        }
