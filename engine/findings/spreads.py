"""The scheduler's sums for a required spread constraint."""

from podgrid.engine.findings.constraints import Constraint
from podgrid.engine.model.shape import Spread
from podgrid.engine.scheduler.plugins.pod_topology_spread import Tally, tally


def tally_of(constraint: Constraint) -> Tally | None:
    """None for any other rule."""
    spread, pod = constraint.term, constraint.pod
    if not isinstance(spread, Spread) or not spread.required:
        return None
    keys = [each.topology_key for each in pod.shape.spreads if each.required]
    return tally(spread, keys, pod, constraint.scene.state)
