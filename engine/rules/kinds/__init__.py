"""Every kind of rule, in the order in which they are listed."""

from podgrid.engine.rules.kinds.nodes import NodeAffinityKind, NodeSelectorKind, TolerationKind
from podgrid.engine.rules.kinds.pods import PodAffinityKind, SpreadKind
from podgrid.engine.rules.kinds.sizing import PriorityKind, ReplicasKind, RequestsKind
from podgrid.engine.rules.kinds.strategy import StrategyKind
from podgrid.engine.rules.rule import Kind

REPLICAS = ReplicasKind()
NODE_SELECTOR = NodeSelectorKind()
NODE_AFFINITY = NodeAffinityKind()
NEAR = PodAffinityKind("near", "pod affinity", "podAffinity")
APART = PodAffinityKind("apart", "pod anti-affinity", "podAntiAffinity")
SPREAD = SpreadKind()
TOLERATION = TolerationKind()
PRIORITY = PriorityKind()
REQUESTS = RequestsKind()
STRATEGY = StrategyKind()

KINDS: tuple[Kind, ...] = (
    REPLICAS,
    NODE_SELECTOR,
    NODE_AFFINITY,
    NEAR,
    APART,
    SPREAD,
    TOLERATION,
    PRIORITY,
    REQUESTS,
    STRATEGY,
)
