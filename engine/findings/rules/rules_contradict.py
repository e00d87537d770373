from collections.abc import Iterator
from functools import partial
from itertools import combinations

from podgrid.engine.findings.blockage import Blockage, blockages, raised_by
from podgrid.engine.findings.constraints import Constraint
from podgrid.engine.findings.finding import Finding, Suggestions
from podgrid.engine.findings.node_demands import NODE_TERMS, Demand, demands_of
from podgrid.engine.findings.rule import OBSTACLE, FindingRule
from podgrid.engine.findings.scene import Scene
from podgrid.engine.findings.usable import domain_names, domains_in
from podgrid.engine.model.paths import value_at
from podgrid.engine.model.selectors import Selector
from podgrid.engine.model.shape import Spread
from podgrid.engine.scheduler.nodes import Mask
from podgrid.engine.text import listed


class RulesContradict(FindingRule):
    """Each of a pod's required rules leaves some node, but no node satisfies them together.

    A zone spread may send the next replica to a zone whose only node an anti-affinity has closed;
    a nodeSelector and a node affinity may ask for labels that no one node has.
    """

    id = "rules-contradict"
    depth = OBSTACLE + 7

    def check(self, scene: Scene) -> Iterator[Finding]:
        for blockage in blockages(scene):
            if finding := self._about_nodes(blockage) or self._about_pods(blockage):
                yield finding

    def _about_nodes(self, blockage: Blockage) -> Finding | None:
        scene, workload = blockage.scene, blockage.workload
        nodes = scene.nodes
        if nodes.wanted_by(blockage.pod.shape).any() or workload.per_node:
            return None
        one_term = len(value_at(workload.template, NODE_TERMS, ())) <= 1
        demands = [each for each in demands_of(scene, workload) if each.required]
        if not all(nodes.satisfying(each.requirement).any() for each in demands):
            return None
        if one_term:
            for demand in list(demands):
                rest = [each for each in demands if each is not demand]
                if not nodes.selected_by(Selector(tuple(e.requirement for e in rest))).any():
                    demands = rest
        if len(demands) < 2:
            return None
        wanted = listed(f"{each.requirement} ({each.title})" for each in demands)
        cause = f"no node satisfies {wanted} together, though some node satisfies each"
        return blockage.finding(self.id, cause, demands[-1].path, partial(_dropping, demands))

    def _about_pods(self, blockage: Blockage) -> Finding | None:
        otherwise = blockage.open_without(raised_by("InterPodAffinity", "PodTopologySpread"))
        allowed = {each: otherwise & ~blockage.ruled_out_by(each) for each in blockage.constraints}
        for first, second in combinations(sorted(allowed, key=lambda e: not e.is_spread), 2):
            one, other = allowed[first], allowed[second]
            if one.any() and other.any() and not (one & other).any():
                cause = (
                    f"the {first.title} allows only {_places(first, one)} next, and the "
                    f"{second.title} rules that out "
                    f"({blockage.details(blockage.closest(one))})"
                )
                suggest = partial(_loosening, blockage, first, second)
                return blockage.finding(self.id, cause, first.path, suggest)
        return None


def _places(constraint: Constraint, mask: Mask) -> str:
    nodes, key = constraint.scene.nodes, constraint.key
    return listed(domain_names(nodes, key, domains_in(nodes, key, mask))) or f"nodes without {key}"


def _dropping(demands: list[Demand]) -> Suggestions:
    return (each.dropped() for each in demands)


def _loosening(blockage: Blockage, *constraints: Constraint) -> Suggestions:
    for each in constraints:
        yield each.relaxed()
        if isinstance(each.term, Spread):
            skew = each.term.max_skew + 1
            yield each.with_field("maxSkew", skew, price="a less even spread is allowed")
    yield blockage.fewer_replicas()
