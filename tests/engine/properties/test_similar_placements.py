"""A placement that reuses an earlier one, or its nodes, is the one that placing anew gives."""

from collections import Counter
from contextlib import suppress
from copy import deepcopy

import pytest

from podgrid_engine.model.edits import Change, Edit
from podgrid_engine.model.labels import HOSTNAME, ZONE
from podgrid_engine.model.refusal import RefusedError
from podgrid_engine.session import Session
from podgrid_engine.simulation import reuse
from podgrid_engine.simulation.simulation import place, resume
from podgrid_engine.support import shortcuts
from podgrid_engine.whatif.outage import FailNode
from podgrid_engine.whatif.rollout import Restart
from tests.benchmarks import pods
from tests.benchmarks.clusters import newcomer
from tests.support.random_clusters import TEMPLATE_SPEC, RandomCluster
from tests.support.sessions import open_objects
from tests.support.stories import story

SEEDS = range(9)
KINDS = ("Deployment", "Deployment", "Deployment", "StatefulSet", "DaemonSet")


@pytest.fixture
def placed_whole(monkeypatch):
    """The clusters for which no earlier placement would do."""
    clusters = []
    monkeypatch.setattr(reuse, "place", lambda *given: clusters.append(given[0]) or place(*given))
    return clusters


def app(seed):
    """Workloads that select one another, on assumed nodes, those of --nodes, or real ones."""
    random = RandomCluster(seed, kinds=KINDS)
    left_out = {"Pod"} if seed % 3 == 0 else {"Pod", "Node"}
    objects = [each for each in random.objects if each["kind"] not in left_out]
    for each in objects:
        if each["kind"] == "PriorityClass" and seed % 2 == 0:
            each["preemptionPolicy"] = "Never"
    return random, open_objects(*objects, nodes="3x2" if seed % 3 == 1 else None)


def small_edit(random, workload):
    """One that often leaves the workload's pods where they were, as most fixes do."""
    dice, spec = random.dice, workload.template["spec"]
    term = {"labelSelector": {"matchLabels": {"name": workload.name}}}
    if dice.chance(0.5):
        term = {"labelSelector": {"matchExpressions": [{"key": "app", "operator": "Exists"}]}}
    term["topologyKey"] = dice.pick(ZONE, HOSTNAME)
    spread = term | {"maxSkew": 9, "whenUnsatisfiable": "DoNotSchedule"}
    apart = {"requiredDuringSchedulingIgnoredDuringExecution": [term]}
    path, value = dice.pick(
        ((*TEMPLATE_SPEC, "containers", 0, "image"), "another"),
        ((*TEMPLATE_SPEC, "containers", 0, "resources"), {"requests": {"cpu": "900m"}}),
        ((*TEMPLATE_SPEC, "topologySpreadConstraints"), [spread]),
        ((*TEMPLATE_SPEC, "affinity"), spec.get("affinity", {}) | {"podAntiAffinity": apart}),
        ((*TEMPLATE_SPEC, "affinity"), None),
        ((*TEMPLATE_SPEC, "priorityClassName"), dice.pick("low", "high")),
        ((*TEMPLATE_SPEC, "nodeSelector"), {"example.com/pool": "new"}),
        (("spec", "template", "metadata", "labels", "app"), "other"),
        (("spec", "replicas"), dice.randint(0, 3)),
    )
    return Edit("edit", (Change(workload.document.key, path, value),))


def whole_story(placement, workload):
    """With the order of the pods' ages, and what happens next."""
    simulation = resume(placement)
    simulation.rehearse(Restart(workload))
    simulation.rehearse(FailNode(placement.nodes.names[0]))
    end = simulation.result()
    ages = sorted((pod.status.started, pod.key) for pod in end.pods())
    return story(placement), story(end), [key for _, key in ages]


def test_an_edit_places_as_the_edited_input_does_when_it_is_opened_again(placed_whole):
    seen = Counter()
    for seed in SEEDS:
        random, session = app(seed)
        for workload in session.placement.workloads.values():
            with suppress(RefusedError):
                edited = session.apply(small_edit(random, workload))
                edited.resembles([session])
                fresh = Session.open(edited.cluster.inventory, edited.options).cluster
                assert list(edited.cluster.nodes) == list(fresh.nodes)
                assert edited.cluster.assumptions == fresh.assumptions
                placement = edited.placement
                if is_reused := edited.cluster not in placed_whole:
                    expected = whole_story(place(fresh), workload.id)
                    assert whole_story(placement, workload.id) == expected
                seen[edited.cluster.found is session.cluster.found, is_reused] += 1
    assert min(seen[True, True], seen[True, False], seen[False, False]) >= 4, seen


def deployment(name, replicas, rules):
    body = deepcopy(newcomer(replicas, rules))
    body["metadata"]["name"] = name
    body["spec"]["selector"]["matchLabels"]["app"] = name
    body["spec"]["template"]["metadata"]["labels"]["app"] = name
    return body


def edited(session, path, value):
    key = session.cluster.workloads["default/Deployment/b"].document.key
    after = session.apply(Edit("edit", (Change(key, path, value),)))
    after.resembles([session])
    return after


def test_dropping_pending_replicas_redoes_only_their_turn(placed_whole):
    crowded = deployment("b", 9, pods.host_anti_affinity("b"))
    session = open_objects(deployment("a", 2, {}), crowded, deployment("c", 2, {}), nodes=None)
    assert len(session.placement.unplaced) == 3
    after = edited(session, ("spec", "replicas"), 6)
    workload = "default/Deployment/b"
    assert whole_story(after.placement, workload) == whole_story(place(after.cluster), workload)
    assert placed_whole == [session.cluster]


def test_a_new_rule_about_later_pods_moves_them_though_its_own_pods_stay():
    session = open_objects(deployment("b", 5, {}), deployment("c", 6, {}))
    homes = {pod.node for pod in session.placement.placed("default/Deployment/b")}
    after = edited(session, (*TEMPLATE_SPEC, "affinity"), pods.host_anti_affinity("c")["affinity"])
    assert {pod.node for pod in after.placement.placed("default/Deployment/b")} == homes
    assert homes.isdisjoint(pod.node for pod in after.placement.placed("default/Deployment/c"))


@pytest.mark.parametrize("seed", SEEDS[:4])
def test_a_further_what_if_goes_on_from_the_earlier_placement(seed, placed_whole):
    session = open_objects(*RandomCluster(seed).objects)
    placement = session.placement
    for what_if in Restart(min(placement.workloads)), FailNode(placement.nodes.names[0]):
        placement = (session := session.apply(what_if)).placement
    assert len(placed_whole) == 1
    with shortcuts.disabled():
        assert story(placement) == story(place(*session.scenario))
