"""Where arithmetic or the scheduler alone stands in for a simulation, both give the same answer."""

from collections import Counter
from functools import cache
from itertools import islice

import pytest
from msgspec.structs import astuple

from podgrid_engine.analysis.odds import Odds, filling, runs
from podgrid_engine.analysis.reruns import Reruns
from podgrid_engine.analysis.resilience.outage_result import Outage, outage_results
from podgrid_engine.analysis.settled import SettledReplicas
from podgrid_engine.analysis.ties import Ties
from podgrid_engine.analysis.worst_case import worst_case
from podgrid_engine.analysis.worst_case.roomy import RoomyProofs
from podgrid_engine.findings.checks.maximum_does_not_fit import MaximumDoesNotFit
from podgrid_engine.findings.checks.rollout_deadlock import RolloutDeadlock
from podgrid_engine.findings.checks.rollout_skew import RolloutSkew
from podgrid_engine.findings.context import CheckContext
from podgrid_engine.model.labels import HOSTNAME, ZONE
from podgrid_engine.simulation.simulation import resume
from podgrid_engine.support import shortcuts
from podgrid_engine.whatif.rollout import Restart, restart
from podgrid_engine.whatif.scaling import scaled
from tests.benchmarks import pods
from tests.benchmarks.clusters import ZONES, Size, newcomer
from tests.benchmarks.ordinary import ordinary_objects
from tests.real_cluster.decisions.dice import Dice, given
from tests.support.sessions import open_objects

SEEDS = range(4)


def random_rules(dice, app):
    [spread] = pods.zone_spread(app)["topologySpreadConstraints"]
    spread |= given(
        maxSkew=dice.pick(1, 1, 2, 3),
        minDomains=dice.pick(None, None, 3, 4),
        nodeTaintsPolicy=dice.pick(None, "Honor"),
        nodeAffinityPolicy=dice.pick(None, None, "Ignore"),
        matchLabelKeys=dice.pick(None, ["pod-template-hash"]),
    )
    if dice.chance(0.1):
        spread["labelSelector"] = {"matchLabels": {"app.kubernetes.io/managed-by": "Helm"}}
    by_node = {"topologyKey": HOSTNAME}
    spreads = dice.pick(
        [], [spread], [spread], [spread], [spread | by_node], [spread, spread | by_node]
    )
    term = {"matchExpressions": [{"key": ZONE, "operator": "NotIn", "values": [ZONES[0]]}]}
    confined = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}
    apart = pods.host_anti_affinity(app, dice.chance(0.7))["affinity"]
    affinity = dice.pick({}, {}, apart) | dice.pick({}, {}, {}, {"nodeAffinity": confined})
    return {"topologySpreadConstraints": spreads, "affinity": affinity}


@cache
def running_cluster(seed):
    """Its pods need not obey their rules, and some zones are cordoned, cramped or unlabelled."""
    dice, objects = Dice(seed), []
    nodes, odd_zone = dice.pick(12, 18), dice.choice(ZONES)
    oddity = ("none", "cordoned", "cramped", "unlabelled")[seed % 4]
    # A workload's pods are made from its template only after it has been yielded.
    for each in ordinary_objects(Size(nodes, nodes * 9)):
        objects.append(each)
        if each["kind"] in ("Deployment", "StatefulSet"):
            each["spec"]["template"]["spec"] |= random_rules(dice, each["metadata"]["name"])
            if each["kind"] == "StatefulSet" and dice.chance(0.5):
                each["spec"]["podManagementPolicy"] = "Parallel"
        elif "pod-template-hash" in each["metadata"].get("labels", ()) and each["kind"] == "Pod":
            moved = f"node-{dice.randrange(nodes):04}" if dice.chance(0.1) else None
            each["spec"]["nodeName"] = moved or each["spec"]["nodeName"]
    for node in objects[1 : nodes + 1]:
        if node["metadata"]["labels"][ZONE] != odd_zone:
            continue
        if oddity == "cordoned":
            node["spec"]["unschedulable"] = True
        elif oddity == "cramped":
            node["status"]["allocatable"] = node["status"]["allocatable"] | {"pods": "10"}
        elif oddity == "unlabelled" and dice.chance(0.5):
            del node["metadata"]["labels"][ZONE]
    if seed % 3 == 1:
        # With a Pending pod, the pods that already run weaken every rule.
        objects.append(newcomer(2, {"schedulingGates": [{"name": "wait"}]}))
    return open_objects(*objects), objects


def settled_workloads():
    for seed in SEEDS:
        placement = running_cluster(seed)[0].placement
        for workload in placement.workloads.values():
            if settled := SettledReplicas.of(placement, workload):
                yield placement, workload, settled


