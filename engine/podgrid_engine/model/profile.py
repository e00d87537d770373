"""Scheduler profiles, as a KubeSchedulerConfiguration gives them."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Annotated, Literal, TypeVar

import msgspec
from msgspec import Struct, field
from msgspec.structs import replace

from podgrid_engine.model.api import Api, decode
from podgrid_engine.model.paths import FieldPath, Json
from podgrid_engine.model.podspec import DEFAULT_SCHEDULER, NodeAffinitySpec, SpreadConstraint

# kube-scheduler's own defaults: the order, which decides the reason that a node reports, and each
# score's weight. This is a fact about Kubernetes, so a new podgrid plugin is not added here.
DEFAULT_PLUGINS: Mapping[str, int] = {
    "SchedulingGates": 1,
    "PrioritySort": 1,
    "NodeUnschedulable": 1,
    "NodeName": 1,
    "TaintToleration": 3,
    "NodeAffinity": 2,
    "NodePorts": 1,
    "NodeResourcesFit": 1,
    "VolumeRestrictions": 1,
    "NodeVolumeLimits": 1,
    "VolumeBinding": 1,
    "VolumeZone": 1,
    "PodTopologySpread": 2,
    "InterPodAffinity": 2,
    "DynamicResources": 2,
    "DefaultPreemption": 1,
    "NodeResourcesBalancedAllocation": 1,
    "ImageLocality": 1,
    "DefaultBinder": 1,
    "NodeDeclaredFeatures": 1,
}

Percent = Annotated[int, msgspec.Meta(ge=0, le=100)]
Arguments = TypeVar("Arguments")


class WeightedName(Api, frozen=True):
    name: str = ""
    weight: Annotated[int, msgspec.Meta(ge=0)] = 0


_CPU_AND_MEMORY = (WeightedName("cpu", 1), WeightedName("memory", 1))


class ShapePoint(Api, frozen=True):
    utilization: Percent = 0
    score: Annotated[int, msgspec.Meta(ge=0, le=10)] = 0


class _Ratio(Api, frozen=True):
    shape: tuple[ShapePoint, ...] = ()


class ScoringStrategy(Api, frozen=True):
    type: Literal["LeastAllocated", "MostAllocated", "RequestedToCapacityRatio"] = "LeastAllocated"
    resources: tuple[WeightedName, ...] = _CPU_AND_MEMORY
    requested_to_capacity_ratio: _Ratio = _Ratio()

    def __post_init__(self) -> None:
        if self.type == "RequestedToCapacityRatio" and not self.requested_to_capacity_ratio.shape:
            raise ValueError("RequestedToCapacityRatio needs requestedToCapacityRatio.shape")


class FitArguments(Api, frozen=True):
    ignored_resources: tuple[str, ...] = ()
    ignored_resource_groups: tuple[str, ...] = ()
    scoring_strategy: ScoringStrategy = ScoringStrategy()


class BalanceArguments(Api, frozen=True):
    resources: tuple[WeightedName, ...] = _CPU_AND_MEMORY


class NodeAffinityArguments(Api, frozen=True):
    added_affinity: NodeAffinitySpec = NodeAffinitySpec()


class SpreadArguments(Api, frozen=True):
    defaulting_type: Literal["System", "List"] = "System"
    default_constraints: tuple[SpreadConstraint, ...] = ()

    def __post_init__(self) -> None:
        if self.default_constraints and self.defaulting_type == "System":
            raise ValueError("defaultConstraints need `defaultingType: List`")


class PodAffinityArguments(Api, frozen=True):
    hard_pod_affinity_weight: Percent = 1
    ignore_preferred_terms_of_existing_pods: bool = False


class VolumeBindingArguments(Api, frozen=True):
    # If it is empty, the node with the most room to spare scores best.
    shape: tuple[ShapePoint, ...] = ()


class PreemptionArguments(Api, frozen=True):
    min_candidate_nodes_percentage: Percent = 10
    min_candidate_nodes_absolute: int = 100


class _PluginSet(Api, frozen=True):
    enabled: tuple[WeightedName, ...] = ()
    disabled: tuple[WeightedName, ...] = ()

    def applied_to(self, inherited: Mapping[str, int], *, own_first: bool) -> dict[str, int]:
        disabled = {plugin.name for plugin in self.disabled}
        kept = {name: weight for name, weight in inherited.items() if not disabled & {name, "*"}}
        enabled = {plugin.name: plugin.weight or 1 for plugin in self.enabled}
        leading = {name: 0 for name in enabled if own_first and name in kept}
        return leading | kept | enabled


class Profile(Struct, frozen=True, eq=False):
    # The plugins switched on at each extension point, in order, whether or not they extend it.
    prefilters: tuple[str, ...] = tuple(DEFAULT_PLUGINS)
    filters: tuple[str, ...] = tuple(DEFAULT_PLUGINS)
    post_filters: tuple[str, ...] = tuple(DEFAULT_PLUGINS)
    prescores: tuple[str, ...] = tuple(DEFAULT_PLUGINS)
    weights: Mapping[str, int] = field(default_factory=lambda: DEFAULT_PLUGINS)
    # 0 lets the size of the cluster decide.
    percentage_of_nodes_to_score: int = 0
    fit: FitArguments = field(default_factory=FitArguments)
    balance: BalanceArguments = field(default_factory=BalanceArguments)
    node_affinity: NodeAffinityArguments = field(default_factory=NodeAffinityArguments)
    spread: SpreadArguments = field(default_factory=SpreadArguments)
    pod_affinity: PodAffinityArguments = field(default_factory=PodAffinityArguments)
    volume_binding: VolumeBindingArguments = field(default_factory=VolumeBindingArguments)
    preemption: PreemptionArguments = field(default_factory=PreemptionArguments)
    # What the configuration enables and disables, by extension point.
    plugin_sets: Mapping[str, _PluginSet] = {}
    extenders: tuple[str, ...] = ()
    # True for a scheduler that is built with kube-scheduler's own plugins and no others.
    only_upstream: bool = False

    def with_plugins(self, registered: Collection[str]) -> "Profile":
        """Plugins that kube-scheduler lacks run last with weight 1, unless configured otherwise."""
        added = {name: 1 for name in registered if name not in DEFAULT_PLUGINS}
        if self.only_upstream or not added:
            return self
        return _with_defaults(self, {**DEFAULT_PLUGINS, **added})

    def unmodelled(self, registered: Iterable[str]) -> list[str]:
        """The extenders and plugins that take part in its decisions, but that podgrid lacks."""
        named = {plugin.name for each in self.plugin_sets.values() for plugin in each.enabled}
        unknown = sorted(named.difference(DEFAULT_PLUGINS, registered)) if named else ()
        return [
            *(f"the scheduler plugin {name}" for name in unknown),
            *(f"the extender {url}" for url in self.extenders),
        ]


def _with_defaults(profile: Profile, defaults: Mapping[str, int]) -> Profile:
    """Work out which plugins are on at each extension point."""
    everywhere = profile.plugin_sets.get("multiPoint", _PluginSet())
    inherited = everywhere.applied_to(defaults, own_first=False)

    def plugins(point: str) -> dict[str, int]:
        return profile.plugin_sets.get(point, _PluginSet()).applied_to(inherited, own_first=True)

    return replace(
        profile,
        prefilters=tuple(plugins("preFilter")),
        filters=tuple(plugins("filter")),
        post_filters=tuple(plugins("postFilter")),
        prescores=tuple(plugins("preScore")),
        weights=plugins("score"),
    )


class _PluginConfig(Api, frozen=True):
    name: str = ""
    args: Json = {}


class _WrittenProfile(Api, frozen=True):
    scheduler_name: str = DEFAULT_SCHEDULER
    percentage_of_nodes_to_score: Percent | None = None
    plugins: dict[str, _PluginSet] = {}
    plugin_config: tuple[_PluginConfig, ...] = ()


class _Extender(Api, frozen=True):
    url_prefix: str = ""


class _Configuration(Api, frozen=True):
    percentage_of_nodes_to_score: Percent = 0
    profiles: tuple[_WrittenProfile, ...] = ()
    extenders: tuple[_Extender, ...] = ()


def read_profiles(body: Json) -> dict[str, Profile]:
    configuration = decode(body, _Configuration)
    profiles: Sequence[_WrittenProfile] = configuration.profiles or [_WrittenProfile()]
    return {
        written.scheduler_name: _profile(written, configuration, ("profiles", index))
        for index, written in enumerate(profiles)
    }


def _profile(written: _WrittenProfile, configuration: _Configuration, at: FieldPath) -> Profile:
    def arguments(plugin: str, kind: type[Arguments]) -> Arguments:
        for index, config in enumerate(written.plugin_config):
            if config.name == plugin:
                return decode(config.args, kind, (*at, "pluginConfig", index, "args"))
        return kind()

    percentage = written.percentage_of_nodes_to_score
    profile = Profile(
        percentage_of_nodes_to_score=(
            configuration.percentage_of_nodes_to_score if percentage is None else percentage
        ),
        fit=arguments("NodeResourcesFit", FitArguments),
        balance=arguments("NodeResourcesBalancedAllocation", BalanceArguments),
        node_affinity=arguments("NodeAffinity", NodeAffinityArguments),
        spread=arguments("PodTopologySpread", SpreadArguments),
        pod_affinity=arguments("InterPodAffinity", PodAffinityArguments),
        volume_binding=arguments("VolumeBinding", VolumeBindingArguments),
        preemption=arguments("DefaultPreemption", PreemptionArguments),
        plugin_sets=written.plugins,
        extenders=tuple(each.url_prefix for each in configuration.extenders),
    )
    return _with_defaults(profile, DEFAULT_PLUGINS)
