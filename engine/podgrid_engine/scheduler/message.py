"""The text of a FailedScheduling event."""

from collections.abc import Mapping, Sequence

import numpy as np

from podgrid_engine.scheduler.nodes import Mask
from podgrid_engine.scheduler.plugin import Failure, reported

NO_NODES = "no nodes available to schedule pods"


def histogram(node_count: int, reasons: Mapping[str, int]) -> str:
    # Sorted as text, count included, as upstream does: "10 …" comes before "2 …".
    entries = sorted(f"{count} {reason}" for reason, count in reasons.items() if count)
    return f"0/{node_count} nodes are available:" + (f" {', '.join(entries)}." if entries else "")


def count_reasons(failures: Sequence[Failure]) -> dict[str, int]:
    """Count the nodes for which the scheduler gives each reason."""
    nodes_of: dict[str, Mask] = {}
    for failure, nodes in reported(failures):
        earlier = nodes_of.get(failure.reason)
        nodes_of[failure.reason] = nodes if earlier is None else nodes | earlier
    return {reason: int(np.count_nonzero(nodes)) for reason, nodes in nodes_of.items()}


def reasons_at(failures: Sequence[Failure], position: int) -> set[str]:
    """The reasons that the scheduler gives for one node."""
    failing = [failure for failure in failures if failure.nodes[position]]
    return {failure.reason for failure, nodes in reported(failing) if nodes[position]}
