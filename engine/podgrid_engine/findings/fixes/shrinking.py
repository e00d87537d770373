"""Suggestions that ask for less cpu or memory."""

from collections.abc import Mapping

from msgspec.structs import replace

from podgrid_engine.editing.requests import (
    LESS_RESERVED,
    is_plausible_cut,
    largest_request,
    lowered_requests,
    rounded_down,
)
from podgrid_engine.findings.context import CheckContext
from podgrid_engine.findings.fixes.suggesting import setting
from podgrid_engine.model.pod import Pod
from podgrid_engine.model.workload import Workload
from podgrid_engine.support.errors import InputError
from podgrid_engine.whatif.proof import Intent, Suggestion


def shrinking(
    context: CheckContext,
    workload: Workload,
    pod: Pod,
    ceilings: Mapping[str, int],
    *,
    slip: bool = False,
) -> Suggestion | None:
    """Lower one container's request for each resource, until the pod's is within the ceiling.

    With `slip`, the request is taken to be in the wrong unit, so the cut may be of any depth.
    """
    if not slip:
        ceilings = {name: rounded_down(name, most) for name, most in ceilings.items()}
        cuts = ((pod.shape.requests.get(name, 0), most) for name, most in ceilings.items())
        if any(amount > most and not is_plausible_cut(amount, most) for amount, most in cuts):
            return None
    try:
        change, words = lowered_requests(workload, pod, ceilings)
    except InputError:
        return None
    suggestion = setting(context, workload, f"Lower {words}", change, price=LESS_RESERVED)
    # A request that came from a default is none of the author's intent.
    unwritten = all(
        name in largest_request(pod, name)[1].resources.defaulted_by
        for name, most in ceilings.items()
        if pod.shape.requests.get(name, 0) > most
    )
    intent = Intent.REPAIRS if slip or unwritten else Intent.LOOSENS
    return suggestion and replace(suggestion, family="shrinking", intent=intent)