def test_the_bounds_where_there_is_room_are_those_over_all_the_nodes():
    rules = Counter()
    for seed in SEEDS:
        session = running_cluster(seed)[0]
        if seed % 3 == 2:
            session = session.apply(Restart("team-0/Deployment/service-1"))
        for id_, workload in session.placement.workloads.items():
            if RoomyProofs.of(session, workload, ZONE):
                quick = worst_case(session, id_, ZONE, searches=False)
                with shortcuts.disabled():
                    assert astuple(quick) == astuple(worst_case(session, id_, ZONE, searches=False))
                rules[quick.rule] += 1
    assert rules.keys() == {None, "the required zone spread", "the place of its volumes"}


@pytest.mark.parametrize("seed", SEEDS)
def test_a_verdict_that_spares_the_search_is_the_one_that_the_search_gives(seed):
    session = running_cluster(seed)[0]
    for id_, workload in session.placement.workloads.items():
        if RoomyProofs.of(session, workload, ZONE):
            quick = worst_case(session, id_, ZONE, with_layout=False)
            searched = worst_case(session, id_, ZONE)
            for name in ("most", "at_creation", "lasting", "rule", "guaranteed", "breach"):
                assert getattr(quick, name) == getattr(searched, name)


@pytest.mark.parametrize(("cpu", "is_counted"), [("64", True), ("31900m", False)])
def test_a_pending_pod_rules_arithmetic_out_only_if_it_could_take_room(cpu, is_counted):
    large = newcomer(1, {})
    large["spec"]["template"]["spec"]["containers"][0]["resources"] = {"requests": {"cpu": cpu}}
    placement = open_objects(*running_cluster(SEEDS[0])[1], large).placement
    assert placement.unplaced
    settled = (SettledReplicas.of(placement, each) for each in placement.workloads.values())
    assert any(settled) == is_counted


def test_rehearsals_that_are_spared_change_no_finding():
    objects = running_cluster(SEEDS[0])[1]

    def findings():
        session = open_objects(*objects)
        small = [k for k, e in session.placement.workloads.items() if e.controller.replicas < 4]
        with CheckContext(session, small) as context:
            checks = (RolloutSkew(), RolloutDeadlock(), MaximumDoesNotFit())
            return [found.message for each in checks for found in each.check(context)]

    quick = findings()
    assert quick
    with shortcuts.disabled():
        assert quick == findings()


def test_the_replacements_that_are_counted_are_those_that_a_rehearsal_leaves_pending():
    answers = set()
    for placement, workload, settled in islice(settled_workloads(), None, None, 2):
        nodes = placement.nodes
        home = nodes.named(settled.pods[0].node)
        outages = [Outage(home.name, [home])]
        if home.zone:
            zone = [each for each in nodes if each.zone == home.zone]
            outages.append(Outage(home.zone, zone, (ZONE, home.zone)))
        for outage in outages:
            short = settled.short_after_losing(nodes.mask_of(each.name for each in outage.nodes))
            if short is not None:
                assert short == outage_results(placement, outage, {workload.id})[workload.id].short
            answers.add(short)
    assert answers >= {None, 0, 1}


def test_where_there_is_room_to_spare_no_scaling_and_no_rollout_leaves_a_pod_pending():
    answers = Counter()
    for placement, workload, settled in islice(settled_workloads(), None, None, 3):
        replicas = len(settled.pods)
        answers[fits := settled.room.always_takes(2 * replicas)] += 1
        if fits:
            rolled, grown = resume(placement), resume(placement)
            restart(rolled, workload)
            grown.apply(scaled(workload, 3 * replicas), "")
            grown.settle()
            assert {len(e.result().unplaced) for e in (rolled, grown)} == {len(placement.unplaced)}
            assert len(grown.result().placed(workload.id)) == 3 * replicas
    assert answers[True]
    assert answers[False]


@pytest.mark.parametrize("by_order", [False, True])
def test_runs_by_the_scheduler_alone_give_the_odds_of_whole_runs(monkeypatch, by_order):
    monkeypatch.setattr(Ties, "of", lambda run: None)
    layouts, run = [], Reruns.run
    monkeypatch.setattr(Reruns, "run", lambda *all_: layouts.append(run(*all_)) or layouts[-1])
    # From 100 nodes up, the scheduler samples them.
    sampled = open_objects(*ordinary_objects(Size(130, 400)))
    compared = Counter()
    for session in (sampled, *(running_cluster(seed)[0] for seed in SEEDS[2:])):
        small = [e for e in session.placement.workloads.values() if e.controller.replicas < 13]
        for workload in [*small[:3], *(each for each in small if each.kind == "StatefulSet")]:
            layouts.clear()
            quick = next(islice(filling(session, anew=workload.id, by_order=by_order), 3, None))
            whole, placements = (
                Odds(),
                list(islice(runs(session, anew=workload.id, by_order=by_order), 4)),
            )
            for placement in placements:
                whole.add(placement)
            assert quick.of(workload.id) == whole.of(workload.id)
            for layout, placement in zip(layouts, placements[1:], strict=False):
                if layout:
                    homes = {pod.name: pod.node for pod in placement.placed(workload.id)}
                    assert {pod.name: pod.node for pod in layout} == homes
                    compared[workload.kind] += 1
    assert compared.keys() == {"Deployment", "StatefulSet"}
