"""What alike workloads share, and what is not even tried for them, changes no answer."""

from collections import Counter

import pytest

from podgrid_engine.analysis.settled import SettledReplicas, resume_for
from podgrid_engine.analysis.verdicts.drains import blocked_drains
from podgrid_engine.model.labels import HOSTNAME, ZONE
from podgrid_engine.simulation.simulation import resume
from podgrid_engine.support import shortcuts
from podgrid_engine.whatif.drain import DrainDomain
from podgrid_engine.whatif.rollout import Restart
from tests.benchmarks import pods
from tests.real_cluster.decisions.dice import Dice, given, manifest
from tests.real_cluster.decisions.policies import priority_classes
from tests.support.sessions import open_objects


def workload(name, replicas, kind="Deployment", cpu="100m", **spec):
    labels = {"app": name, "team": "all"}
    container = {"name": "main", "image": name, "resources": {"requests": {"cpu": cpu}}}
    template = {"metadata": {"labels": labels}, "spec": {"containers": [container], **spec}}
    fields = given(replicas=replicas, selector={"matchLabels": {"app": name}}, template=template)
    return manifest("apps/v1", kind, name, "default", spec=fields)


def apart_from(app, key):
    term = {"labelSelector": {"matchLabels": {"app": app}}, "topologyKey": key}
    return {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}


def test_workloads_share_their_room_only_if_they_demand_the_same():
    variants = [
        {},
        {"cpu": "300m"},
        {"nodeSelector": {ZONE: "zone-a"}},
        {"affinity": apart_from("w3", HOSTNAME)},
        pods.zone_spread("w4"),
        {},
    ]
    objects = [workload(f"w{number}", 2, **each) for number, each in enumerate(variants)]

    def rooms(placements):
        found = (SettledReplicas.of(each, each.workloads[id_]) for id_, each in placements)
        return [each.room.places for each in found]

    shared = open_objects(*objects).placement
    together = rooms((id_, shared) for id_ in shared.workloads)
    alone = rooms((id_, open_objects(*objects).placement) for id_ in shared.workloads)
    assert [each.tolist() for each in together] == [each.tolist() for each in alone]
    assert len({each.tobytes() for each in together}) == 4
    assert together[0] is together[4] is together[5]


def test_a_rollout_goes_the_same_way_without_the_turns_of_hopeless_pods():
    spared = Counter()
    for seed in range(24):
        dice = Dice(seed)
        objects = priority_classes(dice, preempting=True)
        for name in "abc":
            rival, key = dice.pick(name, name, name, "a"), dice.pick(HOSTNAME, ZONE)
            spec = dice.pick({}, {"affinity": apart_from(rival, key)}, pods.zone_spread(name))
            spec = spec | {"priorityClassName": dice.pick("low", "high")}
            objects.append(workload(name, dice.randint(2, 8), cpu=dice.pick("1m", "1"), **spec))
        session = open_objects(*objects)
        # A spread leaves pods Pending once a zone is drained.
        placement = (session.apply(DrainDomain(ZONE, "zone-a")) if seed % 2 else session).placement
        for id_ in placement.workloads:
            simulations = resume_for(placement, id_), resume(placement)
            spared["none"] += bool(placement.unplaced and not simulations[0].state.hopeless)
            for other in simulations[0].state.hopeless:
                spared["spread" if placement.pods_of(other)[0].shape.spreads else "apart"] += 1
            for each in simulations:
                each.rehearse(Restart(id_))
            quick, full = ({p.key: p.node for p in each.store.pods()} for each in simulations)
            assert quick == full
    assert min(spared["none"], spared["spread"], spared["apart"]) > 3, spared


@pytest.mark.parametrize("with_daemons", [False, True])
@pytest.mark.parametrize("most", [0, "0%", 1, "1%", 9])
def test_a_budget_that_is_not_counted_blocks_the_drains_that_counting_shows(most, with_daemons):
    spec = {"maxUnavailable": most, "selector": {"matchLabels": {"team": "all"}}}
    objects = [workload("a", 2), manifest("policy/v1", "PodDisruptionBudget", "all", spec=spec)]
    objects += [workload("agent", None, "DaemonSet")] * with_daemons
    placement = open_objects(*objects).placement
    web = placement.workloads["default/Deployment/a"]
    quick = list(blocked_drains(placement, web))
    assert bool(quick) == (with_daemons or most in (0, "0%"))
    with shortcuts.disabled():
        assert quick == list(blocked_drains(placement, web))
