"""All that the input says about autoscalers."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial

from podgrid.engine.cluster.intake import Intake
from podgrid.engine.rehearsal.autoscalers.groups import inferred_groups, read_node_group
from podgrid.engine.rehearsal.autoscalers.node_pools import read_node_pools
from podgrid.engine.rehearsal.autoscalers.pool import Pool
from podgrid.engine.rehearsal.autoscalers.reading import OWN_GROUP
from podgrid.engine.rehearsal.autoscalers.settings import Settings, read_settings
from podgrid.engine.rehearsal.autoscalers.shapes import Geography, read_catalog
from podgrid.engine.scheduler.nodes import NodeTable


@dataclass(frozen=True, eq=False)
class Autoscaling:
    # Karpenter's pools in its order, then the node groups.
    described: Sequence[Pool] = ()
    settings: Settings = field(default_factory=Settings)
    # The nodes as found.
    nodes: NodeTable = field(default_factory=lambda: NodeTable(()))

    def pools(self, autoscale: bool | None) -> Sequence[Pool]:
        """Those at work, given `Options.autoscale`."""
        if autoscale is None:
            return self.described
        return self._with_inferred if autoscale else ()

    @cached_property
    def _with_inferred(self) -> Sequence[Pool]:
        return [*self.described, *inferred_groups(self.nodes, self.described)]


class Descriptions:
    """The objects as read. They come before the nodes, since assumed nodes take their zones."""

    def __init__(self, intake: Intake) -> None:
        catalogs = intake.read(OWN_GROUP, "InstanceCatalog", read_catalog)
        self._catalog = [shape for _, shapes in catalogs for shape in shapes]
        self._node_pools = read_node_pools(intake)
        read = partial(read_node_group, catalog=self._catalog)
        self._groups = [group for _, group in intake.read(OWN_GROUP, "NodeGroup", read)]
        self._settings = read_settings(intake)

    @property
    def zones(self) -> set[str]:
        of_pools = {zone for pool in self._node_pools for zone in pool.stated_zones}
        return of_pools.union(*(group.spec.zones for group in self._groups))

    def beside(self, nodes: NodeTable) -> Autoscaling:
        geography = Geography(nodes)
        pools = [each.pool(geography, self._catalog) for each in self._node_pools]
        pools += [pool for group in self._groups for pool in group.pools(geography)]
        return Autoscaling(pools, self._settings, nodes)
