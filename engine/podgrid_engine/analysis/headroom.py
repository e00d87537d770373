"""How many more replicas fit."""

from msgspec import Struct

from podgrid_engine.model.pod import PodState
from podgrid_engine.session import Session
from podgrid_engine.simulation.placement import Placement
from podgrid_engine.simulation.simulation import resume
from podgrid_engine.simulation.summaries import obstacle
from podgrid_engine.support.errors import InputError
from podgrid_engine.whatif.lookup import find_workload
from podgrid_engine.whatif.scaling import scaled

# Trying stops here, so that the answer comes at once in a roomy cluster.
_MOST_TRIED = 200


class Headroom(Struct, frozen=True):
    more: int
    # Whether there was still room when trying stopped.
    at_least: bool
    # What stops the next replica; empty if nothing was found to.
    obstacle: str


def headroom(session: Session, workload: str) -> Headroom:
    """Count how many more replicas fit in the session's final state, without preempting.

    It raises InputError if the workload has no replica count.
    """
    placement = session.placement
    found = find_workload(placement.workloads, workload, session.cluster.inventory.namespace)
    documents = scaled(found, (found.controller.replicas or 0) + _MOST_TRIED)
    if stop := _obstacle(placement, found.id):
        return Headroom(0, False, stop)
    simulation = resume(placement)
    simulation.state.preempts = False
    try:
        simulation.apply(documents, "")
    except InputError as error:
        return Headroom(0, False, str(error))
    keys = {each.key for each in documents}
    if refusals := [each for each in simulation.cluster.refusals if each.document.key in keys]:
        return Headroom(0, False, refusals[0].message)
    simulation.settle()
    after = simulation.result()
    more = len(after.placed(found.id)) - len(placement.placed(found.id))
    stop = _obstacle(after, found.id)
    if not stop and more < _MOST_TRIED:
        stop = f"the {found.kind} makes no more pods"
    return Headroom(more, not stop, stop)


def _obstacle(placement: Placement, workload: str) -> str:
    unplaced = [pod for pod in placement.unplaced if pod.workload == workload]
    first = min(unplaced, key=lambda pod: pod.state is not PodState.PENDING, default=None)
    return obstacle(first) if first else placement.unmade.get(workload, "")
