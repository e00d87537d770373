"""Gives each workload its verdict, in two stages, and remembers it for the session.

The first stage only counts pods. The second searches for worst cases and rehearses outages, and
is needed only to tell lucky from safe. Both have checkpoints, and any thread may run them.
"""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from msgspec import Struct
from msgspec.structs import replace

from podgrid_engine.analysis.verdicts.crowding import Share, shares, worst_crowding
from podgrid_engine.analysis.verdicts.drains import blocked_drains
from podgrid_engine.analysis.verdicts.levels import Verdict, VerdictLevel
from podgrid_engine.analysis.verdicts.stuck import stuck_or_unknown, unknown_because
from podgrid_engine.model.labels import HOSTNAME
from podgrid_engine.model.pod import Pod, active_pods
from podgrid_engine.model.workload import Workload
from podgrid_engine.session import Session
from podgrid_engine.simulation.placement import Placement
from podgrid_engine.support import workers
from podgrid_engine.support.interruption import paced

# The second stage is imported on first use, since the explorer's first frame needs only the first.
if TYPE_CHECKING:
    from podgrid_engine.analysis.resilience.outage_result import OutageResult
    from podgrid_engine.analysis.verdicts.promise import Rehearsals

# It is no promise, so it has the lower of the two levels that it may turn into.
_FINE_NOW = Verdict(
    VerdictLevel.LUCKY,
    "It is fine now; whether its rules keep it so is not yet known.",
    "fine now",
    provisional=True,
)


class _Judged(Struct):
    """Nothing in it refers to its placement, so it is freed with that."""

    verdicts: dict[str, Verdict | None] = {}
    rehearsals: "Rehearsals" = {}


_JUDGED: WeakKeyDictionary[Placement, _Judged] = WeakKeyDictionary()


def quick_verdict(session: Session, workload: str) -> Verdict | None:
    """The best that is known without the second stage. It may be `provisional`."""
    placement = session.placement
    known = _JUDGED.setdefault(placement, _Judged()).verdicts
    if workload not in known:
        found = _as_it_stands(placement, placement.workloads[workload])
        # Another thread may have finished the verdict meanwhile.
        known.setdefault(workload, found and _qualified(found, placement))
    return known[workload]


def verdict(session: Session, workload: str) -> Verdict | None:
    """None for a DaemonSet, a Job, a hook, a static pod, and a workload that is scaled to zero."""
    found, placement = quick_verdict(session, workload), session.placement
    if found and found.provisional:
        from podgrid_engine.analysis.verdicts.promise import lucky_or_safe

        judged = _JUDGED[placement]
        found = lucky_or_safe(session, placement.workloads[workload], judged.rehearsals)
        found = judged.verdicts[workload] = _qualified(found, placement)
    return found


def quick_verdicts(session: Session) -> dict[str, Verdict]:
    """By id, for the workloads that have one. Those that `verdict` has finished are final."""
    ids = paced(session.placement.workloads, every=20)
    return {id_: found for id_ in ids if (found := quick_verdict(session, id_))}


def verdicts(session: Session) -> dict[str, Verdict]:
    """By id, for the workloads that have one. If it is interrupted, its work so far is kept."""
    known = _JUDGED.setdefault(session.placement, _Judged()).verdicts
    judged = workers.ahead(partial(verdict, session), list(session.placement.workloads))
    for id_, found in paced(judged):
        known[id_] = found or verdict(session, id_)
    return {id_: found for id_ in session.placement.workloads if (found := known[id_])}


def after_losing(session: Session, workload: str, share: Share) -> "OutageResult":
    """What becomes of the replacements. It shares its rehearsals with the verdicts."""
    from podgrid_engine.analysis.verdicts.promise import rehearsed

    judged = _JUDGED.setdefault(session.placement, _Judged())
    return rehearsed(session.placement, workload, share.key, share.place, judged.rehearsals)


def _as_it_stands(placement: Placement, workload: Workload) -> Verdict | None:
    if not (workload.is_service and workload.controller.replicas):
        return None
    pods = active_pods(placement.placed(workload.id))
    if pods and pods[0].status.mirror:
        return None
    if found := stuck_or_unknown(placement, workload) or _exposed(placement, workload):
        return found
    if workload.controller.replicas == 1 or len(pods) < 2:
        where = f"{pods[0].node}" if pods else "its node"
        reason = f"It has one replica, so it is down whenever {where} is."
        return Verdict(VerdictLevel.SINGLE, reason, "one replica")
    return _too_few_ready(placement, workload, pods) or _FINE_NOW


def _too_few_ready(placement: Placement, workload: Workload, pods: Sequence[Pod]) -> Verdict | None:
    """An even layout protects nothing if the pods that serve are all in one place.

    The input does not tell whether the others are about to be ready, or never will be.
    """
    unready = len([pod for pod in pods if not pod.status.ready])
    if not unready:
        return None
    if unready == len(pods):
        return unknown_because(f"none of its {len(pods):,} pods is ready", "none ready")
    for share in shares(placement, workload, ready=True):
        if share.is_exposed or share.total == 1:
            why = (
                f"only {share.total:,} of its {len(pods):,} pods "
                f"{'is' if share.total == 1 else 'are'} ready, "
                f"and losing {share.place} would leave {share.total - share.most or 'none'}"
            )
            return unknown_because(why, f"{unready:,} not ready")
    return None


def _exposed(placement: Placement, workload: Workload) -> Verdict | None:
    share = worst_crowding(placement, workload)
    blocked = next(blocked_drains(placement, workload), None)
    if share:
        many = "all" if share.most == share.total else f"{share.most:,}"
        brief = f"{many} {'on one node' if share.key == HOSTNAME else 'in one zone'}"
        also = ", and its disruption budget blocks drains" * bool(blocked)
        return Verdict(VerdictLevel.EXPOSED, f"{share.loss}{also}.", brief, 1 + bool(blocked))
    if blocked:
        reason = f"A drain of its node would never finish: {blocked.cause}."
        return Verdict(VerdictLevel.EXPOSED, reason, "blocks drains")
    return None


def _qualified(found: Verdict, placement: Placement) -> Verdict:
    """A verdict on manifests alone says that it rests on nodes that podgrid made up."""
    rests_on_nodes = found.level is not VerdictLevel.UNKNOWN and found.brief != "refused"
    if not (placement.cluster.nodes_assumed and rests_on_nodes):
        return found
    return replace(found, reason=f"{found.reason.removesuffix('.')} (on the assumed nodes).")
