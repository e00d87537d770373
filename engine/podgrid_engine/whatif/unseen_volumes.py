"""Volumes whose place the input does not tell, and the new rules that they could defeat.

From manifests alone, podgrid creates a workload anew, and its volumes follow its pods. If it runs
already, its volumes stay where they are, and a rule that sends a pod elsewhere leaves it Pending.
"""

from collections.abc import Iterator

from podgrid_engine.model.paths import Json, as_list, as_mapping, value_at
from podgrid_engine.model.pod import Pod
from podgrid_engine.model.podspec import REQUIRED
from podgrid_engine.model.workload import Workload
from podgrid_engine.scheduler.storage import ClaimKey
from podgrid_engine.session import Session
from podgrid_engine.simulation.placement import Placement
from podgrid_engine.support.text import listed

_WHAT_TO_DO = (
    "check with the cluster's snapshot (podgrid snapshot, then -f), or delete the Pending pod "
    "with its claim once its data is safe elsewhere"
)
# The caveat for where room is short.
BRIEF_CAVEAT = "only for a new deployment"
# For whoever is about to commit such a rule.
WHAT_DIFF_SAYS = (
    "Until it is given a snapshot, podgrid diff reports that risk as a pod-pending regression."
)
_NODE_TERMS = ("affinity", "nodeAffinity", REQUIRED, "nodeSelectorTerms")


def has_unseen_volumes(placement: Placement, workload: str) -> bool:
    """Whether it may run already, with volumes that hold its pods in places that podgrid chose."""
    return may_run_unseen(placement, workload) and any(
        unseen_claims(placement, pod) for pod in placement.placed(workload)
    )


def may_run_unseen(placement: Placement, workload: str) -> bool:
    """An input that lists the cluster's pods shows either where it runs, or that it is new."""
    cluster = placement.cluster
    lists_pods = cluster.inventory.live or "Pod" in cluster.inventory.listed_kinds
    return not (lists_pods or cluster.found.pods_of(workload))


def unseen_claims(placement: Placement, pod: Pod) -> list[ClaimKey]:
    """Those that outlast the pod, and whose volume only some nodes can reach."""
    given, storage = placement.cluster.found.state.storage, placement.store.state.storage
    keys = []
    for use in pod.claims:
        key = pod.namespace, use.name
        claim = None if use.ephemeral else storage.claims.get(key)
        volume = storage.volumes.get(claim.volume_name) if claim else None
        if volume and volume.node_affinity and not volume.reserved:
            named = given.claims.get(key)
            if volume.provisioned or not (named and named.volume_name):
                keys.append(key)
    return keys


def volume_caveat(before: Session, after: Session) -> str:
    """A clause for steps that give such a workload a further required rule. Else it is empty."""
    was, now = before.placement, after.placement
    titles = [
        now.workloads[id_].title
        for id_ in now.cluster.index.differing_from(was.cluster.index)
        if _is_stricter(was.workloads.get(id_), now.workloads[id_])
        and has_unseen_volumes(was if id_ in was.workloads else now, id_)
    ]
    if not titles:
        return ""
    return (
        f"this holds {BRIEF_CAVEAT}: where {listed(titles)} already "
        f"{'run' if titles[1:] else 'runs'}, the volumes stay where they are and the rollout can "
        f"leave a pod Pending, so {_WHAT_TO_DO}"
    )


def saving_notes(session: Session) -> tuple[str, ...]:
    """What to say before the session's edits are saved."""
    old, new = session.loaded, session.cluster
    # Placing the unedited cluster again is slow, so it waits for a sign that it is needed.
    if not any(
        _is_stricter(old.workloads.get(id_), new.workloads[id_])
        and may_run_unseen(session.placement, id_)
        for id_ in new.index.differing_from(old.index)
    ):
        return ()
    caveat = volume_caveat(session.with_steps(()), session.with_steps(session.edits))
    return (f"The edit adds a required rule, and {caveat}. {WHAT_DIFF_SAYS}",) if caveat else ()


def _is_stricter(old: Workload | None, new: Workload) -> bool:
    """Whether the new rules may forbid a layout that the old ones allow.

    If the old object is refused, the cluster may run an earlier one that has no rule at all.
    """
    was, now = (as_mapping(each and each.template.get("spec")) for each in (old, new))
    known, spreads = list(_demands(was)), _required_spreads(was)
    # A node has to match only one of the terms, so it is the loss of one that rules nodes out.
    old_terms, new_terms = (as_list(value_at(each, _NODE_TERMS)) for each in (was, now))
    return (
        any(each not in known for each in _demands(now))
        or bool(new_terms and (not old_terms or any(each not in new_terms for each in old_terms)))
        or any(not any(_implies(e, each) for e in spreads) for each in _required_spreads(now))
    )


def _demands(spec: Json) -> Iterator[object]:
    yield from as_mapping(spec.get("nodeSelector")).items()
    for kind in ("podAffinity", "podAntiAffinity"):
        yield from ((kind, each) for each in as_list(value_at(spec, ("affinity", kind, REQUIRED))))


def _required_spreads(spec: Json) -> list[Json]:
    spreads = map(as_mapping, as_list(spec.get("topologySpreadConstraints")))
    return [each for each in spreads if each.get("whenUnsatisfiable") != "ScheduleAnyway"]


def _implies(old: Json, new: Json) -> bool:
    return (
        all(old.get(field) == new.get(field) for field in ("topologyKey", "labelSelector"))
        and (old.get("maxSkew") or 1) <= (new.get("maxSkew") or 1)
        and (old.get("minDomains") or 1) >= (new.get("minDomains") or 1)
    )
