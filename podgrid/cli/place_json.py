"""A placement as JSON. The names are a contract: add to them, but keep every one."""

from podgrid.cli.place_forecast import Forecast
from podgrid_engine.analysis.odds import ZoneLayout
from podgrid_engine.analysis.verdicts import verdict
from podgrid_engine.analysis.worst_case import WorstCase
from podgrid_engine.model.labels import HOSTNAME
from podgrid_engine.model.node import total_price
from podgrid_engine.model.paths import Json
from podgrid_engine.model.pod import Pod, PodState
from podgrid_engine.model.refusal import Refusal
from podgrid_engine.multicluster.names import cluster_of, unqualified
from podgrid_engine.session import Session
from podgrid_engine.simulation.placement import Placement
from podgrid_engine.simulation.timeline import timeline
from podgrid_engine.whatif.drain import left_to_evict


def placement_json(session: Session, forecast: Forecast | None, with_timeline: bool) -> Json:
    placement = session.placement
    result = {
        "nodes": [
            {
                "name": node.name,
                "zone": node.zone,
                "cluster": node.cluster,
                "planned": node.planned,
                "type": node.instance_type or None,
                "price": node.price,
            }
            for node in placement.nodes
        ],
        "planned_price": total_price([node for node in placement.nodes if node.planned]),
        "pods": [_pod(pod, placement) for pod in placement.pods()],
        "workloads": [
            _workload(id_, session) | (_chances(id_, placement, forecast) if forecast else {})
            for id_ in placement.workloads
        ],
        "rejected": [_rejection(refusal) for refusal in placement.refusals],
        "assumptions": list(placement.assumptions),
        "rehearsals": [{"title": each.title, "verdict": each.verdict} for each in placement.stages],
        "undrained": [
            {
                "node": node,
                "reached": placement.end.undrained[node],
                "pods": sorted(f"{unqualified(pod.namespace)}/{pod.name}" for pod in pods),
            }
            for node, pods in left_to_evict(placement).items()
        ],
    }
    if with_timeline:
        result["timeline"] = [moment.text for moment in timeline(placement)]
    return result


def _pod(pod: Pod, placement: Placement) -> Json:
    node = placement.nodes.named(pod.node)
    entry: Json = {
        "namespace": unqualified(pod.namespace),
        "name": pod.name,
        "workload": pod.workload,
        "state": pod.state.value,
        "node": pod.node,
        "cluster": node.cluster if node else cluster_of(pod.namespace),
        "message": pod.message,
    }
    if pod.state is not PodState.RUNNING and (caveats := placement.caveats(pod)):
        entry["unmodelled"] = caveats
    return entry


def _workload(id_: str, session: Session) -> Json:
    placement, judged = session.placement, verdict(session, id_)
    states = placement.states(id_)
    return {
        "id": id_,
        "placed": states[PodState.RUNNING] + states[PodState.PLACED],
        "pending": states[PodState.PENDING],
        "waiting": states[PodState.WAITING],
        "zones": placement.zones(id_),
        "verdict": judged.as_json() if judged else None,
    }


def _chances(id_: str, placement: Placement, forecast: Forecast) -> Json:
    in_zone = forecast.worst_case(id_, placement.zone_key)
    on_node = forecast.worst_case(id_, HOSTNAME)
    return {
        "odds": list(map(_layout, forecast.layouts(id_))),
        "odds_anew": list(map(_layout, forecast.layouts_anew(id_))),
        "odds_by_order": list(map(_layout, forecast.layouts(id_, by_order=True))),
        "odds_anew_by_order": list(map(_layout, forecast.layouts_anew(id_, by_order=True))),
        "most_in_one_zone": in_zone.most,
        "most_on_one_node": on_node.most,
        "most_is_exact": in_zone.exact and on_node.exact,
        "guarantees": {"zone": _guarantee(in_zone), "node": _guarantee(on_node)},
    }


def _layout(layout: ZoneLayout) -> Json:
    return {
        "zones": list(layout.zones),
        "pending": layout.pending,
        "waiting": layout.waiting,
        "unstarted": layout.unstarted,
        "share": layout.share,
    }


def _guarantee(worst: WorstCase) -> Json:
    return {"guaranteed": None if worst.unknown else worst.guaranteed, "verdict": worst.verdict}


def _rejection(refusal: Refusal) -> Json:
    document = refusal.document
    name, _, line, _ = document.locate(refusal.violations[0].path)
    return {
        "object": str(document.key),
        "message": refusal.message,
        "file": name if line else None,
        "line": line,
    }
