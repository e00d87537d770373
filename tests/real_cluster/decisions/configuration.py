"""A random KubeSchedulerConfiguration."""

from tests.real_cluster.decisions.dice import given
from tests.real_cluster.decisions.nodes import FPGA, GPU
from tests.real_cluster.decisions.rules import spread_constraints

FILTERS_AND_SCORES = (
    "TaintToleration",
    "NodeAffinity",
    "NodeResourcesFit",
    "PodTopologySpread",
    "InterPodAffinity",
)
FILTERS = (*FILTERS_AND_SCORES, "NodeUnschedulable", "NodePorts", "VolumeZone", "NodeVolumeLimits")
SCORES = (*FILTERS_AND_SCORES, "NodeResourcesBalancedAllocation", "ImageLocality")
RESOURCES = ("cpu", "memory", "ephemeral-storage", GPU)


def configuration(profiles=None, **fields):
    return given(
        fields,
        apiVersion="kubescheduler.config.k8s.io/v1",
        kind="KubeSchedulerConfiguration",
        profiles=profiles,
    )


def random_profiles(dice, rules):
    names = ["default-scheduler", *dice.some(("packer", "spreader"), least=0)]
    return [
        given(
            schedulerName=name,
            plugins=_plugins(dice) or None,
            pluginConfig=_arguments(dice, rules) or None,
            percentageOfNodesToScore=dice.maybe(0.3, dice.pick(0, 10, 70, 100)),
        )
        for name in names
    ]


def _plugins(dice):
    def named(names):
        return [{"name": name} for name in names]

    def weighted(names):
        return [given(name=name, weight=dice.maybe(0.85, dice.randint(1, 9))) for name in names]

    removed = dice.some((*FILTERS, "ImageLocality", "VolumeRestrictions")) * dice.chance(0.25)
    scores = [name for name in SCORES if name not in removed]
    points = {
        "multiPoint": given(
            disabled=named(removed) or None, enabled=dice.maybe(0.25, weighted(dice.some(scores)))
        ),
        "filter": given(disabled=dice.maybe(0.15, named(dice.some(FILTERS)))),
        "postFilter": given(disabled=dice.maybe(0.08, named(["DefaultPreemption"]))),
        "score": given(
            disabled=dice.maybe(0.35, named(dice.some(SCORES))),
            enabled=dice.maybe(0.5, weighted(dice.some(scores, most=3))),
        ),
    }
    if dice.chance(0.08):
        points["score"] = {"disabled": named(["*"]), "enabled": weighted(dice.some(scores, most=3))}
    return {point: changes for point, changes in points.items() if changes}


def _arguments(dice, rules):
    balanced = [{"name": name, "weight": 1} for name in dice.some(RESOURCES, most=4)]
    arguments = {
        "NodeResourcesFit": dice.maybe(0.7, _fit_arguments(dice)),
        "NodeResourcesBalancedAllocation": dice.maybe(0.3, {"resources": balanced}),
        "NodeAffinity": dice.maybe(0.3, {"addedAffinity": rules.node_affinity(0.5, 0.7)}),
        "PodTopologySpread": dice.maybe(
            0.4,
            given(
                defaultingType="List",
                defaultConstraints=dice.maybe(0.85, spread_constraints(dice, dict)),
            ),
        ),
        "InterPodAffinity": dice.maybe(
            0.3,
            given(
                hardPodAffinityWeight=dice.pick(None, 0, 20, 100),
                ignorePreferredTermsOfExistingPods=dice.pick(None, True),
            ),
        ),
    }
    return [{"name": name, "args": args} for name, args in given(arguments).items()]


def _fit_arguments(dice):
    resources = [
        given(name=name, weight=dice.maybe(0.85, dice.randint(1, 5)))
        for name in dice.some(RESOURCES, most=4)
    ]
    kind = dice.pick("LeastAllocated", "MostAllocated", "RequestedToCapacityRatio")
    strategy = given(type=kind, resources=dice.maybe(0.7, resources))
    if kind == "RequestedToCapacityRatio":
        points = sorted(dice.some((0, 15, 40, 70, 100), most=4))
        shape = [{"utilization": point, "score": dice.randint(0, 10)} for point in points]
        strategy["requestedToCapacityRatio"] = {"shape": shape}
    return given(
        scoringStrategy=strategy,
        ignoredResources=dice.maybe(0.15, [FPGA]),
        ignoredResourceGroups=dice.maybe(0.15, ["example.com"]),
    )
